"""Limits, a cost and one model for several outcomes, under Optuna and in a copy."""

import math
import pickle
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import numpyro
import numpyro.distributions as dist
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import create_trial

from bayeszoo import bo
from bayeszoo.bo.optuna import Sampler, storages
from bayeszoo.bo.optuna.evidence import sampler_trials
from bayeszoo.bo.settings import Settings

pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore:.*(cannot be the best|not met)"
)

LINE = {"x": bo.Float(0, 1)}
THEIR_LINE = {"x": FloatDistribution(0, 1)}
WANTED = {
    "objectives": {"yield": "maximize", "hours": bo.Objective("minimize", threshold=9, weight=0.5)},
    "constraints": ["impurity <= 2", "6 <= pH <= 8", "yield >= 10"],
    "cost": "price",
}


@pytest.fixture
def asks(monkeypatch):
    """The settings and trials of each ask. The design answers it, so nothing is fitted."""
    found = []

    def watched(study, trials, settings):
        found.append((settings, sampler_trials(study, trials, settings)))
        return found[-1][1]

    monkeypatch.setattr("bayeszoo.bo.optuna.suggesting.sampler_trials", watched)
    monkeypatch.setattr("bayeszoo.bo.optuna.sampler.Settings", partial(Settings, initial_trials=99))
    return found


def new_study(direction="minimize", metric=None, **options):
    study = optuna.create_study(direction=direction, sampler=Sampler(seed=0, **options))
    if metric:
        study.set_metric_names([metric])
    return study


def finish(study, value, constraints=(), **attributes):
    trial = study.ask(THEIR_LINE)
    for name, each in attributes.items():
        trial.set_user_attr(name, each)
    for name, margin in dict(constraints).items():
        trial.set_constraint(name, margin)
    return study.tell(trial, value)


def campaign():
    """Trial 0 alone is on the front. Then: impure, unmeasured, with curves, in parts, queued."""
    study = bo.Study(LINE, **WANTED, initial_trials=99, seed=0)
    told = {"yield": 50, "hours": 3, "impurity": 1.5, "pH": 6.5, "price": 12}
    study.tell(study.ask(), told, noise={"impurity": 0.1}, constraints={"heat": -1}, correct=True)
    study.tell(study.ask(), told | {"yield": 90, "impurity": 2.5}, constraints={"heat": -1})
    study.tell(study.ask(), told | {"yield": 95, "pH": math.nan}, constraints={"heat": -1})
    curve = {1: {"yield": 1.0, "hours": 8.0}, 2: {"yield": 2.0}}
    run = study.ask()
    for step, values in curve.items():
        study.report(run, step, values)
    study.tell(run, told | {"yield": 20}, constraints={"heat": -1})
    study.tell(study.ask(), {"yield": 99, "impurity": 1.0})
    study.enqueue({"x": 0.5})
    return study


def test_a_copy_shows_margins_as_constraints_and_outcomes_as_attributes():
    study = campaign()
    copy = study.to_optuna()
    first, _, unmeasured, _, parts, _ = copy.trials
    assert first.constraints == {"heat": -1, "impurity": -0.5, "pH": -0.5, "yield": -40}
    assert first.user_attrs == {"impurity": 1.5, "pH": 6.5, "price": 12}
    assert unmeasured.constraints["pH"] == math.inf
    assert (parts.user_attrs, parts.constraints) == ({"yield": 99, "impurity": 1}, {})
    assert [t.number for t in copy.best_trials] == [t.number for t in study.pareto] == [0]


def test_a_copy_reads_back_with_all_that_is_wanted(tmp_path):
    study = campaign()
    study.to_optuna(f"sqlite:///{tmp_path / 'copy.db'}")
    (found,) = storages.read_database(tmp_path / "copy.db")
    assert found.objectives == study.objectives
    assert found.trials[0].wanted == study.trials[0].wanted
    assert repr(found.trials) == repr(study.trials)


def test_a_copy_is_added_and_read_as_the_original_is():
    study = campaign()
    ours, theirs = bo.Study(LINE, **WANTED), bo.Study(LINE, **WANTED)
    ours.add_table(study)
    theirs.add_table(copy := study.to_optuna())
    assert repr(theirs.trials) == repr(ours.trials)
    for name in ("state", "outcomes", "noises", "curve", "feasible"):
        got, told = ([getattr(t, name) for t in each.trials[:5]] for each in (theirs, study))
        np.testing.assert_equal(got, told, err_msg=name)
    history, original = bo.read_history(copy), bo.read_history(study)
    assert history.objectives == original.objectives == study.objectives
    np.testing.assert_equal(*([t.values for t in h.tasks.values()] for h in (history, original)))


