"""Make the pretrained models: `python -m benchmarks.pretrain FOLDER`.

It fits each library to the training data sets, and keeps the results in the folder. A fit that is
there already is not made again, so the script may be stopped at any time.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from bayeszoo.bo.space import Params
from benchmarks.objectives.data_sets import PARTS, split
from benchmarks.objectives.libraries import LIBRARIES, Library, losses
from benchmarks.runner import write_json

AT_DEFAULT = 0.35  # how often a parameter keeps its default, as one that a user leaves out does
NEAR_BEST, STEP, REDRAWN = 0.5, 0.15, 0.25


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
        path, start = folder / name / f"{data_set}.json", time.process_time()
        fits = json.loads(path.read_text())["fits"] if path.exists() else []
        while len(fits) < count:
            rng = np.random.default_rng([place, len(fits)])
            fits.append(_fit(LIBRARIES[name], _propose(LIBRARIES[name], fits, rng), data_set, rng))
            write_json(path, {"fits": fits})
        print(f"{name} {data_set}: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    import sys

    for job in sys.argv[2:]:
        name, count = job.split("=")
        make_history(name, Path(sys.argv[1]), int(count))
