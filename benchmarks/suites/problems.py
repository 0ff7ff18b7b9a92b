"""Several objectives, mixtures and descriptors. A problem's name is `KIND.TABLE[.TASK]`."""

import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from bayeszoo import bo
from bayeszoo.bo import pareto
from benchmarks import report
from benchmarks.methods.learned import cached
from benchmarks.methods.peers import NEEDS
from benchmarks.objectives import designs
from benchmarks.objectives.emulators import SOURCES, Emulator
from benchmarks.runner import Options, Record, Run, Selection, Suite, grid
from benchmarks.suites.cold_report import RIVALS, cell, ratio

BUDGETS, QUICK_BUDGET = {"front": 50, "mixture": 40, "described": 40, "catalogue": 16}, 6
EARLY, HISTORY_ROWS, SPARSE_BUDGET = 15, 128, 50  # with a history; the quadratic on 12 shares
SHARES, USED, FEW_BUDGET = 8, 3, 45  # of the mixtures that may use only a few ingredients
FLOOR = 1e-3  # of a regret, as a share of a typical point's
METHODS = {
    "front": ("default", "optuna_gp", "optuna_tpe", "banner"),
    "mixture": ("default", "random"),
    "described": ("default", "one_hot"),
    "catalogue": ("default", "one_hot"),
}
# What is compared: on which problems, after how many evaluations, who, against whom, and the bar.
COMPARISONS = (
    ("front.mo_", None, "default", RIVALS, 0.9),
    ("front.yahpo_", None, "default", RIVALS, 0.9),
    ("front.rows_", None, "default", RIVALS, 0.9),
    ("front.mo_nmt", EARLY, "banner", ["default"], 0.6),
    ("front.yahpo_", EARLY, "banner", ["default"], 0.6),
    ("front.rows_", EARLY, "banner", ["default"], 0.6),
    ("mixture.so_", None, "default", ["random"], 0.5),
    ("described.", EARLY, "default", ["one_hot"], 1.0),
    ("described.", None, "default", ["one_hot"], 1.0),
)
_FRONTS = """mo_arylation mo_lnp3 mo_reizman.case_1 mo_reizman.case_4 mo_nmt.ru-en mo_nmt.so-en
    yahpo_rbv2_glmnet.31 yahpo_rbv2_glmnet.1494 yahpo_rbv2_ranger.1049 yahpo_rbv2_ranger.1487"""
GROUPS = {
    "front": [f"front.{name}" for name in _FRONTS.split()],
    "rows": [f"front.rows_{name}" for name in _FRONTS.split() if name.startswith("yahpo")],
    "mixture": [f"mixture.{n}" for n in ("so_p3ht", "so_photo_pce10", "so_oer_3496", "sparse")],
    "few": ["mixture.few_peak", "mixture.few_synergy"],
    "described": [
        f"described.{n}" for n in ("arylation", *(f"buchwald.{k}" for k in (1, 5, 9, 13)))
    ],
    "catalogue": [f"catalogue.{kind}" for kind in ("alone", "unrelated", "mixtures")],
}


@cache
def _read(options: Options, name: str) -> pd.DataFrame:
    return pd.read_csv(options.data_file(name), keep_default_na=False, na_values=[""])


@cache
def _trade(options: Options, name: str) -> designs.Table:
    return designs.trade(partial(_read, options), name)


