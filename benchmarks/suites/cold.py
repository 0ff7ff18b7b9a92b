"""Real problems from a cold start: tuning runs, experiments with and without noise, and BBOB.

A problem's name is `PART.KIND.TABLE[.TASK]`. Try ideas on the part `develop`, and look at
`held_out` only when nothing is left to choose.
"""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo import bo
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from benchmarks.loop import Optimiser, Params, minimise
from benchmarks.methods.cold import COLD
from benchmarks.methods.peers import NEEDS, PEERS
from benchmarks.objectives.bbob import Bbob
from benchmarks.objectives.emulators import SOURCES, Emulator
from benchmarks.runner import Options, Record, Selection, Suite, grid
from benchmarks.suites.cold_report import report_cold

BUDGETS, QUICK_BUDGET = {"tuning": 50, "experiments": 40, "noisy": 40, "bbob": 60}, 12
CHECKED_AFTER, PROBES, NEAR = 30, 128, 0.05  # intervals: when, at how many points, how near
LEAST_SHARE, LEAST_BBOB = 1e-3, 1e-8  # regret's floor: of the typical point's, and for BBOB
NOISE = 0.15  # a noisy result's deviation, as a share of the typical point's regret

# Each table's tasks were dealt to the two parts before any was run.
_TASKS = {
    "hpo_lcbench": ("Fashion-MNIST higgs vehicle", "covertype jasmine segment"),
    "hpo_lcbench.loss": ("adult cnae-9 phoneme", "Australian jannis mfeat-factors"),
    "hpo_taskset": (
        "patch128_LSTM128_avg_bs64 patch32_GRU128_bs128 patch32_IRNN64_relu_last_bs128",
        "patch128_LSTM128_embed128_bs64 patch32_GRU64_avg_bs128 patch32_VRNN128_tanh_bs128",
    ),
    "yahpo_rbv2_glmnet": ("31 1485", "44 1494"),
    "yahpo_rbv2_ranger": ("37 1049 1489", "50 1067 1487"),
}
HELD_OUT_TASKS = {task for _, held_out in _TASKS.values() for task in held_out.split()}
_EXPERIMENTS = (
    "so_agnp so_hplc so_fullerenes so_snar so_photo_pce10",
    "so_crossed_barrel so_benzylation so_colors_n9 so_p3ht so_oer_3496",
)
_FUNCTIONS = (range(1, 25, 2), range(1, 25))  # the parts have different instances
_PARTS = ("develop", "held_out")
PROBLEMS_WITH_TIMES = {
    name: [
        f"{t}.{task}" for t in _TASKS if t.startswith("yahpo") for task in _TASKS[t][part].split()
    ]
    for part, name in enumerate(_PARTS)
}


def _problems(part: int) -> list[str]:
    names = [f"tuning.{t}.{task}" for t, tasks in _TASKS.items() for task in tasks[part].split()]
    for kind in ("experiments", "noisy"):
        names += [f"{kind}.{table}" for table in _EXPERIMENTS[part].split()]
    names += [f"bbob.{function}" for function in _FUNCTIONS[part]]
    return [f"{_PARTS[part]}.{name}" for name in names]


@cache
def table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path)


@cache
def objective_of(problem: str, options: Options) -> Emulator | Bbob:
    """The function that a problem's name stands for."""
    part, kind, name = problem.split(".", 2)
    if kind == "bbob":
        return Bbob(int(name), instance=1 + _PARTS.index(part))
    source, _, task = name.rpartition(".") if kind == "tuning" else (name, "", None)
    return Emulator(SOURCES[source], table(options.data_file(source.split(".")[0])), task)


def floor_of(objective: Emulator | Bbob) -> float:
    """The least regret that counts."""
    if isinstance(objective, Bbob):
        return LEAST_BBOB
    return LEAST_SHARE * (objective.typical - objective.minimum)


def _coverage(study: bo.Study, objective: Emulator | Bbob, seed: int) -> Record:
    """The share of true values inside the 95% interval: at random, and beside the best point."""
    rng, encoding = np.random.default_rng([6, seed]), Encoding(Space(objective.space))
    best = encoding.to_unit(encoding.codes([study.best.params]))
    shape, found = (PROBES, best.shape[1]), {}
    near = np.clip(best + NEAR * rng.standard_normal(shape), 0, 1)
    for name, unit in {"random": rng.random(shape), "near": near}.items():
        points = [encoding.params(codes) for codes in encoding.from_unit(unit)]
        table = study.predict(points).assign(truth=[objective(p) for p in points]).dropna()
        found[f"coverage_{name}"] = float(table["truth"].between(table.lower, table.upper).mean())
    return found


def _noisy(optimiser: Optimiser, objective: Emulator, budget: int, seed: int) -> Record:
    """The values are the true ones, so a method is credited with the best point that it tried."""
    rng, truths = np.random.default_rng([7, seed]), []

    def reading(params: Params) -> float:
        truths.append(objective(params))
        return truths[-1] + NOISE * (objective.typical - objective.minimum) * rng.standard_normal()

    return minimise(optimiser, reading, budget) | {"values": truths}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    objective = objective_of(problem, options)
    budget = QUICK_BUDGET if options.quick else BUDGETS[problem.split(".")[1]]
    optimiser = (PEERS | COLD)[method](objective.space, seed)
    known = {"minimum": objective.minimum, "floor": floor_of(objective)}
    if ".noisy." in problem:
        return _noisy(optimiser, objective, budget, seed) | known
    record = minimise(optimiser, objective, min(budget, CHECKED_AFTER))
    coverage = _coverage(optimiser, objective, seed) if isinstance(optimiser, bo.Study) else {}
    rest = minimise(optimiser, objective, budget - len(record["values"]))
    return {name: record[name] + rest[name] for name in record} | coverage | known


_ALL = _problems(0) + _problems(1)
_GROUPS = {part: _problems(index) for index, part in enumerate(_PARTS)}
_GROUPS |= {
    f"{part}.{kind}": [name for name in _ALL if name.startswith(f"{part}.{kind}.")]
    for part in _PARTS
    for kind in BUDGETS
}
_GROUPS["short"] = _GROUPS["develop"][::2]
_GROUPS["dozen"] = _GROUPS["held_out.tuning"][::2] + _GROUPS["held_out.experiments"]
SUITE = Suite(
    methods=[*COLD, "random", "optuna_tpe", "optuna_gp", "botorch_gp", "ax", "hebo"],
    problems=_ALL,
    groups=_GROUPS,
    default=Selection(["default", "random", "optuna_tpe", "optuna_gp"], _GROUPS["develop"], 5),
    quick=Selection(["random", "optuna_tpe"], ["develop.bbob.1"], 2),
    plan=partial(grid, _measure),
    report=report_cold,
    needs=NEEDS,
)
