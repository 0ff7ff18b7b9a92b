from .checks import check_model as check_model
from .comparison import compare as compare
from .diagnostics.health import ConvergenceWarning as ConvergenceWarning
from .fitting import fit as fit
from .fitting import prior_predictive as prior_predictive
from .posterior import Fit as Fit
from .samplers.partition_kernel import PartitionMH as PartitionMH
from .training_settings import TrainingSettings as TrainingSettings
