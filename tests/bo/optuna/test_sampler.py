"""The sampler, used as an Optuna script uses it. The tests share shapes, since each compiles."""

import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import numpyro
import numpyro.distributions as dist
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from scipy.spatial.distance import pdist

from bayeszoo import bo
from bayeszoo.bo.optuna import Sampler, suggesting

SQUARE = {"x": FloatDistribution(0, 1), "y": FloatDistribution(0, 1)}


def new_study(direction="minimize", pruner=None, **options):
    sampler = Sampler(**{"seed": 0} | options)
    return optuna.create_study(direction=direction, sampler=sampler, pruner=pruner)


def bowl(trial):
    return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + (trial.suggest_float("y", 0, 1) - 0.7) ** 2


def grid(trial):
    return (trial.suggest_int("x", 0, 3) - 1) ** 2 + (trial.suggest_int("y", 0, 3) - 2) ** 2


def plane(x, y=None):
    slope = numpyro.sample("slope", dist.Normal(0, 3).expand([x.shape[1]]).to_event(1))
    numpyro.sample("y", dist.Normal((x - 0.5) @ slope, 0.3), obs=y)


def points(trials):
    return [tuple(trial.params.values()) for trial in trials]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_finds_the_optimum_in_either_direction(direction, sign):
    study = new_study(direction)
    study.optimize(lambda trial: sign * bowl(trial), n_trials=20)
    assert abs(study.best_value) < 1e-3
    assert not any("bayeszoo:note" in trial.system_attrs for trial in study.trials)


def test_suggests_what_a_study_suggests():
    space = {"x": bo.Float(0, 1), "y": bo.Float(0, 1)}
    theirs = new_study(search_space=space)
    theirs.optimize(bowl, n_trials=10)
    ours = bo.minimize(lambda params: bowl(optuna.trial.FixedTrial(params)), space, budget=10)
    assert points(theirs.trials) == points(ours.trials)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_the_users_own_model_chooses(direction, sign):
    study = new_study(direction, model=plane)
    for x, y in itertools.product([0.1, 0.3, 0.9], [0.1, 0.7, 0.9]):
        study.enqueue_trial({"x": x, "y": y})
    study.optimize(lambda trial: sign * bowl(trial), n_trials=10)
    # A plane sees only the tilt, though the bowl's bottom has been tried.
    assert study.trials[-1].params == pytest.approx({"x": 0, "y": 1}, abs=1e-3)


def test_no_value_is_left_to_independent_sampling_even_on_an_edge(monkeypatch):
    def objective(trial):
        rate = trial.suggest_float("rate", 1e-4, 0.2, log=True)
        return -math.log(rate) - trial.suggest_float("share", 0.1, 0.7, step=0.1)

    study = new_study()
    study.optimize(objective, n_trials=1)
    monkeypatch.setattr(Sampler, "sample_independent", None)
    study.optimize(objective, n_trials=14)
    assert study.best_params == {"rate": 0.2, "share": 0.7}


@pytest.mark.slow
def test_conditional_parameters_are_modelled():
    def objective(trial):
        if trial.suggest_categorical("kind", ["a", "b"]) == "a":
            return (trial.suggest_float("a", 0, 1) - 0.62) ** 2
        return 0.3 + trial.suggest_float("b", 0, 1)

    study = new_study()
    study.optimize(objective, n_trials=22)
    assert study.best_value < 1e-5
    assert sum(trial.params["kind"] == "a" for trial in study.trials[10:]) >= 9


def test_a_model_that_knows_its_space_chooses_the_branch_from_trial_zero():
    def informed(x, y=None):  # the columns are kind="a", kind="b", a and b
        level = numpyro.sample("level", dist.Normal(0, 0.01))
        numpyro.sample("y", dist.Normal(level + x[:, 0] + (x[:, 3] - 0.8) ** 2, 1), obs=y)

    informed.space = {"kind": bo.Choice(["a", "b"])}
    informed.space |= {name: bo.Float(0, 1, when={"kind": [name]}) for name in "ab"}
    trial = new_study(model=informed).ask()
    assert trial.suggest_categorical("kind", ["b", "a"]) == "b"
    assert trial.suggest_float("b", 0, 1) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("low", "high", "best"), [(0.5, 0.8, 0.5), (-2, 1, 0.3), (2, 3, 2)])
@pytest.mark.slow
def test_a_changed_range_is_searched_by_the_model(low, high, best):
    def objective(trial):
        x, y = trial.suggest_float("x", low, high), trial.suggest_float("y", 0, 1)
        return (x - 0.3) ** 2 + (y - 0.7) ** 2

    study = new_study()
    study.optimize(bowl, n_trials=10)
    study.optimize(objective, n_trials=10)
    later = study.trials[10:]
    assert all(low <= trial.params["x"] <= high for trial in later)
    winner = min(later, key=lambda trial: trial.value)
    assert winner.params == pytest.approx({"x": best, "y": 0.7}, abs=0.08)


