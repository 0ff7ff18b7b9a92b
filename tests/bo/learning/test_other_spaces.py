"""What the history did not vary is learned from new results, or else the space is refused."""

import numpy as np
import optuna
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.cli import main
from bayeszoo.bo.driver import learned_space
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.optuna import Sampler
from bayeszoo.inference import TrainingSettings

SIZES = pd.DataFrame({"size": [1.0, 2.0, 3.0, 4.0, 4.0]}, index=list("ABCDE"))
LEARNED = {
    "x": bo.Float(0.01, 1, log=True),
    "temp": bo.Float(25, 25),
    "layers": bo.Int(2, 2),
    "hours": bo.Levels([6]),
    "base": bo.Choice(["KOH"]),
    "ligand": bo.Choice(["A", "B"]),
}
WIDE = LEARNED | {"temp": bo.Float(20, 80), "ligand": bo.Choice(list("ABCD"))}
HELD = {"temp": 25, "layers": 2, "hours": 6, "base": "KOH"}


def loss(params):
    heat = ((params["temp"] - 60) / 35) ** 2
    ligand = {"A": 0, "B": 0.5, "C": -1, "D": 2}[params["ligand"]]
    return (np.log10(params["x"]) + 1) ** 2 + heat + ligand


def history(space, objectives=None):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": 10 ** rng.uniform(-2, 0, 24), "ligand": ["A", "B"] * 12} | HELD)
    frame = frame.assign(task=np.repeat([0, 1], 12), value=frame.apply(loss, axis=1))
    frame = frame.assign(cost=frame["x"], waste=frame["value"])
    aim = {"objectives": objectives} if objectives else {"direction": "minimize"}
    return bo.read_history(frame, space, task="task", **aim)


def learn(space, objectives=None):
    return bo.learn(history(space, objectives), settings=TrainingSettings(steps=200))


@pytest.fixture(scope="module")
def narrow():
    return learn(LEARNED)


@pytest.mark.parametrize(
    ("name", "parameter", "cause"),
    [
        ("temp", bo.Float(20, 80), "always 25"),
        ("layers", bo.Int(1, 4), "always 2"),
        ("layers", bo.Fidelity(1, 4), "always 2"),
        ("hours", bo.Levels([1, 6]), "always 6"),
        ("base", bo.Choice(["KOH", "NaOH"]), "always 'KOH'"),
        ("ligand", bo.Choice(list("ABCD")), r"options \['C', 'D'\] for one"),
        ("x", bo.Float(0, 1), "logarithmic"),
    ],
)
def test_a_space_that_it_cannot_see_is_refused_before_a_file_is_made(
    narrow, name, parameter, cause, tmp_path
):
    with pytest.raises(ValueError, match=f"{name!r}.*{cause}.*Learn it again"):
        bo.Study(LEARNED | {name: parameter}, model=narrow, path=tmp_path / "study.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "change",
    [
        {"ligand": bo.Choice(["C", "B", "A"])},
        {"temp": bo.Float(80, 80), "base": bo.Choice(["NaOH"])},
        {"x": bo.Float(0.001, 5)},
    ],
)
def test_a_space_that_it_can_see_is_taken(narrow, change):
    assert dict(bo.Study(LEARNED | change, model=narrow).space) == LEARNED | change


def test_descriptors_tell_new_options_apart_unless_they_are_equal():
    def space(options):
        return LEARNED | {"ligand": bo.Choice(list(options), descriptors=SIZES)}

    model = learn(space("AB"))
    bo.Study(space("ABCD"), model=model)
    with pytest.raises(ValueError, match=r"\['D', 'E'\]"):
        bo.Study(space("ABCDE"), model=model)


def test_several_objectives_the_shell_and_optuna_refuse_too(narrow, tmp_path, capsys):
    with pytest.raises(ValueError, match="'temp'"):
        bo.Study(WIDE, model=learn(LEARNED, {"cost": "minimize", "waste": "minimize"}))

    narrow.save(tmp_path / "model")
    (tmp_path / "space.toml").write_text(
        """
        x = { type = "float", low = 0.01, high = 1 }
        temp = { type = "float", low = 20, high = 80 }
        layers = { type = "int", low = 2, high = 2 }
        hours = { type = "levels", values = [6] }
        base = { type = "choice", options = ["KOH"] }
        ligand = { type = "choice", options = ["A", "B"] }
        """
    )
    files = [str(tmp_path / name) for name in ("study.db", "space.toml", "model")]
    assert main(["init", *files[:2], "--model", files[2]]) == 1
    assert "'temp'" in capsys.readouterr().err

    trial = optuna.create_study(sampler=Sampler(narrow, seed=0)).ask()
    with pytest.raises(ValueError, match="'temp'"):
        trial.suggest_float("temp", 20, 80)


def test_a_stored_study_in_that_state_is_read_and_told_but_not_asked(narrow, tmp_path, monkeypatch):
    path, point = tmp_path / "study.db", HELD | {"x": 0.1, "ligand": "C"}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(learned_space, "check_tells_apart", lambda *_: None)
        bo.Study(WIDE, model=narrow, path=path).add(point, 1.0)

    bo.Study(WIDE, model=narrow, path=path).add(point, 2.0)
    study = bo.Study.open(path)
    study.add(point, 3.0)
    assert (len(study.to_frame()), study.best.value) == (3, 1)
    for question in (study.ask, study.recommend, lambda: study.predict([point])):
        with pytest.raises(ValueError, match="'temp'"):
            question()
    assert bo.Study.open(path, model="GP").ask().number == 3


@pytest.mark.slow
def test_learned_again_in_the_wide_space_it_invents_no_effect_and_learns_the_true_one():
    study = bo.Study(WIDE, model=learn(WIDE), seed=0)
    points = [HELD | {"x": 0.1, "ligand": k, "temp": t} for k in "ABCD" for t in (25, 60, 80)]
    before = study.predict(points)["mean"].to_numpy().reshape(4, 3)
    np.testing.assert_allclose(before, np.tile(before[:, :1], 3), atol=1e-4)
    np.testing.assert_allclose(before[2], before[3], atol=1e-4)

    for point in points:
        study.add(point, loss(point))
    best = study.recommend().params
    assert (best["ligand"], best["temp"]) == ("C", 60)


def test_an_option_that_only_a_flat_task_has_tried_is_still_unseen():
    frame = history(WIDE).to_frame()
    flat = frame[:3].assign(task="flat", ligand="C", value=0.0)
    both = bo.read_history(pd.concat([frame, flat]), WIDE, direction="minimize", task="task")
    assert Corpus(both, np.random.default_rng(0)).unseen == {"ligand": [2, 3]}


def test_the_bounds_that_the_history_states_hold_in_a_new_study(tmp_path):
    learn(LEARNED, {"waste": bo.Objective("minimize", bounds=(0.4, None))}).save(tmp_path / "model")
    model = bo.load_model(tmp_path / "model")
    for objectives in (None, {"waste": "minimize"}):
        (objective,) = bo.Study(LEARNED, model=model, objectives=objectives).objectives.values()
        assert objective == bo.Objective("minimize", bounds=(0.4, None))
    own = {"waste": bo.Objective("minimize", bounds=(-5, 5))}
    assert bo.Study(LEARNED, model=model, objectives=own).objectives == own
