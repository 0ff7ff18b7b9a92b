"""The questions that a user asks of a study's results. Nothing here changes a trial.

Whatever needs JAX or pandas is imported when it is first used, so that telling starts quickly.
"""
# The functions below the class are for the plots. As methods, they would be public in `Study`.
# ruff: noqa: SLF001

import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from bayeszoo.bo import stored_model
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.replicates import Replicates
from bayeszoo.bo.messages import call
from bayeszoo.bo.objective import Objective, pick, sole
from bayeszoo.bo.outcome_model import OutcomeModel
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import DEFAULT_MODEL, Model, Settings
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.units import label
from bayeszoo.bo.storage import chains
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.settings import BuiltInRecord, MissingFunction, ModelRecord, name_of
from bayeszoo.bo.trial import (
    Cost,
    Direction,
    Headroom,
    Recommendation,
    Trial,
    Wanted,
    known,
    with_only,
)

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.bo.analysis.analysis import Analysis

Rows: TypeAlias = "pd.DataFrame | Sequence[Mapping[str, Any]]"


class Opened(NamedTuple):
    """The parts of a study."""

    ledger: Ledger
    settings: Settings
    models: dict[str, ModelRecord]  # by outcome: every objective's, and any other that was given
    missing: list[MissingFunction]  # the user's functions that were not passed again
    origin: "Origin | None" = None


class Origin(NamedTuple):
    """Where a copy from `only` has come from."""

    study: "StudyView"  # with all its outcomes, as it was then
    trials: list[Trial]  # the copy's first