def test_a_range_may_depend_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0.1, 1)
        return (x - 0.7) ** 2 + (trial.suggest_float("y", 0, x) - 0.3) ** 2

    study = new_study()
    study.optimize(objective, n_trials=20)
    assert all(y <= x for x, y in points(study.trials))
    assert study.best_value < 2e-3


def test_a_parameter_that_the_objective_gives_up_leaves_the_space():
    study = new_study()
    study.optimize(lambda trial: bowl(trial) + 0 * trial.suggest_float("z", 0, 1), n_trials=2)
    study.optimize(bowl, n_trials=5)
    assert set(study.trials[-1].system_attrs["bayeszoo:point"]) == {"x", "y"}


def test_trials_that_have_suggested_only_one_parameter_are_pending_whole():
    study = new_study()
    study.optimize(bowl, n_trials=8)
    running = [study.ask() for _ in range(6)]
    for name in SQUARE:
        for trial in running:
            trial.suggest_float(name, 0, 1)
    assert pdist(points(running)).min() > 0.02


@pytest.mark.slow
def test_keeps_away_from_failed_and_pruned_trials():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if x > 0.8 and trial.number % 2:
            trial.report(-100.0, step=0)  # a partial value, which must not pass for a result
            raise optuna.TrialPruned
        return math.nan if x > 0.8 else -x

    study = new_study()
    study.optimize(objective, n_trials=25)
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "FAIL", "PRUNED"}
    assert study.best_value < -0.77
    assert sum(trial.state != TrialState.COMPLETE for trial in study.trials[10:]) <= 8


