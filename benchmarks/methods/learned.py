"""Our methods that learn from a history, and the cache that lets many runs share one model."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from bayeszoo import bo
from benchmarks.loop import Parameters, Stopwatch
from benchmarks.presets import PRESETS
from benchmarks.runner import Record, write_json

_ABLATIONS: dict[str, dict[str, Any]] = {
    "banner_no_regulariser": {"regulariser": 0.0},
    "banner_no_head": {"head": False},
    "banner_no_residual": {"residual": False},
    "banner_not_additive": {"additive": False},
}


def _not_narrowed(belief: Any, x: Any) -> Any:
    return bo.acquisition.log_ei(replace(belief, exploration=1.0), x)


_ASKING: dict[str, dict[str, Any]] = {
    "banner_not_narrowed": {"acquisition": _not_narrowed},
    "banner_few_draws": {"num_draws": 8},
}
LEARNED = ("banner", "banner_published", "ablr", *_ABLATIONS, *_ASKING)


def applies(method: str, benchmark: str) -> bool:
    """The paper has settings for its own seven benchmarks only."""
    return method != "banner_published" or benchmark in PRESETS


def trained_as(method: str) -> str:
    """The method whose models this one uses."""
    return "banner" if method in _ASKING else method


def study(method: str, space: Parameters, **options: Any) -> bo.Study:
    """The method's study, given its model among the options."""
    return bo.Study(space, **options, **_ASKING.get(method, {}))


def learn(method: str, benchmark: str, frame: pd.DataFrame, space: Parameters, seed: int) -> Any:
    """A model from a table of `task`, the parameters and a `value` for which lower is better."""
    from bayeszoo.inference import TrainingSettings

    history = bo.read_history(frame, space, objective="value", direction="minimize", task="task")
    if trained_as(method) in ("banner", "ablr"):
        return bo.learn(history, kind=trained_as(method), seed=seed)
    fields = PRESETS[benchmark] if method == "banner_published" else _ABLATIONS[method]
    return bo.learn(history, seed=seed, settings=TrainingSettings(**fields))


def cached(folder: Path, name: str, build: Callable[[], Any]) -> tuple[Any, Record]:
    """The model saved in `folder` as `name`, built if need be, and what building it cost.

    A fresh model is read back too, so that a resumed suite repeats an unbroken one.
    """
    path, cost = folder / f"{name}.npz", folder / f"{name}.json"
    if not (path.exists() and cost.exists()):
        watch = Stopwatch()
        with watch.lap():
            model = build()
        folder.mkdir(parents=True, exist_ok=True)
        model.save(path)
        write_json(cost, {"learn_cpu": watch.cpu[0], "learn_wall": watch.wall[0]})
    return _load(path), json.loads(cost.read_text())


@lru_cache(maxsize=64)
def _load(path: Path) -> Any:
    return bo.load_model(path)
