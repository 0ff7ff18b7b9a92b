"""Time and memory, each measure in a new process pinned to one core or two. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.methods.peers import NEEDS
from benchmarks.probes import PROBES
from benchmarks.runner import THREAD_LIMITS, Options, Record, Run, Selection, Suite, grid

# What is compared: (field, measure, method) over (measure, method), and the highest ratio allowed.
RATIO_BARS = (
    ("cpu", "ask_100", "default", "ask_100", "optuna_gp", 0.8),
    ("cpu", "inputs_100", "default", "inputs_100", "optuna_gp", 1.5),
    ("cpu", "learned_ask", "banner", "learned_ask", "optuna_gp", 1.5),
    ("cpu", "whole_run", "default", "whole_run", "optuna_gp", 2.5),
    ("cpu", "whole_run_again", "default", "whole_run_again", "optuna_gp", 1.0),
    ("cpu", "first_ask_again", "default", "first_ask_again", "optuna_gp", 1.5),
    ("wall", "waiting", "default", "waiting", "optuna_gp", 0.7),
    ("wall", "ask_50", "default", "ask_50", "optuna_gp", 2.0),
    ("wall", "ask_200", "default", "ask_200", "optuna_gp", 2.0),
    ("wall", "front_100", "default", "ask_100", "default", 2.5),
    ("cpu", "ask_200_busy", "default", "ask_200", "default", 2.0),
    ("wall", "learn_10x", "banner", "learn", "banner", 10.0),
    ("peak", "learn_10x", "banner", "learn", "banner", 10.0),
)
PLAIN_BARS = (
    ("peak", "whole_run", "default", 600.0),
    ("peak", "memory", "default", 1500.0),
    ("wall", "learn", "banner", 60.0),
)
_UNITS = {"wall": "seconds", "cpu": "CPU seconds", "peak": "peak MB"}
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


@contextmanager
def _kept_busy(cores: Sequence[int]) -> Iterator[None]:
    """A spinning process on each core. Each also stops by itself if this process dies."""
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in cores]
    try:
        for spinner, core in zip(spinners, cores, strict=True):
            os.sched_setaffinity(spinner.pid, {core})
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def _measure(probe: str, method: str, seed: int, options: Options) -> Record:
    """The cache starts empty. A probe that is run "again" finds what another seed has left."""
    busy = probe.endswith("_busy")
    cores = sorted(os.sched_getaffinity(0))[-2 if busy or probe == "waiting" else -1 :]
    # On busy cores the library must limit its own threads, as it does for a user.
    unset = ("JAX_COMPILATION_CACHE_DIR", *(THREAD_LIMITS if busy else ()))
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    with tempfile.TemporaryDirectory() as cache, _kept_busy(cores if busy else []):
        fills = probe.endswith("_again") and method == "default"
        for each in [seed + 1000] * fills + [seed]:
            start = time.perf_counter()
            child = subprocess.run(
                [sys.executable, "-m", "benchmarks.probes", probe, method, str(each)],
                cwd=Path(__file__).parents[2],
                env=environment | {"XDG_CACHE_HOME": cache},
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            whole = time.perf_counter() - start
    return {"wall": whole} | json.loads(child.stdout.splitlines()[-1])


def _plan(options: Options) -> Iterator[Run]:
    return (run for run in grid(_measure, options) if run.method in PROBES[run.problem][1])


def _median(records: list[Record], field: str, probe: str, method: str) -> float:
    runs = (r for r in records if (r["problem"], r["method"]) == (probe, method))
    return float(np.median([run[field] for run in runs if field in run] or np.nan))


def _bars(records: list[Record]) -> Iterator[tuple[str, float, float]]:
    for field, probe, method, other, rival, bar in RATIO_BARS:
        ratio = _median(records, field, probe, method) / _median(records, field, other, rival)
        yield f"{_UNITS[field]}: {probe} of {method} over {other} of {rival}", ratio, bar
    for field, probe, method, bar in PLAIN_BARS:
        yield f"{_UNITS[field]}: {probe} of {method}", _median(records, field, probe, method), bar


def _over_optuna(records: list[Record]) -> Iterator[list[str]]:
    """The two runs of one seed are made one after the other, so they share the machine's state."""
    for probe, runs in report.by("problem", records).items():
        seeds = [{r["method"]: r["cpu"] for r in rs} for rs in report.by("seed", runs).values()]
        ours = "banner" if probe == "learned_ask" else "default"
        if ratios := [s[ours] / s["optuna_gp"] for s in seeds if s.keys() >= {ours, "optuna_gp"}]:
            yield [probe, *(f"{r:.2f}" for r in np.quantile(ratios, [0.5, 0, 1])), str(len(ratios))]


def _plot_memory(runs: list[Record], path: Path) -> str:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for run in runs:
        axes.plot(run["resident"])
    axes.set(xlabel="asks", ylabel="resident memory, MB", ylim=(0, None))
    figure.savefig(path, dpi=110)
    return f"![resident memory]({path})"


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    fields = _UNITS | {"first_wall": "first ask, seconds", "rhat": "R-hat", "ess": "ESS"}
    fields |= {"warnings": "warnings"}
    yield report.table(
        "An ask's time is the median of several compiled asks. Median [quartiles] (seeds).",
        ["Measure", "Method", *fields.values()],
        (
            [probe, method, *(report.spread([r[f] for r in rs if f in r], 4) for f in fields)]
            for probe, runs in report.by("problem", records).items()
            for method, rs in report.by("method", runs).items()
        ),
    )
    header = ["Measure", "Median", "Least", "Most", "Seeds"]
    yield report.table("Our CPU time over Optuna's, seed by seed.", header, _over_optuna(records))
    yield report.bars("Against the targets.", (b for b in _bars(records) if not np.isnan(b[1])))
    if runs := [record for record in records if "resident" in record]:
        yield _plot_memory(runs, folder / "memory.png")


_METHODS = list(dict.fromkeys(method for _, methods in PROBES.values() for method in methods))
SUITE = Suite(
    methods=_METHODS,
    problems=list(PROBES),
    default=Selection(_METHODS, [probe for probe in PROBES if probe != "ask_14"], 1),
    quick=Selection(["optuna_tpe"], ["ask_14"], 1),
    plan=_plan,
    report=_report,
    needs=NEEDS,
)
