"""Any model of the zoo as an Optuna sampler."""

from bayeszoo.bo.tables.extras import require

require("optuna", "optuna", "The Optuna sampler")

from bayeszoo.bo.optuna.sampler import Sampler  # noqa: E402  (after the check that it can load)

__all__ = ["Sampler"]
