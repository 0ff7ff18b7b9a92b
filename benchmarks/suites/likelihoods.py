"""Results that are not Gaussian numbers: rates, counts, outliers, failures and yes-or-no limits."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayeszoo import bo
from benchmarks import report
from benchmarks.loop import Params
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid

BUDGET, QUICK_BUDGET = 30, 11
SPACE = {name: bo.Float(0, 1) for name in "abc"}
_WIDTHS = np.array([0.25, 0.4, 0.6])


def _hill(params: Params, top: np.ndarray) -> float:
    """1 at the top, and falling towards 0."""
    return math.exp(-np.sum(((np.array(list(params.values())) - top) / _WIDTHS) ** 2) / 2)


def _is_beyond(params: Params, top: np.ndarray) -> bool:
    """A slanted edge that passes through the top."""
    return bool((np.array(list(params.values())) - top) @ [1.0, 0.6, 0.0] > 0)


def _is_in_a_hole(params: Params, top: np.ndarray) -> bool:
    """A cylinder that passes close by the top, and holds about a fifth of the space."""
    centre = top[:2] + 0.33 * np.sign(0.5 - top[:2]) / math.sqrt(2)
    return math.dist([params["a"], params["b"]], centre) < 0.27


class Kind(NamedTuple):
    """How a height on the hill becomes a result, and the method to set beside the default."""

    rival: str | None
    truth: Callable[[float], float]
    tell: Callable[[float, bool, np.random.Generator, bool], dict[str, Any]]
    is_bad: Callable[[Params, np.ndarray], bool] = lambda *_: False


def _conversions(rate: float, _: bool, rng: np.random.Generator, raw: bool) -> dict[str, Any]:
    """The default model is told the share, as a user would tell it."""
    shown = int(rng.integers(50, 901))
    won = int(rng.binomial(shown, rate))
    return {"value": won, "info": {"shown": shown}} if raw else {"value": won / shown}


def _misread(mean: float, _: bool, rng: np.random.Generator, raw: bool) -> dict[str, Any]:
    return {"value": mean + rng.normal(0, 1.0 if rng.random() < 0.1 else 0.02)}


def _failing(mean: float, is_bad: bool, *_: Any) -> dict[str, Any]:
    return {"value": math.nan if is_bad else mean}


def _flagged(mean: float, is_bad: bool, *_: Any) -> dict[str, Any]:
    return {"value": mean, "constraints": [1.0 if is_bad else -1.0]}


KINDS = {
    "conversion": Kind("RateGP", lambda height: 0.02 + 0.06 * height, _conversions),
    "counts": Kind(
        "CountGP", lambda h: 0.2 + 3.8 * h, lambda m, _, rng, __: {"value": rng.poisson(m)}
    ),
    "outliers": Kind("RobustGP", float, _misread),
    "failing_edge": Kind(None, float, _failing, _is_beyond),
    "failing_hole": Kind(None, float, _failing, _is_in_a_hole),
    "yes_or_no": Kind(None, float, _flagged, _is_beyond),
}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    kind, rng = KINDS[problem], np.random.default_rng([5, seed])
    top, bad, start = rng.uniform(0.15, 0.85, len(SPACE)), 0, time.process_time()
    model = None if method == "default" else method
    study = bo.Study(SPACE, model=model, direction="maximize", seed=seed)
    for _ in range(QUICK_BUDGET if options.quick else BUDGET):
        trial = study.ask()
        is_bad, mean = kind.is_bad(trial.params, top), kind.truth(_hill(trial.params, top))
        study.tell(trial, **kind.tell(mean, is_bad, rng, method == kind.rival))
        bad += is_bad
    seconds = time.process_time() - start
    # A noisy result may be luck, so the model picks; an exact one speaks for itself.
    chosen = study.best if kind.rival is None else study.recommend()
    height = _hill(chosen.params, top) if chosen else 0.0
    return {"regret": 1 - height, "bad": bad, "cpu": seconds}


def _plan(options: Options) -> Iterator[Run]:
    for run in grid(_measure, options):
        if run.method in ("default", KINDS[run.problem].rival):
            yield run


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    limited = [record for record in records if KINDS[record["problem"]].rival is None]
    for field, caption, runs in (
        ("regret", "Regret of the chosen trial, as a share of the objective's range", records),
        ("bad", "Trials that failed or broke the constraint", limited),
        ("cpu", "CPU seconds of a run", records),
    ):
        yield report.pivot(
            f"{caption}: median [quartiles] (seeds).",
            runs,
            lambda runs, field=field: report.spread([run[field] for run in runs]),
        )


_METHODS = ["default", *(kind.rival for kind in KINDS.values() if kind.rival)]
SUITE = Suite(
    methods=_METHODS,
    problems=list(KINDS),
    default=Selection(_METHODS, list(KINDS), 10),
    quick=Selection(["default"], ["yes_or_no"], 1),
    plan=_plan,
    report=_report,
)
