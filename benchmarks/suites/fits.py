"""Is the inference right? Structure from full fits, model ranking, and an ask's short chain."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bayeszoo import bo, inference
from bayeszoo.bo.acquisition import Belief, log_ei
from bayeszoo.bo.problems import PROBLEMS
from bayeszoo.inference.runtime.numerics import numerics
from benchmarks import report
from benchmarks.methods.peers import random_params
from benchmarks.runner import Options, Record, Selection, Suite, grid

_QUICK_FIT = {"num_chains": 2, "num_warmup": 20, "num_samples": 20}
_AGREEMENT_BUDGET, _PROBE_SETS, _PROBES = 60, 20, 100


def _at_random(name: str, count: int, seed: int) -> bo.Study:
    problem, rng = PROBLEMS[name], np.random.default_rng([4, seed])
    study = bo.Study(problem.space, model="AdditiveGP", seed=seed)
    for _ in range(count):
        params = random_params(problem.space, rng)
        study.add(params, problem(params))
    return study


def _blocks(seed: int, quick: bool) -> Record:
    import arviz

    study = _at_random("three_hartmann3", 20 if quick else 200, seed)
    data = study.posterior(**(_QUICK_FIT if quick else {}))
    chance = data.posterior["partition_same_group"].mean(("chain", "draw")).to_numpy()
    pairs = list(combinations(range(9), 2))  # the tenth input does nothing, so it may go anywhere
    return {
        "least chance within a block": min(chance[i, j] for i, j in pairs if i // 3 == j // 3),
        "most chance across blocks": max(chance[i, j] for i, j in pairs if i // 3 != j // 3),
        "R-hat of lp": float(arviz.rhat(data.sample_stats["lp"].to_numpy())),
        "divergent share": float(data.sample_stats["diverging"].mean()),
    }


def _compare(name: str, seed: int) -> Record:
    from bayeszoo import models

    zoo = (
        models.AdditiveGP(),
        models.NearlyAdditiveGP(),
        models.GP(),
        models.SaasGP(),
        models.BayesianNet(),
    )
    table = _at_random(name, 100, seed).compare({type(model).__name__: model for model in zoo})
    return {f"elpd of {name}": float(elpd) for name, elpd in table["elpd"].sort_index().items()}


def _agreement(seed: int) -> Record:
    """The draws that the next ask would use, beside as many from a full fit, against that fit."""
    problem, rng = PROBLEMS["transformed_styblinski_tang"], np.random.default_rng(seed)
    beliefs: list[Belief] = []

    def watched(belief: Belief, x: np.ndarray) -> np.ndarray:
        beliefs[:] = [belief]
        return log_ei(belief, x)

    study = bo.minimize(problem, problem.space, _AGREEMENT_BUDGET, seed=seed, acquisition=watched)
    study.ask()
    data = study.posterior(num_chains=1, num_warmup=1, num_samples=4)  # only for its x and y
    seen, y = data.constant_data["x"].to_numpy(), data.observed_data["y"].to_numpy()
    # Around the best result, which is where an ask decides.
    x = np.clip(seen[np.argmin(y)] + 0.1 * rng.standard_normal((_PROBE_SETS * _PROBES, 10)), 0, 1)
    with numerics():
        short = beliefs[0].moments(x)
    full = inference.fit(study.model, seen, y, seed=seed).predict(x)

    def summary(mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, ...]:
        plain = SimpleNamespace(best=y.min(), exploration=1.0, moments=lambda _: (mean, variance))
        return mean.mean(0), np.sqrt(mean.var(0) + variance.mean(0)), log_ei(plain, x)

    def against_full(mean: np.ndarray, variance: np.ndarray) -> list[float]:
        (centre, sd, gain), (true_centre, true_sd, true_gain) = summary(mean, variance), reference
        error = np.sqrt(np.mean(((centre - true_centre) / true_sd) ** 2))
        gain, true_gain = (each.reshape(_PROBE_SETS, _PROBES) for each in (gain, true_gain))
        chosen = true_gain[np.arange(_PROBE_SETS), gain.argmax(axis=1)]
        return [error, np.median(sd / true_sd), np.mean(np.exp(chosen - true_gain.max(axis=1)))]

    def of_full_draws(count: int) -> np.ndarray:
        subsets = rng.integers(len(full.mean), size=(50, count))
        return np.median([against_full(full.mean[s], full.variance[s]) for s in subsets], axis=0)

    reference = summary(*full[:2])
    found = {"an ask's draws": against_full(*short[:2])}
    found |= {"as many of the full fit's": of_full_draws(len(short[0])), "one": of_full_draws(1)}
    names = ("error of the mean, in sd", "ratio of sd", "share of the best EI")
    return {f"{name}: {who}": float(found[who][k]) for k, name in enumerate(names) for who in found}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    if problem == "blocks":
        return {"found": _blocks(seed, options.quick)}
    if problem == "agreement":
        return {"found": _agreement(seed)}
    return {"found": _compare(problem.removeprefix("compare."), seed)}


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    for problem, runs in report.by("problem", records).items():
        rows = ([n, report.spread([run["found"][n] for run in runs])] for n in runs[0]["found"])
        yield report.table(f"{problem}: median [quartiles] (seeds).", ["Measure", "Found"], rows)


_PROBLEMS = ["blocks", "compare.styblinski_tang", "compare.hartmann6", "agreement"]
SUITE = Suite(
    methods=["default"],
    problems=_PROBLEMS,
    default=Selection(["default"], _PROBLEMS, 3),
    quick=Selection(["default"], ["blocks"], 1),
    plan=partial(grid, _measure),
    report=_report,
)
