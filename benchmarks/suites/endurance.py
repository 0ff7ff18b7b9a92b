"""Kills, many studies in one process, and large tables. Linux only."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.tables import write_table
from benchmarks import report
from benchmarks.methods.peers import random_params
from benchmarks.probes import megabytes
from benchmarks.runner import Options, Record, Selection, Suite, grid

KILLS, STUDIES, USUAL_ROWS = 200, 150, 2000
_SPACE = {f"x{k}": bo.Float(0, 1) for k in range(8)} | {"kind": bo.Choice(["a", "b", "c"])}


def _kills(seed: int, quick: bool) -> Record:
    command = [sys.executable, "-m", "benchmarks.kills", str(3 if quick else KILLS), str(seed)]
    return dict(json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2])))


def _studies(seed: int, quick: bool) -> Record:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_many_shapes, 1 if quick else STUDIES, seed).result()


def _many_shapes(count: int, seed: int) -> Record:
    """Each study has a space of its own shape, and makes one ask with the default model."""
    rng, sizes = np.random.default_rng(seed), []
    for index in range(count):
        space: dict[str, bo.Float | bo.Choice] = {"kind": bo.Choice(range(2 + index // 10))}
        space |= {f"x{k}": bo.Float(0, 1) for k in range(1 + index % 10)}
        study = bo.Study(space, seed=seed)
        for _ in range(12):
            study.add(point := random_params(space, rng), np.sin(5 * point["x0"]))
        if note := study.ask().note:
            raise RuntimeError(note)
        sizes.append(megabytes("VmRSS"))
    maps = len(Path("/proc/self/maps").read_text().splitlines())
    return {"resident": sizes, "peak": megabytes("VmHWM"), "memory_maps": maps}


def _jobs(rows: int, seed: int, folder: Path) -> dict[str, Callable[[], object]]:
    rng, table, stored = np.random.default_rng(seed), folder / "table.csv", folder / "study.db"
    frame = pd.DataFrame([random_params(_SPACE, rng) for _ in range(rows)])
    frame = frame.assign(value=rng.random(rows), constraint_cost=rng.normal(size=rows))
    frame.assign(info_run=np.arange(rows) // 50).to_csv(table, index=False)
    (study := bo.Study(_SPACE, path=stored)).add_table(table)
    return {
        "add_table": lambda: bo.Study(_SPACE, path=folder / str(rng.random())).add_table(table),
        "read_history": partial(
            bo.read_history, table, _SPACE, direction="minimize", task="info_run"
        ),
        "open": lambda: bo.Study.open(stored).trials,
        "export to CSV": lambda: write_table(study.to_frame(), folder / "all.csv"),
        "export to xlsx": lambda: write_table(study.to_frame(), folder / "all.xlsx"),
        "tell again, with no numbers": partial(study.tell_table, table),
    }


def _cost(job: Callable[[], object]) -> tuple[float, float]:
    """The least CPU seconds of three runs, and the peak of Python's allocations in MB."""
    laps = []
    for _ in range(3):
        start = time.process_time()
        job()
        laps.append(time.process_time() - start)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(laps), peak / 1e6


def _sizes(seed: int, quick: bool) -> Record:
    costs: dict[str, list[tuple[float, float]]] = {}
    for factor in (1, 10):
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            rows = factor * (10 if quick else USUAL_ROWS)
            for name, job in _jobs(rows, seed, Path(folder)).items():
                costs.setdefault(name, []).append(_cost(job))
    return {"costs": costs}


_PROBLEMS = {"kills": _kills, "studies": _studies, "sizes": _sizes}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    return _PROBLEMS[problem](seed, options.quick)


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    runs = report.by("problem", records)
    counts = ["kills", "inside_a_write", "inside_the_migration", "acknowledged", "lost", "damaged"]
    yield report.table("Kills.", counts, ([r[n] for n in counts] for r in runs.get("kills", ())))
    yield report.table(
        "Studies of different shapes in one process.",
        ["Studies", "MB after half", "After all", "Peak", "Memory maps"],
        (
            [len(sizes), sizes[len(sizes) // 2], sizes[-1], run["peak"], run["memory_maps"]]
            for run in runs.get("studies", ())
            if (sizes := run["resident"])
        ),
    )
    yield report.table(
        "The usual size, and ten times as many rows.",
        ["Job", "CPU seconds", "Growth", "Peak MB", "Growth"],
        (
            [name, *(f"{x:.3g}" for a, b in zip(*pair, strict=True) for x in (a, b / a))]
            for run in runs.get("sizes", ())
            for name, pair in run["costs"].items()
        ),
    )


SUITE = Suite(
    methods=["default"],
    problems=list(_PROBLEMS),
    default=Selection(["default"], list(_PROBLEMS), 1),
    quick=Selection(["default"], list(_PROBLEMS), 1),
    plan=partial(grid, _measure),
    report=_report,
)
