"""What the files in `tests/fixtures/b484026/` were made from. Changing a value here voids them."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from bayeszoo import bo, models
from tests.release.recipes import POOL, SQUARE, greedy, left_half, quadratic

FIXTURES = Path(__file__).parents[2] / "fixtures" / "b484026"

LIGANDS = pd.DataFrame(
    {
        "cone": [145.0, 170.0, 182.0, 194.0],
        "charge": [0.21, np.nan, 0.05, 0.18],
        "radians": np.radians([145.0, 170.0, 182.0, 194.0]),  # redundant, so no model sees it
    },
    index=["L1", "L2", "L3", "L4"],
)
with warnings.catch_warnings(action="ignore"):  # of the option that has no row
    PARTLY_DESCRIBED = bo.Choice(["L1", "L2", "L3", ("L5", 2)], descriptors=LIGANDS, guess="L2")
INFO = {
    "none": None,
    "flag": True,
    "count": 3,
    "share": 0.25,
    "text": "µ, ü",
    "digits": "007",
    "list": [1, [2]],
    "tuple": (1, (2, "a")),
    "dict": {"k": (1,), 2: None},
}
LEARNED_SPACE = {
    "heat": bo.Levels([20, 40, 80, 120], guess=40),
    "rate": bo.Float(1e-3, 1, log=True),
    "ligand": bo.Choice(["L1", "L2", "L3", "L4"], descriptors=LIGANDS),  # no past task has L4
}
LEARNED_SPACES = {
    "drifts": LEARNED_SPACE,
    "ranks": LEARNED_SPACE,
    "additive": LEARNED_SPACE,
    "fidelity": {"x": bo.Float(0, 1), "mesh": bo.Fidelity(1, 16, log=True, levels=[1, 4, 16])},
    "several": LEARNED_SPACE,
}
LEARNED_OBJECTIVES = {
    "gain": bo.Objective("maximize", threshold=-20, bounds=(-100, 100)),
    "drift": bo.Objective(target=1.5),
}

# The arguments of each study. The learned models are in the files that `LEARNED_IN` names.
STUDIES = {
    "everything": {
        "space": {
            "heat": bo.Levels([60, 80, 100, 150], guess=80),
            "loading": bo.Float(0.1, 5, log=True, guess=1),
            "resin": bo.Float(0, 1),
            "filler /g": bo.Float(0, 1),
            "layers": bo.Int(1, 3, guess=2),
            "ligand": PARTLY_DESCRIBED,
            "dose": bo.Levels([0.01, 0.1, 1], log=True, when={"heat": [100, 150]}),
        },
        "rules": ["resin + `filler /g` == 1", "0.1 <= resin <= 0.9"],
        "direction": "maximize",
        "seed": 1,
        "initial_trials": 60,
    },
    "listed": {
        "space": SQUARE,
        "model": models.CountGP(kernel="rbf"),
        "objectives": {"defects": "minimize"},
        "seed": 2,
        "initial_trials": 61,
    },
    "several": {
        "space": SQUARE,
        "objectives": {
            "yield": bo.Objective("maximize", bounds=(0, 100)),
            "cost": bo.Objective("minimize", threshold=12, bounds=(0, None)),
            "pH": bo.Objective(target=7, threshold=9),
        },
        "model": {
            "yield": models.GP(kernel="matern32", warp=True),
            "cost": quadratic,
            "pH": models.NearlyAdditiveGP(),
        },
        "candidates": POOL,
        "seed": 3,
        "initial_trials": 62,
    },
    "curves": {
        "space": {"x": bo.Float(0, 1), "epochs": bo.Fidelity(1, 12, incremental=True)},
        "model": models.RobustGP(kernel="matern32"),
        "seed": 4,
        "initial_trials": 63,
    },
    "cheap": {
        "space": LEARNED_SPACES["fidelity"],
        "model": models.RateGP(kernel="rbf", total="wells"),
        "direction": "maximize",
        "candidates": [{"x": x} for x in (0.1, 0.3, 0.5, 0.7, 0.9)],
        "repeats": True,
        "seed": 5,
        "initial_trials": 64,
    },
    "own-functions": {
        "space": SQUARE,
        "model": quadratic,
        "acquisition": greedy,
        "feasible": left_half,
        "scaling": "warped",
        "num_draws": 7,
        "seed": 6,
        "initial_trials": 65,
    },
    "learned": {"space": LEARNED_SPACE, "seed": 7},
    "learned-several": {"space": LEARNED_SPACE, "seed": 8},
    # A file of format 1, to which this release has written.
    "migrated": {"space": SQUARE, "model": models.GP(kernel="rbf", warp=True), "seed": 3},
}
LEARNED_IN = {"learned": "drifts", "learned-several": "several"}


def functions_of(name):
    """What `Study.open` must be given again."""
    if name == "own-functions":
        return {"model": quadratic, "acquisition": greedy, "feasible": left_half}
    return {"model": {"cost": quadratic}} if name == "several" else {}


def constraints_of(trial):
    """By name. Those told as a list are named by their positions."""
    told = trial.constraints or {}
    return dict(told) if isinstance(told, dict) else {str(k): c for k, c in enumerate(told)}


def describe(trial):
    """A trial as text, in which 1, 1.0 and True differ, as do a list and a tuple."""
    plain = ("number", "state", "value", "noise", "candidate", "note", "fixed")
    found = {name: repr(getattr(trial, name)) for name in plain}
    for name in ("params", "info", "values", "planned"):
        entries = getattr(trial, name)
        found[name] = entries and {key: repr(value) for key, value in entries.items()}
    for name in ("started", "finished"):
        found[name] = getattr(trial, name) and getattr(trial, name).isoformat()
    found["constraints"] = {name: repr(value) for name, value in constraints_of(trial).items()}
    found["curve"] = [[step, repr(value)] for step, value in trial.curve.items()]
    return found
