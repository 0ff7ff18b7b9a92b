"""A study: the trials of one optimisation, and the questions that a user asks of them.

Whatever needs JAX or pandas is imported when it is first used, so that telling starts quickly.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from bayeszoo.bo import stored_model
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.replicates import Replicates
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective, pick, sole
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import ACQUISITIONS, DEFAULT_MODEL, Model, check_name
from bayeszoo.bo.space import Parameter, Params, Space
from bayeszoo.bo.storage import chains
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.storage.ledger import Ledger
from bayeszoo.bo.storage.settings import BuiltInRecord, MissingFunction, ModelRecord, name_of
from bayeszoo.bo.study.budget import Budget
from bayeszoo.bo.study.demands import Demands
from bayeszoo.bo.study.loop import Evaluation, Run
from bayeszoo.bo.study.opening import Opened, StoredRegion, open_study
from bayeszoo.bo.study.recording import STARTED, Recorder, told
from bayeszoo.bo.study.reporting import Reporter
from bayeszoo.bo.study.results import Result, known
from bayeszoo.bo.trial import (
    Cost,
    Direction,
    Headroom,
    Recommendation,
    Trial,
    Wanted,
    margin_names,
    with_only,
)

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.bo.acquisition.belief import Acquisition
    from bayeszoo.bo.analysis.analysis import Analysis
    from bayeszoo.bo.study.asking import Asker
    from bayeszoo.bo.study.sheets import Told
    from bayeszoo.bo.tables import Report

    Rows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, Any]]

Models: TypeAlias = Model | str | Mapping[str, Model | str]
Feasible: TypeAlias = Callable[[Params], bool] | Literal[True]

_NO_BEST = "No one trial is the best: see `pareto`, or `only(name)` for one objective."


class Study:
    """Ask for a point, evaluate it, and tell the result.

    Args:
        space: The parameters, by name.
        model: A NumPyro function `(x, y=None)`, or the name of a built-in one such as "GP"; by
            default `models.NearlyAdditiveGP()`. With several objectives it is fitted to each; pass
            a dictionary to give each outcome a model of its own. A function that takes no `y`,
            and has a sample site for each outcome, serves them all.
        direction: "minimize" or "maximize"; by default the stored study's or the learned
            model's, else to minimise.
        objectives: In place of `direction`: a direction or an `Objective` for each result, by name.
        constraints: Limits on outcomes in your own units, such as "impurity <= 2" or
            "230 <= viscosity <= 270". Only a trial that keeps them all can be the best.
        cost: What an evaluation costs, so that cheap ones are preferred: an outcome's name, a
            function of the parameters, or "duration" for the seconds that it takes. False removes
            a stored one.
        seed: With the same seed and results, the same points are suggested.
        candidates: A DataFrame or list of dictionaries; only its rows are suggested.
        scaling: What the model sees: "standard" (the unit cube, and standardised results with
            lower better), "warped" (the same, made less skewed), "ranks" (results as normal
            scores), or "raw" (your units and sign). The default model gets "warped", and others
            "standard". A model that takes `params` or `info`, or whose results cannot be negative,
            gets the results as told.
        path: An SQLite file that keeps every change. If it exists the study goes on, and an
            argument left out keeps its stored value.
        acquisition: "log_ei", "confidence_bound", "thompson", "explore", or your own function.
        rules: Linear conditions that every suggestion keeps, such as "a + b <= 1".
        feasible: A function of the parameters that says whether they may be suggested. True
            removes a stored one.
        initial_trials: How many results come from the Sobol design; by default 5 to 10.
        num_draws: How many posterior draws an ask averages over; by default fewer as results grow.
        repeats: Whether a point may be suggested again.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter],
        *,
        model: Models | None = None,
        direction: str | None = None,
        objectives: Mapping[str, str | Objective] | None = None,
        constraints: Sequence[str] | None = None,
        cost: Cost | Literal[False] | None = None,
        seed: int | None = None,
        candidates: "Rows | None" = None,
        scaling: str | None = None,
        path: PathLike | None = None,
        acquisition: "str | Acquisition | None" = None,
        rules: Sequence[str] | None = None,
        feasible: Feasible | None = None,
        initial_trials: int | None = None,
        num_draws: int | None = None,
        repeats: bool | None = None,
    ) -> None:
        given = {
            "space": Space(space),
            "model": model,
            "direction": direction,
            "objectives": objectives,
            "constraints": constraints,
            "cost": cost,
            "seed": seed,
            "candidates": candidates,
            "scaling": scaling,
            "acquisition": acquisition,
            "rule_texts": rules,
            "feasible": feasible,
            "initial_trials": initial_trials,
            "num_draws": num_draws,
            "repeats": repeats,
        }
        self._assemble(open_study(path, given))

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        model: Models | None = None,
        acquisition: "str | Acquisition | None" = None,
        feasible: Feasible | None = None,
        cost: Cost | Literal[False] | None = None,
        strict: bool = True,
    ) -> "Study":
        """Reopen a stored study. Code is never stored, so pass again any function of your own.

        Args:
            path: The study's file.
            model: As for `Study`; by default the stored one.
            acquisition: As for `Study`; by default the stored one.
            feasible: As for `Study`.
            cost: As for `Study`.
            strict: If False, a function may stay missing. The study can then be told and read,
                but not asked. `best` warns of trials that a missing `feasible` has never checked.
        """
        given = {"model": model, "acquisition": acquisition, "feasible": feasible, "cost": cost}
        study = cls.__new__(cls)
        cls._assemble(study, open_study(path, given, strict=strict))
        return study

    def _assemble(self, opened: Opened) -> None:
        self._ledger, self._settings, self._models, self._missing = opened
        self._region = Region(self._settings)
        self._stored = StoredRegion(self._ledger, self._settings)
        demands = [
            Demands(self._settings, name, self._models) for name in self._settings.wanted.declared
        ]
        self._recorder = Recorder(self._ledger, self._region, demands)
        self._reporter = Reporter(self._recorder)
        self._said: set[str] = set()  # the warnings that have been given
        self._analyses: dict[str, Analysis] = {}  # the last of each objective

    def __repr__(self) -> str:
        if len(self.objectives) > 1:
            standing = f"{len(Front(self.objectives, self._eligible()).members)} on the front"
        else:
            standing = f"best {best.value if (best := self.best) else None}"
        return f"Study({len(self._ledger.trials())} trials, {standing})"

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
    def direction(self) -> Direction:
        """Which way results get better; with a target, "minimize" its distance."""
        return sole(self.objectives, "See `objectives` and `pareto`.").sense

    @property
    def seed(self) -> int:
        """The seed that was given, stored or drawn."""
        return self._settings.seed

    @property
    def model(self) -> Any:
        """The NumPyro model, or several by name; None for your own, if it was not passed again."""
        loaded = {
            n: None if isinstance(m, MissingFunction) else m for n, m in self._loaded().items()
        }
        return loaded if len(loaded) > 1 else next(iter(loaded.values()))

    @property
    def model_name(self) -> str:
        """The name of the model's class or function, known without loading it."""
        return ", ".join(dict.fromkeys(map(name_of, self._models.values())))

    @property
    def has_objective_site(self) -> bool:
        """Whether the model's site "objective" is optimised. Then go by `recommend`, not `best`."""
        surrogates = (demands.surrogate for demands in self._recorder.demands)
        return any(each is not None and each.has_objective_site for each in surrogates)

    @property
    def needed_info(self) -> list[str]:
        """The names under which the model needs a number in each result's `info`."""
        return self._recorder.needed_info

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
        objective = sole(self.objectives, _NO_BEST)
        eligible = self._eligible()
        losses = objective.loss(np.array([trial.value for trial in eligible], dtype=float))
        return eligible[int(np.argmin(losses))].copy() if eligible else None

    @property
    def pareto(self) -> list[Trial]:
        """The eligible trials that no other matches in every objective and beats in one.

        If a noise was told, or replicates differ, it goes by the models, and has each point once.
        """
        return self._front().members

    def hypervolume(self, reference: Mapping[str, float] | None = None) -> float:
        """The volume between the front and a reference, in the product of the objectives' units.

        With many objectives and a large front it is an estimate, and a warning says so.

        Args:
            reference: The worst value that counts, by objective. By default its threshold, or else
                a tenth of the range beyond its worst result; so give one to compare two volumes.
        """
        front = self._front()
        return front.volume(front.reference(reference))

    def only(self, objective: str) -> "Study":
        """A copy in memory with that outcome for its one objective: for `best`, plots and so on."""
        name, ledger = self._pick(objective), Ledger()
        settings = self._settings.only(name, self._wanted())
        ledger.want(settings.wanted)
        with ledger.change() as change:
            change.trials = [with_only(trial, name) for trial in self._ledger.trials()]
            change.attachments["chains"] = self._ledger.attachment("chains") or b""
        study, models = Study.__new__(Study), self._models_of(name, settings.wanted.declared)
        Study._assemble(study, Opened(ledger, settings, models, self._missing))
        return study

    def ask(
        self,
        *,
        fixed: Mapping[str, Any] | None = None,
        acquisition: "str | Acquisition | None" = None,
    ) -> Trial:
        """The next trial: a queued one, or else a suggestion. May raise `SpaceExhausted`.

        Args:
            fixed: Values that are given and not chosen, such as today's humidity. A queued
                point with other values waits for a later ask.
            acquisition: In place of the study's, for this ask only.
        """
        region = self._region.fixing(fixed)
        return self._asker(region, acquisition).one(region)

    def ask_batch(
        self,
        count: int,
        *,
        fixed: Mapping[str, Any] | None = None,
        shared: Sequence[str] | None = None,
        acquisition: "str | Acquisition | None" = None,
    ) -> list[Trial]:
        """Several trials, spread apart; fewer if the space runs out after the first.

        After an error or Ctrl-C, none of them is left pending.

        Args:
            count: How many.
            fixed: As for `ask`.
            shared: Parameters that are chosen once for the whole batch.
            acquisition: As for `ask`.
        """
        region = self._region.fixing(fixed)
        asker, started = self._asker(region, acquisition), list[Trial]()
        token = STARTED.set(started)
        try:
            return asker.batch(region, count, shared or ())
        except BaseException:
            with suppress(OSError):  # the cause is the error to show
                self.withdraw(started)
            raise
        finally:
            STARTED.reset(token)

    def withdraw(self, trials: Iterable[Trial]) -> None:
        """Take back `trials` that were asked for and never run.

        A suggestion is dropped, and one that this study took from the queue goes back to it.
        """
        with self._recorder.transaction() as writer:
            for trial in trials:
                if trial.number < len(writer.trials) and writer.trials[trial.number] == trial:
                    writer.withdraw(trial)

    def tell(
        self,
        trial: Trial | int,
        value: float | Mapping[str, float],
        *,
        noise: float | Mapping[str, float] | None = None,
        constraints: Mapping[str, float] | Iterable[float] | float | None = None,
        info: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        correct: bool = False,
    ) -> Trial:
        """Record a result, or a part of it. The trial stays pending until it has every outcome.

        Args:
            trial: A trial from `ask`, or its number.
            value: The result, or any of the outcomes by name. NaN means that it failed.
            noise: The result's standard deviation, if you know it; by name if there are several.
            constraints: Margins, for limits that the study does not state: numbers by name, each
                at most 0 if met. A list gets the names "0", "1" and so on. One that is left out,
                or is None, is not met.
            info: Anything else to keep, by name. A model that takes `info` gets the numbers.
            params: The conditions really used, where they differ from those suggested.
            correct: Replace an earlier result on purpose. The trial's note keeps the old one.
                It also lets a constraint have a name that is new to the study.
        """
        with self._recorder.transaction() as writer:
            found = writer.tell(trial, Result(value, noise, constraints, info), params, correct)
        return self._remarked(found)

    def report(self, trial: Trial | int, step: float, value: float | Mapping[str, float]) -> bool:
        """Record a point of a learning curve, and say whether the run is worth going on with.

        After False the trial is "stopped", or "failed" if the value is not finite. It needs no
        `tell`. If the run goes on to its end all the same, `tell` keeps its result.

        Args:
            trial: A trial from `ask`, or its number.
            step: How far the run has come, on the scale of the space's `Fidelity` if it has one.
            value: The objective so far, or several by name. It replaces one at the same step.
        """
        return self._reporter.report(trial, step, value)

    def tell_table(self, source: Any, *, correct: bool = False, **options: Any) -> "Told":
        """Record a filled-in sheet of trials, all or none. Rows told before are passed over.

        Args:
            source: A DataFrame or a file. Rows are matched by `number`, or by their conditions.
            correct: Replace earlier results that differ.
            **options: As for `add_table`.
        """
        from bayeszoo.bo.study.sheets import tell_table

        return tell_table(self._recorder, source, options, correct=correct)

    def add(
        self,
        params: Mapping[str, Any],
        value: float | Mapping[str, float],
        *,
        noise: float | Mapping[str, float] | None = None,
        constraints: Mapping[str, float] | Iterable[float] | float | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> Trial:
        """Record a result that was not asked for.

        Args:
            params: Its point, whose numbers may lie outside the bounds.
            value: The result, or NaN for a failure.
            noise: As for `tell`.
            constraints: As for `tell`.
            info: As for `tell`.
        """
        with self._recorder.transaction() as writer:
            found = writer.add(params, Result(value, noise, constraints, info))
        return self._remarked(found)

    def add_table(self, source: Any, *, again: bool = False, **options: Any) -> "Report":
        """Add earlier results, all or none. Returns the reader's report.

        Args:
            source: A DataFrame, files or a study, as for `read_history`.
            again: Whether results that the study holds already are repeats, to be added too.
            **options: `objective`, `columns`, `values`, `sheet`, `decimal` and `encoding`, as for
                `read_history`.
        """
        from bayeszoo.bo.study.sheets import add_table

        return add_table(self._recorder, source, options, again=again)

    def enqueue(self, params: Mapping[str, Any]) -> Trial:
        """Have a coming `ask` return the point `params`. The model chooses what it leaves out."""
        with self._recorder.transaction() as writer:
            return writer.enqueue(params)

    def drop(self, trial: Trial | int, *, correct: bool = False) -> Trial:
        """Forget a trial. Unlike a failure, it steers nothing. `trials` keeps it, as "dropped".

        Args:
            trial: The trial, or its number.
            correct: Whether to drop it even if it has a result.
        """
        return self.drop_batch([trial], correct=correct)[0]

    def drop_batch(self, trials: Iterable[Trial | int], *, correct: bool = False) -> list[Trial]:
        """Drop several trials, all or none.

        Args:
            trials: The trials, or their numbers.
            correct: Whether to drop one that has a result.
        """
        with self._recorder.transaction() as writer:
            found = {trial.number: trial for trial in map(writer.find, trials)}
            for number, trial in found.items():
                if trial.state in ("complete", "pending") and trial.has_result and not correct:
                    raise ValueError(
                        f"Trial {number} has the result {told(trial)!r}. To drop it, pass "
                        + argument("correct", True)
                        + "."
                    )
            return [writer.end(number, "dropped") for number in found]

    def optimize(
        self,
        objective: Evaluation,
        budget: int | None = None,
        *,
        max_cost: float | None = None,
        executor: Executor | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        callback: Callable[["Study", Trial], Any] | None = None,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
        tolerance: float | None = None,
    ) -> "Study":
        """Ask, evaluate and tell. Ctrl-C drops the unfinished trials and keeps the rest.

        Args:
            objective: A function of the parameters. It returns a number, or the outcomes by name,
                among which an unnamed objective is "value". Beside them may stand "noise",
                "constraints" and "info", as for `tell`.
                If it takes the keyword `report`, it gets this trial's `report(step, value)`.
            budget: The most evaluations to add. Any one of it, `max_cost` and `timeout` is enough.
            max_cost: Once this run's evaluations have cost so much, no new one starts.
            executor: Any `concurrent.futures` executor to evaluate on.
            workers: How many evaluations to keep running on it.
            timeout: Seconds after which no new evaluation starts.
            callback: Called with the study and each finished trial; returning True stops the run.
            catch: Exceptions that count as a failed trial. Any other is recorded, and raised.
            tolerance: Stop once the upper end of `headroom()` is below this.
        """
        limits = Budget(self._settings, budget, max_cost, timeout)
        run = Run(self, self._reporter, objective, limits, callback, catch, tolerance)
        run.on(executor, workers)
        return self

    def to_frame(self) -> "pd.DataFrame":
        """One row a trial: its number, state, parameters and value, and whatever else was told."""
        from bayeszoo.bo.study.frame import trials_frame

        return trials_frame(self._settings, self._ledger.trials())

    def to_sheet(self, trials: Iterable[Trial]) -> "pd.DataFrame":
        """Those `trials`, with an empty cell for each thing to fill in for `tell_table`."""
        from bayeszoo.bo.study.frame import blank_sheet

        numbers = [trial.number for trial in trials]
        return blank_sheet(self._settings, self._ledger.trials(), numbers, self.needed_info)

    def to_html(self, path: PathLike, *, full_fit: bool = False) -> None:
        """Write one page that shows the study, and needs no network.

        Args:
            path: The file. One that exists is replaced, unless it is a study.
            full_fit: Whether to check the chains' health by a full fit, which takes a while.
        """
        from bayeszoo.bo.plots.web import write_page

        write_page(self, path, lambda name: self._analysis(name).health(full_fit))

    def to_optuna(self, storage: Any = None, *, name: str | None = None) -> Any:
        """A copy as an Optuna study, for its plots and its dashboard.

        Args:
            storage: As for `optuna.create_study`; by default the copy is in memory.
            name: The copy's name; by default Optuna makes one up.
        """
        from bayeszoo.bo.study.exporting import optuna_study

        return optuna_study(self._region, self.trials, storage, name)

    def predict(
        self, rows: "Rows", *, objective: str | None = None, noisy: bool = True
    ) -> "pd.DataFrame":
        """The `mean`, `sd`, and `lower` and `upper` ends of a 95% interval, in your units.

        Args:
            rows: The points, as a DataFrame or a list of dictionaries.
            objective: Which outcome; by default the one objective.
            noisy: Whether to predict a result, noise included, or the noise-free objective. A
                model's site "objective" is always predicted without noise.
        """
        return self._analysis(objective).predict(rows, noisy=noisy)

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
        sole(self.objectives, "For the headroom of one, use `only(name)`.")
        return self._analysis().headroom()

    def trust(self, *, objective: str | None = None) -> float | None:
        """How far a learned model still follows its history, from 0 to 1; None for other models."""
        return self._analysis(objective).trust()

    def posterior(self, *, objective: str | None = None, **options: Any) -> Any:
        """The ArviZ object of a full fit to the results.

        Args:
            objective: Which outcome; by default the one objective.
            **options: Those of `inference.fit`. If the model samples a partition, the defaults
                are 100 warm-up sweeps and 10 moves.
        """
        first, *others = self.objectives
        if (
            objective is None
            and others
            and set(others) <= set(self._analysis(first).outcome.surrogate.outcomes)
        ):
            objective = first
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

    def _remarked(self, trial: Trial) -> Trial:
        """The trial, after a warning if it lacks a constraint or its result is impossible."""
        values = (trial.values.get(name, np.nan) for name in self._settings.objectives)
        limits = (objective.limits for objective in self._settings.objectives.values())
        is_outside = any(v < low or v > high for v, (low, high) in zip(values, limits, strict=True))
        is_complete = trial.state == "complete"
        if (
            is_complete
            and (trial.unmeasured or is_outside)
            and (fault := self._region.fault(trial))
        ):
            remark = f"Trial {trial.number} is kept, but cannot be the best, because {fault}."
            warnings.warn(remark, stacklevel=3)
        return trial

    def _wanted(self) -> Wanted:
        return replace(self._settings.wanted, margins=margin_names(self._ledger.trials()))

    def _pick(self, outcome: str | None) -> str:
        return pick(self.objectives, None) if outcome is None else known(self._wanted(), outcome)

    def _front(self) -> Front:
        told = Front(self.objectives, self.eligible)
        if len(self.objectives) == 1 or len(told.trials) < 2:
            return told
        replicates = Replicates.of(told.trials, list(self.objectives))
        if not replicates.errors.any():
            return told
        if len(replicates.trials) == 1 or any(f.argument == "model" for f in self._missing):
            return Front(self.objectives, replicates.trials, replicates.means)
        from bayeszoo.bo.analysis.recommendation import expected_front

        return expected_front({name: self._analysis(name) for name in self.objectives}, replicates)

    def _models_of(self, name: str, names: Sequence[str]) -> dict[str, ModelRecord]:
        """For a study of those outcomes, whose objective is `name`."""
        models = {each: model for each, model in self._models.items() if each in names}
        own = Demands(self._settings, name, self._models).model
        return {name: own or BuiltInRecord(DEFAULT_MODEL), **models}

    def _loaded(self) -> dict[str, Model]:
        loaded = {name: stored_model.load(model) for name, model in self._models.items()}
        self._models.update(loaded)
        return loaded

    def _asker(self, region: Region, acquisition: "str | Acquisition | None") -> "Asker":
        from bayeszoo.bo.study.asking import Asker

        if acquisition is not None and not callable(acquisition):
            check_name("acquisition", acquisition, ACQUISITIONS)
        for function in self._missing:
            function()
        self._stored.check()
        return Asker(self._recorder, self._loaded(), self._said, tuple(region.fixed), acquisition)

    def _analysis(self, objective: str | None = None) -> "Analysis":
        from bayeszoo.bo.analysis.analysis import Analysis

        name, trials, models = self._pick(objective), self._ledger.trials(), self._loaded()
        missing = {n: model for n, model in models.items() if isinstance(model, MissingFunction)}
        for each, model in missing.items():  # it may serve any outcome that has no model of its own
            if each == name or name not in models:
                model()
        models = {each: model for each, model in models.items() if each not in missing}
        last = self._analyses.get(name)
        if last is None or last.trials != trials or not last.outcome.surrogate.checked.is_current:
            warm = chains.unpack(self._ledger.attachment("chains"))
            self._analyses[name] = Analysis(self._settings, name, models, trials, warm)
        return self._analyses[name]
