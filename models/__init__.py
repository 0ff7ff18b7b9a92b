"""What we believe: surrogates as NumPyro models, and the pieces to write your own."""

from bayeszoo.models.additive_gp import AdditiveGP
from bayeszoo.models.banner import Banner
from bayeszoo.models.bayesian_net import BayesianNet
from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.gp import GP
from bayeszoo.models.kernels import RBF, Additive, Kernel, Linear, Matern32, Matern52
from bayeszoo.models.latent import latent_gp
from bayeszoo.models.likelihoods import CountGP, RateGP, RobustGP
from bayeszoo.models.nearly_additive_gp import NearlyAdditiveGP
from bayeszoo.models.partitions import ChineseRestaurant, PartitionPrior, UniformPartition
from bayeszoo.models.saas_gp import SaasGP

__all__ = [
    "GP",
    "RBF",
    "Additive",
    "AdditiveGP",
    "Banner",
    "BayesianNet",
    "ChineseRestaurant",
    "CountGP",
    "GaussianProcess",
    "Kernel",
    "Linear",
    "Matern32",
    "Matern52",
    "NearlyAdditiveGP",
    "PartitionPrior",
    "RateGP",
    "RobustGP",
    "SaasGP",
    "UniformPartition",
    "latent_gp",
]
