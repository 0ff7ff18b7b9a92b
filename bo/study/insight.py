"""What the model makes of a study's results, in the user's names and units."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayeszoo import inference
from bayeszoo.bo.driver.outcomes import gather
from bayeszoo.bo.settings import Setup, View
from bayeszoo.bo.space import Choice, Floats, Params
from bayeszoo.bo.trial import Recommendation, Trial, sign
from bayeszoo.inference.data import pad
from bayeszoo.inference.posterior import Fit
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.warm_start import follow

_DRAWS = 48


class Insight:
    """Quick answers come from a copy of the ask's chain, run on a while; `fit` starts afresh."""

    def __init__(self, setup: Setup, trials: Sequence[Trial], model: Any, chain: bytes) -> None:
        self.setup, self.trials, self.chain = setup, trials, chain
        self.view, self.evidence = setup.view(model), gather(setup, trials)
        self.x, self.y, self.noise, self.scaling = self.evidence.scaled(self.view)
        if not self.view.encoding.modelled:
            raise ValueError("Every parameter is a constant, so there is nothing to model.")

    @cached_property
    def quick(self) -> Fit:
        view, rng = self.view, np.random.default_rng([self.setup.seed, len(self.y), 1])
        data = pad(self.x, self.y, self.noise, fill=view.encoding.centre())
        sweep, count = Sweep(**view.sampler), _DRAWS if len(self.y) else 10 * _DRAWS
        with numerics():
            draws, _ = follow(view.model, data, view.encoding.owners, sweep, self.chain, count, rng)
        return Fit(draws.target, data, draws.draws)

    def predict(self, points: Sequence[Params], *, noisy: bool = True) -> pd.DataFrame:
        """Mean, standard deviation and 95% interval of a result, or of the noise-free objective."""
        found = self.quick.predict(self.view.encoding.columns(self.view.encoding.codes(points)))
        return self._summary(found.mean, np.sqrt(found.variance + noisy * found.noise_variance))

    def recommend(self, allowed: set[int]) -> Recommendation | None:
        """The best expected value among the trials with those numbers."""
        trials = [self.trials[number] for number in self.evidence.numbers if number in allowed]
        if not trials:
            return None
        table = self.predict([trial.params for trial in trials], noisy=False)
        row = int(np.argmin(sign(self.setup.direction) * table["mean"]))
        figures = {name: float(value) for name, value in table.iloc[row].items()}
        return Recommendation(trials[row].number, trials[row].copy().params, **figures)

    def leave_one_out(self) -> pd.DataFrame:
        """Each result's `value`, beside the prediction from all the others; by trial number."""
        mean, sd = self.quick.leave_one_out()
        table = self._summary(mean[None], sd[None]).set_index(self.evidence.numbers)
        return table.assign(value=[self.trials[number].value for number in table.index])

    def together(self) -> pd.DataFrame | None:
        """The chance that two parameters share a group; None if the model has no partition."""
        names = self.view.encoding.modelled
        labels = self.quick._partitions(len(names))
        if labels is None:
            return None
        return pd.DataFrame(np.mean(labels[:, :, None] == labels[:, None], axis=0), names, names)

    def trust(self) -> float | None:
        """The mean of the model's site "trust", if it has one."""
        draws = self.quick.samples.get("trust")
        return None if draws is None else float(np.mean(draws))

    def fit(self, options: Mapping[str, Any], view: View | None = None) -> Fit:
        if given := [name for name in ("noise", "columns") if name in options]:
            raise TypeError(
                f"A study supplies `{given[0]}` itself: columns come from its space, and known "
                "noise from `tell(..., noise=)`."
            )
        view = view or self.view
        x, y, noise, _ = self.evidence.scaled(view)
        if len(y) == 0:
            raise ValueError("There is no result to fit yet.")
        coords = {"parameter": view.encoding.modelled, "column": _column_names(view)}
        coords |= {"point": self.evidence.numbers.tolist(), **(options.get("coords") or {})}
        options = {"seed": self.setup.seed, **view.sampler, **options, "coords": coords}
        return inference.fit(view.model, x, y, noise=noise, columns=view.encoding.owners, **options)

    def compare(self, models: Mapping[str, Any], options: Mapping[str, Any]) -> pd.DataFrame:
        """Densities compare only under one scaling: a model's own if it has one, else ours."""
        if not isinstance(models, Mapping) or not models:
            raise ValueError("compare takes a dictionary of models, such as {'gp': models.GP()}.")
        views = {name: self.setup.view(model) for name, model in models.items()}
        carriers = [name for name in models if getattr(models[name], "scaling", None) is not None]
        if len({views[name].scaler for name in carriers}) > 1:
            raise ValueError(f"The models {carriers} each need a scaling of their own.")
        common = views[carriers[0]] if carriers else next(iter(views.values()))
        return inference.compare(
            {name: self.fit(options, view.scaled_like(common)) for name, view in views.items()}
        )

    def _summary(self, means: Floats, sds: Floats) -> pd.DataFrame:
        """A mixture of normals, `(draws, points)`, taken back through the scaling."""
        means, sds = self.view.orientation * means, np.maximum(sds, 1e-300)
        direction = sign(self.setup.direction)
        nodes = ndtri((np.arange(32) + 0.5) / 32)
        first, second = np.zeros((2, means.shape[1]))
        centre = self.scaling.inverse(means.mean(axis=0))  # keeps the variance's digits
        for node in nodes / nodes.std():
            offsets = self.scaling.inverse(means + node * sds) - centre
            first += offsets.mean(axis=0) / len(nodes)
            second += np.mean(offsets**2, axis=0) / len(nodes)
        ends = [direction * self.scaling.inverse(_quantile(means, sds, q)) for q in (0.025, 0.975)]
        return pd.DataFrame(
            {
                "mean": direction * (centre + first),
                "sd": np.sqrt(np.maximum(second - first**2, 0)),
                "lower": np.minimum(*ends),
                "upper": np.maximum(*ends),
            }
        )


def _quantile(means: Floats, sds: Floats, level: float) -> Floats:
    each = means + ndtri(level) * sds
    low, high = each.min(axis=0), each.max(axis=0)
    for _ in range(30):
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            below = np.mean(ndtr((middle - means) / sds), axis=0) < level
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return np.asarray((low + high) / 2)


def _column_names(view: View) -> list[str]:
    names = []
    for name in view.encoding.modelled:
        p = view.encoding.frame[name]
        names += [f"{name}={option!r}" for option in p.options] if isinstance(p, Choice) else [name]
    return names
