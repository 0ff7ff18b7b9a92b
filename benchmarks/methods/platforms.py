"""Ax and HEBO, with their defaults, behind `Study`'s ask and tell."""

import logging
import math
import warnings

import numpy as np
import pandas as pd

from bayeszoo import bo
from benchmarks.loop import Parameters, Params


class Ax:
    """`ax.Client`, which chooses its own strategy. It takes numbers only."""

    def __init__(self, space: Parameters, seed: int) -> None:
        import ax
        import torch

        logging.disable(logging.WARNING)
        warnings.simplefilter("ignore")
        torch.manual_seed(seed)
        self.client = ax.Client(random_seed=seed)
        self.client.configure_experiment(
            [
                ax.RangeParameterConfig(
                    name=f"x{i}",  # Ax parses names as expressions
                    bounds=(p.low, p.high),
                    parameter_type="int" if isinstance(p, bo.Int) else "float",
                    scaling="log" if p.log else "linear",
                )
                for i, p in enumerate(space.values())
            ]
        )
        self.client.configure_optimization(objective="-loss")
        self.names = list(space)

    def ask(self) -> bo.Trial:
        ((number, values),) = self.client.get_next_trials(max_trials=1).items()
        return bo.Trial(number, {name: values[f"x{i}"] for i, name in enumerate(self.names)})

    def tell(self, trial: bo.Trial, value: float) -> None:
        if math.isfinite(value):
            self.client.complete_trial(trial.number, {"loss": value})
        else:
            self.client.mark_trial_failed(trial.number)

    def add(self, params: Params, value: float) -> None:
        raise NotImplementedError("No suite adds results to Ax.")


class Hebo:
    """HEBO, which drops results that are not finite. It takes numbers only."""

    def __init__(self, space: Parameters, seed: int) -> None:
        import torch
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers.hebo import HEBO

        warnings.simplefilter("ignore")
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002  (HEBO draws from the global generator)
        kinds = {(bo.Float, False): "num", (bo.Float, True): "pow"}
        kinds |= {(bo.Int, False): "int", (bo.Int, True): "pow_int"}
        design = [
            {"name": name, "type": kinds[type(p), p.log], "lb": p.low, "ub": p.high}
            for name, p in space.items()
        ]
        self.space, self.hebo = space, HEBO(DesignSpace().parse(design), scramble_seed=seed)

    def ask(self) -> bo.Trial:
        row = self.hebo.suggest().iloc[0]
        return bo.Trial(0, {name: p.value(float(row[name])) for name, p in self.space.items()})

    def tell(self, trial: bo.Trial, value: float) -> None:
        self.add(trial.params, value)

    def add(self, params: Params, value: float) -> None:
        self.hebo.observe(pd.DataFrame([params]), np.array([[value]]))
