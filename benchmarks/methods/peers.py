"""Random search and Optuna's samplers behind `Study`'s ask and tell. Peers load on first use."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from bayeszoo import bo
from bayeszoo.bo.space import Floats, Parameter
from benchmarks.loop import Optimiser, Parameters, Params
from benchmarks.methods.platforms import Ax, Hebo

Factory = Callable[[Parameters, int], Optimiser]


def from_unit(space: Parameters, unit: Floats) -> Params:
    """The parameters at a point of the unit cube, which has one axis for each."""
    return {
        name: parameter.value(float(parameter.from_unit(np.asarray(position))))
        for (name, parameter), position in zip(space.items(), unit, strict=True)
    }


def random_params(space: Parameters, rng: np.random.Generator) -> Params:
    return from_unit(space, rng.random(len(space)))


class RandomSearch:
    """Independent uniform points, even in the logarithm where a parameter asks for that."""

    def __init__(self, space: Parameters, seed: int) -> None:
        self.space, self.rng = space, np.random.default_rng(seed)

    def ask(self) -> bo.Trial:
        return bo.Trial(0, random_params(self.space, self.rng))

    def tell(self, trial: bo.Trial, value: float) -> None:
        pass

    def add(self, params: Params, value: float) -> None:
        pass


class OptunaStudy:
    """An in-memory Optuna study with the given sampler."""

    def __init__(self, space: Parameters, sampler: Any) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.distributions = {name: _distribution(parameter) for name, parameter in space.items()}
        self.study = optuna.create_study(sampler=sampler)

    def ask(self) -> Any:
        return self.study.ask(self.distributions)

    def tell(self, trial: Any, value: float) -> None:
        from optuna.trial import TrialState

        if math.isfinite(value):
            self.study.tell(trial, value)
        else:
            self.study.tell(trial, state=TrialState.FAIL)

    def add(self, params: Params, value: float) -> None:
        from optuna.trial import create_trial

        self.study.add_trial(
            create_trial(params=params, distributions=self.distributions, value=value)
        )


def _distribution(parameter: Parameter) -> Any:
    from optuna import distributions

    if isinstance(parameter, bo.Choice):
        return distributions.CategoricalDistribution(parameter.options)
    whole = isinstance(parameter, bo.Int)
    kind = distributions.IntDistribution if whole else distributions.FloatDistribution
    return kind(parameter.low, parameter.high, log=parameter.log, step=parameter.step)


def _optuna(sampler: str) -> Factory:
    def build(space: Parameters, seed: int) -> Optimiser:
        import optuna

        warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
        return OptunaStudy(space, getattr(optuna.samplers, sampler)(seed=seed))

    return build


def _botorch(surrogate: str) -> Factory:
    def build(space: Parameters, seed: int) -> Optimiser:
        from benchmarks.methods import botorch_loop

        return botorch_loop.BoTorchLoop(space, seed, getattr(botorch_loop, surrogate))

    return build


PEERS: dict[str, Factory] = {
    "random": RandomSearch,
    "optuna_tpe": _optuna("TPESampler"),
    "optuna_gp": _optuna("GPSampler"),
    "botorch_gp": _botorch("fit_default"),
    "botorch_additive": _botorch("fit_additive"),
    "botorch_saas": _botorch("fit_saas"),
    "ax": Ax,
    "hebo": Hebo,
}
NEEDS = {
    "optuna_tpe": "optuna",
    "optuna_gp": "torch",
    "botorch_gp": "botorch",
    "botorch_additive": "botorch",
    "botorch_saas": "botorch",
    "ax": "ax",
    "hebo": "hebo",
}
