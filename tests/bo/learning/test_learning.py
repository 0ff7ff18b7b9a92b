"""What a learned model does for a new task."""

import arviz as az
import jax
import numpy as np
import optuna
import pandas as pd
import pytest
from numpyro import handlers

from bayeszoo import bo, inference, models
from bayeszoo.bo.learning.tuning import _propose
from bayeszoo.inference import TrainingSettings
from bayeszoo.inference.meta.training import regulariser, split

GRID = [{"x0": x} for x in np.linspace(0, 1, 101)]


def regret(task, model, budget, **options):
    study = bo.minimize(task, task.space, budget=budget, model=model, **options)
    return study.best.value - task.minimum


def bowls(scales, rows=16):
    """Tasks whose minimum is near 0.7, each in units of its own."""
    rng = np.random.default_rng(0)
    x, scales = rng.random((len(scales), rows)), np.array(scales)[:, None]
    values = scales * (1 + (x - rng.normal(0.7, 0.02, scales.shape)) ** 2)
    tasks = np.repeat(np.arange(len(scales)), rows)
    return pd.DataFrame({"task": tasks, "x0": x.ravel(), "value": values.ravel()})


def first_ask(model):
    return bo.Study(model.space, model=model, seed=0).ask().params["x0"]


@pytest.mark.slow
def test_a_new_task_is_solved_in_a_handful_of_evaluations(family, model):
    assert model.settings.scaling == "shared"
    assert model.report.explained_after > 0.95
    assert np.median([regret(family.task(seed), model, 5) for seed in range(5)]) < 0.02


@pytest.mark.slow
def test_only_a_refuted_history_makes_up_the_design(family, model):
    task = family.task(0)

    def designed(objective):
        trials = bo.minimize(objective, task.space, budget=28, model=model, seed=0).trials
        return {trial.number for trial in trials if trial.designed}

    assert not designed(task)
    late = designed(lambda p: task({"x0": 1 - p["x0"]}))
    assert late and late <= {16, 18, 20, 22, 24}


@pytest.mark.slow
def test_a_misleading_history_is_let_go(family, model):
    task = family.task(0)
    study = bo.minimize(lambda p: task({"x0": 1 - p["x0"]}), task.space, budget=25, model=model)
    assert study.best.value - task.minimum < 0.01
    assert study.trust() < 0.6 < bo.minimize(task, task.space, budget=8, model=model).trust()


@pytest.mark.slow
def test_intervals_cover_and_narrow(family, model):
    covered, widths = np.zeros((2, 3))
    for seed in range(20):
        task, study = family.task(seed), bo.Study(family.space, model=model, seed=seed)
        truth, rng = np.array([task(point) for point in GRID]), np.random.default_rng(seed)
        for place, more in enumerate((0, 2, 6)):
            for row in rng.choice(len(GRID), more):
                study.add(GRID[row], truth[row])
            table = study.predict(GRID)
            covered[place] += np.mean((table.lower <= truth) & (truth <= table.upper)) / 20
            widths[place] += np.mean(table.upper - table.lower)
    assert covered.min() >= 0.88
    assert widths[2] <= widths[0] / 2


@pytest.mark.slow
def test_arviz_shows_the_task_vector_under_either_sampler(family, model):
    study = bo.minimize(family.task(0), family.space, budget=4, model=model)
    for options in ({}, {"num_leapfrog": 7}):
        data = study.posterior(num_chains=2, num_warmup=80, num_samples=60, **options)
        assert "z[0]" in az.summary(data).index
    assert data.sample_stats["n_steps"].median() == 7


@pytest.mark.usefixtures("float64")
@pytest.mark.slow
def test_the_task_vector_names_its_axis(model):
    sites = handlers.trace(handlers.seed(model, 0)).get_trace(np.zeros((2, 1)))
    assert sites["z"]["infer"] == {"event_dims": ["latent"]}


def test_a_pool_has_no_random_start(family, model):
    tasks = [family.task(seed) for seed in range(20)]
    typical = np.mean([[task(point) for point in GRID] for task in tasks], axis=0)
    for seed in range(5):  # five random rows would all be among the best fifth once in 3,000 runs
        trial = bo.Study(family.space, model=model, candidates=pd.DataFrame(GRID), seed=seed).ask()
        assert trial.params == GRID[trial.candidate]
        assert np.mean(typical < typical[trial.candidate]) < 0.2


