"""Failures and yes-or-no constraints under a GP on labels of -1 and 1, in place of a classifier."""

from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import log_ndtr

from bayeszoo import bo, models
from bayeszoo.bo.acquisition import log_mean_exp
from bayeszoo.bo.driver import policy, scaling
from bayeszoo.bo.driver.outcomes import Forecast, Outcome, classifier
from bayeszoo.bo.driver.surrogate import Surrogate, Units
from bayeszoo.bo.space import Floats


class _Failure(Forecast):
    """With the best threshold, sharpening and barrier that tuning found for a regression."""

    def log_chance(self, codes: Floats) -> Floats:
        mean, variance = self.moments(self.outcome.surrogate.encoding.columns(codes))
        threshold = max(0.0, self.outcome.losses.mean() + 0.2)
        found = log_mean_exp(log_ndtr((threshold - mean) / (0.1 * np.sqrt(variance + 1e-10))))
        return found - policy.BARRIER * np.log1p(np.maximum(-50 - found, 0))


class _Regressed(Outcome):
    def condition(self, *arguments: Any) -> Forecast:
        found = super().condition(*arguments)
        return _Failure(**vars(found)) if self.name.startswith("failure") else found


def _regression(*arguments: Any) -> Outcome:
    outcome = classifier(*arguments)
    model = Surrogate.of(models.GP(), outcome.surrogate.encoding.space)
    if outcome.name.startswith("failure"):
        model = replace(model, chosen=Units(scaling.raw, False))
    changed = {"surrogate": model, "losses": 2 * outcome.losses - 1, "is_binary": False}
    return _Regressed(**vars(outcome) | changed)


class Regressing(bo.Study):
    """The default model for the objective, and `GP` for whatever limits it."""

    def ask(self) -> bo.Trial:
        with patch("bayeszoo.bo.driver.outcomes.classifier", _regression):
            return super().ask()
