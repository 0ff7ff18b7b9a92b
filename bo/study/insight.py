"""What the model makes of a study's results, in the user's names and units."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.driver.evidence import gather, is_cut_short
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.driver.outcomes import Forecast, Outcome, limits_of, objective_of
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.driver.suggest import expected_best
from bayeszoo.bo.driver.surrogate import Chain, Fit, Surrogate, numerics, quick_fit, rank
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Floats, Params
from bayeszoo.bo.space.frames import as_points
from bayeszoo.bo.study.headroom import headroom
from bayeszoo.bo.study.importance import importance_table
from bayeszoo.bo.study.interactions import interaction_shares
from bayeszoo.bo.study.intervals import summarise
from bayeszoo.bo.trial import Headroom, Recommendation, Trial, with_only

_ADRIFT = (
    "The short chain behind this answer has not settled, so do not believe it. Look at "
    "`study.posterior()`, and tighten the model's priors."
)


class Insight:
    """Quick answers come from a copy of the ask's chain, run on a while; `fit` runs several.

    Args:
        settings: The study's.
        name: The objective to look at.
        model: Its model.
        trials: The study's.
        chains: Those of the last ask.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        model: Model,
        trials: Sequence[Trial],
        chains: Mapping[str, Chain],
    ) -> None:
        self._covered = trials if facts_of(model).takes_any_columns else ()
        self.region = Region(settings.only(name)).covering(self._covered)
        self.settings, self.name = self.region.settings, name
        self.trials, self.chains = trials, chains
        evidence = self.evidence = gather(self.settings, [with_only(t, name) for t in trials])
        self.results, self.numbers = evidence.results, [t.number for t in evidence.results]
        surrogate = self._surrogate(model)
        self.encoding = surrogate.encoding
        if not self.encoding.modelled:
            raise ValueError("Every parameter is a constant, so there is nothing to model.")
        self.outcome = self._outcome(surrogate)

    @cached_property
    def forecast(self) -> Forecast:
        """From the results alone, with more draws than an ask takes."""
        rng = np.random.default_rng([self.settings.seed, len(self.results), 1])
        outcome = replace(self.outcome, pending=None, num_draws=None)
        forecast = outcome.condition(self.chains.get(outcome.name, {}), rng, thorough=True)
        with numerics():
            if forecast.predictive.is_adrift():
                warnings.warn(_ADRIFT, stacklevel=1)
        return forecast

    @cached_property
    def quick(self) -> Fit:
        return quick_fit(self.forecast.predictive)

    def predict(self, rows: Any, *, noisy: bool) -> pd.DataFrame:
        """Mean, standard deviation and 95% interval of a result, or of the noise-free objective."""
        table = self._predict(as_points(self.region.declared, rows, "to predict"), noisy)
        return table.set_index(rows.index) if isinstance(rows, pd.DataFrame) else table

    def recommend(self, allowed: set[int]) -> Recommendation | None:
        """The best expected value among the trials with those numbers."""
        trials = [trial for trial in self.results if trial.number in allowed]
        if not trials:
            return None
        return self._best_of([(trial.number, trial.copy().params) for trial in trials])

    def recommend_untried(self, region: Region) -> Recommendation | None:
        """The region's point with the best expected value, among those likely to be feasible."""
        rng = np.random.default_rng([self.settings.seed, len(self.results), 3])
        limits = limits_of(self.settings, self.evidence)
        with numerics():
            chances = [limit.condition(self.chains.get(limit.name, {}), rng) for limit in limits]
            point = expected_best(self.forecast, chances, region.covering(self._covered), rng)
        return point and self._best_of([(None, point.params)])

    def _best_of(self, points: Sequence[tuple[int | None, Params]]) -> Recommendation:
        table = self._predict([params for _, params in points], noisy=False)
        row = int(np.argmin(self.outcome.objective.loss(table["mean"].to_numpy())))
        figures = {name: float(value) for name, value in table.iloc[row].items()}
        number, params = points[row]
        return Recommendation(number, params, **figures)

    def leave_one_out(self) -> pd.DataFrame:
        """Each result's `value`, beside the prediction from all the others; by trial number."""
        mean, sd = self.quick.leave_one_out()
        table = summarise(self.outcome, mean[None], sd[None])
        table.index = pd.Index(self.numbers, name="number")
        is_told = [not is_cut_short(trial, self.settings.space) for trial in self.results]
        return table.assign(value=[trial.value for trial in self.results])[is_told].astype(float)

    def importance(self) -> pd.DataFrame:
        """Zeros while the model has nothing to go by."""
        return self._importance.copy()

    @cached_property
    def _importance(self) -> pd.DataFrame:
        losses, is_informed = self.outcome.losses, self.outcome.surrogate.facts.informed
        is_known = len(np.unique(losses)) > 1 or (is_informed and len(losses) < 2)
        return importance_table(
            self.region, self.forecast if is_known else None, self.settings.seed
        )

    def headroom(self) -> Headroom:
        rng = np.random.default_rng([self.settings.seed, len(self.results), 4])
        return headroom(self.outcome, self.evidence, self.region, self.chains, rng)

    def health(self, full_fit: bool) -> str:
        """In a sentence or two."""
        if full_fit:
            with warnings.catch_warnings(action="ignore"):  # they would say the same
                return str(self.fit({}).health)
        with numerics():
            verdict = "has not settled" if self.forecast.predictive.is_adrift() else "has settled"
        count = len(self.forecast.predictive.draws.position)
        return f"The model's answers come from one short chain of {count} draws, which {verdict}."

    def interactions(self) -> pd.DataFrame:
        """From the model's partition if it has one, and else from its predictions."""
        encoding = self.outcome.surrogate.own_encoding
        names, labels = encoding.modelled, self.forecast.predictive.partitions(len(encoding.inputs))
        if labels is None:
            matrix = interaction_shares(self.encoding, names, self._mean)
            meaning = "share of the predicted variance"
        else:
            members = np.equal.outer(names, encoding.sources)  # a descriptor is its choice's
            together = members @ (labels[:, :, None] == labels[:, None]) @ members.T
            matrix = np.mean(together, axis=0)
            meaning = "chance of sharing a group"
        table = pd.DataFrame(matrix, names, names)
        table.attrs["meaning"] = meaning
        return table

    def trust(self) -> float | None:
        """The mean of the model's site "trust", if it has one."""
        draws = self.quick.samples.get("trust")
        return None if draws is None else float(np.mean(draws))

    def fit(self, options: Mapping[str, Any], surrogate: Surrogate | None = None) -> Fit:
        """A full fit of the study's own model, or of another."""
        if given := [name for name in ("noise", "columns", "info") if name in options]:
            raise TypeError(
                f"A study supplies `{given[0]}` itself: columns come from its space, and known "
                "noise and info from `tell`."
            )
        if not self.results:
            raise ValueError("There is no result to fit yet.")
        outcome = self._outcome(surrogate) if surrogate else self.outcome
        coords = {"point": self.numbers, **(options.get("coords") or {})}
        options = {"seed": self.settings.seed, **options, "coords": coords}
        x, y, noise = outcome.data()
        rows = outcome.surrogate.rows(x, y, outcome.info)
        chain = {} if surrogate else self.chains.get(outcome.name, {})
        return outcome.surrogate.fit(rows, noise, chain, options)

    def compare(self, models: Mapping[str, Model], options: Mapping[str, Any]) -> pd.DataFrame:
        """Densities compare only in one unit: a model's own if it has one, and else the first's."""
        if not isinstance(models, Mapping) or not models:
            raise ValueError("compare takes a dictionary of models, such as {'gp': models.GP()}.")
        rivals = {name: self._surrogate(model) for name, model in models.items()}
        carriers = [
            name for name, rival in rivals.items() if rival.facts.scaling or rival.is_natural
        ]
        if len({rivals[name].units.scaler for name in carriers}) > 1:
            raise ValueError(f"The models {carriers} each need a scaling of their own.")
        common = rivals[carriers[0]] if carriers else next(iter(rivals.values()))
        fits, log_slopes, losses = {}, {}, self.outcome.losses
        for name, rival in rivals.items():
            needs_scores = common.units.keeps_sign and not rival.units.keeps_sign
            if needs_scores or not carriers:
                own, shared = (self._outcome(s).scaling.slope(losses) for s in (rival, common))
                log_slopes[name] = np.log(own / shared)
            fits[name] = self.fit(
                options, rival if name in log_slopes else rival.scaled_like(common)
            )
        return rank(fits, log_slopes)

    def _outcome(self, surrogate: Surrogate) -> Outcome:
        outcome = objective_of(self.name, self.settings, surrogate, self.evidence)
        return outcome.as_in(self.chains.get(outcome.name, {}))

    def _surrogate(self, model: Model) -> Surrogate:
        return Surrogate.of(model, self.settings.space, self.settings.scaling)

    def _predict(self, points: Sequence[Mapping[str, Any]], noisy: bool) -> pd.DataFrame:
        if not points:
            return summarise(self.outcome, *np.zeros((2, 1, 0)))
        rows = self.outcome.surrogate.rows(self.encoding.columns(self.encoding.codes(points)))
        predictive = self.forecast.predictive
        with numerics():
            mean, variance, noise = predictive.moments(rows)
            samples = None if predictive.is_gaussian else predictive.simulate(rows, 0)[int(noisy)]
        return summarise(
            self.outcome, mean, np.sqrt(variance + noise if noisy else variance), samples
        )

    @numerics()
    def _mean(self, x: Floats) -> Floats:
        return np.asarray(self.forecast.moments(x)[0].mean(axis=0))
