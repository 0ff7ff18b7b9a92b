"""A study: asking, telling and exporting. What only reads its results is in `StudyView`.

Whatever needs JAX or pandas is imported when it is first used, so that telling starts quickly.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.extras import require
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import ACQUISITIONS, Model, check_name
from bayeszoo.bo.space import Params
from bayeszoo.bo.space_file import SpaceLike
from bayeszoo.bo.storage.files import PathLike
from bayeszoo.bo.study.budget import Budget
from bayeszoo.bo.study.loop import Evaluation, Run
from bayeszoo.bo.study.opening import StoredRegion, open_study
from bayeszoo.bo.study.recording import STARTED, Recorder, result_of
from bayeszoo.bo.study.reporting import Reporter
from bayeszoo.bo.study.results import Result
from bayeszoo.bo.study.stating import with_space
from bayeszoo.bo.trial import Cost, Trial
from bayeszoo.bo.view import Opened, Rows, StudyView

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.bo.acquisition.belief import Acquisition
    from bayeszoo.bo.study.asking import Asker
    from bayeszoo.bo.study.sheets import Told
    from bayeszoo.bo.tables import Report

Models: TypeAlias = Model | str | Mapping[str, Model | str]
Feasible: TypeAlias = Callable[[Params], bool] | Literal[True]


class Study(StudyView):
    """Ask for a point, evaluate it, and tell the result.

    Args:
        space: The parameters, by name; or a TOML file, as for `bayeszoo init`. The arguments add to
            what the file states, and one that contradicts it is an error.
        model: A NumPyro function `(x, y=None)`, or the name of a built-in or pretrained one, such
            as "GP" or "xgboost"; by default `models.NearlyAdditiveGP()`. With several objectives it
            is fitted to each; pass a dictionary to give each outcome a model of its own. A function
            whose sample sites bear the outcomes' names serves them all.
        direction: "minimize" or "maximize"; by default the stored study's or the learned
            model's, else to minimise.
        objectives: In place of `direction`: a direction or an `Objective` for each result, by name.
        constraints: Limits on outcomes in your own units, such as "impurity <= 2" or
            "230 <= viscosity <= 270". Only a trial that keeps them all can be the best.
        cost: What an evaluation costs, so that cheap ones are preferred: an outcome's name, a
            function of the parameters, or "duration" for the seconds that it takes. False removes
            a stored one.
        units: The units of outcomes, such as `{"impurity": "%"}`, for those that are only limited
            or paid. A parameter and an `Objective` take their own `unit`.
        seed: With the same seed and results, the same points are suggested.
        candidates: A DataFrame or list of dictionaries; only its rows are suggested. False removes
            a stored pool.
        scaling: What the model sees: "standard" (the unit cube, and standardised results with
            lower better), "warped" (the same, made less skewed), "ranks" (results as normal
            scores), or "raw" (your units and sign). The default model gets "warped", and others
            "standard". A model that takes `params` or `info`, or whose results cannot be negative,
            gets the results as told.
        path: An SQLite file that keeps every change. If it exists the study goes on, and an
            argument left out keeps its stored value.
        earlier: For a parameter that is new to a stored study, the value that it had in the trials
            so far, such as `{"hours": 2}`. Without it they cannot be the best.
        acquisition: "log_ei", "confidence_bound", "thompson", "explore", or your own function.
        rules: Conditions that every suggestion keeps, such as "a + b <= 1",
            "solvent != 'NMP' or temperature <= 100" and "nonzero(a, b, c) <= 2".
        feasible: A function of the parameters that says whether they may be suggested. True
            removes a stored one.
        initial_trials: How many results come from the Sobol design; by default 5 to 10.
        num_draws: How many posterior draws an ask averages over; by default fewer as results grow.
        repeats: Whether a point may be suggested again.
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        model: Models | None = None,
        direction: str | None = None,
        objectives: Mapping[str, str | Objective] | None = None,
        constraints: Sequence[str] | None = None,
        cost: Cost | Literal[False] | None = None,
        units: Mapping[str, str] | None = None,
        seed: int | None = None,
        candidates: "Rows | Literal[False] | None" = None,
        scaling: str | None = None,
        path: PathLike | None = None,
        earlier: Mapping[str, Any] | None = None,
        acquisition: "str | Acquisition | None" = None,
        rules: Sequence[str] | None = None,
        feasible: Feasible | None = None,
        initial_trials: int | None = None,
        num_draws: int | None = None,
        repeats: bool | None = None,
    ) -> None:
        given = {
            "model": model,
            "direction": direction,
            "objectives": objectives,
            "constraints": constraints,
            "cost": cost,
            "units": units,
            "seed": seed,
            "candidates": candidates,
            "scaling": scaling,
            "earlier": earlier,
            "acquisition": acquisition,
            "rule_texts": rules,
            "feasible": feasible,
            "initial_trials": initial_trials,
            "num_draws": num_draws,
            "repeats": repeats,
        }
        self._assemble(open_study(path, with_space(space, given)))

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
        StudyView.__init__(self, opened)
        self._stored = StoredRegion(self._ledger, self._settings)
        self._recorder = Recorder(self._ledger, self._region, self._outcome_models)
        self._reporter = Reporter(self._recorder)
        self._said: set[str] = set()  # the warnings that have been given

    def __repr__(self) -> str:
        if len(self.objectives) > 1:
            standing = f"{len(Front(self.objectives, self._eligible()).members)} on the front"
        else:
            standing = f"best {best.value if (best := self.best) else None}"
        return f"Study({len(self._ledger.trials())} trials, {standing})"

    @property
    def needed_info(self) -> list[str]:
        """The names under which the model needs a number in each result's `info`."""
        return self._recorder.needed_info

    def only(self, objective: str) -> "Study":
        """A copy in memory with that outcome for its one objective: for `best`, plots and so on.

        Until its trials change, its predictions are this study's, from all of the outcomes.
        """
        study = Study.__new__(Study)
        Study._assemble(study, self._parts_with_only(objective))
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
                        f"Trial {number} has the result {result_of(trial)!r}. To drop it, pass "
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

    def write_sheet(self, trials: Iterable[Trial], path: PathLike) -> "pd.DataFrame":
        """Write those `trials` for the bench, and return the table.

        It is `to_sheet` with units, a column for notes, each outcome's expected value and interval,
        the chance of meeting the limits, and why each trial was suggested.

        Args:
            trials: From `ask` or `ask_batch`.
            path: A .xlsx, .csv or .tsv file. One that exists is replaced, unless it is a study.
        """
        from bayeszoo.bo.study.bench import bench_sheet
        from bayeszoo.bo.tables import write_table

        sheet = bench_sheet(self, self.to_sheet(trials))
        write_table(sheet, Path(path), self.space)
        return sheet

    def to_html(self, path: PathLike, *, title: str | None = None, full_fit: bool = False) -> None:
        """Write one page that says what the study recommends and why. It needs no network.

        Args:
            path: The file. One that exists is replaced, unless it is a study.
            title: The page's heading; by default it names the objectives.
            full_fit: Whether to check the chains' health by a full fit, which takes a while.
        """
        from bayeszoo.bo.plots.web import write_page

        write_page(self, path, title, full_fit)

    def to_optuna(self, storage: Any = None, *, name: str | None = None) -> Any:
        """A copy as an Optuna study, for its plots and its dashboard.

        Args:
            storage: As for `optuna.create_study`; by default the copy is in memory.
            name: The copy's name; by default Optuna makes one up.
        """
        require("optuna", "optuna", "to_optuna")
        from bayeszoo.bo.optuna.exporting import optuna_study

        return optuna_study(self._region, self.trials, storage, name)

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

    def _asker(self, region: Region, acquisition: "str | Acquisition | None") -> "Asker":
        from bayeszoo.bo.study.asking import Asker

        if acquisition is not None and not callable(acquisition):
            check_name("acquisition", acquisition, ACQUISITIONS)
        for function in self._missing:
            function()
        self._stored.check()
        return Asker(self._recorder, self._loaded(), self._said, tuple(region.fixed), acquisition)
