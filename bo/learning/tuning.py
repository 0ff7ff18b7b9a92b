"""Search the meta-learner's own settings, as in section D of the BaNNER paper's supplement."""

import math
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.bo.driver.facts import Facts
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.extras import require
from bayeszoo.bo.learning.attempts import Trainer
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.history import History
from bayeszoo.bo.learning.selection import choose_architecture, choose_network
from bayeszoo.bo.learning.splits import LEAST_HELD_OUT_ROWS, LEAST_TASKS
from bayeszoo.bo.learning.validation import hidden_log_likelihood
from bayeszoo.inference import TrainingSettings
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.models.network import ACTIVATIONS

if TYPE_CHECKING:
    from optuna import Trial as OptunaTrial

FIDELITIES = (1, 2, 4, 8, 16, 32)  # Hyperband's rungs, as parts of the last, of tasks and epochs
REDUCTION_FACTOR = 2  # one in so many settings goes on to the next rung


def tune_learner(
    history: History,
    *,
    timeout: float = 600.0,
    trials: int | None = None,
    max_sampling_seconds: float = 5.0,
    settings: TrainingSettings | None = None,
    seed: int = 0,
) -> TrainingSettings:
    """The settings for `learn` under which held-out tasks' hidden rows are most likely.

    Optuna's TPE proposes settings, and Hyperband stops the poor ones while they are cheap. The
    settings that `learn` would choose are always tried first and in full, so the answer is
    never worse than they are on those tasks.

    Args:
        history: From `read_history`.
        timeout: Seconds after which no further training run starts.
        trials: The most settings to try besides the first.
        max_sampling_seconds: Drop settings that take longer than this to infer one task.
        settings: Where to start. Its scaling, steps, head and residual hold for every trial.
        seed: For the training runs and for the proposals.
    """
    optuna = require("optuna", "optuna", "tune_learner")
    least, whole = FIDELITIES[0], FIDELITIES[-1]
    deadline = time.monotonic() + timeout
    with numerics(), progress("Tuning", bar_format="{desc} [{elapsed}]"):
        rng = np.random.default_rng(seed)
        trainer = Trainer(Corpus(history, rng), rng)
        if not trainer.corpus.held_out:
            raise ValueError(
                f"Tuning needs at least {LEAST_TASKS} past tasks, and one with "
                f"{LEAST_HELD_OUT_ROWS} distinct settings to hold out."
            )
        given = choose_architecture(trainer.corpus, "banner", settings or TrainingSettings())
        start = choose_network(trainer, given).settings
        best = (_score(trainer, start, 1.0)[0], start)

        def objective(trial: "OptunaTrial") -> float:
            nonlocal best
            proposal = _propose(trial, start)
            for fidelity in FIDELITIES:
                score, seconds = _score(trainer, proposal, fidelity / whole)
                if seconds > max_sampling_seconds or not math.isfinite(score):
                    raise optuna.TrialPruned
                trial.report(score, fidelity)
                if fidelity < whole and (trial.should_prune() or time.monotonic() > deadline):
                    raise optuna.TrialPruned
            best = max(best, (score, proposal), key=lambda scored: scored[0])
            return score

        search = optuna.create_study(
            study_name=f"bayeszoo learner {seed}",  # Hyperband's brackets depend on the name
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.HyperbandPruner(least, whole, REDUCTION_FACTOR),
        )
        search.optimize(objective, n_trials=trials, timeout=max(deadline - time.monotonic(), 0))
    return best[1]


def _propose(trial: "OptunaTrial", start: TrainingSettings) -> TrainingSettings:
    """Sizes come from short lists, since each new shape must be compiled."""
    schedule = trial.suggest_categorical("schedule", ["polynomial", "exponential"])
    exponent = None
    if schedule == "polynomial":
        exponent = trial.suggest_float("exponent", 0.1, 5, log=True)
    start = replace(start, num_leapfrog=None)
    # NUTS tunes its own step size, so only plain HMC has settings to search.
    if trial.suggest_categorical("fixed_length", [False, True]):
        start = replace(
            start,
            num_leapfrog=trial.suggest_int("num_leapfrog", 1, 32, log=True),
            step_size=trial.suggest_float("step_size", 1e-3, 0.3, log=True),
            target_accept_prob=trial.suggest_float("target_accept_prob", 0.5, 0.9),
        )
    return replace(
        start,
        schedule=schedule,
        exponent=exponent,
        learning_rate=trial.suggest_float("learning_rate", 1e-4, 3e-2, log=True),
        final_ratio=trial.suggest_float("final_ratio", 1e-4, 1, log=True),
        latent_dim=trial.suggest_categorical("latent_dim", [2, 4, 6, 10, 16]),
        embedding_init=trial.suggest_categorical("embedding_init", ["zeros", "prior"]),
        embedding_noise=trial.suggest_float("embedding_noise", 1e-5, 1, log=True),
        blur=trial.suggest_float("blur", 0.05, 2, log=True) if start.head else 0.0,
        regulariser=trial.suggest_float("regulariser", 1e-5, 1e-1, log=True),
        depth=trial.suggest_int("depth", 1, 3),
        width=trial.suggest_categorical("width", [16, 32, 64, 128]),
        num_features=trial.suggest_categorical("num_features", [16, 32, 64]),
        activation=trial.suggest_categorical("activation", list(ACTIVATIONS)),
    )


def _score(trainer: Trainer, settings: TrainingSettings, share: float) -> tuple[float, float]:
    """The `hidden_log_likelihood` after training on that share of the tasks and of the epochs."""
    # Fewer epochs over fewer tasks: the steps fall with the square.
    steps = math.ceil((settings.steps or 1) * share**2)
    attempt = trainer.attempt(replace(settings, steps=steps), share)
    model, _ = trainer.calibrated(attempt, shown_only=True)
    rng = np.random.default_rng(0)  # the same random numbers for every setting
    try:
        facts = Facts(function=model, sampler=settings.sampler_options)
        return hidden_log_likelihood(Surrogate.of(facts, trainer.corpus.space), attempt.held, rng)
    except (FloatingPointError, ValueError):  # training diverged
        return -math.inf, 0.0
