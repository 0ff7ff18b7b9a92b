"""Every public name, and every way to call it, that `docs/interface.md` gave in the release."""

import inspect
import pkgutil

import pytest
from numpyro.distributions import Distribution
from numpyro.infer.mcmc import MCMCKernel

from bayeszoo import bo, inference, models

# An argument before `*` keeps its position and its name. A default of `...` is a tuned one, which
# may change. Functions that pass their options on are called with them in `test_library.py`.
SIGNATURES = {
    "bo.Float": "low, high, *, log=False, step=None, when=None",
    "bo.Int": "low, high, *, log=False, step=1, when=None",
    "bo.Choice": "options, *, when=None",
    "bo.minimize": "objective, space, budget=50",
    "bo.maximize": "objective, space, budget=50",
    "bo.Study": """space, *, model=None, direction=None, seed=None, candidates=None, scaling=None,
        path=None, acquisition=None, feasible=None, initial_trials=None, num_draws=None,
        repeats=None""",
    "bo.Study.open": "path, *, model=None, acquisition=None, feasible=None",
    "bo.Study.ask": "self",
    "bo.Study.ask_batch": "self, count",
    "bo.Study.enqueue": "self, params",
    "bo.Study.tell": """self, trial, value, *, noise=None, constraints=None, params=None,
        correct=False""",
    "bo.Study.drop": "self, trial",
    "bo.Study.add": "self, params, value, *, noise=None, constraints=None",
    "bo.Study.add_table": "self, source",
    "bo.Study.optimize": """self, objective, budget, *, executor=None, workers=None, timeout=None,
        callback=None, catch=()""",
    "bo.Study.to_frame": "self",
    "bo.Study.predict": "self, rows",
    "bo.Study.recommend": "self",
    "bo.Study.trust": "self",
    "bo.Study.posterior": "self",
    "bo.Study.compare": "self, models",
    "bo.read_history": """source, space=None, *, objective=None, direction=None, task=None,
        columns=None, values=None, sheet=None, decimal=None""",
    "bo.History.to_frame": "self",
    "bo.learn": "history, *, kind='banner', seed=0, settings=None",
    "bo.load_model": "path",
    "bo.LearnedModel.save": "self, path",
    "bo.tune_learner": """history, *, timeout=..., trials=None, max_sampling_seconds=...,
        settings=None, seed=0""",
    "bo.acquisition.log_ei": "belief, x",
    "bo.acquisition.confidence_bound": "belief, x, width=...",
    "bo.acquisition.thompson": "belief, x",
    "bo.acquisition.Belief.moments": "self, x",
    "bo.acquisition.Belief.path": "self, x",
    "bo.plots.overview": "study, *, posterior=None, figure=None",
    "bo.plots.progress": "study, *, ax=None",
    "bo.plots.interactions": "source, *, ax=None",
    "bo.plots.slices": "study, parameters=None, *, ax=None",
    "bo.plots.leave_one_out": "study, *, ax=None",
    "bo.plots.history_help": "study, *, ax=None",
    "bo.plots.embeddings": "model, *, ax=None",
    "bo.plots.adaptation": """model, objective, parameter=None, *, at=None, counts=..., truth=True,
        seed=0, ax=None""",
    "bo.problems.Problem": "function, bounds, minimum, groups=None",
    "bo.problems.Family": "function, bounds, ranges, points_per_task, groups=None",
    "bo.problems.Family.task": "self, seed",
    "bo.problems.Family.history": "self, tasks=256, points=None, seed=0",
    "bo.optuna.Sampler": "model=None, seed=None, search_space=None",
    "bo.optuna.Sampler.posterior": "self, study",
    "inference.fit": """model, x, y, *, seed=0, num_chains=..., num_warmup=..., num_samples=...,
        target_accept_prob=..., max_tree_depth=..., num_moves=..., num_leapfrog=None,
        step_size=..., noise=None, columns=None, coords=None, dims=None""",
    "inference.Fit.predict": "self, x",
    "inference.Fit.sample": "self, x, seed=0",
    "inference.Fit.leave_one_out": "self",
    "inference.Fit.to_arviz": "self",
    "inference.check_model": "model, dim=3, *, columns=None, x=None",
    "inference.prior_predictive": "model, x, *, num_samples=100, seed=0, columns=None",
    "inference.compare": "fits",
    "inference.PartitionMH": "model, num_moves=...",
    "inference.TrainingSettings": """*, steps=..., batch_size=..., schedule=..., exponent=...,
        learning_rate=..., final_ratio=..., latent_dim=..., embedding_init=..., focus=...,
        embedding_noise=..., blur=..., regulariser=..., depth=..., width=..., num_features=...,
        activation=..., head=..., residual=..., additive=..., scaling=..., num_leapfrog=...,
        step_size=..., target_accept_prob=...""",
    "models.AdditiveGP": """*, kernel='rbf', prior='balanced', concentration=1.0, partition=None,
        warp=False""",
    "models.GP": "*, kernel='matern52', warp=False",
    "models.SaasGP": "*, kernel='matern52', warp=False",
    "models.BayesianNet": "*, width=24, depth=1",
    "models.Banner.__call__": "self, x, y=None, *, columns=None",
    "models.GaussianProcess": "kernel, inputs, mean=0.0, *, noise",
    "models.RBF": "lengthscale=1.0, variance=1.0",
    "models.Matern32": "lengthscale=1.0, variance=1.0",
    "models.Matern52": "lengthscale=1.0, variance=1.0",
    "models.Linear": "variance=1.0",
    "models.Additive": "partition, lengthscale=1.0, variance=1.0, base=..., columns=None",
    "models.UniformPartition": "size",
    "models.ChineseRestaurant": "size, concentration=1.0",
}


def arguments_of(function):
    return inspect.signature(function).parameters


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_released_call_is_still_valid(name):
    function = pkgutil.resolve_name(f"bayeszoo.{name}")
    released = arguments_of(eval(f"lambda {' '.join(SIGNATURES[name].split())}: None"))
    today = arguments_of(function)

    positional = [key for key, old in released.items() if old.kind is not old.KEYWORD_ONLY]
    assert [k for k, new in today.items() if new.kind is new.POSITIONAL_OR_KEYWORD][
        : len(positional)
    ] == positional
    for key, old in released.items():
        assert key in today
        if old.default is ...:
            assert today[key].default is not old.empty, key
        elif old.default is not old.empty:
            assert today[key].default == old.default, key
    required = {key: None for key, old in released.items() if old.default is old.empty}
    inspect.signature(function).bind(**required)  # raises if a new argument has no default


@pytest.mark.parametrize(
    ("kind", "base"),
    [
        (bo.SpaceExhausted, RuntimeError),
        (inference.ConvergenceWarning, UserWarning),
        (inference.PartitionMH, MCMCKernel),
        (models.GaussianProcess, Distribution),
        (models.PartitionPrior, Distribution),
        (models.UniformPartition, models.PartitionPrior),
        (models.ChineseRestaurant, models.PartitionPrior),
        (models.RBF, models.Kernel),
        (models.Matern32, models.Kernel),
        (models.Matern52, models.Kernel),
        (models.Linear, models.Kernel),
        (models.Additive, models.Kernel),
    ],
)
def test_classes_keep_their_bases(kind, base):
    assert issubclass(kind, base)
