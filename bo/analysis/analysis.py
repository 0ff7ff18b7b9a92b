"""What the model makes of a study's results, in the user's names and units."""

import warnings
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo.analysis.headroom import headroom
from bayeszoo.bo.analysis.importance import importance_table
from bayeszoo.bo.analysis.interactions import interaction_shares
from bayeszoo.bo.analysis.intervals import summarise
from bayeszoo.bo.driver import subsets
from bayeszoo.bo.driver.beliefs import Chains, OutcomeBelief, log_chance_feasible
from bayeszoo.bo.driver.evidence import Evidence, is_cut_short
from bayeszoo.bo.driver.failures import Failures
from bayeszoo.bo.driver.modelling import in_use, modelled
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.search.population import Population
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.frames import as_points
from bayeszoo.bo.thinning import thin
from bayeszoo.bo.trial import Headroom, Trial
from bayeszoo.inference.beliefs.observations import Columns
from bayeszoo.inference.diagnostics.health import ConvergenceWarning
from bayeszoo.inference.fits.comparison import rank
from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.runtime.numerics import numerics

_SPARSE_DRAWS = 8  # So many draws are conditioned on the results outside a sample too.
_POINTS_AT_ONCE = 256  # A point's interval may take half a megabyte of simulated results.

_UNCONVERGED = (
    "The short chain behind this answer, on {} results of {!r}, has not converged. So the answer "
    "is rough, and may be too sure. `study.posterior()` runs longer chains, and says what is amiss."
)


