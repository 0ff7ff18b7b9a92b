"""What we believe: surrogates as NumPyro models, and the pieces to write your own."""

from bayeszoo.models.columns import ByParameter, Columns, by_column, count_parameters
from bayeszoo.models.gaussian_process import GaussianProcess
from bayeszoo.models.kernels import (
    RBF,
    Additive,
    Kernel,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    RationalQuadratic,
    kernel_named,
)
from bayeszoo.models.latent import latent_gp
from bayeszoo.models.latent_model import LatentModel
from bayeszoo.models.matching import Matching
from bayeszoo.models.network import Network
from bayeszoo.models.observing import observe, sample_noise
from bayeszoo.models.partitions import (
    AffinityPartition,
    BalancedPartition,
    ChineseRestaurant,
    PartitionPrior,
    UniformPartition,
)
from bayeszoo.models.past_tasks import PastTasks
from bayeszoo.models.priors import with_priors
from bayeszoo.models.process import Process
from bayeszoo.models.special_kernels import Coregion, Periodic, Tanimoto
from bayeszoo.models.warping import warp_inputs

# isort: split
# The models come second. Each imports the names above from here, as a copy of its file would.
from bayeszoo.models.additive_gp import AdditiveGP
from bayeszoo.models.banner import Banner
from bayeszoo.models.bayesian_net import BayesianNet
from bayeszoo.models.count_gp import CountGP
from bayeszoo.models.gp import GP
from bayeszoo.models.multi_fidelity import MultiFidelity
from bayeszoo.models.nearly_additive_gp import NearlyAdditiveGP
from bayeszoo.models.rate_gp import RateGP
from bayeszoo.models.robust_gp import RobustGP
from bayeszoo.models.saas_gp import SaasGP
from bayeszoo.models.transfer import Transfer

__all__ = [
    "GP",
    "RBF",
    "Additive",
    "AdditiveGP",
    "AffinityPartition",
    "BalancedPartition",
    "Banner",
    "BayesianNet",
    "ByParameter",
    "ChineseRestaurant",
    "Columns",
    "Coregion",
    "CountGP",
    "GaussianProcess",
    "Kernel",
    "LatentModel",
    "Linear",
    "Matching",
    "Matern12",
    "Matern32",
    "Matern52",
    "MultiFidelity",
    "NearlyAdditiveGP",
    "Network",
    "PartitionPrior",
    "PastTasks",
    "Periodic",
    "Process",
    "RateGP",
    "RationalQuadratic",
    "RobustGP",
    "SaasGP",
    "Tanimoto",
    "Transfer",
    "UniformPartition",
    "by_column",
    "count_parameters",
    "kernel_named",
    "latent_gp",
    "observe",
    "sample_noise",
    "warp_inputs",
    "with_priors",
]
