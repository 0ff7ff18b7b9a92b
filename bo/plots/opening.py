"""The sentences that open a study's page, for a reader who knows the work but not the method."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from bayeszoo.bo.analysis import wording
from bayeszoo.bo.analysis.headroom import results_needed
from bayeszoo.bo.plots import canvas, fronts, sections
from bayeszoo.bo.space import SpaceExhausted
from bayeszoo.bo.trial import UNNAMED, Headroom, Trial
from bayeszoo.bo.view import StudyView, front_of, region_of, wanted_of

# With at least this chance, a setting is said to meet the spec.
_SURE = 0.95


class Opening:
    """Each method gives the sentences on one question; none if it does not arise.

    Args:
        study: The study.
        views: A copy for each outcome that the page shows.
        has_converged: Whether the chains of all their models have.

    Attributes:
        trial: The recommended one, if there is any.
    """

    def __init__(
        self, study: StudyView, views: Mapping[str, StudyView], has_converged: bool
    ) -> None:
        self._study, self._views, self._has_converged = study, views, has_converged
        self._trials, self._wanted = study.trials, wanted_of(study)
        self._complete = [trial for trial in self._trials if trial.state == "complete"]
        self._digits = wording.Digits(study.space, self._trials)
        self._advice = study.recommend() if canvas.has_models(study) else None
        self._front = front_of(study)
        self._is_single = len(study.objectives) == 1
        self.trial: Trial | None = None
        if self._advice and self._advice.number is not None:
            self.trial = self._trials[self._advice.number]
        elif self._is_single:
            self.trial = study.best
        elif len(self._front.members) == 1:
            (self.trial,) = self._front.members

    @cached_property
    def headroom(self) -> Headroom | None:
        """None for several objectives, and while there is no model or no eligible result."""
        return self._study.headroom() if self._is_single and self._advice else None

    def recommendation(self) -> str:
        """If there is a trial, its setting follows."""
        count = len(self._front.members)
        if self.trial is None and count:
            return f"No one setting can be recommended yet: {count} trials are the best trade-offs."
        if self.trial is None and self._complete:
            return "No setting can be recommended yet, as every result so far is ruled out."
        if self.trial is None:
            return "No setting can be recommended yet, as no trial has a full result."
        if self._advice is None:
            return f"The best setting so far is that of trial {self.trial.number}:"
        which = f"the setting of trial {self.trial.number}"
        if self._is_single or count == 1:
            return f"We recommend {which}:"
        return f"No setting tried is best at everything. As a compromise, we recommend {which}:"

    def expectation(self) -> Iterator[str]:
        """Of each outcome at the recommended setting, beside what was measured there."""
        if (trial := self.trial) is None:
            return
        if expected := list(self._expected(trial)):
            yield f"On average, expect {wording.in_series(expected)}."
        if not self._study.has_objective_site:
            yield f"Trial {trial.number} gave {self._measured(trial, list(self._views))}."
            best = self._study.best if self._is_single else None
            if best and best.values != trial.values and best.params != trial.params:
                told = self._measured(best, list(self._study.objectives))
                yield f"Trial {best.number} gave {told}, but is a less safe choice."
        if cause := wording.beyond_threshold(self._study.objectives, trial):
            yield f"That is not good enough: {cause}."
        if self._advice is None:
            yield f"{self._why_no_prediction()} to say what a repeat would give."
        elif not self._has_converged:
            yield "Do not rely on the expected figures: the calculation behind them did not settle."
        elif self._is_poor:
            yield "Do not rely on the expected figures: the results so far are hard to predict."
        elif self._is_early:
            yield "The expected figures are provisional, and may change much with more results."

    def spec(self) -> Iterator[str]:
        """Whether the limits are kept, and how sure that is."""
        if not (limits := self._wanted.limits):
            return
        each = (f"{self._name(n)} {canvas.within(limits[n])}{self._unit(n)}" for n in limits)
        spec, meeting = f"the spec ({', '.join(each)})", sum(t.feasible for t in self._complete)
        if not self._complete:
            yield f"Not known yet. No trial has a full result to hold against {spec}."
        elif not meeting:
            yield f"Not yet. No finished trial has been shown to meet {spec}."
            yield from self._nearest_miss()
        elif self.trial is None:
            yield f"Of {len(self._complete)} finished trials, {meeting} met {spec}."
        else:
            measured = f"Trial {self.trial.number} was measured within {spec}"
            if self._advice is None or not self._has_converged:
                yield f"So far. {measured}, but we cannot say how sure that is."
                return
            chance = self._advice.chance_feasible
            is_sure = chance >= _SURE and not (self._is_early or self._is_poor)
            yield "Yes." if is_sure else "Probably." if chance >= 0.5 else "Perhaps not."
            yield f"{measured}, and the setting has {wording.chance(chance)} of truly meeting it."
            if chance < _SURE:
                yield "Repeat it before you rely on it."

    def outlook(self) -> Iterator[str]:
        """Whether to go on."""
        pending = [trial for trial in self._trials if trial.state == "pending"]
        if self._is_exhausted():
            yield "There is nothing new to try: every allowed setting has had its trial."
        elif not self._study.eligible:
            yield "Go on: there is no usable result yet."
        elif self._is_early:
            yield "Go on: it is too early to know what more trials could gain."
        elif self.headroom and not self._is_poor:
            yield wording.whether_to_go_on(self.headroom, self._front, self._study.units)
        else:
            yield self._by_the_record()
        if pending:
            which = "trial that is" if len(pending) == 1 else f"{len(pending):,} trials that are"
            yield f"These answers may change with the {which} still in progress."

    @cached_property
    def _is_early(self) -> bool:
        if self.headroom:
            return math.isinf(self.headroom.mean)
        return len(self._complete) < results_needed(len(sections.varying(self._study.space)))

    @property
    def _is_poor(self) -> bool:
        """Whether the objective's model has results enough, and still fails its checks."""
        return bool(self.headroom and self.headroom.doubt) and not self._is_early

    def _why_no_prediction(self) -> str:
        if any(canvas.why_no_model(self._views[name]) for name in self._study.objectives):
            return "There are too few different results"
        return "This page was made without the study's own program, which it takes"

    def _expected(self, trial: Trial) -> Iterator[str]:
        for name, view in self._views.items() if self._advice else ():
            if (table := canvas.expected(view, [trial])) is not None:
                mean, lower, upper = wording.estimate(*table.iloc[0][["mean", "lower", "upper"]])
                what, unit = self._name(name), self._unit(name)
                if view.has_objective_site:  # which need not be the result, nor have its unit
                    what, unit = "an objective", ""
                objective = self._study.objectives.get(name)
                aim = objective and objective.target
                aim_text = "" if aim is None else f"; the target is {aim:.15g}"
                yield f"{what} of about {mean}{unit} (very likely {lower} to {upper}{aim_text})"

    def _measured(self, trial: Trial, names: Sequence[str]) -> str:
        known = [name for name in names if not np.isnan(trial.outcomes.get(name, np.nan))]
        told = {name: self._digits.result(name, trial.outcomes[name]) for name in known}
        return wording.in_series(
            [f"{self._name(name)} of {told[name]}{self._unit(name)}" for name in known]
        )

    def _nearest_miss(self) -> Iterator[str]:
        """By the sum of the misses, each as a share of the largest."""
        limits = self._wanted.limits
        misses = np.array(
            [[limits[n].margin(t.outcomes.get(n, np.nan)) for n in limits] for t in self._complete]
        )
        if len(rows := np.flatnonzero(np.isfinite(misses).all(axis=1))):
            misses = misses[rows].clip(min=0)
            sums = np.sum(misses / np.maximum(misses.max(axis=0), 1e-300), axis=1)
            trial = self._complete[rows[np.argmin(sums)]]
            yield f"Trial {trial.number} came nearest, with {self._measured(trial, list(limits))}."

    def _by_the_record(self) -> str:
        """Without a headroom, by whether the last quarter of the results brought anything."""
        latest = fronts.last_gain(self._front, self._front.reference())
        if latest is None:
            return "Go on: no result is good enough yet."
        since = sum(trial.number > latest for trial in self._complete)
        if since < len(self._complete) / 4:
            what = "the best result" if self._is_single else "one of the best trade-offs"
            return f"Go on: {what} came as recently as trial {latest}."
        return f"Consider stopping: the {since} results since trial {latest} improved on nothing."

    def _is_exhausted(self) -> bool:
        run = [trial for trial in self._trials if trial.state != "queued"]
        if (region := region_of(self._study).without(run)).listing is None:
            return False
        try:
            region.best_listed(lambda codes: np.zeros(len(codes)))
        except SpaceExhausted:
            return True
        return False

    def _name(self, outcome: str) -> str:
        if outcome not in self._wanted.declared:
            return f"margin {outcome}"
        return "a result" if outcome == UNNAMED else outcome

    def _unit(self, outcome: str) -> str:
        return wording.unit_of(self._study.units, outcome)
