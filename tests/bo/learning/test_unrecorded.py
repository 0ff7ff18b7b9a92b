"""Histories whose tasks differ in their parameters and objectives, and what is said of them."""

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.cli import main
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.verdict import verdict
from bayeszoo.bo.model_outcomes import by_outcome
from bayeszoo.bo.objective import parse_objectives
from bayeszoo.inference import TrainingSettings

pytestmark = pytest.mark.usefixtures("float64")

SPACE = {"x": bo.Float(0, 1), "depth": bo.Float(0, 1)}
HELD = [0.1, 0.9, 0.25, 0.75]


def run(seed, depth=None, rows=30):
    """The best x is the depth. A run that held it has no column for it."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((rows, 2)), columns=list(SPACE)).assign(task=f"run_{seed}")
    frame["value"] = (frame["x"] - (frame["depth"] if depth is None else depth)) ** 2
    return frame if depth is None else frame.drop(columns="depth")


def runs():
    return [run(k, depth) for k, depth in enumerate(HELD)] + [run(k) for k in range(4, 8)]


def read(source, space=SPACE, **more):
    return bo.read_history(source, space, direction="minimize", **more)


def corpus_of(history):
    return Corpus(history, np.random.default_rng(0))


@pytest.mark.parametrize("join", [list, pd.concat])
def test_an_unrecorded_number_is_inferred(join):
    history = read(join(runs()), task="task")
    assert "'depth' was not recorded by 4 of 8 tasks ('run_0'," in str(history.report)
    corpus = corpus_of(history)
    np.testing.assert_allclose([x[0, 1] for x in corpus.x[:4]], HELD, atol=0.12)
    assert all(np.ptp(x[:, 1]) == 0 for x in corpus.x[:4])
    assert "'depth' by 4 of 8" in corpus.notes[0]


def test_an_unrecorded_choice_is_a_mixture_of_the_recorded_options():
    frames = runs()
    for frame in frames[4:]:
        frame["depth"] = frame["depth"].round().astype(int)
        frame["value"] = (frame["x"] - frame["depth"]) ** 2
    corpus = corpus_of(read(frames, SPACE | {"depth": bo.Choice([0, 1, 2])}, task="task"))
    found = [x[0, 1:] for x in corpus.x[:2]]
    np.testing.assert_allclose(found, [[1, 0, 0], [0, 1, 0]], atol=0.05)


def test_an_inactive_parameter_is_not_an_unknown_one():
    space = SPACE | {"deep": bo.Choice([0, 1]), "depth": bo.Float(0, 1, when={"deep": [1]})}
    frame = pd.concat(runs()).assign(deep=[0, 1] * 120)
    x = corpus_of(read(frame, space, task="task")).x[1]
    is_active = x[:, 3] == 1
    assert (x[~is_active, 1] == 0.5).all()
    assert (x[is_active, 1] > 0.6).all()
    points = read(frame, space, task="task", held={"run_1": {"depth": 0.9}}).tasks["run_1"].params
    assert [point.get("depth") for point in points[:2]] == [None, 0.9]


def test_what_no_task_varied_gets_one_value_in_all():
    frames = [run(0, 0.1), run(1, 0.9), run(2, 0.3)]
    corpus = corpus_of(read(frames, task="task", held={"run_2": {"depth": 0.3}}))
    assert set(np.vstack(corpus.x)[:, 1]) == {0.3}
    with pytest.warns(UserWarning, match="no column for the parameter 'depth'"):
        corpus = corpus_of(read(frames, task="task"))
    assert np.ptp(np.vstack(corpus.x)[:, 1]) == 0
    assert "Recorded by no task" in corpus.notes[0]


@pytest.mark.slow
def test_the_model_knows_the_interaction_although_half_the_tasks_did_not_record_it():
    model = bo.learn(read(runs(), task="task"), settings=TrainingSettings(steps=1600))
    assert "It is worth using" in str(model.report)
    study, grid = bo.Study(SPACE, model=model, seed=0), np.linspace(0, 1, 21)
    for depth in (0.15, 0.85):
        means = study.predict([{"x": x, "depth": depth} for x in grid])["mean"]
        assert grid[np.argmin(means)] == pytest.approx(depth, abs=0.16)


@pytest.mark.parametrize(
    ("held", "cause"),
    [
        ({"run_9": {"depth": 0.5}}, "task 'run_9'.*Did you mean"),
        ({"run_0": {"dept": 0.5}}, "'run_0'.*Unknown parameter 'dept'"),
        ({"run_0": {"depth": "deep"}}, "'run_0'.*'depth'"),
        ({"run_4": {"depth": 0.5}}, "'run_4' varied 'depth'"),
        ({"depth": 0.5}, "by task"),
    ],
)
def test_a_wrong_held_value_is_an_error(held, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        read(runs(), task="task", held=held)


def test_a_held_fidelity_replaces_the_top():
    space = SPACE | {"epochs": bo.Fidelity(2, 9)}
    history = read(run(0).assign(task=3), space, task="task", held={3: {"epochs": 4}})
    assert {point["epochs"] for point in history.tasks["3"].params} == {4}


def test_a_source_that_lacks_an_objective_serves_the_others():
    study = bo.Study(SPACE | {"x": bo.Float(0, 2)}, objectives={"loss": "minimize"})
    study.add({"x": 1.5, "depth": 0.5}, 1.0)
    first, second = (run(k).rename(columns={"value": "loss"}).assign(seed=k) for k in (0, 1))
    both = {"loss": "minimize", "waste": "minimize"}
    history = bo.read_history([first, second.assign(waste=1.0), study], SPACE, objectives=both)
    assert [len(history.only(name).tasks) for name in both] == [3, 1]
    assert "no 'waste' in 2 of 3 tasks" in str(history.report)
    assert "'x' goes beyond its bounds in 1 of 3" in str(history.report)
    with pytest.raises(ValueError, match="No source has a result for the objective 'waste'"):
        bo.read_history([first, study], SPACE, objectives=both)
    with pytest.raises(ValueError, match="Did you mean 'wastes'"):
        bo.read_history([first.assign(wastes=1), second.assign(waste=1)], SPACE, objectives=both)


def test_a_past_study_with_a_like_name_is_warned_of():
    study = bo.Study({"x": bo.Float(0, 1), "depths": bo.Float(0, 1)})
    study.add({"x": 0.5, "depths": 0.5}, 1.0)
    with pytest.warns(UserWarning, match="Did you mean 'depths'"):
        read([study, run(0)])


@pytest.mark.parametrize("kind", ["noise", "unrelated", "related"])
def test_the_verdict_on_eight_clustered_tasks(kind):
    said = []
    for seed in range(4):
        rng, frames = np.random.default_rng(seed), []
        for _ in range(8):
            best = rng.normal(0.3, 0.1, 2) if kind == "related" else rng.random(2)
            x = np.vstack([rng.random((10, 2)), rng.normal(best, 0.05, (20, 2))])
            y = np.sum((x - best) ** 2, axis=1)
            if kind != "related":
                y = rng.random(30) if kind == "noise" else -np.cos((x - best) @ rng.normal(0, 6, 2))
            frames.append(pd.DataFrame(x, columns=list(SPACE)).assign(value=y))
        said.append(verdict(corpus_of(read(frames))).startswith("It is worth using"))
    assert said == [kind == "related"] * 4


@pytest.mark.slow
def test_the_shell_takes_held_values_and_the_model_serves_its_own_outcome(tmp_path, capsys):
    table, space, file = (str(tmp_path / name) for name in ("past.csv", "space.toml", "model"))
    pd.concat(runs()[3:5]).rename(columns={"value": "loss"}).to_csv(table, index=False)
    lines = [f'{name} = {{ type = "float", low = 0, high = 1 }}' for name in SPACE]
    (tmp_path / "space.toml").write_text("\n".join(lines))
    words = f"learn {table} -o {file} --space {space} --direction minimize --objective loss"
    assert main([*words.split(), "--held", "run_4", "depth=0.75"]) == 1
    assert "Take it out of --held" in capsys.readouterr().err
    assert main([*words.split(), "--held", "run_3", "depth=0.75"]) == 0
    assert "Every task recorded every parameter" in capsys.readouterr().out

    model = bo.load_model(file)
    both = parse_objectives({"gain": "maximize", "loss": "minimize"})
    assert by_outcome(model, both, []) == {"loss": model}
    assert by_outcome(model, {"gain": both["gain"]}, ["loss"]) == {"loss": model}
    assert by_outcome(model, {"error": both["loss"]}, []) == {"error": model}
    assert list(bo.Study(SPACE, objectives=both, model=model).objectives) == list(both)


@pytest.mark.slow
def test_models_of_several_objectives_serve_those_that_are_left():
    import optuna

    from bayeszoo.bo.optuna import Sampler

    frames = [run(k).assign(loss=lambda f: f["value"], waste=lambda f: f["x"]) for k in (0, 1)]
    history = bo.read_history(frames, SPACE, objectives={"loss": "minimize", "waste": "minimize"})
    models = bo.learn(history, settings=TrainingSettings(steps=50))
    now = parse_objectives({"gain": "maximize", "loss": "minimize"})
    assert by_outcome(models, now, []) == {"loss": models["loss"]}
    assert list(bo.Study(SPACE, objectives=now, model=models).objectives) == list(now)
    with pytest.raises(ValueError, match="no objective 'loss'"):
        bo.Study(SPACE, objectives={"gain": "maximize"}, model=models)

    for model in (models, models["loss"]):
        study = optuna.create_study(directions=["maximize", "minimize"], sampler=Sampler(model))
        with pytest.warns(optuna.exceptions.ExperimentalWarning):
            study.set_metric_names(list(now))
        assert 0 <= study.ask().suggest_float("x", 0, 1) <= 1
