"""Failures and yes-or-no constraints under a latent GP classifier, in place of a regression."""

from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np

from bayeszoo import bo, models
from bayeszoo.bo.driver.outcomes import Forecast, Outcome, outcomes_of
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.space import Floats


class _Chance(Forecast):
    def log_chance(self, codes: Floats) -> Floats:
        rate, _ = self.moments(self.outcome.surrogate.encoding.columns(codes))
        return np.log(1 - rate.mean(axis=0) + 1e-300)


class _Classified(Outcome):
    def condition(self, *arguments: Any) -> Forecast:
        return _Chance(**vars(super().condition(*arguments)))


def _outcomes(*arguments: Any) -> list[Outcome]:
    objective, *limits = outcomes_of(*arguments)
    model = Surrogate.of(models.RateGP(total=None), objective.surrogate.encoding.space)
    changed = (replace(o, surrogate=model, losses=1.0 * (o.losses > 0)) for o in limits)
    return [objective, *(_Classified(**vars(o) | {"num_draws": None}) for o in changed)]


class Classifying(bo.Study):
    """The default model for the objective, and `RateGP` for whatever limits it."""

    def ask(self) -> bo.Trial:
        with patch("bayeszoo.bo.driver.suggest.outcomes_of", _outcomes):
            return super().ask()