class StudyView:
    """The half of a `Study` that reads: its trials, and what the models make of them."""

    def __init__(self, opened: Opened) -> None:
        self._ledger, self._settings, self._models, self._missing, self._origin = opened
        self._region = Region(self._settings)
        self._outcome_models = [self._model_of(name) for name in self._settings.wanted.declared]
        self._analyses: dict[str, Analysis] = {}  # the last of each outcome

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_analyses": {}}  # they cannot be pickled, and come again when needed

    @property
    def space(self) -> Space:
        """The parameters, by name."""
        return self._settings.space

    @property
    def rules(self) -> list[str]:
        """The rules, as they were written."""
        return list(self._settings.rule_texts)

    @property
    def objectives(self) -> dict[str, Objective]:
        """The objectives, by name. If the study names none, its one objective is "value"."""
        return dict(self._settings.objectives)

    @property
    def constraints(self) -> list[str]:
        """The limits on outcomes, as they were written."""
        return list(self._settings.constraints)

    @property
    def cost(self) -> Cost | None:
        """An outcome's name, or your function; None if the study has none."""
        return self._settings.cost

    @property
    def outcomes(self) -> list[str]:
        """The names of all that is optimised, limited or paid, the objectives first."""
        return list(self._wanted().names)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each parameter and outcome that has one, by name."""
        return dict(self._settings.units)

    @property
    def direction(self) -> Direction:
        """Which way results get better; with a target, "minimize" its distance."""
        return sole(self.objectives, "See `objectives` and " + call("pareto") + ".").sense

    @property
    def seed(self) -> int:
        """The seed that was given, stored or drawn."""
        return self._settings.seed

    @property
    def model(self) -> Any:
        """The NumPyro model, or several by name; None for your own, if it was not passed again."""
        loaded: dict[str, Any] = {
            n: None if isinstance(m, MissingFunction) else m for n, m in self._loaded().items()
        }
        for name, model in loaded.items():  # the space may have changed since `for_space`
            if getattr(model, "origin", None) and model.space != self.space.without_fidelity():
                loaded[name] = model.for_space(self.space)
        return loaded if len(loaded) > 1 else next(iter(loaded.values()))

    @property
    def model_name(self) -> str:
        """The name of the model's class or function, known without loading it."""
        return ", ".join(dict.fromkeys(map(name_of, self._models.values())))

    @property
    def has_objective_site(self) -> bool:
        """Whether the model's site "objective" is optimised. Then go by `recommend`, not `best`."""
        optimised = self.objectives.keys() & origin_of(self).objectives.keys()
        surrogates = (m.surrogate for m in self._outcome_models if m.name in optimised)
        return any(each is not None and each.has_objective_site for each in surrogates)

    @property
    def trials(self) -> list[Trial]:
        """Every trial, dropped ones too, so that `trials[k].number == k`."""
        return [trial.copy() for trial in self._ledger.trials()]

    @property
    def eligible(self) -> list[Trial]:
        """The trials that may be the best: complete, feasible, in the space, at full fidelity."""
        return [trial.copy() for trial in self._eligible()]

    @property
    def ineligible(self) -> dict[int, str]:
        """Why each of the other complete trials cannot be the best, by number."""
        complete = (trial for trial in self._ledger.trials() if trial.state == "complete")
        return {t.number: fault for t in complete if (fault := self._region.fault(t))}

    @property
    def best(self) -> Trial | None:
        """The best feasible result inside the space, or None if there is none."""
        instead = call("pareto") + ", or " + call("only") + " for one objective."
        objective = sole(self.objectives, "No one trial is the best: see " + instead)
        eligible = self._eligible()
        losses = objective.loss(np.array([trial.value for trial in eligible], dtype=float))
        return eligible[int(np.argmin(losses))].copy() if eligible else None

    @property
    def pareto(self) -> list[Trial]:
        """The eligible trials that no other matches in every objective and beats in one.

        If a noise was told, or replicates differ, it goes by the models, and has each point once.
        """
        return front_of(self).members

    def hypervolume(self, reference: Mapping[str, float] | None = None) -> float:
        """The volume between the front and a reference, in the product of the objectives' units.

        With many objectives and a large front it is an estimate, and a warning says so.

        Args:
            reference: The worst value that counts, by objective. By default its threshold, or else
                a tenth of the range beyond its worst result; so give one to compare two volumes.
        """
        front = front_of(self)
        return front.volume(front.reference(reference))

    def only(self, objective: str) -> "StudyView":
        """A copy in memory with that outcome for its one objective."""
        return StudyView(self._parts_with_only(objective))

    def predict(
        self, rows: Rows, *, objective: str | None = None, noisy: bool = True
    ) -> "pd.DataFrame":
        """The `mean`, `sd`, and `lower` and `upper` ends of a 95% interval, in your units.

        Args:
            rows: The points, as a DataFrame or a list of dictionaries.
            objective: Which outcome; by default the one objective.
            noisy: Whether to predict a result, noise included, or the noise-free objective. A
                model's site "objective" is always predicted without noise.
        """
        return self._analysis(objective).predict(rows, noisy=noisy)

    def predict_outcomes(self, rows: Rows, *, noisy: bool = True) -> "pd.DataFrame":
        """Every outcome's prediction, and the chance that a point truly keeps the constraints.

        `table[name]` is as from `predict`, and `table["chance_feasible"]` is 1 if there is no
        constraint. Both are NaN where they rest on an outcome that has no result yet.

        Args:
            rows: As for `predict`.
            noisy: As for `predict`. The chance is always that of the noise-free outcomes.
        """
        from bayeszoo.bo.analysis.recommendation import outcomes_table

        return outcomes_table({name: self._analysis(name) for name in self.outcomes}, rows, noisy)

    def recommend(self, *, fixed: Mapping[str, Any] | None = None) -> Recommendation | None:
        """The trial that the models expect to be best, which with noise need not be `best`.

        It must be likely to keep the constraints too, and its `chance_feasible` says how likely.
        With several objectives it is the best compromise.

        Args:
            fixed: Consider only the trials with these values. If there is none, it is an untried
                point, whose `number` is None.
        """
        region, eligible = self._region.holding(fixed), self.eligible
        if not eligible:
            return None
        from bayeszoo.bo.analysis.recommendation import best_tried, best_untried

        matches = region.has_fixed(region.encoding.codes([trial.params for trial in eligible]))
        analyses = {name: self._analysis(name) for name in self.objectives}
        found = best_tried(analyses, {trial.number for trial in compress(eligible, matches)})
        return found if found or not fixed else best_untried(analyses, self._region.fixing(fixed))

    def leave_one_out(self, *, objective: str | None = None) -> "pd.DataFrame":
        """By trial number, each result's `value` beside its prediction from all the others."""
        return self._analysis(objective).leave_one_out()

    def interactions(self, *, objective: str | None = None) -> "pd.DataFrame":
        """A matrix of how much each two parameters act together; `attrs["meaning"]` says how.

        It is their chance of sharing a group, or for a model with no partition, the share of the
        predicted variance that comes from their interaction. The default model can leave a weak
        interaction to its joint term, outside the groups; `AdditiveGP` has no such term.
        """
        return self._analysis(objective).interactions()

    def importance(self, *, objective: str | None = None) -> "pd.DataFrame":
        """For each parameter, its share of the objective's variance over the space (Sobol indices).

        `main` is what it explains alone, and `total` includes its interactions. `lower` and `upper`
        are the ends of a 95% credible interval for `total`.
        """
        return self._analysis(objective).importance()

    def headroom(self) -> Headroom:
        """What more trials could still gain over `recommend()`: its `mean`, and an `upper` end."""
        sole(self.objectives, "For the headroom of one, use " + call("only") + ".")
        return self._analysis().headroom()

    def trust(self, *, objective: str | None = None) -> float | None:
        """How far a learned model still follows its history, from 0 to 1; None for other models."""
        return self._analysis(objective).trust()

    def posterior(self, *, objective: str | None = None, **options: Any) -> Any:
        """The ArviZ object of a full fit to the results.

        Args:
            objective: Which outcome; by default the one objective, or all if they share a model.
            **options: Those of `inference.fit`. If the model samples a partition, the defaults
                are 100 warm-up sweeps and 500 draws.
        """
        first = next(iter(self.objectives))
        if objective is None and len(self.objectives) > 1:
            served = self._analysis(first).outcome.surrogate.outcomes
            objective = first if self.objectives.keys() <= set(served) else None
        return self._analysis(objective).fit(options).to_arviz()

    def compare(
        self, models: Mapping[str, Model], *, objective: str | None = None, **options: Any
    ) -> "pd.DataFrame":
        """Fit each model to the results, and rank them in one unit by `inference.compare`.

        Args:
            models: NumPyro models, by name.
            objective: Which outcome; by default the one objective.
            **options: As for `posterior`.
        """
        return self._analysis(objective).compare(models, options)

    def _eligible(self) -> list[Trial]:
        found = list(filter(self._region.admits, self._ledger.trials()))
        lacks_feasible = any(function.argument == "feasible" for function in self._missing)
        unchecked = (t.number for t in found if t.started is None or t.planned)
        if lacks_feasible and (number := next(unchecked, None)) is not None:
            warnings.warn(
                f"The point of trial {number} may never have been checked by the study's "
                "`feasible`, which was not passed again. It counts as feasible here.",
                stacklevel=3,
            )
        return found

    def _wanted(self) -> Wanted:
        return self._settings.wanted.among(self._ledger.trials())

    def _pick(self, outcome: str | None) -> str:
        return pick(self.objectives, None) if outcome is None else known(self._wanted(), outcome)

    def _loaded(self) -> dict[str, Model]:
        loaded = {name: stored_model.load(model) for name, model in self._models.items()}
        self._models.update(loaded)
        return loaded

    def _model_of(self, outcome: str) -> OutcomeModel:
        return OutcomeModel(self._settings, outcome, self._models)

    def _parts_with_only(self, outcome: str) -> Opened:
        name, whole = self._pick(outcome), origin_of(self)
        settings = self._settings.only(name, self._wanted())
        ledger = self._ledger_of([with_only(t, name) for t in self._ledger.trials()], settings)
        # A shared model's site "objective" would come to stand for this outcome.
        is_taken = name not in self.objectives and self.has_objective_site
        own = None if is_taken else self._model_of(name).model
        models: dict[str, ModelRecord] = {name: own or BuiltInRecord(DEFAULT_MODEL)}
        models |= {n: model for n, model in self._models.items() if n in settings.wanted.declared}
        if whole is self:  # which may go on, and leave the copy behind
            kept = self._ledger_of(self._ledger.trials(), self._settings)
            whole = StudyView(Opened(kept, self._settings, self._models, self._missing))
            whole._analyses = self._analyses
        return Opened(ledger, settings, models, self._missing, Origin(whole, ledger.trials()))

    def _ledger_of(self, trials: list[Trial], settings: Settings) -> Ledger:
        """One in memory, with this study's chains."""
        ledger = Ledger()
        ledger.want(settings.wanted)
        with ledger.change() as change:
            change.trials = trials
            change.attachments["chains"] = self._ledger.attachment("chains") or b""
        return ledger

    def _analysis(self, outcome: str | None = None) -> "Analysis":
        """It is kept until the trials change, or what its model computes."""
        from bayeszoo.bo.analysis.analysis import Analysis

        name, trials = self._pick(outcome), self._ledger.trials()
        if (whole := origin_of(self)) is not self:
            return whole._analysis(name)
        models = {n: m for n, m in self._loaded().items() if not isinstance(m, MissingFunction)}
        if self._missing and isinstance(own := self._model_of(name).model, MissingFunction):
            own()
        last = self._analyses.get(name)
        if last is None or not last.is_about(trials):
            warm = chains.unpack(self._ledger.attachment("chains"))
            last = Analysis(self._settings, name, models, trials, warm, kept=self._analyses)
        return last