def _optuna(table: designs.Table, method: str, seed: int, budget: int) -> list[dict[str, float]]:
    """A level is its index, and a point that the pool lacks gives the nearest row's results."""
    import optuna

    def suggest(trial: optuna.Trial, name: str, p: Any) -> Any:
        if isinstance(p, bo.Choice):
            return trial.suggest_categorical(name, p.options)
        if isinstance(p, bo.Levels):
            return p.values[trial.suggest_int(name, 0, p.count - 1)]
        return trial.suggest_float(name, p.low, p.high, log=p.log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler if method == "optuna_gp" else optuna.samplers.TPESampler
    study = optuna.create_study(
        directions=list(table.objectives.values()), sampler=sampler(seed=seed)
    )
    study.optimize(
        lambda trial: [*table({n: suggest(trial, n, p) for n, p in table.space.items()}).values()],
        budget,
    )
    return [dict(zip(table.objectives, trial.values, strict=True)) for trial in study.trials]


def _front(name: str, method: str, seed: int, budget: int, options: Options) -> Record:
    """The share of the hypervolume that is missing, up to the median of each objective."""
    table, model = _trade(options, name), None
    if method.startswith("optuna"):
        results = _optuna(table, method, seed, budget)
    else:
        if method == "banner":
            rows = table.others.sample(frac=1, random_state=seed).groupby("task").head(HISTORY_ROWS)
            history = bo.read_history(rows, table.space, objectives=table.objectives, task="task")
            folder = options.results / f"front.{name.removeprefix('rows_')}" / method
            model, _ = cached(folder, f"model{seed}", partial(bo.learn, history, seed=seed))
            budget = min(budget, EARLY)
        arguments = {"objectives": table.objectives, "candidates": table.pool, "model": model}
        study = bo.Study(table.space, seed=seed, **arguments).optimize(table, budget)
        results = [trial.values for trial in study.trials]
    losses, found = table.signs * pd.DataFrame(results).to_numpy(), {}
    for key, reference in (("regret", np.median), ("wide", np.max)):
        corner = reference(table.losses, axis=0)
        best = table.losses[pareto.non_dominated(table.losses)]
        whole = pareto.volume(best, corner).value
        volumes = [pareto.volume(losses[:k], corner).value for k in range(1, len(losses) + 1)]
        found[key] = np.maximum(1 - np.array(volumes) / whole, FLOOR).tolist()
    return found


def _mixture(name: str, method: str, seed: int, budget: int, options: Options) -> Record:
    rng = np.random.default_rng([14, seed])
    if name.startswith("few_"):
        return _few(name, method, seed, budget if options.quick else FEW_BUDGET, rng)
    if name == "sparse":
        names, least, floor = [f"x{k}" for k in range(12)], 0.0, 1e-9
        peak = rng.permutation([*rng.dirichlet([3] * 3), *[0] * 9])
        budget = budget if options.quick else SPARSE_BUDGET

        def loss(params: dict[str, float]) -> float:
            return float(np.sum((np.array([*params.values()]) - peak) ** 2))
    else:
        loss = _emulator(options, name)
        names, least, floor = list(loss.space), loss.minimum, FLOOR * (loss.typical - loss.minimum)
    points = [dict(zip(names, row, strict=True)) for row in rng.dirichlet([1] * len(names), budget)]
    if method == "default":
        space, rules = dict.fromkeys(names, bo.Float(0, 1)), [" + ".join(names) + " == 1"]
        points = [t.params for t in bo.minimize(loss, space, budget, rules=rules, seed=seed).trials]
    regret = np.minimum.accumulate([loss(point) for point in points]) - least
    error = max(abs(sum(point.values()) - 1) for point in points)
    return {"regret": np.maximum(regret, floor).tolist(), "sum_error": error}


def _few(name: str, method: str, seed: int, budget: int, rng: np.random.Generator) -> Record:
    """Three of eight ingredients may be used. `found` is when the best blend had the right ones.

    In `few_synergy` they are ordinary alone, and help each other. A decoy is the best alone.
    """
    *right, decoy = rng.permutation(SHARES)[: USED + 1]
    peak, alone = np.zeros(SHARES), rng.uniform(0.1, 0.7, SHARES)
    peak[right], alone[right], alone[decoy] = rng.dirichlet([3] * USED), 0.5, 1.0

    def loss(params: dict[str, float]) -> float:
        x = np.array([*params.values()])
        if name == "few_peak":
            return float(np.sum((x - peak) ** 2))
        return float(1.4 - alone @ x - 2.7 * x[right] @ np.roll(x[right], 1))

    space = {f"x{k}": bo.Float(0, 1) for k in range(SHARES)}
    rules = [" + ".join(space) + " == 1", f"nonzero({', '.join(space)}) <= {USED}"]
    blends = np.pad(rng.dirichlet([1] * USED, budget), [(0, 0), (0, SHARES - USED)])
    blends = rng.permuted(blends, axis=1)
    if method == "default":
        trials = bo.minimize(loss, space, budget, rules=rules, seed=seed).trials
        blends = np.array([[*trial.params.values()] for trial in trials])
    losses = np.array([loss(dict(zip(space, blend, strict=True))) for blend in blends])
    leaders = (blends[losses[: k + 1].argmin()] for k in range(budget))
    is_right = [set(np.flatnonzero(blend)) == set(right) for blend in leaders]
    return {
        "regret": np.maximum(np.minimum.accumulate(losses), 1e-9).tolist(),
        "sum_error": float(np.abs(blends.sum(axis=1) - 1).max()),
        "most_used": int(np.count_nonzero(blends, axis=1).max()),
        "found": is_right.index(True) + 1 if is_right[-1] else None,
    }


@cache
def _emulator(options: Options, name: str) -> Any:
    return Emulator(SOURCES[name], _read(options, name))


def _ranks(table: designs.Table, seed: int, budget: int) -> Record:
    """The place of the best row so far among all, where 1 is the best."""
    study = bo.Study(table.space, objectives=table.objectives, candidates=table.pool, seed=seed)
    told = [trial.value for trial in study.optimize(table, budget).trials]
    best = np.minimum.accumulate(table.signs * told)
    return {"regret": (1 + np.sum(table.losses < best, axis=0)).tolist()}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    kind, name = problem.split(".", 1)
    budget = QUICK_BUDGET if options.quick else BUDGETS[kind]
    with warnings.catch_warnings(action="ignore"):
        if kind == "described":
            read = partial(_read, options)
            return _ranks(designs.described(read, name, method == "default"), seed, budget)
        if kind == "catalogue":
            return _ranks(designs.catalogue(name, seed, method == "default"), seed, budget)
        return (_front if kind == "front" else _mixture)(name, method, seed, budget, options)


def _plan(options: Options) -> Iterator[Run]:
    for run in grid(_measure, options):
        has_history = "nmt" in run.problem or "yahpo" in run.problem
        if run.method in METHODS[run.problem.split(".")[0]] and (
            run.method != "banner" or has_history
        ):
            yield run


def _comparisons(records: list[Record]) -> Iterator[list[object]]:
    for prefix, after, method, rivals, bar in COMPARISONS:
        if runs := [run for run in records if run["problem"].startswith(prefix)]:
            table, cells = pd.DataFrame(runs), []
            for field in ("regret", "wide"):
                table["log"] = np.log([r.get(field, [np.nan])[:after][-1] for r in runs])
                cells.append(cell(ratio(table, method, rivals)))
            yield [prefix, after or "all", f"{method} over {' or '.join(rivals)}", *cells, bar]


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    def table(title: str, runs: list[Record], field: str, after: int | None = None) -> str:
        return report.pivot(
            f"{title}: geometric mean over seeds (seeds).",
            runs,
            lambda rs: f"{gmean([r[field][:after][-1] for r in rs]):.3g} ({len(rs)})",
        )

    kinds = {kind: [r for r in records if r["problem"].startswith(kind)] for kind in BUDGETS}
    if cold := [run for run in kinds["front"] if run["method"] != "banner"]:
        yield table("Missing hypervolume, up to the median results", cold, "regret")
        yield table("The same, up to the worst results", cold, "wide")
        yield table(f"The first again, after {EARLY}", kinds["front"], "regret", EARLY)
    if kinds["mixture"]:
        yield table("Regret", kinds["mixture"], "regret")
        yield f"The largest error of a sum is {max(r['sum_error'] for r in kinds['mixture']):.1e}."
    if runs := [run for run in kinds["mixture"] if "found" in run]:
        yield report.pivot(
            "Evaluations until the best blend has the right ingredients, for each seed.",
            runs,
            lambda rs: ", ".join(str(run["found"] or "never") for run in rs),
        )
        yield f"No blend had more than {max(run['most_used'] for run in runs)} ingredients."
    if runs := kinds["described"] + kinds["catalogue"]:
        yield table("Rank of the best row", runs, "regret")
        yield table(f"The same, after {EARLY}", runs, "regret", EARLY)
    yield report.table(
        "Ratios: geometric mean over problems [95% interval over seeds].",
        ["Problems", "Evaluations", "Methods", "Ratio", "Up to the worst results", "At most"],
        _comparisons(records),
    )


_ALL = [name for names in GROUPS.values() for name in names]
_METHODS = list(dict.fromkeys(method for methods in METHODS.values() for method in methods))
SUITE = Suite(
    methods=_METHODS,
    problems=_ALL,
    groups=GROUPS,
    default=Selection(_METHODS, _ALL, 5),
    quick=Selection(["default", "random"], ["mixture.sparse", "catalogue.alone"], 1),
    plan=_plan,
    report=_report,
    needs=NEEDS,
)