def test_attributes_are_added_as_the_outcomes_that_a_study_names(asks):
    for theirs in (optuna.create_study(), new_study(constraints=["impurity <= 1"])):
        finish(theirs, 1, impurity=3, batch=7)
        finish(theirs, 2, impurity=1.5, operator="Kim")
        (ours := bo.Study(LINE, constraints=["impurity <= 2"])).add_table(theirs)
        assert ours.trials[0].outcomes == {"value": 1, "impurity": 3} and ours.best.number == 1


def test_the_sampler_goes_on_with_what_the_original_wanted(asks):
    study = campaign()
    copy = study.to_optuna()
    copy.sampler = Sampler(seed=0)
    copy.ask(THEIR_LINE)  # the queued one
    late = optuna.trial.Trial(copy, copy.trials[4]._trial_id)
    for name, value in {"pH": 7, "price": 3}.items():
        late.set_user_attr(name, value)
    late.set_constraint("heat", -2)
    copy.tell(late, [99, 2])
    finish(copy, [100, 1], {"heat": -1}, impurity=3, pH=7, price=1)
    settings, seen = asks[-1]
    assert (settings.objectives, settings.cost) == (study.objectives, "price")
    assert list(settings.constraints) == WANTED["constraints"]
    assert repr(seen[:4]) == repr(study.trials[:4])
    told = {"yield": 99, "hours": 2, "impurity": 1, "pH": 7, "price": 3, "heat": -2}
    assert seen[4].outcomes == told and [trial.number for trial in copy.best_trials] == [4]
    (found,) = storages.read_object(copy)
    assert found.trials[4].outcomes == told and found.trials[6].constraints["impurity"] == 1


def test_a_limit_on_an_objective_with_a_target_is_on_its_measured_value(asks):
    goal = {"pH": bo.Objective(target=7, threshold=9)}
    study = bo.Study(LINE, objectives=goal, constraints=["pH >= 6.8"])
    study.add({"x": 0.1}, 6.7)
    copy = study.to_optuna()
    copy.sampler = Sampler(seed=0)
    finish(copy, 0.5, pH=7.5)
    settings, (seen,) = asks[-1]
    assert [*settings.objectives.values()] == [bo.Objective("minimize", threshold=2)]
    assert (seen.value, seen.feasible) == (pytest.approx(0.3), False)
    assert copy.best_trial.number == 1


def test_a_copy_in_format_2_is_read():
    space = {"x": {"type": "float", "low": 0.0, "high": 1.0, "log": False, "step": None}}
    goal = {"direction": None, "target": 7.0, "threshold": None, "bounds": None}
    record = (
        '{"params": {"x": 0.25}, "state": "complete", "values": {"pH": 6.5}, "constraints": '
        '{"heat": -2.0}, "candidate": null, "note": null, "value": 6.5, "noise": 0.1}'
    )
    copy = optuna.create_study()
    copy.set_user_attr("bayeszoo", {"version": 2, "space": space, "objectives": {"pH": goal}})
    hidden = {"bayeszoo:trial": record, "constraints:heat": -2.0}
    point = {"params": {"x": 0.25}, "distributions": THEIR_LINE}
    copy.add_trial(create_trial(value=0.5, system_attrs=hidden, **point))
    (study := bo.Study(LINE, objectives={"pH": bo.Objective(target=7)})).add_table(copy)
    assert (study.best.value, study.best.noise, study.best.constraints) == (6.5, 0.1, {"heat": -2})