def test_pruned_trials_inform_the_model_by_their_curves():
    def objective(trial):
        final = bowl(trial)
        for step in range(8):
            trial.report(final + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return final + 1 / 8

    study = new_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
    study.optimize(objective, n_trials=18)
    pruned = [trial for trial in study.trials if trial.state == TrialState.PRUNED]
    assert pruned and study.best_value < 1 / 8 + 0.01
    assert bo.read_history(study).report.kept == 18


@pytest.mark.slow
def test_an_infinite_value_does_no_harm():
    study = new_study()
    study.optimize(lambda t: bowl(t) + (math.inf if t.params["x"] > 0.7 else 0), n_trials=20)
    assert study.best_value < 5e-3


@pytest.mark.slow
def test_constraints_are_modelled():
    def objective(trial):
        value = bowl(trial)
        trial.set_constraint("floor", 0.6 - trial.params["x"])
        return value

    study = new_study()
    study.optimize(objective, n_trials=22)
    assert study.best_params == pytest.approx({"x": 0.6, "y": 0.7}, abs=0.05)


def test_the_free_parameter_is_chosen_for_the_enqueued_one():
    def valley(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return (y - x) ** 2

    study = new_study()
    for x, y in np.random.default_rng(0).random((24, 2)).tolist():
        study.enqueue_trial({"x": x, "y": y})
    study.enqueue_trial({"x": 0.75})
    study.optimize(valley, n_trials=25)
    assert study.trials[-1].params == {"x": 0.75, "y": pytest.approx(0.75, abs=0.15)}


def test_a_mistyped_enqueued_value_fails_only_its_own_trial():
    study = new_study()
    study.enqueue_trial({"x": 0.5, "y": "half"})
    study.optimize(bowl, n_trials=3, catch=ValueError)
    assert [trial.state.name for trial in study.trials] == ["FAIL", "COMPLETE", "COMPLETE"]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_a_wrapper_may_fix_a_parameter():
    study = optuna.create_study(
        sampler=optuna.samplers.PartialFixedSampler({"y": 3}, Sampler(seed=0))
    )
    study.optimize(grid, n_trials=4)
    assert sorted(points(study.trials)) == [(x, 3) for x in range(4)]


@pytest.mark.parametrize("n_jobs", [1, 4])
def test_a_grid_is_used_up_and_then_repeated(n_jobs):
    study = new_study()
    study.optimize(grid, n_trials=16, n_jobs=n_jobs)
    assert len(set(points(study.trials))) == 16
    study.optimize(grid, n_trials=3, n_jobs=n_jobs)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 19


def test_hyperbands_brackets_do_not_hide_trials_from_each_other():
    study = new_study(pruner=optuna.pruners.HyperbandPruner(1, 27))

    def objective(trial):
        trial.report(value := grid(trial), step=1)
        trial.should_prune()  # sets the brackets up
        return value

    study.optimize(objective, n_trials=16)
    assert len(set(points(study.trials))) == 16


def test_hyperband_may_be_set_beside_several_objectives():
    study = optuna.create_study(
        directions=["minimize"] * 2, sampler=Sampler(), pruner=optuna.pruners.HyperbandPruner()
    )
    study.optimize(lambda trial: (bowl(trial), trial.params["x"]), n_trials=2)
    assert len(set(points(study.trials))) == 2


def test_a_point_taken_by_another_process_meanwhile_is_given_up(monkeypatch):
    study, suggest, taken = new_study(), suggesting.suggest, []
    study.optimize(grid, n_trials=2)

    def suggest_and_be_overtaken(*arguments):
        found = suggest(*arguments)
        if len(taken) < 4:
            taken.append(tuple(found.params.values()))
            study.enqueue_trial(found.params)
        return found

    monkeypatch.setattr(suggesting, "suggest", suggest_and_be_overtaken)
    trial = study.ask(study.trials[0].distributions)
    assert len({*taken, *points([trial])}) == 5


def test_options_that_are_equal_in_python_are_each_tried():
    study, options = new_study(), [None, True, 1, "1"]
    tried = [study.ask().suggest_categorical("option", options) for _ in range(2)]
    study.optimize(lambda t: tried.append(t.suggest_categorical("option", options)) or 0, 2)
    assert sorted(map(repr, tried)) == sorted(map(repr, options))


def test_a_pickled_study_goes_on_exactly_as_the_original():
    study = new_study()
    study.optimize(bowl, n_trials=9)
    pickled = pickle.dumps(study)
    assert b"jax" not in pickled
    restored = pickle.loads(pickled)
    for each in (study, restored):
        each.optimize(bowl, n_trials=3)
    assert points(restored.trials) == points(study.trials)


def test_the_objective_overrules_a_declared_space():
    declared = {"x": FloatDistribution(5, 6), "y": bo.Float(0, 9), "kind": bo.Choice(["b", "a"])}
    asked = SQUARE | {"y": IntDistribution(1, 3), "kind": CategoricalDistribution(["a", "b"])}
    study = new_study(search_space=declared)
    for trial in [study.ask(asked) for _ in range(4)]:
        assert 0 <= trial.params["x"] <= 1
        assert repr(trial.params["y"]) in "123"


def test_a_fallback_is_recorded_on_the_trial(monkeypatch):
    def broken(*_):
        raise FloatingPointError("No factorisation.")

    monkeypatch.setattr("bayeszoo.bo.driver.suggest.Scorer", broken)
    study = new_study()
    study.optimize(bowl, n_trials=8)
    assert "No factorisation." in study.trials[-1].system_attrs["bayeszoo:note"]


@pytest.mark.filterwarnings("ignore::bayeszoo.inference.ConvergenceWarning")
def test_the_posterior_has_the_complete_trials_under_their_own_numbers():
    study = new_study(model=plane)
    with pytest.raises(ValueError, match="no result"):
        study.sampler.posterior(study)
    study.tell(study.ask(SQUARE), state=TrialState.PRUNED)
    study.optimize(bowl, n_trials=6)
    found = study.sampler.posterior(study, num_chains=1, num_warmup=20, num_samples=10)
    assert found["posterior"]["slope"].shape == (1, 10, 2)
    assert list(found["observed_data"]["point"].values) == [1, 2, 3, 4, 5, 6]


def test_several_objectives_lead_to_their_front():
    def objective(trial):
        x, waste = trial.suggest_float("x", 0, 1), (trial.suggest_float("y", 0, 1) - 0.8) ** 2
        return x**2 + 4 * waste, x - 4 * waste

    study = optuna.create_study(directions=["minimize", "maximize"], sampler=Sampler(seed=0))
    study.optimize(objective, n_trials=20)
    assert sum(abs(trial.params["y"] - 0.8) < 0.08 for trial in study.trials[12:]) >= 6


def test_the_search_space_adds_levels_and_a_guess():
    space = {"heat": bo.Levels([60, 80, 150], guess=80), "x": bo.Float(0, 1, guess=0.25)}
    trial = optuna.create_study(sampler=Sampler(seed=0, search_space=space)).ask()
    assert trial.suggest_categorical("heat", [150, 60, 80]) == 80
    assert trial.suggest_float("x", 0, 1) == 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gp"}, "NumPyro function"),
        ({"seed": -1}, "`seed`"),
        ({"search_space": {"x": (0, 1)}}, "'x'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Sampler(**options)


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['optuna'] = None; from bayeszoo.bo.optuna import Sampler"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[optuna]"' in ran.stderr
