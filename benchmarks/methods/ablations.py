"""The default with one part of its model left out, or one argument changed."""

from functools import cache, partial
from typing import Any

import numpy as np

from bayeszoo import bo
from benchmarks.loop import Optimiser, Parameters

_HELD = {  # sites, and the value that takes their part away
    "no_joint": {"joint": 1e-30},
    "no_rough": {"rough": 1e-30},
    "no_trend": {"trend": 1e-30},
    "no_bend": {"warp_low": 1.0, "warp_high": 1.0},
}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "no_warp": {"scaling": "standard"},
    "design_10": {"initial_trials": 10},
    "draws_8": {"num_draws": 8},
}


def _with(name: str, space: Parameters, seed: int) -> Optimiser:
    return bo.Study(space, seed=seed, **_ARGUMENTS[name])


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


ABLATIONS = {
    **{name: partial(_without, name) for name in _HELD},
    **{name: partial(_with, name) for name in _ARGUMENTS},
}
