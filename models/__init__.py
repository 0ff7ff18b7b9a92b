"""What we believe: surrogates as NumPyro models, and the pieces to write your own."""

from bayeszoo.models.additive_gp import AdditiveGP
from bayeszoo.models.banner import Banner
from bayeszoo.models.bayesian_net import BayesianNet
from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.gp import GP
from bayeszoo.models.kernels import (
    RBF,
    Additive,
    Kernel,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    RationalQuadratic,
)
from bayeszoo.models.latent import latent_gp
from bayeszoo.models.likelihoods import CountGP, RateGP, RobustGP
from bayeszoo.models.nearly_additive_gp import NearlyAdditiveGP
from bayeszoo.models.partitions import ChineseRestaurant, PartitionPrior, UniformPartition
from bayeszoo.models.priors import with_priors
from bayeszoo.models.process import Process
from bayeszoo.models.saas_gp import SaasGP
from bayeszoo.models.special_kernels import Coregion, Periodic, Tanimoto

__all__ = [
    "GP",
    "RBF",
    "Additive",
    "AdditiveGP",
    "Banner",
    "BayesianNet",
    "ChineseRestaurant",
    "Coregion",
    "CountGP",
    "GaussianProcess",
    "Kernel",
    "Linear",
    "Matern12",
    "Matern32",
    "Matern52",
    "NearlyAdditiveGP",
    "PartitionPrior",
    "Periodic",
    "Process",
    "RateGP",
    "RationalQuadratic",
    "RobustGP",
    "SaasGP",
    "Tanimoto",
    "UniformPartition",
    "latent_gp",
    "with_priors",
]
