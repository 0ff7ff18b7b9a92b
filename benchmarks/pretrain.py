"""Make the pretrained models: `python -m benchmarks.pretrain FOLDER`.

It fits each library to the training data sets, keeps the results in the folder, and learns from
them. A fit that is there already is not made again, so the script may be stopped at any time.
"""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayeszoo import bo
from bayeszoo.bo.scaling.maps import affine
from bayeszoo.bo.space import Params
from bayeszoo.inference import TrainingSettings
from benchmarks.objectives.data_sets import PARTS, split
from benchmarks.objectives.libraries import LIBRARIES, Library, losses
from benchmarks.objectives.vocabularies import VOCABULARIES
from benchmarks.runner import write_json

MODELS = Path(__file__).parents[1] / "bo" / "learning" / "pretrained"
FITS = {  # on each data set
    "xgboost": 90,
    "lightgbm": 64,
    "hist_gradient_boosting": 32,
    "random_forest": 28,
    "mlp": 28,
}
METRICS = ["brier", "log_loss", "auc"]  # a classifier's data sets take these in turn

AT_DEFAULT = 0.35  # how often a parameter keeps its default, as one that a user leaves out does
NEAR_BEST = 0.5  # the share of points that start from one of the four best so far
STEP = 0.15  # how far each of their parameters moves, as a share of its range
REDRAWN = 0.25  # how often one is drawn afresh instead


def _propose(library: Library, fits: list[list[Params]], rng: np.random.Generator) -> Params:
    """The defaults; then random points, and after eight of them also points near the best."""
    if not fits:
        return dict(library.defaults)
    bests = sorted((min(rows, key=_smooth_loss) for rows in fits), key=_smooth_loss)
    near = bests[rng.integers(4)] if len(fits) > 8 and rng.random() < NEAR_BEST else None
    point = {}
    for name, parameter in library.space.items():
        if near and rng.random() > REDRAWN:
            unit = parameter.to_unit(np.array(parameter.code(near[name]))) + rng.normal(0, STEP)
        elif rng.random() < AT_DEFAULT:
            point[name] = library.defaults[name]
            continue
        else:
            unit = rng.random()
        point[name] = parameter.value(float(parameter.from_unit(np.clip(unit, 0, 1))))
    return point


def _smooth_loss(row: Params) -> float:
    return row.get("rmse", row.get("brier", np.inf))


def _fit(library: Library, point: Params, data_set: str, rng: np.random.Generator) -> list[Params]:
    """The rows of one fit: its own, and for trees those of two smaller counts."""
    data = split(data_set, library.most_rows)
    if library.trees is None:
        return [point | losses(library, point, data)[0]]
    most, least = point[library.trees], library.space[library.trees].low
    counts = {most, *(round(most * rng.uniform(*shares)) for shares in [(0.1, 0.3), (0.3, 0.7)])}
    trees = sorted(count for count in counts if count >= least)
    scored = zip(trees, losses(library, point, data, trees), strict=True)
    return [point | {library.trees: count} | metrics for count, metrics in scored]


def make_history(name: str, folder: Path, count: int) -> None:
    """Bring each training data set up to so many fits."""
    for place, data_set in enumerate(PARTS["train"]):
        path = folder / name / f"{data_set}.json"
        fits = json.loads(path.read_text())["fits"] if path.exists() else []
        while len(fits) < count:
            rng = np.random.default_rng([place, len(fits)])
            fits.append(_fit(LIBRARIES[name], _propose(LIBRARIES[name], fits, rng), data_set, rng))
            write_json(path, {"fits": fits})
        print(f"{name}: {data_set} has {len(fits)} fits.", file=sys.stderr, flush=True)


def read_history(name: str, folder: Path) -> bo.History:
    """One task a data set. A fit that diverged counts as the worst."""
    tables = []
    for place, data_set in enumerate(PARTS["train"]):
        fits = json.loads((folder / name / f"{data_set}.json").read_text())["fits"]
        rows = pd.DataFrame([row for fit in fits for row in fit])
        metric = "rmse" if "rmse" in rows else METRICS[place % len(METRICS)]
        values = rows[metric].fillna(rows[metric].max())
        tables.append(rows[list(LIBRARIES[name].space)].assign(task=data_set, value=values))
    return bo.read_history(pd.concat(tables), LIBRARIES[name].space, direction="minimize")


def make_model(name: str, folder: Path) -> bo.LearnedModel:
    """A model of any metric, which goes by the library's names and defaults."""
    library, words = LIBRARIES[name], VOCABULARIES[name]
    learned = bo.learn(read_history(name, folder), settings=TrainingSettings(scaling="ranks"))
    aliases = {f"{words.prefix}_{each.lower()}": each for each in library.space}
    aliases |= {alias: each for each, others in words.aliases.items() for alias in others.split()}
    return replace(
        learned,
        direction=None,
        scaling=replace(learned.scaling, pooled=affine(0.0, 1.0), spread=0.0),
        held=library.defaults | words.defaults,
        aliases=aliases,
        synonyms=words.synonyms,
        saturating=tuple(each for each in library.space if each not in words.open_ended),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pretrain", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the histories are kept")
    parser.add_argument("--models", nargs="+", choices=list(FITS), default=list(FITS))
    parser.add_argument("--output", type=Path, default=MODELS, help="where the models go")
    arguments = parser.parse_args()
    for name in arguments.models:
        with threadpool_limits(1):
            make_history(name, arguments.folder, FITS[name])
        model = make_model(name, arguments.folder)
        model.save(arguments.output / f"{name}.model")
        print(model.report, flush=True)


if __name__ == "__main__":
    main()
