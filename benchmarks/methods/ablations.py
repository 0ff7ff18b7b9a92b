"""The default with one part of its model left out, or one tuned number changed."""

import copy
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy as np

from bayeszoo import bo
from bayeszoo.bo.driver import policy
from bayeszoo.bo.space import Floats
from benchmarks.loop import Optimiser, Parameters

_NEVER = float("inf")
_HELD = {  # sites, and the value that takes their part away
    "no_joint": {"joint": 1e-30},
    "no_rough": {"rough": 1e-30},
    "no_trend": {"trend": 1e-30},
    "no_bend": {"warp_low": 1.0, "warp_high": 1.0},
}
_CHANGED: dict[str, dict[str, Any]] = {
    "no_local": {"LOCAL_SHARE": 0},
    "design_10": {"LEAST_DESIGN_POINTS": 10},
    "no_tail": {"TAIL": policy.TAIL._replace(ordinary=_NEVER)},
    "no_edge": {"RECENT_FAILURES": _NEVER},
    "more_effort": {"PARTITION_BUDGETS": [policy.Budget(_NEVER, draws=8, tree_depth=4, moves=30)]},
}


class Changed(bo.Study):
    """A study under other values of the policy's numbers."""

    changes: dict[str, Any]

    def ask(self) -> bo.Trial:
        with mock.patch.multiple(policy, **self.changes):
            return super().ask()

    def predict(self, *arguments: Any, **options: Any) -> Any:
        with mock.patch.multiple(policy, **self.changes):
            return super().predict(*arguments, **options)


def _changed(name: str, space: Parameters, seed: int, **options: Any) -> Optimiser:
    study = Changed(space, seed=seed, **options)
    study.changes = _CHANGED[name]
    return study


@cache
def _model_without(name: str) -> Any:
    from numpyro import handlers

    from bayeszoo import models

    def model(x: Any, y: Any = None, *, columns: Any = None) -> None:
        shape = () if name != "no_bend" else (models.count_parameters(x, columns),)
        held = {site: np.full(shape, value) for site, value in _HELD[name].items()}
        with handlers.block(hide=list(held)), handlers.substitute(data=held):
            models.NearlyAdditiveGP()(x, y, columns=columns)

    return model


def _without(name: str, space: Parameters, seed: int) -> Optimiser:
    return bo.Study(space, model=_model_without(name), scaling="warped", seed=seed)


def _narrowed(belief: Any, x: Floats) -> Floats:
    """In place of the local asks: on every other, log-EI of 3 / d of the predictive's spread."""
    belief, outcome = copy.copy(belief), belief.forecast.outcome
    if len(outcome.losses) % 2:
        belief.exploration = float(np.clip(3 / outcome.codes.shape[1], 0.35, 1))
    return bo.acquisition.log_ei(belief, x)


ABLATIONS = {
    **{name: partial(_without, name) for name in _HELD},
    **{name: partial(_changed, name) for name in _CHANGED},
    "no_warp": lambda space, seed: bo.Study(space, scaling="standard", seed=seed),
    "narrowed": lambda space, seed: bo.Study(space, acquisition=_narrowed, seed=seed),
}
