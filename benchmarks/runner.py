"""What a suite is, and how its runs are executed, stored and resumed."""

import importlib.util
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

Record = dict[str, Any]

THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass(frozen=True, eq=False)
class Options:
    """What the command line chose, with the suite's defaults filled in."""

    methods: Sequence[str]
    problems: Sequence[str]
    seeds: int
    results: Path
    data: Path | None = None
    tasks: int | None = None
    quick: bool = False

    def data_file(self, name: str) -> Path:
        """The table called `name` in the data folder."""
        if self.data is None:
            raise SystemExit(f"This suite reads {name}.csv.gz: name its folder with --data.")
        path = self.data / f"{name}.csv.gz"
        if not path.is_file():
            raise SystemExit(f"{path} does not exist: name the data's folder with --data.")
        return path


@dataclass(frozen=True)
class Run:
    """One method on one problem at one seed; `task` names a table's test task."""

    problem: str
    method: str
    seed: int
    measure: Callable[[], Record]
    task: str | None = None

    def path(self, folder: Path) -> Path:
        name = f"seed{self.seed}" if self.task is None else f"seed{self.seed}-{self.task}"
        return folder / self.problem / self.method / f"{name.replace('/', '_')}.json"


@dataclass(frozen=True)
class Selection:
    """The methods, problems and number of seeds that run when the command line names none."""

    methods: Sequence[str]
    problems: Sequence[str]
    seeds: int


@dataclass(frozen=True)
class Suite:
    """A set of runs, and the report on those that have finished."""

    methods: Sequence[str]
    problems: Sequence[str]
    default: Selection
    quick: Selection
    plan: Callable[[Options], Iterable[Run]]
    report: Callable[[list[Record], Path], Iterable[str]]
    needs: Mapping[str, str] = field(default_factory=dict)  # method -> the package that it imports
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # names for many problems

    def missing_package(self, method: str) -> str | None:
        package = self.needs.get(method)
        return package if package and importlib.util.find_spec(package) is None else None


def grid(measure: Callable[[str, str, int, Options], Record], options: Options) -> Iterator[Run]:
    """Every problem with every method, seed by seed, so that a stopped suite is balanced."""
    for seed in range(options.seeds):
        for problem in options.problems:
            for method in options.methods:
                yield Run(problem, method, seed, partial(measure, problem, method, seed, options))


def execute(runs: Iterable[Run], folder: Path) -> int:
    """Make each run that has no file yet, and return how many raised an error."""
    failures = 0
    for run in runs:
        path = run.path(folder)
        if path.exists():
            continue
        label, start = path.relative_to(folder).with_suffix(""), time.perf_counter()
        try:
            measured = run.measure()
        except Exception:  # one broken run must not cost the hours of runs behind it
            failures += 1
            print(f"{label}: FAILED\n{traceback.format_exc()}", file=sys.stderr, flush=True)
            continue
        seconds = round(time.perf_counter() - start, 3)
        names = {"problem": run.problem, "method": run.method, "seed": run.seed, "task": run.task}
        write_json(path, names | {"seconds": seconds} | measured)
        print(f"{label}: {seconds:.1f} s", file=sys.stderr, flush=True)
    return failures


def write_json(path: Path, record: Record) -> None:
    """Write the whole file or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_file = path.with_name(f".{path.name}.{os.getpid()}.part")
    partial_file.write_text(json.dumps(record, allow_nan=False))
    partial_file.replace(path)


def read_records(folder: Path) -> list[Record]:
    """Every finished run of one suite."""
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*/*/seed*.json"))]