def test_optunas_best_keeps_the_stated_limits_and_its_own(asks):
    study = new_study(metric="loss", constraints=["impurity <= 2", "loss >= 0"])
    finish(study, -1, {"heat": -1}, impurity=1)
    finish(study, 1, {"heat": -1}, impurity=np.float32(2.5), operator="Kim", batch=7)
    finish(study, 2, {"heat": 1}, impurity=1)
    with pytest.warns(UserWarning, match="Trial 3 does not meet .* Did you mean 'impurty'"):
        finish(study, 3, {"heat": -1}, impurty=1)
    for value in ("1.3", None, [1], math.nan, 10**400):
        finish(study, 4, {"heat": -1}, impurity=value)
    best = finish(study, 5, {"heat": -1, "impurity": 9}, impurity=1.5)  # the limit takes its place
    assert best.constraints == {"heat": -1, "impurity": -0.5, "loss": -5}
    assert study.best_trial.number == best.number
    study.ask(THEIR_LINE)
    seen = asks[-1][1]
    assert [trial.number for trial in seen if trial.feasible] == [best.number]
    assert seen[1].outcomes == {"loss": 1, "impurity": 2.5, "heat": -1}


def test_a_limit_holds_until_another_is_given(asks):
    study = new_study(constraints=["impurity <= 2"])
    finish(study, 1, impurity=3)
    for constraints, is_feasible in [(None, False), ("impurity <= 4", True), ([], True)]:
        study.sampler = pickle.loads(pickle.dumps(Sampler(seed=0, constraints=constraints)))
        assert bool(finish(study, 1, impurity=3).constraints) == (constraints != [])
        assert {trial.feasible for trial in asks[-1][1]} == {is_feasible}
    assert not storages.read_object(study)[0].wanted.limits


def test_a_cost_that_cannot_be_is_unknown(asks):
    study = new_study(cost="price")
    with pytest.warns(UserWarning, match="Trial 1 has no known cost: its 'price' is -1"):
        for price in (3, -1, math.inf, "dear", 0):
            finish(study, 1, price=price)
    assert [trial.outcomes.get("price") for trial in asks[-1][1]] == [3, None, None, None]


def test_a_duration_leaves_out_the_time_of_choosing(asks, monkeypatch):
    study = new_study(cost="duration")
    with monkeypatch.context() as patch:
        patch.setattr("bayeszoo.bo.optuna.sampler.perf_counter", iter([0.0, 50.0]).__next__)
        frozen = finish(study, 1)
    frozen.datetime_start = datetime(2030, 6, 1)
    frozen.datetime_complete = frozen.datetime_start + timedelta(seconds=60)
    study.add_trial(frozen)
    study.ask(THEIR_LINE)
    assert asks[-1][1][1].outcomes["duration"] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": ["impurity = 2"]}, "Cannot read the constraint"),
        ({"constraints": lambda trial: [0]}, "must be a list"),
        ({"cost": 3}, "`cost` must be"),
        ({"constraints": ["x <= 0.5"]}, "'x' is a parameter"),
        ({"constraints": ["impurity <= 2"], "model": {"a": max, "b": max}}, "no objective 'a'"),
    ],
)
def test_bad_wishes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        new_study(**options).ask(THEIR_LINE)


def lines(x):
    slope = numpyro.sample("slope", dist.Normal(0, 5))
    numpyro.sample("yield", dist.Normal(slope * x[:, 0], 0.01))
    numpyro.sample("impurity", dist.Normal(2 * slope * x[:, 0], 0.01))


def measure(x):
    return {"yield": 2 * x, "impurity": 4 * x, "price": 1 + 9 * x}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"cost": "price"}, {"model": lines, "cost": lambda params: 1 + params["x"]}]
)
def test_it_suggests_what_a_study_suggests_and_finds_the_limit(options):
    options = options | {"constraints": ["impurity <= 2"]}
    theirs = new_study("maximize", "yield", search_space=LINE, **options)
    ours = bo.Study(LINE, objectives={"yield": "maximize"}, seed=0, **options)
    names = ["yield", "impurity"] + ["price"] * (options["cost"] == "price")

    def objective(trial):
        for name, value in measure(trial.suggest_float("x", 0, 1)).items():
            trial.set_user_attr(name, value)
        return trial.user_attrs["yield"]

    theirs.optimize(objective, n_trials=10)
    ours.optimize(lambda params: {name: measure(params["x"])[name] for name in names}, 10)
    assert [trial.params for trial in theirs.trials] == [trial.params for trial in ours.trials]
    assert 0.48 < theirs.best_params["x"] <= 0.5
    if "model" in options:
        data = theirs.sampler.posterior(theirs, objective="impurity", num_samples=200)
        assert {"yield", "impurity"} <= set(data["observed_data"])
        assert float(data["posterior"]["slope"].mean()) == pytest.approx(2, abs=0.01)
