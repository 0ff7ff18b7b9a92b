"""What a study means is kept on its way to Optuna, and back. Nothing here fits a model."""

import math
from dataclasses import replace
from functools import partial

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from bayeszoo import bo
from bayeszoo.bo.driver.evidence import gather
from bayeszoo.bo.optuna import Sampler
from bayeszoo.bo.optuna.distributions import infer_space
from bayeszoo.bo.optuna.evidence import sampler_trials
from bayeszoo.bo.optuna.trials import objectives_of
from bayeszoo.bo.settings import Settings

pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore:.*cannot be the best"
)

LINE = {"x": bo.Float(0, 1)}
SPACE = LINE | {"shape": bo.Choice([(1, 2), True, 1]), "mesh": bo.Fidelity(1, 9)}
GOALS = {
    "plain": {"value": "minimize"},
    "target": {"pH": bo.Objective(target=7)},
    "several": {"pH": bo.Objective(target=7, bounds=(0, 14)), "yield": "maximize"},
}


def eventful(objectives):
    """Trial 0 is the best. Then: cheap, dropped, failed, unmeasured twice, outside, stopped."""
    study = bo.Study(SPACE, objectives=objectives)

    def add(x, value, constraints, mesh=9, **more):
        point = {"x": x, "shape": [(1, 2), True, 1][len(study.trials) % 3], "mesh": mesh}
        return study.add(point, dict.fromkeys(objectives, value), constraints=constraints, **more)

    add(0.1, 6.0, {"heat": -1}, noise=dict.fromkeys(objectives, 0.5), info={"wells": {(1, 2): 3}})
    add(0.2, 6.5, {"heat": -1}, mesh=1)
    study.drop(add(0.3, 7.0, {"heat": -1}), correct=True)
    add(0.4, math.nan, None)
    add(0.5, 7.0, None)
    add(0.6, 7.0, {"heat": math.nan})
    add(1.5, 7.0, {"heat": -1})
    if len(objectives) == 1:
        row = {"x": 0.8, "shape": True, "state": "stopped", "curve": {0.5: 13.0, 1.5: 12.0}}
        study.add_table([row | dict.fromkeys(objectives)])
    else:
        study.add({"x": 0.8, "shape": 1}, {"pH": 3, "yield": math.nan}, constraints={"heat": -1})
    return study


def imported(source, like):
    study = bo.Study(like.space, objectives=like.objectives)
    report = study.add_table(source)
    return repr(study.trials), {reason: len(rows) for reason, rows in report.dropped.items()}


def contents(history):
    (task,) = history.tasks.values()
    return history.space, history.objectives, repr(task.params), repr(task.values)


def as_the_sampler_sees(study):
    settings = Settings(space=infer_space(study.trials), objectives=objectives_of(study), seed=0)
    return settings, sampler_trials(study, study.trials, settings)


def run(study, x, value=None, **more):
    state = TrialState.PRUNED if value is None else TrialState.COMPLETE
    point = {"params": {"x": x}, "distributions": {"x": FloatDistribution(0, 2)}}
    study.add_trial(create_trial(state=state, value=value, **point, **more))


@pytest.mark.parametrize("goals", GOALS)
def test_a_copy_reads_back_as_the_same_study(goals, tmp_path):
    study = eventful(GOALS[goals])
    copies = [study.to_optuna()]
    if goals == "target":
        study.to_optuna(f"sqlite:///{tmp_path / 'copy.db'}")
        copies.append(tmp_path / "copy.db")
    for copy in copies:
        assert imported(copy, study) == imported(study, study)
        assert contents(bo.read_history(copy)) == contents(bo.read_history(study))


@pytest.mark.parametrize("goals", GOALS)
def test_the_sampler_goes_on_from_a_copy(goals, monkeypatch):
    study = eventful(GOALS[goals])
    copy = study.to_optuna()
    assert [trial.number for trial in copy.best_trials] == [0]
    _, seen = as_the_sampler_sees(copy)
    assert [(t.state, t.feasible) for t in seen] == [(t.state, t.feasible) for t in study.trials]
    assert [*seen[1].values.values()] == copy.trials[1].values and seen[1].params["mesh"] == 1
    assert [*seen[0].noises.values()] == [0.5] * len(study.objectives)
    monkeypatch.setattr("bayeszoo.bo.optuna.sampler.Settings", partial(Settings, initial_trials=99))
    copy.sampler = Sampler(seed=0)
    assert 0 <= copy.ask().suggest_float("x", 0, 1) <= 1