def origin_of(view: StudyView) -> StudyView:
    """The study that a copy from `only` stands for, until its trials change; or else itself.

    That study's models answer for the copy, since one of them may learn from the other outcomes.
    """
    if view._origin is None or view._origin.trials != view._ledger.trials():
        return view
    return view._origin.study


def wanted_of(view: StudyView) -> Wanted:
    """What is optimised, limited and paid in the study that it stands for."""
    return origin_of(view)._wanted()


def region_of(view: StudyView) -> Region:
    """All that the study allows: its space, rules, pool and `feasible`."""
    return origin_of(view)._region


def analysis_of(view: StudyView, outcome: str) -> "Analysis":
    """What the model makes of that outcome."""
    return view._analysis(outcome)


def label_of(view: StudyView, name: str) -> str:
    """A parameter or an outcome as it heads a column or an axis, such as "temperature (°C)"."""
    return label(name, view.units.get(name))


def point_faults(view: StudyView, points: Sequence[Params]) -> list[str | None]:
    """For each point, why the space or a rule excludes it, as a clause; or None."""
    return [view._region.point_fault(point) for point in points]


def front_of(view: StudyView) -> Front:
    """Of the results as told; or if they show noise, of what the models expect of them."""
    told = Front(view.objectives, view.eligible)
    if len(view.objectives) == 1 or len(told.trials) < 2:
        return told
    replicates = Replicates.of(told.trials, list(view.objectives))
    if not replicates.errors.any():
        return told
    if len(replicates.trials) == 1 or any(f.argument == "model" for f in view._missing):
        return Front(view.objectives, replicates.trials, replicates.means)
    from bayeszoo.bo.analysis.recommendation import expected_front

    return expected_front({name: view._analysis(name) for name in view.objectives}, replicates)
