"""Learn the default model's priors by empirical Bayes: `python -m benchmarks.priors FOLDER`.

Each round fits the model to random rows of many real tasks. It then finds the log-normal priors
under which those tasks are most likely, by reweighting the draws (Hogg, Myers and Bovy 2010):

    maximise     sum over tasks of log mean over draws of new prior(draw) / old prior(draw)

No task that a suite holds out is used.
"""

import argparse
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

from bayeszoo import inference, models
from bayeszoo.bo.scaling.warping import warped
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from benchmarks.objectives.tables import TABLES, Table
from benchmarks.suites.cold import HELD_OUT_TASKS

ROWS, TASKS_OF_A_TABLE = 32, 16
SHORT_CHAIN = {"num_chains": 1, "num_warmup": 60, "num_samples": 100, "max_tree_depth": 4}


class Prior(NamedTuple):
    """The mean and the deviation of a site's logarithm."""

    mean: float
    deviation: float


START = {"reach": Prior(-1.6, 1.0), "stretch": Prior(0.0, 1.0), "joint": Prior(-1.0, 2.0)}
CENTRED = ("stretch",)  # its mean stays 0, since "reach" multiplies it

Task = tuple[Floats, Floats, tuple[int, ...]]  # x, y and columns


def tasks_in(folder: Path) -> Iterator[Task]:
    """Each as the default model would see it. One in which most results tie says too little."""
    for name in TABLES:
        if name == "buchwald_hartwig":  # it has no numbers, and half of it is held out
            continue
        table = Table.read(name, folder / f"{name}.csv.gz")
        encoding = Encoding(Space(table.space))
        for task in [task for task in table.tasks if task not in HELD_OUT_TASKS][:TASKS_OF_A_TABLE]:
            rows = table.pool(task, seed=0)[:ROWS]
            losses = rows.pop("value").to_numpy()
            if len(np.unique(losses)) > ROWS / 2:
                x = encoding.columns(encoding.codes(rows.to_dict("records")))
                yield x, warped(losses).forward(losses), encoding.owners


def log_draws(tasks: list[Task], priors: Mapping[str, Prior]) -> list[dict[str, Floats]]:
    """For each task and site, the logarithms of its posterior draws: `(draws, entries)`."""
    changed = {site: dist.LogNormal(*prior) for site, prior in priors.items()}
    model, found = models.with_priors(models.NearlyAdditiveGP(), **changed), []
    for seed, (x, y, columns) in enumerate(tasks):
        draws = inference.fit(model, x, y, columns=columns, seed=seed, **SHORT_CHAIN).samples
        found.append({s: np.log(draws[s]).reshape(SHORT_CHAIN["num_samples"], -1) for s in priors})
    return found


def likeliest(draws: list[dict[str, Floats]], old: Mapping[str, Prior]) -> dict[str, Prior]:
    """The priors that best explain the tasks whose `log_draws` under the `old` priors those are."""

    def priors_at(flat: Floats) -> dict[str, Prior]:
        pairs = zip(old, flat.reshape(-1, 2).tolist(), strict=True)
        return {site: Prior(0.0 if site in CENTRED else m, np.exp(s)) for site, (m, s) in pairs}

    def log_prior(task: dict[str, Floats], priors: Mapping[str, Prior]) -> Floats:
        return sum(norm.logpdf(task[site], *priors[site]).sum(axis=1) for site in priors)

    before = [log_prior(task, old) for task in draws]

    def loss(flat: Floats) -> float:
        new = priors_at(flat)
        return -sum(logsumexp(log_prior(t, new) - b) for t, b in zip(draws, before, strict=True))

    start = np.ravel([(prior.mean, np.log(prior.deviation)) for prior in old.values()])
    return priors_at(minimize(loss, start).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the real data's folder")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inference.ConvergenceWarning)  # the tasks' errors average out
    tasks, priors = list(tasks_in(arguments.folder)), START
    for number in range(1, arguments.rounds + 1):
        priors = likeliest(log_draws(tasks, priors), priors)
        each = (f"{s} ~ LogNormal({p.mean:.2f}, {p.deviation:.2f})" for s, p in priors.items())
        print(f"Round {number}, on {len(tasks)} tasks:", ", ".join(each), flush=True)


if __name__ == "__main__":
    main()
