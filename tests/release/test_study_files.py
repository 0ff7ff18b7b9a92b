"""Study files that the release wrote open whole, go on, and predict as they did."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from tests.release import recipes

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release"
STUDIES = json.loads((FIXTURES / "studies.json").read_text())
SPACES = {"everything": recipes.EVERY_KIND, "learned": recipes.LEARNED_SPACE}

# A trial that lacks a study's constraints is not feasible, so this study has another best.
STUDIES["everything"]["best"] = 19
for stored in STUDIES["everything"]["trials"]:
    if (stored["state"], stored["constraints"]) == ("'complete'", "None"):
        stored["feasible"] = "False"


@pytest.fixture
def reopen(copy_of):
    """Opens the test's one copy of a study, as often as it is called."""
    paths = {}

    def open_copy(name):
        if name not in paths:
            paths[name] = copy_of(f"{name}.db")
        return bo.Study.open(paths[name], **recipes.functions_of(name))

    return open_copy


def assert_holds_the_release(study, name):
    expected = STUDIES[name]
    trials = [recipes.describe(trial) for trial in study.trials]
    assert trials[: len(expected["trials"])] == expected["trials"]
    assert list(study.space.items()) == list(SPACES.get(name, recipes.SQUARE).items())
    assert study.direction == expected["direction"]


@pytest.mark.parametrize("name", STUDIES)
def test_it_opens_whole_and_reading_changes_no_byte(name, copy_of, tmp_path):
    path, count = copy_of(f"{name}.db"), len(STUDIES[name]["trials"])
    own = recipes.functions_of(name)
    study = bo.Study.open(path, **own)
    assert_holds_the_release(study, name)
    assert len(study.trials) == len(study.to_frame()) == count
    assert study.best.number == STUDIES[name]["best"]
    assert callable(study.model)
    assert path.read_bytes() == (FIXTURES / path.name).read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_options_keep_their_types(reopen):
    assert repr(list(reopen("everything").space["extra"].options)) == repr(recipes.EXTRAS)


def test_the_frame_keeps_every_column(reopen):
    study = reopen("everything")
    frame = study.to_frame()
    ours = {"number", "state", "value", "noise", "constraint_0", "constraint_1", "note"}
    assert set(frame) >= ours | {*recipes.EVERY_KIND, "stirred"}  # which has left the space
    assert list(frame["state"]) == [trial.state for trial in study.trials]
    assert set(frame["state"]) == {"queued", "pending", "complete", "failed", "dropped"}
    assert list(reopen("pool").to_frame()["candidate"]) == list(range(len(recipes.POOL)))


@pytest.mark.parametrize("name", STUDIES)
def test_the_first_write_loses_nothing(name, reopen):
    study = reopen(name)
    added = study.add(study.best.params, 12.5, noise=0.25, constraints=study.best.constraints)
    assert_holds_the_release(reopen(name), name)
    assert reopen(name).trials[-1].number == added.number == len(STUDIES[name]["trials"])
    assert (reopen(name).trials[-1].value, reopen(name).trials[-1].noise) == (12.5, 0.25)


@pytest.mark.parametrize("name", ["everything", "learned", "shell"])
@pytest.mark.slow
def test_the_campaign_goes_on(name, reopen):
    study = reopen(name)
    for trial in study.trials:
        if trial.state == "queued":
            assert study.ask().params == trial.params
        if trial.state in ("queued", "pending"):
            study.tell(trial.number, 60.0)
    asked = study.ask()
    assert (asked.number, asked.note) == (len(STUDIES[name]["trials"]), None)
    study.tell(asked, 61.0)
    assert reopen(name).trials[-1].value == 61.0
    assert not {trial.state for trial in reopen(name).trials} & {"queued", "pending"}


@pytest.mark.parametrize("name", recipes.OPTIONS)
def test_it_asks_like_a_new_study_with_the_same_options(name, reopen):
    """So the seed, scaling, acquisition and the rest were read, whatever the random streams are."""
    old = reopen(name)
    new = recipes.square_study(name, model=recipes.quadratic)  # a design needs no model
    for _ in range(2):
        asked, twin = old.ask(), new.ask()
        assert asked.params == pytest.approx(twin.params)
        assert (asked.number, asked.candidate, asked.note) == (twin.number, twin.candidate, None)
        new.tell(twin, old.tell(asked, recipes.bowl(asked.params)).value)
        old = reopen(name)


@pytest.mark.parametrize("left_out", ["model", "acquisition", "feasible"])
def test_a_users_functions_must_be_passed_again(left_out, copy_of):
    own = recipes.functions_of("own-functions")
    name = own.pop(left_out).__name__
    with pytest.raises(ValueError, match=name):
        bo.Study.open(copy_of("own-functions.db"), **own).ask()


@pytest.mark.parametrize("name", [name for name in STUDIES if "predicted" in STUDIES[name]])
def test_it_predicts_as_it_did(name, reopen, tmp_path):
    """Two short chains differ by chance. Over 12 seeds, the worst were 0.47 sd and 1.8 times."""
    then = pd.DataFrame(STUDIES[name]["predicted"])
    now = reopen(name).predict(STUDIES[name]["rows"])
    assert np.max(np.abs(now["mean"] - then["mean"]) / then["sd"]) < 1.0
    assert np.max(np.abs(np.log(now["sd"] / then["sd"]))) < np.log(3.5)
    assert np.all((now["lower"] < then["mean"]) & (then["mean"] < now["upper"]))
    assert (tmp_path / f"{name}.db").read_bytes() == (FIXTURES / f"{name}.db").read_bytes()


def test_a_learned_model_still_trusts_its_history(reopen):
    assert 0.5 < reopen("learned").trust() <= 1