class Analysis:
    """Quick answers come from a copy of the ask's chain, run on a while; `fit` runs several.

    Args:
        settings: The study's.
        name: The outcome to look at.
        models: The study's, by outcome.
        trials: The study's.
        chains: Those of the last ask.
        partial: As for `Region`.
        kept: The last analysis of each outcome, which this one joins. They share their beliefs.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        models: Mapping[str, Model],
        trials: Sequence[Trial],
        chains: Chains,
        partial: bool = False,
        kept: dict[str, "Analysis"] | None = None,
    ) -> None:
        self.region = Region(settings, partial=partial)
        self.settings, self.name, self.trials = settings, name, trials
        self._surrogates, self._everything = modelled(models, self.region, trials)
        self.evidence, surrogate = self._everything.about(name), self._surrogates[name]
        seen = self._affordable(self._everything, [surrogate])
        self.encoding = surrogate.encoding
        if not self.encoding.modelled:
            raise ValueError("Every parameter is a constant, so there is nothing to model.")
        # An ask's chain has seen other rows than a fair sample has.
        self.chains = chains if len(seen.results) >= len(self.evidence.results) else {}
        self.outcome = self._outcome(surrogate, seen)
        self.results = self.outcome.trials
        self._models, self._warm, self._kept = models, chains, {} if kept is None else kept
        self._kept[name] = self

    def is_about(self, trials: Sequence[Trial]) -> bool:
        """Whether it has those trials, and its model still computes what it did."""
        return self.trials == trials and self.outcome.surrogate.checked.is_current

    def _sibling(self, name: str) -> "Analysis":
        """That of another outcome."""
        if (last := self._kept.get(name)) and last.is_about(self.trials):
            return last
        given = (self._models, self.trials, self._warm, self.region.partial, self._kept)
        return Analysis(self.settings, name, *given)

    def rng(self, purpose: int) -> np.random.Generator:
        """The same results give the same answers, in whatever order they are asked for."""
        return np.random.default_rng([self.settings.seed, len(self.results), purpose])

    @property
    def has_units(self) -> bool:
        """Whether a prediction means anything. With no result, most models know only scores."""
        surrogate = self.outcome.surrogate
        return bool(self.results) or surrogate.facts.has_units or surrogate.units.keeps_sign

    @cached_property
    @numerics()
    def belief(self) -> OutcomeBelief:
        """From the results alone, with more draws than an ask takes."""
        outcome = replace(self.outcome, pending=None)
        belief = OutcomeBelief.of(outcome, self.chains, self.rng(1), thorough=True)
        if not belief.predictive.has_converged:
            text = _UNCONVERGED.format(len(self.results), self.name)  # Python shows a text once
            warnings.warn(text, ConvergenceWarning, stacklevel=1)
        return belief

    @cached_property
    def limits(self) -> list[OutcomeBelief]:
        """The same for each outcome that has a limit."""
        seen = subsets.for_answers(self._everything, self.region)
        used = in_use(self._surrogates, seen)
        limited = (Outcome.of(name, used[name], seen) for name in used if name in seen.limits)
        return [self.belief.beside(each) or self._sibling(each.name).whole for each in limited]

    def log_chance(self, codes: Floats) -> Floats:
        """That untried points keep every limit, and do not fail."""
        found = log_chance_feasible(self.limits, codes)
        return found + self._failures.log_chance(codes) if self._failures else found

    @cached_property
    def _failures(self) -> Failures | None:
        return Failures.of(self._everything, self.chains, self.rng(5))

    @cached_property
    def whole(self) -> OutcomeBelief:
        """The belief, with the use of every result if a GP was fitted to a sample of them."""
        belief, fitted = self.belief, self.belief.predictive
        is_plain = fitted.is_joint and fitted.is_gaussian and not self.outcome.group
        is_plain &= not (fitted.target.sites.objective or fitted.target.sites.processes)
        if len(self.results) == len(self.evidence.results) or not is_plain:
            return belief
        outcome = self._outcome(self.outcome.surrogate, self.evidence)
        draws = thin(np.arange(len(fitted.draws.position)), _SPARSE_DRAWS)
        return belief.informed_by(outcome.observations(self.outcome.scaling), draws)

    @cached_property
    def quick(self) -> Fit:
        return self.belief.as_fit()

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
        table = self.table(points, noisy)
        return table.set_index(rows.index) if isinstance(rows, pd.DataFrame) else table

    def shortlist(self, allowed: Container[int]) -> list[Trial]:
        """Of the results with those numbers: all that the model has seen, and the best others."""
        trials = [trial for trial in self.results if trial.number in allowed]
        return trials + list(self._unseen(allowed, most=subsets.MOST_RESULTS).trials)

    def _unseen(self, numbers: Container[int], most: int | None = None) -> Outcome:
        """Of the results with those numbers, the `most` best that the model's sample leaves out."""
        seen, evidence = {trial.number for trial in self.results}, self.evidence
        is_wanted = [t.number in numbers and t.number not in seen for t in evidence.results]
        rows = np.flatnonzero(is_wanted)
        rows = rows[np.argsort(evidence.losses[rows, 0])[:most]]
        return Outcome.of(self.name, self.outcome.surrogate, evidence.only(rows))

    def leave_one_out(self) -> pd.DataFrame:
        """Each result's `value`, beside the prediction from all the others; by trial number."""
        mean, sd = self.quick.leave_one_out()
        ends = None if self.belief.predictive.is_gaussian else self.quick.leave_one_out_interval()
        table = summarise(self.outcome, mean[None], sd[None], interval=ends)
        trials = list(self.results)
        others = self._unseen({trial.number for trial in self.evidence.results})
        if others.trials and not others.surrogate.has_objective_site:
            trials += others.trials  # the sample has left these out already
            points = [trial.params for trial in others.trials]
            unseen = self.table(points, noisy=True, info=others.info, whole=False)
            table = pd.concat([table, unseen])
        table.index = pd.Index([trial.number for trial in trials], name="number")
        is_curve = self.name in self.settings.objectives
        is_told = [not (is_curve and is_cut_short(trial, self.settings.space)) for trial in trials]
        table = table.assign(value=[trial.outcomes.get(self.name) for trial in trials])[is_told]
        return table.astype(float).sort_index()

    def importance(self) -> pd.DataFrame:
        """Zeros while the model has nothing to go by."""
        return self._importance.copy()

    @cached_property
    def _importance(self) -> pd.DataFrame:
        losses, is_informed = self.outcome.losses, self.outcome.surrogate.facts.informed
        is_known = len(np.unique(losses)) > 1 or (is_informed and len(losses) < 2)
        belief = self.whole if is_known else None
        return importance_table(self._population(), belief, self.settings.seed)

    def _population(self) -> Population:
        return Population(self.region, np.random.default_rng([self.settings.seed, 6]))

    def headroom(self) -> Headroom:
        return headroom(self.outcome, self.log_chance, self.region, self.chains, self.rng(4))

    def health(self, full_fit: bool) -> tuple[bool, str]:
        """Whether the chains have converged, and a sentence or two on them."""
        has_converged = self.belief.predictive.has_converged
        verdict = "has converged" if has_converged else "has not converged"
        count = len(self.belief.predictive.draws.position)
        text = f"The model's answers come from one short chain of {count} draws, which {verdict}."
        if not full_fit:
            return has_converged, text
        with warnings.catch_warnings(action="ignore"):  # they would say the same
            health = self.fit({}).health
        return has_converged and not health.findings, f"{text} In a full fit: {health}"

    def interactions(self) -> pd.DataFrame:
        """From the model's partition if it has one, and else from its predictions."""
        encoding = self.outcome.surrogate.own_encoding
        names, labels = encoding.modelled, self.belief.predictive.partitions(len(encoding.inputs))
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
        return self.belief.predictive.trust

    def fit(self, options: Mapping[str, Any], other: Outcome | None = None) -> Fit:
        """A full fit of the study's own model, or of another's outcome."""
        if given := [name for name in ("noise", "columns", "info") if name in options]:
            raise TypeError(
                f"A study supplies `{given[0]}` itself: columns come from its space, and known "
                "noise and info from `tell`."
            )
        outcome = other or self.outcome
        if not outcome.seen_trials:
            raise ValueError("There is no result to fit yet.")
        numbers = [trial.number for trial in outcome.seen_trials]
        encoding, chain = outcome.surrogate.own_encoding, self.chains.get(outcome.name, {})
        coords = {"point": numbers, "parameter": encoding.inputs, "column": encoding.column_names}
        coords |= options.get("coords") or {}
        options = {"seed": self.settings.seed, **options, "coords": coords}
        return outcome.surrogate.checked.fit(
            outcome.observations(), {} if other else chain, options
        )

    def compare(self, models: Mapping[str, Model], options: Mapping[str, Any]) -> pd.DataFrame:
        """Densities compare only in one unit: a model's own if it has one, and else the first's."""
        if not isinstance(models, Mapping) or not models:
            raise ValueError("compare takes a dictionary of models, such as {'gp': models.GP()}.")
        rivals, trials = {}, self.trials
        for name, model in models.items():
            surrogates, everything = modelled({self.name: model}, self.region, trials)
            rivals[name] = surrogates[self.name]
            if not rivals[name].outcomes and any(each.outcomes for each in surrogates.values()):
                raise ValueError(f"The model {name!r} has no site for {self.name!r}.")
            trials = [t for t in trials if rivals[name].can_see(t.params)]
        seen = self._affordable(everything, rivals.values())
        carriers = [
            name for name, rival in rivals.items() if rival.facts.needs_scaling or rival.wants_raw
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
            fit = self.fit(options, own)
            fits[name] = fit[self.name] if own.group else fit
        return rank(fits, log_slopes)

    def _affordable(self, everything: Evidence, models: Collection[Surrogate]) -> Evidence:
        """The results that those models need; a random sample, if all would take too long."""
        is_shared = any(len(model.outcomes) > 1 for model in models)
        evidence = everything if is_shared else everything.about(self.name)
        sample = subsets.for_answers(evidence, self.region)
        is_dear = sample is not evidence and any(model.is_cubic for model in models)
        return sample if is_dear else evidence

    def _outcome(self, surrogate: Surrogate, evidence: Evidence) -> Outcome:
        return Outcome.of(self.name, surrogate, evidence).as_in(self.chains.get(self.name, {}))

    def table(
        self,
        points: Sequence[Mapping[str, Any]],
        noisy: bool,
        info: Columns | None = None,
        *,
        whole: bool = True,
        intervals: bool = True,
    ) -> pd.DataFrame:
        """Unless `whole`, from the one sample. Without `intervals`, the ends are a normal's."""
        if not points:
            return summarise(self.outcome, *np.zeros((2, 1, 0)))
        x, tables = self.encoding.columns(self.encoding.codes(points)), []
        predictive = (self.whole if whole else self.belief).predictive
        for start in range(0, len(x), _POINTS_AT_ONCE):
            part, samples = slice(start, start + _POINTS_AT_ONCE), None
            rows = self.belief.model.rows(
                x[part], info={n: c[part] for n, c in (info or {}).items()}
            )
            with numerics():
                mean, variance, noise = predictive.moments(rows)
                is_wanted = intervals or not np.isfinite(variance).all()
                if is_wanted and not predictive.is_gaussian:
                    samples = predictive.simulate(rows, 0)[int(noisy)]
            sd = np.sqrt(variance + noise if noisy else variance)
            tables.append(summarise(self.outcome, mean, sd, samples))
        return pd.concat(tables, ignore_index=True)

    def _mean(self, codes: Floats) -> Floats:
        return np.asarray(self.whole.moments(self.encoding.columns(codes))[0].mean(axis=0))
