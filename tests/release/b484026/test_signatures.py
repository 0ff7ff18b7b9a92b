"""The public names, and the ways to call them, that this release's `docs/interface.md` added."""

import inspect
import pkgutil

import pytest

# As one folder up: an argument before `*` keeps its position and its name, and a default of `...`
# may change.
SIGNATURES = {
    "bo.Float": "low, high, *, guess=None",
    "bo.Int": "low, high, *, guess=None",
    "bo.Levels": "values, *, log=False, when=None, guess=None",
    "bo.Choice": "options, *, guess=None, descriptors=None",
    "bo.Fidelity": "low, high, *, log=False, levels=None, incremental=False",
    "bo.Objective": "direction=None, *, target=None, threshold=None, bounds=None, model=None",
    "bo.Study": "space, *, objectives=None, rules=None",
    "bo.Study.open": "path, *, strict=True",
    "bo.Study.ask": "self, *, fixed=None",
    "bo.Study.ask_batch": "self, count, *, fixed=None, shared=None",
    "bo.Study.to_sheet": "self, trials",
    "bo.Study.tell": "self, trial, value, *, info=None",
    "bo.Study.tell_table": "self, source, *, correct=False",
    "bo.Study.drop_batch": "self, trials, *, correct=False",
    "bo.Study.report": "self, trial, step, value",
    "bo.Study.add": "self, params, value, *, info=None",
    "bo.Study.add_table": "self, source, *, again=...",
    "bo.Study.optimize": "self, objective, budget, *, tolerance=None",
    "bo.Study.to_html": "self, path, *, full_fit=False",
    "bo.Study.to_optuna": "self, storage=None, *, name=None",
    "bo.Study.hypervolume": "self, reference=None",
    "bo.Study.only": "self, objective",
    "bo.Study.predict": "self, rows, *, objective=None, noisy=True",
    "bo.Study.recommend": "self, *, fixed=None",
    "bo.Study.leave_one_out": "self, *, objective=None",
    "bo.Study.interactions": "self, *, objective=None",
    "bo.Study.importance": "self, *, objective=None",
    "bo.Study.headroom": "self",
    "bo.Study.trust": "self, *, objective=None",
    "bo.Study.posterior": "self, *, objective=None",
    "bo.Study.compare": "self, models, *, objective=None",
    "bo.read_history": "source, space=None, *, objectives=None, encoding=None",
    "bo.History.only": "self, objective",
    "bo.plots.front": "study, objectives=None, *, ax=None",
    "bo.plots.curves": "study, *, ax=None",
    "bo.plots.importance": "study, *, ax=None",
    "bo.optuna.Sampler.posterior": "self, study, *, objective=None",
    "inference.fit": "model, x, y, *, kernel=None, dense_mass=..., init_strategy=None, info=None",
    "inference.from_samples": """model, x, y, samples, *, noise=None, info=None, columns=None,
        coords=None, dims=None""",
    "inference.Fit.predict": "self, x, *, info=None",
    "inference.Fit.sample": "self, x, seed=0, *, info=None",
    "inference.check_model": "model, dim=3, *, info=None",
    "inference.prior_predictive": "model, x, *, info=None",
    "models.NearlyAdditiveGP": "",
    "models.RateGP": "*, kernel='matern52', total='shown'",
    "models.CountGP": "*, kernel='matern52'",
    "models.RobustGP": "*, kernel='matern52'",
    "models.latent_gp": "name, kernel, inputs, mean=0.0",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_released_call_is_still_valid(name):
    signature = inspect.signature(pkgutil.resolve_name(f"bayeszoo.{name}"))
    old_function = eval(f"lambda {' '.join(SIGNATURES[name].split())}: None")
    released, today = inspect.signature(old_function).parameters, signature.parameters

    positional = [key for key, old in released.items() if old.kind is not old.KEYWORD_ONLY]
    by_position = [key for key, new in today.items() if new.kind is new.POSITIONAL_OR_KEYWORD]
    assert by_position[: len(positional)] == positional
    for key, old in released.items():
        assert key in today
        if old.default is ...:
            assert today[key].default is not old.empty, key
        elif old.default is not old.empty:
            assert today[key].default == old.default, key
    required = {key: None for key, old in released.items() if old.default is old.empty}
    signature.bind(**required)  # raises if a new argument has no default
