"""A study: the trials of one optimisation, and the questions that a user asks of them."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bayeszoo.bo.limits import MAX_TRIALS, check_limit
from bayeszoo.bo.settings import whole_number
from bayeszoo.bo.space import Parameter, Params, Space, SpaceExhausted
from bayeszoo.bo.storage import chains
from bayeszoo.bo.storage.ledger import Change
from bayeszoo.bo.storage.settings import Absent, StoredModel
from bayeszoo.bo.study import recording as results
from bayeszoo.bo.study.loop import Objective, Run
from bayeszoo.bo.study.opening import PathLike, check_model, settle
from bayeszoo.bo.trial import Direction, Recommendation, Trial, sign

if TYPE_CHECKING:
    import pandas as pd

    from bayeszoo.bo.study.insight import Insight

_RETRIES = 2  # then a suggestion made on slightly old news is kept, if nobody has gone near it


class Study:
    """Ask for a point, evaluate it, and tell the result.

    Args:
        space: The parameters, by name.
        model: A NumPyro function `(x, y=None)`; by default `models.AdditiveGP()`.
        direction: "minimize" or "maximize"; by default the stored study's or the learned
            model's, else to minimise.
        seed: With the same seed and results, the same points are suggested.
        candidates: A DataFrame or list of dictionaries; only its rows are suggested.
        scaling: What the model sees: "standard" (the unit cube, and standardised results with
            lower better), "ranks" (results as normal scores), or "raw" (your units and sign).
        path: An SQLite file that keeps every change. If it exists the study goes on, and an
            argument left out keeps its stored value.
        acquisition: "log_ei", "confidence_bound", "thompson", or your own function.
        feasible: A function of the parameters that says whether they may be suggested.
        initial_trials: How many results come from the Sobol design; by default at most 10.
        num_draws: How many posterior draws an ask averages over; by default fewer as results grow.
        repeats: Whether a point may be suggested again.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter],
        *,
        model: Callable[..., Any] | None = None,
        direction: str | None = None,
        seed: int | None = None,
        candidates: Any = None,
        scaling: str | None = None,
        path: PathLike | None = None,
        acquisition: str | Callable[..., Any] | None = None,
        feasible: Callable[[Params], bool] | None = None,
        initial_trials: int | None = None,
        num_draws: int | None = None,
        repeats: bool | None = None,
    ) -> None:
        given = {
            "space": Space(space),
            "model": model,
            "direction": direction,
            "seed": seed,
            "candidates": candidates,
            "scaling": scaling,
            "acquisition": acquisition,
            "feasible": feasible,
            "initial_trials": initial_trials,
            "num_draws": num_draws,
            "repeats": repeats,
        }
        self._ledger, self._setup, self._model = settle(path, given)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        model: Callable[..., Any] | None = None,
        acquisition: str | Callable[..., Any] | None = None,
        feasible: Callable[[Params], bool] | None = None,
    ) -> "Study":
        """Reopen a stored study. Code is never stored, so pass again any function of your own."""
        return cls._open(path, {"model": model, "acquisition": acquisition, "feasible": feasible})

    @classmethod
    def _open(cls, path: PathLike, given: dict[str, Any], need_functions: bool = True) -> "Study":
        study = cls.__new__(cls)
        study._ledger, study._setup, study._model = settle(
            path, given, need_functions=need_functions
        )
        return study

    def __repr__(self) -> str:
        best = self.best
        return f"Study({len(self._ledger.trials())} trials, best {best.value if best else None})"

    @property
    def space(self) -> Space:
        return self._setup.space

    @property
    def direction(self) -> Direction:
        return self._setup.direction

    @property
    def model(self) -> Any:
        if isinstance(self._model, StoredModel):
            self._model = self._model.load()
        return self._model

    @property
    def trials(self) -> list[Trial]:
        """Every trial, dropped ones too, so that `trials[k].number == k`."""
        return [trial.copy() for trial in self._ledger.trials()]

    @property
    def best(self) -> Trial | None:
        """The best feasible result inside the space, or None if there is none."""
        factor = sign(self.direction)
        best = min(self._eligible(), key=lambda t: factor * (t.value or 0.0), default=None)
        return best and best.copy()

    def ask(self) -> Trial:
        """The next trial: a queued one, or else a suggestion. May raise `SpaceExhausted`."""
        from bayeszoo.bo.driver.region import is_apart
        from bayeszoo.bo.driver.suggest import suggest

        attempt = 0
        while True:
            with self._ledger.change() as change:
                while queued := results.next_queued(self._setup, change.trials):
                    change.put(queued)
                    if queued.state == "pending":
                        return queued.copy()
                known = list(change.trials)
            check_limit(len(known) + 1, MAX_TRIALS, "trials")
            warm = chains.unpack(self._ledger.attachment("chains"))
            found = suggest(self._setup, known, self.model, warm, len(known))  # outside the lock
            with self._ledger.change() as change:
                news = change.trials[len(known) :]
                if not news or (attempt >= _RETRIES and is_apart(self._setup, found.params, news)):
                    change.attachments["chains"] = chains.pack(found.chains)
                    trial = Trial(len(change.trials), found.params, candidate=found.candidate)
                    return self._put(change, replace(trial, note=found.note))
            attempt += 1

    def ask_batch(self, count: int) -> list[Trial]:
        """`count` trials, spread apart; fewer if the space runs out after the first."""
        started = sum(trial.state != "queued" for trial in self._ledger.trials())
        check_limit(started + whole_number(count, "count", 1), MAX_TRIALS, "trials")
        batch = [self.ask()]
        try:
            while len(batch) < count:
                batch.append(self.ask())
        except SpaceExhausted:
            pass
        return batch

    def tell(
        self,
        trial: Trial | int,
        value: float,
        *,
        noise: float | None = None,
        constraints: Any = None,
        params: Mapping[str, Any] | None = None,
        correct: bool = False,
    ) -> Trial:
        """Record a result. NaN means that the trial failed.

        Args:
            noise: The result's standard deviation, if you know it.
            constraints: Numbers measured with it, each at most 0 if the trial is feasible.
            params: The conditions really used, where they differ from those suggested.
            correct: Replace an earlier result on purpose. The trial's note keeps the old one.
        """
        self._check_noise(noise)
        with self._ledger.change() as change:
            told = results.told(
                self.space, change.trials, trial, value, noise, constraints, params, correct
            )
            return self._put(change, told)

    def add(
        self,
        params: Mapping[str, Any],
        value: float,
        *,
        noise: float | None = None,
        constraints: Any = None,
    ) -> Trial:
        """Record a result that was not asked for. Its numbers may lie outside the bounds."""
        self._check_noise(noise)
        with self._ledger.change() as change:
            trial = Trial(len(change.trials), self.space.clean(params))
            added = results.finished(change.trials, trial, value, noise, constraints)
            return self._put(change, added)

    def add_table(self, source: Any, **options: Any) -> Any:
        """Add earlier results from a DataFrame or files, all or none. Returns the reader's report.

        The options are `objective`, `columns`, `values` and `sheet`, as in `read_history`.
        """
        from bayeszoo.bo.study.sheets import add_table

        return add_table(self, source, **options)

    def enqueue(self, params: Mapping[str, Any]) -> Trial:
        """Have a coming `ask` return this point."""
        point = self.space.clean(params)
        if outside := [
            name for name, value in point.items() if not self.space[name].contains(value)
        ]:
            raise ValueError(f"A queued point must lie inside the space, but {outside} do not.")
        with self._ledger.change() as change:
            return self._put(change, Trial(len(change.trials), point, "queued"))

    def drop(self, trial: Trial | int) -> Trial:
        """Forget a trial without blaming its region. It stays in `trials`, as "dropped"."""
        return self._end(trial, "dropped")

    def optimize(
        self,
        objective: Objective,
        budget: int,
        *,
        executor: Executor | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        callback: Callable[["Study", Trial], Any] | None = None,
        catch: type[Exception] | tuple[type[Exception], ...] = (),
    ) -> "Study":
        """Evaluate `objective(params)` up to `budget` more times.

        It returns a number, or a dictionary with "value" and, optionally, "noise" and
        "constraints". Ctrl-C drops the unfinished trials and keeps the rest.

        Args:
            executor: Any `concurrent.futures` executor to evaluate on.
            workers: How many evaluations to keep running on it.
            timeout: Seconds after which no new evaluation starts.
            callback: Called with the study and each finished trial; returning True stops the run.
            catch: Exceptions that count as a failed trial. Any other is recorded, and raised.
        """
        Run(self, objective, budget, timeout, callback, catch).on(executor, workers)
        return self

    def to_frame(self) -> "pd.DataFrame":
        """One row a trial: its number, state, parameters and value, and whatever else was told."""
        from bayeszoo.bo.study.sheets import trials_frame

        return trials_frame(self.space, self._ledger.trials())

    def predict(self, rows: Any) -> "pd.DataFrame":
        """For a DataFrame or list of dictionaries: mean, sd, lower, upper (95%, noise included)."""
        from bayeszoo.bo.space.frames import as_points

        table = self._insight().predict(as_points(self.space, rows, "to predict"))
        return table.set_index(rows.index) if hasattr(rows, "columns") else table

    def recommend(self) -> Recommendation | None:
        """The trial that the model expects to be best, which with noise need not be `best`."""
        allowed = {trial.number for trial in self._eligible()}
        return self._insight().recommend(allowed) if allowed else None

    def trust(self) -> float | None:
        """How far a learned model still follows its history, from 0 to 1; None for other models."""
        return self._insight().trust()

    def posterior(self, **options: Any) -> Any:
        """The ArviZ object of a full fit to the results. Takes the options of `inference.fit`."""
        return self._insight().fit(options).to_arviz()

    def compare(self, models: Mapping[str, Any], **options: Any) -> "pd.DataFrame":
        """Fit each model to the results, under one scaling, and rank by `inference.compare`."""
        return self._insight().compare(models, options)

    _cached_insight: "Insight | None" = None

    def _insight(self) -> "Insight":
        from bayeszoo.bo.study.insight import Insight

        trials = self._ledger.trials()
        if self._cached_insight is None or self._cached_insight.trials != trials:
            warm = chains.unpack(self._ledger.attachment("chains")).get("objective", b"")
            self._cached_insight = Insight(self._setup, trials, self.model, warm)
        return self._cached_insight

    def _check_noise(self, noise: float | None) -> None:
        """Now, or else every later ask would fail. A stored model is ours, and so Gaussian."""
        if noise is not None and not isinstance(self._model, StoredModel | Absent):
            check_model(self._setup, self._model, known_noise=True)

    def _eligible(self) -> list[Trial]:
        return [trial for trial in self._ledger.trials() if self._setup.admits(trial)]

    def _end(self, trial: Trial | int, state: Any, note: str | None = None) -> Trial:
        with self._ledger.change() as change:
            found = results.find(change.trials, trial)
            return self._put(change, replace(found, state=state, note=note or found.note))

    @staticmethod
    def _put(change: Change, trial: Trial) -> Trial:
        check_limit(trial.number + 1, MAX_TRIALS, "trials")
        change.put(trial)
        return trial.copy()
