"""What the model makes of a study's results, in the user's names and units."""

import warnings
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.driver import subsets
from bayeszoo.bo.driver.evidence import Evidence, is_cut_short, thin
from bayeszoo.bo.driver.outcomes import Forecast, Outcome, limits_of, objective_of
from bayeszoo.bo.driver.region import Region
from bayeszoo.bo.driver.suggest import expected_best, modelled
from bayeszoo.bo.driver.surrogate import (
    Chain,
    Fit,
    Info,
    Predictive,
    Surrogate,
    numerics,
    quick_fit,
    rank,
)
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Floats, Params
from bayeszoo.bo.space.frames import as_points
from bayeszoo.bo.study.headroom import headroom
from bayeszoo.bo.study.importance import importance_table
from bayeszoo.bo.study.interactions import interaction_shares
from bayeszoo.bo.study.intervals import summarise
from bayeszoo.bo.study.population import Population
from bayeszoo.bo.trial import Headroom, Recommendation, Trial, with_only

_SAMPLE_DRAWS = 4  # Each further sample of the results is conditioned on under so many draws.
_POINTS_AT_ONCE = 256  # A point's interval may take half a megabyte of simulated results.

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
        partial: As for `Region`.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        model: Model,
        trials: Sequence[Trial],
        chains: Mapping[str, Chain],
        partial: bool = False,
    ) -> None:
        self.region = Region(settings.only(name), partial=partial)
        self.settings, self.name, self.trials = self.region.settings, name, trials
        (surrogate,), self.evidence, seen = self._modelled([model])
        self.encoding = surrogate.encoding
        if not self.encoding.modelled:
            raise ValueError("Every parameter is a constant, so there is nothing to model.")
        # An ask's chain has seen other rows than a fair sample has.
        self.chains = chains if seen is self.evidence else {}
        self.outcome = self._outcome(surrogate, seen)
        self.results = self.outcome.trials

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
    def _experts(self) -> list[Predictive]:
        """A GP's predictives from the other samples, if its own leaves results out."""
        surrogate, fitted = self.outcome.surrogate, self.forecast.predictive
        is_plain = fitted.is_joint and fitted.is_gaussian and not surrogate.takes_info
        if len(self.results) == len(self.evidence.results) or not is_plain:
            return []
        x, y, noise = self._outcome(surrogate, self.evidence).data(self.outcome.scaling)
        draws = thin(np.arange(len(fitted.draws.position)), _SAMPLE_DRAWS)
        return [
            surrogate.condition_again(fitted, draws, x[rows], y[rows], noise[rows])
            for rows in subsets.all_samples(self.evidence, self.region)[1:]
        ]

    @cached_property
    def quick(self) -> Fit:
        return quick_fit(self.forecast.predictive)

    def predict(self, rows: Any, *, noisy: bool) -> pd.DataFrame:
        """Mean, standard deviation and 95% interval of a result, or of the noise-free objective."""
        points = as_points(self.region.space, rows, "to predict")
        for name in self.region.space.constants.keys() - self.encoding.modelled:
            constant = self.region.space[name]
            if others := [p[name] for p in points if name in p and not constant.admits(p[name])]:
                raise ValueError(
                    f"The model cannot predict at {name} = {others[0]!r}: that parameter is a "
                    "constant, and no result has another value of it."
                )
        table = self._predict(points, noisy)
        return table.set_index(rows.index) if isinstance(rows, pd.DataFrame) else table

    def recommend(self, allowed: set[int]) -> Recommendation | None:
        """The best expected value among the trials with those numbers."""
        trials = [trial for trial in self.results if trial.number in allowed]
        trials += self._unseen(allowed, most=subsets.MOST_RESULTS).trials
        return self._best_of([(t.number, t.copy().params) for t in trials]) if trials else None

    def recommend_untried(self, region: Region) -> Recommendation | None:
        """The region's point with the best expected value, among those likely to be feasible."""
        rng = np.random.default_rng([self.settings.seed, len(self.results), 3])
        limits = limits_of(self.evidence)
        with numerics():
            chances = [limit.condition(self.chains.get(limit.name, {}), rng) for limit in limits]
            point = expected_best(self.forecast, chances, region, rng)
        return point and self._best_of([(None, point.params)])

    def _unseen(self, numbers: Container[int], most: int | None = None) -> Outcome:
        """Of the results with those numbers, the `most` best that the model's sample leaves out."""
        seen, evidence = {trial.number for trial in self.results}, self.evidence
        is_wanted = [t.number in numbers and t.number not in seen for t in evidence.results]
        rows = np.flatnonzero(is_wanted)
        rows = rows[np.argsort(self.outcome.objective.loss(evidence.values[rows, 0]))[:most]]
        return objective_of(self.name, self.settings, self.outcome.surrogate, evidence.only(rows))

    def _best_of(self, points: Sequence[tuple[int | None, Params]]) -> Recommendation:
        table = self._predict([params for _, params in points], noisy=False, intervals=False)
        row = int(np.argmin(self.outcome.objective.loss(table["mean"].to_numpy())))
        number, params = points[row]
        figures = self._predict([params], noisy=False).iloc[0].to_dict()
        return Recommendation(number, params, **figures)

    def leave_one_out(self) -> pd.DataFrame:
        """Each result's `value`, beside the prediction from all the others; by trial number."""
        mean, sd = self.quick.leave_one_out()
        ends = None if self.forecast.predictive.is_gaussian else self.quick.leave_one_out_interval()
        table = summarise(self.outcome, mean[None], sd[None], interval=ends)
        trials = list(self.results)
        others = self._unseen({trial.number for trial in self.evidence.results})
        if others.trials and not others.surrogate.has_objective_site:
            trials += others.trials  # the sample has left these out already
            points = [trial.params for trial in others.trials]
            unseen = self._predict(points, noisy=True, info=others.info, pooled=False)
            table = pd.concat([table, unseen])
        table.index = pd.Index([trial.number for trial in trials], name="number")
        is_told = [not is_cut_short(trial, self.settings.space) for trial in trials]
        table = table.assign(value=[trial.value for trial in trials])[is_told]
        return table.astype(float).sort_index()

    def importance(self) -> pd.DataFrame:
        """Zeros while the model has nothing to go by."""
        return self._importance.copy()

    @cached_property
    def _importance(self) -> pd.DataFrame:
        losses, is_informed = self.outcome.losses, self.outcome.surrogate.facts.informed
        is_known = len(np.unique(losses)) > 1 or (is_informed and len(losses) < 2)
        forecast = self.forecast if is_known else None
        return importance_table(self._population(), forecast, self.settings.seed)

    def _population(self) -> Population:
        return Population(self.region, np.random.default_rng([self.settings.seed, 6]))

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
            matrix = interaction_shares(self._population(), names, self._mean)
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

    def fit(self, options: Mapping[str, Any], other: Outcome | None = None) -> Fit:
        """A full fit of the study's own model, or of another's outcome."""
        if given := [name for name in ("noise", "columns", "info") if name in options]:
            raise TypeError(
                f"A study supplies `{given[0]}` itself: columns come from its space, and known "
                "noise and info from `tell`."
            )
        outcome = other or self.outcome
        if not outcome.trials:
            raise ValueError("There is no result to fit yet.")
        numbers = [trial.number for trial in outcome.trials]
        coords = {"point": numbers, **(options.get("coords") or {})}
        options = {"seed": self.settings.seed, **options, "coords": coords}
        x, y, noise = outcome.data()
        rows = outcome.surrogate.rows(x, y, outcome.info)
        chain = {} if other else self.chains.get(outcome.name, {})
        return outcome.surrogate.fit(rows, noise, chain, options)

    def compare(self, models: Mapping[str, Model], options: Mapping[str, Any]) -> pd.DataFrame:
        """Densities compare only in one unit: a model's own if it has one, and else the first's."""
        if not isinstance(models, Mapping) or not models:
            raise ValueError("compare takes a dictionary of models, such as {'gp': models.GP()}.")
        surrogates, _, seen = self._modelled(list(models.values()))
        rivals = dict(zip(models, surrogates, strict=True))
        carriers = [
            name for name, rival in rivals.items() if rival.facts.needs_scaling or rival.is_natural
        ]
        if len({rivals[name].units.scaler for name in carriers}) > 1:
            raise ValueError(f"The models {carriers} each need a scaling of their own.")
        common = rivals[carriers[0]] if carriers else next(iter(rivals.values()))
        shared, fits, log_slopes = self._outcome(common, seen), {}, {}
        for name, rival in rivals.items():
            needs_scores = common.units.keeps_sign and not rival.units.keeps_sign
            is_apart = needs_scores or not carriers
            own = self._outcome(rival if is_apart else rival.scaled_like(common), seen)
            if is_apart:
                slopes = [each.scaling.slope(own.losses) for each in (own, shared)]
                log_slopes[name] = np.log(slopes[0] / slopes[1])
            fits[name] = self.fit(options, own)
        return rank(fits, log_slopes)

    def _modelled(self, models: Sequence[Model]) -> tuple[list[Surrogate], Evidence, Evidence]:
        """Those models, all the evidence, and as much of it as each of them can afford."""
        trials = [with_only(trial, self.name) for trial in self.trials]
        surrogates, evidence = modelled(models, self.region, trials)
        sample = subsets.for_answers(evidence, self.region)
        is_dear = sample is not evidence and any(each.is_cubic for each in surrogates)
        return surrogates, evidence, sample if is_dear else evidence

    def _outcome(self, surrogate: Surrogate, evidence: Evidence) -> Outcome:
        outcome = objective_of(self.name, self.settings, surrogate, evidence)
        return outcome.as_in(self.chains.get(outcome.name, {}))

    def _predict(
        self,
        points: Sequence[Mapping[str, Any]],
        noisy: bool,
        info: Info | None = None,
        *,
        pooled: bool = True,
        intervals: bool = True,
    ) -> pd.DataFrame:
        """Unless `pooled`, from the one sample. Without `intervals`, the ends are a normal's."""
        if not points:
            return summarise(self.outcome, *np.zeros((2, 1, 0)))
        x, predictive = self.encoding.columns(self.encoding.codes(points)), self.forecast.predictive
        experts, tables = self._experts if pooled else [], []
        for start in range(0, len(x), _POINTS_AT_ONCE):
            part, samples = slice(start, start + _POINTS_AT_ONCE), None
            rows = self.outcome.surrogate.rows(
                x[part], info={n: c[part] for n, c in (info or {}).items()}
            )
            with numerics():
                mean, variance, noise = predictive.moments(rows)
                if experts:
                    mean, variance = _pooled(mean, variance, [e.moments(rows) for e in experts])
                is_wanted = intervals or not np.isfinite(variance).all()
                if is_wanted and not predictive.is_gaussian:
                    samples = predictive.simulate(rows, 0)[int(noisy)]
            sd = np.sqrt(variance + noise if noisy else variance)
            tables.append(summarise(self.outcome, mean, sd, samples))
        return pd.concat(tables, ignore_index=True)

    @numerics()
    def _mean(self, codes: Floats) -> Floats:
        return np.asarray(self.forecast.moments(self.encoding.columns(codes))[0].mean(axis=0))


def _pooled(
    mean: Floats, variance: Floats, others: Sequence[Sequence[Floats]]
) -> tuple[Floats, Floats]:
    """Each draw's moments as a generalised product of experts (Cao and Fleet 2014).

    The means are weighed by their precisions, and the precisions are averaged. So the mean has the
    use of every result, and the variance errs on the side of caution.
    """
    means = [mean, *(each[0].mean(axis=0) for each in others)]
    variances = [variance, *(each[1].mean(axis=0) + each[0].var(axis=0) for each in others)]
    least = 1e-12 * np.max(variance) + 1e-100
    precisions = [1 / np.maximum(each, least) for each in variances]
    total = np.asarray(sum(precisions))
    return sum(map(np.multiply, precisions, means)) / total, len(means) / total
