"""Whether answers can be believed: under correlated latents, and with thousands of results."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array

from bayeszoo import bo
from bayeszoo.bo.problems import PROBLEMS
from benchmarks import report
from benchmarks.runner import Options, Record, Selection, Suite, grid

INPUTS, NOISE, BUDGET = 5, 0.01, 30
FEW, MANY, LOUD_NOISE = 500, 8000, 0.3
_SPACE = {f"x{place}": bo.Float(0, 1) for place in range(INPUTS)}


def _surface(x: Array, y: Array | None = None, *, params: dict, noise: float | None) -> None:
    """A weight for each of the 21 terms of a quadratic. With no `noise`, that is a latent too."""
    terms = jnp.column_stack([jnp.ones(len(x)), *params.values()])
    first, second = np.triu_indices(INPUTS + 1)
    weights = numpyro.sample("weights", dist.Normal(0, 3).expand([len(first)]).to_event(1))
    scale = noise or numpyro.sample("noise", dist.HalfNormal(0.1))
    numpyro.sample("y", dist.Normal(terms[:, first] * terms[:, second] @ weights, scale), obs=y)


_SURFACES = {
    "quadratic": partial(_surface, noise=NOISE),
    "quadratic.unknown_noise": partial(_surface, noise=None),
}


def _quadratic(problem: str, seed: int, budget: int) -> Record:
    rng = np.random.default_rng([30, seed])
    centre, mixing = rng.uniform(0.2, 0.8, INPUTS), rng.standard_normal((2 * INPUTS, INPUTS))

    def truth(x: np.ndarray) -> np.ndarray:
        return np.mean(((x - centre) @ mixing.T) ** 2, axis=-1)

    def objective(params: dict[str, float]) -> float:
        return float(truth(np.array(list(params.values()))) + NOISE * rng.standard_normal())

    study = bo.minimize(objective, _SPACE, budget, model=_SURFACES[problem], seed=seed)
    x = rng.random((200, INPUTS))
    found = study.predict(pd.DataFrame(x, columns=list(_SPACE)), noisy=False)
    return {
        "regret": float(truth(study.to_frame()[list(_SPACE)].to_numpy()).min()),
        "coverage": float(np.mean((found["lower"] <= truth(x)) & (truth(x) <= found["upper"]))),
    }


def _many(seed: int) -> Record:
    problem, rng, found = PROBLEMS["hartmann6"], np.random.default_rng([30, seed]), {}
    table = pd.DataFrame(rng.random((MANY + 500, len(problem.space))), columns=list(problem.space))
    truth = np.array([problem(row) for row in table.to_dict("records")])
    table["value"] = truth + LOUD_NOISE * rng.standard_normal(len(truth))
    for count in (FEW, MANY):
        study = bo.Study(problem.space, seed=seed)
        study.add_table(table[:count])
        predicted = study.predict(table[MANY:].drop(columns="value"), noisy=False)
        is_inside = (predicted["lower"] <= truth[MANY:]) & (truth[MANY:] <= predicted["upper"])
        found[count] = float(np.sqrt(np.mean((predicted["mean"] - truth[MANY:]) ** 2)))
    return {"error ratio": found[MANY] / found[FEW], "coverage": float(is_inside.mean())}


def _measure(problem: str, method: str, seed: int, options: Options) -> Record:
    with warnings.catch_warnings(record=True, action="always") as said:
        if problem in _SURFACES:
            found = _quadratic(problem, seed, 7 if options.quick else BUDGET)
        else:
            found = _many(seed)
    return found | {"warnings": len(said)}


def _report(records: list[Record], folder: Path) -> Iterator[str]:
    fields = ["regret", "error ratio", "coverage", "warnings"]
    yield report.table(
        "Median [quartiles] (seeds).",
        ["Problem", *fields],
        (
            [problem, *(report.spread([run[f] for run in runs if f in run]) for f in fields)]
            for problem, runs in report.by("problem", records).items()
        ),
    )


_PROBLEMS = [*_SURFACES, "many_results"]
SUITE = Suite(
    methods=["default"],
    problems=_PROBLEMS,
    default=Selection(["default"], _PROBLEMS, 5),
    quick=Selection(["default"], ["quadratic"], 1),
    plan=partial(grid, _measure),
    report=_report,
)
