"""The speed suite's measurements. Each runs in a new process, which prints one line of JSON."""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bayeszoo import bo
from bayeszoo.bo.problems import FAMILIES, PROBLEMS, Problem
from bayeszoo.bo.problems.functions import styblinski_tang
from benchmarks.loop import Optimiser, Params, Stopwatch, minimise
from benchmarks.methods import learned
from benchmarks.methods.cold import COLD
from benchmarks.methods.peers import PEERS, random_params
from benchmarks.runner import Record

LEARNED_FAMILY = "branin"  # its history is 256 tasks of 128 points
_WARM_AND_TIMED = 6, 9  # asks


def megabytes(field: str) -> float:
    """This process's memory as Linux reports it: VmRSS is the present, and VmHWM the peak."""
    (kilobytes,) = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return round(int(kilobytes) * 1024 / 1e6, 1)


def _start(method: str, seed: int, inputs: int = 10) -> tuple[Optimiser, Problem]:
    problem = Problem(styblinski_tang, ((-4, 4),) * inputs, minimum=np.nan)
    return (COLD | PEERS)[method](problem.space, seed), problem


def _time_asks(
    optimiser: Optimiser, problem: Problem, seed: int, results: int, warm: int, timed: int
) -> Record:
    """Random points, then `warm` asks that compile and settle, then `timed` around `results`."""
    rng = np.random.default_rng([3, seed])
    for _ in range(results - warm - timed // 2):
        params = random_params(problem.space, rng)
        optimiser.add(params, problem(params))
    record = minimise(optimiser, problem, warm + timed)
    return {clock: float(np.median(record[f"ask_{clock}"][warm:])) for clock in ("cpu", "wall")} | {
        "first_wall": record["ask_wall"][0]
    }


def ask(method: str, seed: int, results: int, inputs: int = 10) -> Record:
    slow = method == "botorch_saas" or results > 500 or results < 20
    warm, timed = (1, 3) if slow else _WARM_AND_TIMED
    return _time_asks(*_start(method, seed, inputs), seed, results, warm, timed)


def front_ask(method: str, seed: int, results: int) -> Record:
    """As `ask`, with a second objective: the same function, turned over in every other input."""
    problem = _start(method, seed)[1]
    study = bo.Study(problem.space, objectives={"a": "minimize", "b": "minimize"}, seed=seed)

    def both(params: Params) -> dict[str, float]:
        turned = {name: x * (-1) ** k for k, (name, x) in enumerate(params.items())}
        return {"a": problem(params), "b": problem(turned)}

    rng, watch, (warm, timed) = np.random.default_rng([3, seed]), Stopwatch(), _WARM_AND_TIMED
    for _ in range(results - warm - timed // 2):
        study.add(params := random_params(problem.space, rng), both(params))
    for _ in range(warm + timed):
        with watch.lap():
            trial = study.ask()
        study.tell(trial, both(trial.params))
    return {clock: float(np.median(laps[warm:])) for clock, laps in vars(watch).items()}


def learned_ask(method: str, seed: int, results: int) -> Record:
    family = FAMILIES[LEARNED_FAMILY]
    if method in learned.LEARNED:
        model = learned.learn(method, LEARNED_FAMILY, family.history(), family.space, seed)
        optimiser = bo.Study(family.space, model=model, seed=seed)
    else:
        optimiser = PEERS[method](family.space, seed)
    return _time_asks(optimiser, family.task(seed), seed, results, warm=4, timed=9)


def whole_run(method: str, seed: int, budget: int) -> Record:
    """The parent times this one, so that the interpreter's start and the imports count."""
    minimise(*_start(method, seed), budget)
    return {}


def waiting(method: str, seed: int, budget: int) -> Record:
    """The time spent in asks, between evaluations that take two seconds and leave the CPU free."""
    optimiser, problem = _start(method, seed)

    def slow(params: Params) -> float:
        time.sleep(2)
        return problem(params)

    return {"wall": sum(minimise(optimiser, slow, budget)["ask_wall"])}


def first_ask(method: str, seed: int, results: int) -> Record:
    """The parent times this one too."""
    optimiser, problem = _start(method, seed)
    rng = np.random.default_rng([3, seed])
    for _ in range(results):
        optimiser.add(params := random_params(problem.space, rng), problem(params))
    optimiser.ask()
    return {}


def posterior(method: str, seed: int, budget: int) -> Record:
    """A full fit after a run, with the worst figures of its continuous sites."""
    problem, watch = PROBLEMS["three_hartmann3"], Stopwatch()
    study = bo.minimize(problem, problem.space, budget, seed=seed)
    with watch.lap(), warnings.catch_warnings(record=True) as said:
        data = study.posterior()
    import arviz

    names = [name for name in data.posterior.data_vars if not name.startswith("partition")]
    table = arviz.summary(data, var_names=names, round_to="none")
    figures = {"rhat": table["r_hat"].max(), "ess": table["ess_bulk"].min()}
    figures["warnings"] = sum(each.category.__name__ == "ConvergenceWarning" for each in said)
    return {"cpu": watch.cpu[0], "wall": watch.wall[0], **figures}


def memory(method: str, seed: int, budget: int) -> Record:
    (optimiser, problem), sizes = _start(method, seed), []
    for _ in range(budget):
        minimise(optimiser, problem, 1)
        sizes.append(megabytes("VmRSS"))
    return {"resident": sizes}


def learn(method: str, seed: int, tasks: int) -> Record:
    family, watch = FAMILIES[LEARNED_FAMILY], Stopwatch()
    history = family.history(tasks=tasks, points=128)
    with watch.lap():
        learned.learn(method, LEARNED_FAMILY, history, family.space, seed)
    return {"cpu": watch.cpu[0], "wall": watch.wall[0]}


_PAIR = ("default", "optuna_gp")
# Each measure, and the methods that it is made for.
PROBES: dict[str, tuple[Callable[[str, int], Record], tuple[str, ...]]] = {
    "ask_14": (partial(ask, results=14), ("default", "optuna_tpe")),
    "ask_50": (partial(ask, results=50), _PAIR),
    "ask_100": (partial(ask, results=100), (*_PAIR, "gp", "botorch_gp", "botorch_saas")),
    "front_100": (partial(front_ask, results=100), ("default",)),
    "ask_200": (partial(ask, results=200), _PAIR),
    "ask_200_busy": (partial(ask, results=200), _PAIR),
    "ask_500": (partial(ask, results=500), _PAIR),
    "ask_1000": (partial(ask, results=1000), _PAIR),
    "inputs_30": (partial(ask, results=100, inputs=30), _PAIR),
    "inputs_100": (partial(ask, results=100, inputs=100), _PAIR),
    "whole_run": (partial(whole_run, budget=100), (*_PAIR, "botorch_gp")),
    "whole_run_again": (partial(whole_run, budget=100), _PAIR),
    "waiting": (partial(waiting, budget=40), _PAIR),
    "first_ask": (partial(first_ask, results=100), _PAIR),
    "first_ask_again": (partial(first_ask, results=100), _PAIR),
    "first_ask_1000": (partial(first_ask, results=1000), _PAIR),
    "posterior": (partial(posterior, budget=45), ("default",)),
    "posterior_again": (partial(posterior, budget=45), ("default",)),
    "memory": (partial(memory, budget=500), ("default",)),
    "learned_ask": (partial(learned_ask, results=20), ("banner", "optuna_gp")),
    "learn": (partial(learn, tasks=256), ("banner",)),
    "learn_10x": (partial(learn, tasks=2560), ("banner",)),
}

if __name__ == "__main__":
    measured = PROBES[sys.argv[1]][0](sys.argv[2], int(sys.argv[3]))
    print(json.dumps({"cpu": time.process_time()} | measured | {"peak": megabytes("VmHWM")}))
