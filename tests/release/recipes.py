"""What the files in `tests/fixtures/release/` were made from. Changing a value here voids them."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import log_density

from bayeszoo import bo, models

SQUARE = {"x": bo.Float(0, 1), "y": bo.Float(-1, 1)}
EXTRAS = [None, True, 1, 2.5, "1", "µ, ü", [1, [2]], (1, (2, "a")), {"k": (1,), 2: None}]
EVERY_KIND = {
    "heat": bo.Float(20, 120),
    "rate": bo.Float(1e-4, 1, log=True),
    "hours": bo.Float(0.1, 0.9, step=0.1),
    "layers": bo.Int(1, 3),
    "units": bo.Int(4, 256, log=True, when={"layers": [2, 3]}),
    "batch": bo.Int(8, 64, step=8),
    "solvent": bo.Choice(["water", "DMSO"]),
    "salt /g": bo.Float(0, 2, when={"solvent": ["water"]}),
    "extra": bo.Choice(EXTRAS, when={"solvent": ["DMSO"], "layers": [1, 2, 3]}),
    "gravity": bo.Float(9.81, 9.81),
    "site": bo.Choice(["here"]),
}
LEARNED_SPACE = {
    "heat": bo.Float(20, 120),
    "rate": bo.Float(1e-3, 1, log=True),
    "solvent": bo.Choice(["water", ("DMSO", 2)]),
    "salt": bo.Int(0, 10, step=2, when={"solvent": ["water"]}),
}
POOL = [{"x": x, "y": y} for x in (0.1, 0.4, 0.6, 0.9) for y in (-0.8, 0.1, 0.7)]


def bowl(params):
    return 10 + 4 * (params["x"] - 0.7) ** 2 + (params["y"] + 0.3) ** 2


def quadratic(x, y=None):
    features = jnp.hstack([jnp.ones((len(x), 1)), x, x**2])
    weights = numpyro.sample("weights", dist.Normal(0, 20).expand([5]).to_event(1))
    numpyro.sample("y", dist.Normal(features @ weights, 0.2), obs=y)


def greedy(belief, x):
    return -belief.moments(x)[0].mean(axis=0)


def left_half(params):
    return params["x"] <= 0.5


# The options of each study on SQUARE. Those with a built-in model are still in their design.
OPTIONS = {
    "additive": {
        "model": models.AdditiveGP(
            kernel="matern32", prior="chinese_restaurant", concentration=2.5, warp=True
        ),
        "seed": 1,
        "initial_trials": 40,
    },
    "fixed-groups": {"model": models.AdditiveGP(partition=(0, 1)), "seed": 2, "initial_trials": 41},
    "gp": {"model": models.GP(kernel="rbf", warp=True), "seed": 3, "initial_trials": 42},
    "saas": {"model": models.SaasGP(kernel="matern32", warp=True), "seed": 4, "initial_trials": 43},
    "net": {"model": models.BayesianNet(width=3, depth=2), "seed": 2**32 - 1, "initial_trials": 44},
    "own-functions": {
        "model": quadratic,
        "acquisition": greedy,
        "feasible": left_half,
        "scaling": "raw",
        "seed": 6,
    },
    "ranks": {
        "model": quadratic,
        "acquisition": "confidence_bound",
        "scaling": "ranks",
        "num_draws": 7,
        "seed": 7,
    },
    "pool": {
        "model": quadratic,
        "acquisition": "thompson",
        "scaling": "standard",
        "candidates": POOL,
        "repeats": True,
        "seed": 8,
    },
}


def square_study(name, path=None, **changes):
    """The study with those options, and a result for every row of the pool."""
    study = bo.Study(SQUARE, path=path, **OPTIONS[name] | changes)
    for point in POOL:
        if name == "pool":
            study.enqueue(point)
            study.tell(study.ask(), bowl(point))
        else:
            study.add(point, bowl(point))
    return study


def functions_of(name):
    """What `Study.open` must be given again."""
    options = OPTIONS.get(name, {})
    return {key: f for key, f in options.items() if f in (quadratic, greedy, left_half)}


BUILT_IN = {
    "AdditiveGP": models.AdditiveGP(),
    "AdditiveGP, uniform": models.AdditiveGP(kernel="matern52", prior="uniform"),
    "GP": models.GP(),
    "SaasGP": models.SaasGP(),
    "BayesianNet": models.BayesianNet(),
}
COLUMNS = (0, 1, 2, 2, 3)  # a choice of two between numbers, as in LEARNED_SPACE
X = np.array(
    [
        [0.10, 0.90, 1.0, 0.0, 0.25],
        [0.55, 0.35, 0.0, 1.0, 0.50],
        [0.80, 0.05, 1.0, 0.0, 0.75],
        [1.20, 0.60, 1.0, 0.0, 0.00],  # beyond the bounds
    ]
)
Y = np.array([0.3, -0.8, 1.1, 0.2])
LOSSES = {
    "none": [],
    "one": [-60.0],
    "near ties": [-60.0, -60.01, -60.0, -59.98],
    "many": [-20.0 - (17 * k) % 59 for k in range(20)],
    "an outlier": [-70.0, -55.0, -61.0, -48.0, -66.0, 5000.0],
}
PROBES = np.array([-200.0, -75.0, -60.0, -41.5, 0.0, 6000.0])


def evaluate(model, latents, x, **keywords):
    """The joint log density, the moments of "y" and the derived sites, at fixed latents."""
    with jax.enable_x64(True):
        values = {name: jnp.asarray(value) for name, value in latents.items()}
        density, trace = log_density(model, (jnp.asarray(x), jnp.asarray(Y)), keywords, values)
        found = {n: site["value"] for n, site in trace.items() if site["type"] == "deterministic"}
        found["log density"] = density
        found["mean of y"] = trace["y"]["fn"].mean
        found["covariance of y"] = trace["y"]["fn"].covariance_matrix
        return {name: np.asarray(value).tolist() for name, value in found.items()}


def describe(trial):
    """A trial as text, in which 1, 1.0 and True differ, as do a list and a tuple."""
    fields = ("number", "state", "value", "noise", "constraints", "feasible", "candidate", "note")
    params = {name: repr(value) for name, value in trial.params.items()}
    found = {name: repr(getattr(trial, name)) for name in fields} | {"params": params}
    if isinstance(trial.constraints, dict):  # a list is known by its positions
        margins = tuple(trial.constraints[str(k)] for k in range(len(trial.constraints)))
        found["constraints"] = repr(margins)
    return found