def test_wider_bounds_work_and_are_less_sure(family, model):
    study = bo.minimize(family.task(0), {"x0": bo.Float(0, 1)}, budget=5, model=model)
    wider = bo.Study({"x0": bo.Float(-1, 2)}, model=model, seed=0)
    for trial in study.trials:
        wider.add(trial.params, trial.value)
    inside, outside = wider.predict([study.best.params, {"x0": -0.8}]).sd
    assert outside > 5 * inside
    # Within the history's bounds, the network must get the same input from either space.
    expected = study.predict(GRID)["mean"]
    np.testing.assert_allclose(wider.predict(GRID)["mean"], expected, atol=0.05 * np.ptp(expected))
    trial = wider.ask()
    assert trial.note is None
    assert not 0 <= trial.params["x0"] <= 1  # the inside is settled, so it explores beyond


def test_an_unrelated_space_or_another_direction_is_refused(family, model):
    with pytest.raises(ValueError, match=r"\['rate'\], and none of the parameters.*\['x0'\]"):
        bo.Study({"rate": bo.Float(0, 1)}, model=model)
    with pytest.raises(ValueError, match="minimi"):
        bo.Study(family.space, model=model, direction="maximize")


@pytest.mark.slow
def test_tasks_near_a_hundredth_and_near_a_thousand_both_inform_the_first_ask(learn):
    frame = bowls([0.01, 1000] * 15, rows=32)
    small = frame.task % 2 == 0
    # Each half knows only one side of the valley, and alone would go to an end of the range.
    model = learn(frame[small == (frame.x0 < 0.7)])
    assert model.settings.scaling == "ranks"
    assert first_ask(model) == pytest.approx(0.7, abs=0.12)


@pytest.mark.parametrize("tasks", [1, 3])
@pytest.mark.slow
def test_a_tiny_history_is_enough(learn, tasks):
    model = learn(bowls([1.0] * tasks), steps=400)
    assert first_ask(model) == pytest.approx(0.7, abs=0.1)
    assert ("too little" in str(model.report)) == (tasks == 1)


@pytest.mark.slow
def test_an_untidy_history_to_maximise(learn):
    frame = bowls([-1.0] * 31)
    frame.loc[frame.task == 0, "value"] = 5.0
    frame.loc[20::23, "value"] = np.nan
    frame.loc[21::41, "value"] = -1e50
    frame.loc[22::59, "value"] = -np.inf
    frame.loc[23::67, "value"] = -300.0
    model = learn(frame[frame.index % 16 < 16 - frame.task % 12], "maximize", steps=1600)
    assert "Left out 1" in str(model.report)
    assert first_ask(model) == pytest.approx(0.7, abs=0.1)


def test_a_flat_history_is_refused(learn):
    with pytest.raises(ValueError, match="nothing to learn"):
        learn(bowls([0.0] * 4))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"kind": "ablr"},
        {"head": False},
        {
            "residual": False,
            "blur": 0.0,
            "schedule": "exponential",
            "embedding_init": "prior",
            "activation": "rbf",
            "num_leapfrog": 5,
        },
    ],
)
def test_the_siblings_learn_too(family, learn, options):
    model = learn(family.history(tasks=30, points=16), steps=1600, **options)
    assert regret(family.task(1), model, 6) < 0.5


@pytest.mark.slow
def test_a_new_task_inherits_which_parameters_interact():
    rng, space = np.random.default_rng(0), {name: bo.Float(0, 1) for name in "abcde"}
    x, shift = rng.random((8, 60, 5)), rng.uniform(0, 2 * np.pi, (3, 8, 1))
    a, b, c, d, e = np.moveaxis(x, -1, 0)
    y = np.sin(4 * (a + c) + shift[0]) + np.sin(4 * (b - e) + shift[1]) + np.sin(6 * d + shift[2])
    frame = pd.DataFrame(x.reshape(-1, 5), columns=list(space))
    frame = frame.assign(task=np.repeat(np.arange(8), 60), value=y.ravel())
    model = bo.learn(bo.read_history(frame, space, direction="minimize", task="task"))
    assert model.settings.additive
    assert np.argwhere(np.triu(model.surrogate.affinity > 0, 1)).tolist() == [[0, 2], [1, 4]]