def test_a_distance_is_never_read_as_a_result():
    study = bo.Study(LINE, objectives=GOALS["target"])
    for x, value in [(0.1, 7.5), (0.2, 1.0), (1.5, 7.0)]:
        study.add({"x": x}, value)
    copy, again = study.to_optuna(), bo.Study(LINE, objectives=GOALS["target"])
    again.add_table(copy.trials_dataframe())
    assert [trial.value for trial in again.trials] == [7.5, 1.0, 7.0] and again.best.number == 0
    run(copy, 0.3, 2.0)
    assert imported(copy, study)[1] == {
        "Optuna ran it, and has only its distance from the target": 1
    }


def test_what_optuna_runs_on_a_copy_comes_back_too():
    study = bo.Study(LINE)
    study.add({"x": -1}, 1.0)
    study.enqueue({"x": 0.5})
    pending, copy = study.ask(), study.to_optuna()
    copy.tell(pending.number, 2.0)
    run(copy, 1.5, 3.0)
    history = bo.read_history(copy)
    assert history.space == {"x": bo.Float(0, 2)} and contents(history)[3] == "array([1., 2., 3.])"


def test_options_may_be_any_objects():
    space = {"f": bo.Choice([min, max], guess=max), "x": bo.Float(0, 1, when={"f": [max]})}
    study = bo.Study(space)
    study.add({"f": max, "x": 0.5}, 1.0)
    assert imported(study.to_optuna(), study) == imported(study, study)


@pytest.mark.parametrize(
    ("parameter", "step"),
    [
        (bo.Float(0, 1, step=1 / 11), None),
        (bo.Float(0.1, 0.7, step=0.6 / 7), None),
        (bo.Float(1e9, 1e9 + 1, step=0.1), None),
        (bo.Float(0, 1.08, step=0.1), 0.1),
        (bo.Int(0, 11, step=3), 3),
    ],
)
def test_every_step_is_exported(parameter, step):
    study = bo.Study({"x": parameter})
    for code in parameter.every_code():
        study.add({"x": parameter.value(code)}, 1.0)
    copy = study.to_optuna()
    assert [t.params for t in copy.trials] == [t.params for t in study.trials]
    assert copy.trials[0].distributions["x"].step == step


def test_a_trial_that_lacks_a_constraint_is_not_feasible():
    theirs, ours = optuna.create_study(), bo.Study(LINE)
    run(theirs, 0.1, 0.0)
    run(theirs, 0.2, 1.0, constraints={"cost": -1})
    run(theirs, 0.3, 2.0, constraints={"cost": -1, "heat": -1})
    ours.add_table(theirs)
    assert [trial.feasible for trial in as_the_sampler_sees(theirs)[1]] == [False, False, True]
    assert ours.best.number == ours.to_optuna().best_trial.number == 2


@pytest.mark.parametrize("is_stored", [False, True])
def test_scores_on_separate_problems_are_not_extrapolated(is_stored):
    """Each problem has its own difficulty, which is added to the point's own value, x."""
    difficulty = dict(enumerate([9.0, 5.0, 1.0, -3.0, -6.0, 2.0, -12.0, 4.0]))
    study = optuna.create_study(pruner=None if is_stored else optuna.pruners.WilcoxonPruner())
    for x, steps in [(0.2, range(8)), (0.4, range(8)), (0.9, [0, 1]), (0.7, [6, 3, 4])]:
        scores = {step: x + difficulty[step] for step in steps}
        run(study, x, x if len(steps) == 8 else None, intermediate_values=scores)
    assert gather(*as_the_sampler_sees(study)).losses[:, 0] == pytest.approx([0.2, 0.4, 0.9, 0.7])
    history = bo.read_history(study)
    assert contents(history)[3] == "array([0.2, 0.4])" and "no learning curve" in str(
        history.report
    )


def test_an_old_name_or_label_leaves_the_recorded_space():
    def past(kind, sgd, rate, **more):
        child = replace(LINE["x"], when={kind: [sgd]})
        study = bo.Study({kind: bo.Choice([sgd, "adam"]), rate: child} | more)
        study.add({kind: sgd, rate: 0.5} | dict.fromkeys(more, 1), 1.0)
        return study

    old, new = past("opt", "SGD-M", "learning_rate", seed=bo.Int(0, 9)), past("kind", "sgd", "lr")
    options = {
        "columns": {"learning_rate": "lr", "opt": "kind", "seed": None},
        "values": {"kind": {"SGD-M": "sgd"}},
    }
    for studies in ([old, new], [old]):
        history = bo.read_history(studies, **options)
        assert history.space == new.space and not history.report.partial
        assert all(task.params == [new.trials[0].params] for task in history.tasks.values())


def test_a_new_label_is_not_given_to_an_option_in_another_case():
    study = bo.Study({"s": bo.Choice(["Co", "CO"])})
    study.add({"s": "CO"}, 1.0)
    history = bo.read_history(study, values={"s": {"Co": "cobalt"}})
    assert history.space["s"].options == ("cobalt", "CO") and "'CO'" in contents(history)[2]