def test_the_regulariser_averages_one_under_the_prior_and_ignores_unused_rows():
    draws = np.random.default_rng(0).standard_normal((4000, 20, 3))
    ranks = 1.0 + draws.argsort(1).argsort(1)
    score = jax.jit(jax.vmap(regulariser))
    assert score(draws, ranks).mean() == pytest.approx(1, abs=0.03)
    longer = [np.append(a, np.full((4000, 1, 3), v), axis=1) for a, v in ((draws, 9), (ranks, 0))]
    np.testing.assert_allclose(score(*longer), score(draws, ranks), rtol=1e-4)


def test_the_split_keeps_the_prior():
    rotation = np.array(split(np.array([1.0, 0.0]), np.array([0.0, 1.0]), 0.7))
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(2), atol=1e-6)
    assert rotation[0, 1] + 0.7 * rotation[1, 1] == pytest.approx(0, abs=1e-6)


@pytest.mark.usefixtures("float64")
def test_the_schedules_and_wrong_settings():
    progress, ends = np.array([0, 0.5, 1]), {"learning_rate": 1.0, "final_ratio": 0.04}
    np.testing.assert_allclose(TrainingSettings(**ends).rate(progress), [1, 0.28, 0.04])
    exponential = TrainingSettings(schedule="exponential", **ends)
    np.testing.assert_allclose(exponential.rate(progress), [1, 0.2, 0.04])
    with pytest.raises(ValueError, match="exponential schedule has no `exponent`"):
        TrainingSettings(schedule="exponential", exponent=3.0).rate(progress)
    with pytest.raises(ValueError, match="`width` must be positive"):
        TrainingSettings(width=0)
    with pytest.raises(ValueError, match="activation must be one of"):
        TrainingSettings(activation="swish")


@pytest.mark.slow
def test_a_learned_model_is_a_model_like_any_other(family, model):
    inference.check_model(model, dim=1)
    study = bo.minimize(family.task(0), family.space, budget=8, model=model)
    table = study.compare({"cold": models.GP(), "learned": model}, num_warmup=80, num_samples=60)
    assert table.index[0] == "learned"


@pytest.mark.slow
def test_the_tuner_improves_on_poor_settings_and_drops_slow_ones(family):
    frame = family.history(tasks=30, points=16)
    history = bo.read_history(frame, family.space, direction="minimize", task="task")
    poor = TrainingSettings(steps=1600, scaling="shared", learning_rate=1e-7)
    assert bo.tune_learner(history, trials=1, settings=poor).learning_rate >= 1e-4
    hurried = bo.tune_learner(history, trials=1, settings=poor, max_sampling_seconds=0)
    assert hurried.learning_rate == 1e-7
    assert bo.tune_learner(history, timeout=0, settings=poor).learning_rate == 1e-7


@pytest.mark.slow
def test_an_option_that_no_past_task_has_is_tried_early(family, tmp_path):
    frame = family.history(tasks=2, points=8).assign(kind=["a", "b"] * 8)
    space = {**family.space, "kind": bo.Choice(["a", "b", "c"])}
    history = bo.read_history(frame, space, direction="minimize", task="task")
    bo.learn(history, settings=TrainingSettings(steps=200)).save(tmp_path / "model")
    study = bo.Study(space, model=bo.load_model(tmp_path / "model"), seed=0)
    study.add_table(frame[:3])
    assert study.ask().params["kind"] == "c"


def test_the_tuner_proposes_only_settings_that_have_an_effect():
    search = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for trial in (search.ask() for _ in range(12)):
        settings = _propose(trial, TrainingSettings())
        assert ("exponent" in trial.params) == (settings.schedule == "polynomial")
        assert ("step_size" in trial.params) == (settings.num_leapfrog is not None)
        assert settings.rate(np.zeros(50))[0] == pytest.approx(settings.learning_rate)
