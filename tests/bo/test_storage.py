"""A study's file: going on from it, changing it on purpose, and files that are not right."""

import json
import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bayeszoo import bo, models
from bayeszoo.bo import acquisition
from bayeszoo.bo.storage import records

LINE = {"x": bo.Float(0, 1)}
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "study-v1.db"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my study #1 100%?.db"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


@pytest.mark.slow
def test_a_new_process_goes_on_as_if_never_stopped(path, run_python):
    """With a failure, a constraint and a pending trial, so that every chain is carried over."""
    code = """
        def objective(params):
            x = params["x"]
            return {"value": (x - 0.3) ** 2 if x < 0.7 else float("nan"), "constraints": [0.2 - x]}
    """
    later = """
        import json, sys
        from bayeszoo import bo
        study = bo.Study.open(sys.argv[1]).optimize(objective, 3)
        print(json.dumps([trial.params for trial in study.trials]))
    """

    def objective(params):
        x = params["x"]
        return {"value": (x - 0.3) ** 2 if x < 0.7 else math.nan, "constraints": [0.2 - x]}

    stopped, unbroken = bo.Study(LINE, seed=3, path=path), bo.Study(LINE, seed=3)
    for study in (stopped, unbroken):
        study.optimize(objective, 7).ask()
    unbroken.optimize(objective, 3)
    assert "failed" in [trial.state for trial in stopped.trials]
    assert json.loads(run_python(code + later, path)) == [t.params for t in unbroken.trials]


def test_an_argument_left_out_keeps_its_stored_value(path):
    options = {"seed": 5, "initial_trials": 50}
    bo.maximize(lambda params: params["x"], LINE, 3, path=path, **options)
    study = bo.maximize(lambda params: params["x"], LINE, 3, path=path)
    assert study.trials == bo.maximize(lambda params: params["x"], LINE, 6, **options).trials
    assert bo.Study(LINE, path=path).direction == "maximize"
    with pytest.raises(ValueError, match="directions conflict"):
        bo.Study(LINE, path=path, direction="minimize")


def test_reopening_with_other_bounds(path):
    old = bo.minimize(lambda params: (params["x"] - 0.3) ** 2, LINE, 7, path=path)
    results = old.trials
    old.enqueue({"x": 0.1})
    study = bo.Study({"x": bo.Float(0.5, 2)}, path=path)
    assert study.trials[:7] == results
    assert study.best.params["x"] >= 0.5
    assert 0.5 <= study.ask().params["x"] <= 2
    assert (study.trials[7].state, "outside" in study.trials[7].note) == ("dropped", True)
    assert bo.Study.open(path).space["x"] == bo.Float(0.5, 2)
    assert bo.Study(LINE, path=path).best == min(results, key=lambda trial: trial.value)


@pytest.mark.parametrize(
    "space",
    [{"x": bo.Float(0, 1)}, {"x": bo.Choice(["b", "c"])}, {"z": bo.Int(0, 9)}],
    ids=["another kind", "a choice withdrawn", "another parameter"],
)
def test_results_that_no_longer_fit_the_space_are_kept(path, space):
    first = bo.Study({"x": bo.Choice(["a", "b"])}, path=path).add({"x": "a"}, 1.0)
    study = bo.Study(space, path=path)
    assert (study.trials, study.best) == ([first], None)
    assert study.space.contains(study.ask().params)
    assert study.to_frame()["x"][0] == "a"


def test_a_result_is_corrected_only_on_purpose(path):
    study = bo.Study(LINE, path=path)
    study.tell(study.ask(), 91.0, noise=0.5)
    other = bo.Study.open(path)
    with pytest.raises(ValueError, match="correct=True"):
        other.tell(0, 19.0)
    other.tell(0, 19.0, correct=True)
    assert (study.best.value, study.best.noise) == (19.0, 0.5)
    assert "91.0" in study.best.note


@pytest.mark.parametrize("argument", ["model", "acquisition", "feasible"])
def test_a_users_function_is_asked_for(path, argument, quadratic):
    def mine(*args):
        return True

    function = {argument: quadratic if argument == "model" else mine}
    space = LINE | {"y": bo.Float(0, 1)}
    bo.Study(space, path=path, **function).ask()
    for reopen in (bo.Study.open, lambda path: bo.Study(space, path=path)):
        with pytest.raises(ValueError, match=f"{function[argument].__name__}.*{argument}="):
            reopen(path)
    assert bo.Study.open(path, **function).ask().number == 1


def test_what_is_built_in_needs_no_second_telling(path):
    model = models.AdditiveGP(kernel="matern52", partition=(0,))
    bo.Study(LINE, path=path, model=model, acquisition=acquisition.thompson)
    assert bo.Study.open(path).model == model


def test_an_option_that_cannot_be_stored_is_refused_at_once(path):
    with pytest.raises(TypeError, match="cannot be written to a file"):
        bo.Study({"f": bo.Choice([min, max])}, path=path)
    assert not path.exists()


def test_a_spoilt_chain_state_is_dropped(path):
    study = bo.minimize(lambda params: params["x"], LINE, 6, path=path)
    execute(path, "UPDATE attachments SET content = x'00ff' WHERE name = 'chains'")
    assert study.ask().note is None


def foreign(path):
    path.unlink()
    execute(path, "CREATE TABLE trials (id)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("PRAGMA user_version = 99", "newer format version 99.*Upgrade"),
        ("UPDATE trials SET record = '{' WHERE number = 1", "damaged at trial 1"),
        ("UPDATE trials SET record = replace(record, 'complete', 'c')", "damaged at trial 0"),
        ("UPDATE trials SET record = replace(record, '7.5', 'null')", "damaged at trial 0"),
        ("DELETE FROM trials WHERE number = 1", "earlier trial is missing"),
        ("UPDATE attachments SET content = x'7b' WHERE name = 'settings'", "settings.*damaged"),
        ("UPDATE attachments SET content = 5 WHERE name = 'settings'", "settings.*damaged"),
        ("DELETE FROM attachments", "settings.*missing"),
        ("DROP TABLE trials", "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"TAB", b"\xffAB")), "damaged"),
        (lambda path: path.write_text("x,value\n0.5,1\n"), "not a study"),
        (lambda path: path.write_text("\n"), "not a bayeszoo study"),
        (foreign, "not a bayeszoo study"),
    ],
)
def test_a_file_that_is_not_right_is_named_and_left_alone(path, spoil, message):
    bo.minimize(lambda params: 7.5, LINE, 3, path=path)
    spoil(path) if callable(spoil) else execute(path, spoil)
    before = path.read_bytes()
    for reopen in (bo.Study.open, lambda path: bo.Study({"x": bo.Float(0, 2)}, path=path)):
        with pytest.raises(ValueError, match=message) as raised:
            reopen(path)
        assert path.name in str(raised.value)
    assert path.read_bytes() == before


def test_a_missing_or_empty_file(path):
    with pytest.raises(FileNotFoundError, match="no study at"):
        bo.Study.open(path)
    with pytest.raises(FileNotFoundError, match="folder"):
        bo.Study(LINE, path=path / "study.db")
    path.touch()
    with pytest.raises(ValueError, match="no study yet"):
        bo.Study.open(path)
    study = bo.Study(LINE, path=path)
    path.unlink()
    with pytest.raises(OSError, match="Cannot use"):
        study.ask()
    assert not path.exists()


def test_a_file_of_format_1_opens_and_goes_on(path):
    shutil.copy(FORMAT_1, path)
    with pytest.raises(ValueError, match=r"safe.*feasible="):
        bo.Study.open(path)
    study = bo.Study.open(path, feasible=lambda params: params["rate"] < 0.9)
    assert dict(study.space) == {
        "rate": bo.Float(1e-4, 1, log=True),
        "dose": bo.Float(0, 1, step=0.25),
        "depth": bo.Int(2, 8, step=2),
        "kind": bo.Choice([None, True, 1, "1", "°C", (1, 2), [3], {"a": 0.5}]),
        "degree": bo.Int(1, 9, log=True, when={"kind": [None, (1, 2)]}),
    }
    assert (study.direction, study.model) == ("maximize", models.GP(kernel="matern32"))

    def row(index, **more):
        kind = study.space["kind"].options[index % 8]
        return {"rate": 10.0 ** -(1 + index % 4), "dose": 0.25, "depth": 4, "kind": kind, **more}

    corrected = "Corrected; it was complete, with value 91.0."
    expected = [
        bo.Trial(
            0,
            row(0, degree=3),
            "complete",
            {"value": 1.5, "0": -1.0, "1": 0.0},
            {"value": 0.1},
            ("0", "1"),
            0,
        ),
        bo.Trial(1, row(1), "complete", {"value": 99.0, "0": 2.0, "1": -1.0}, {}, ("0", "1"), 1),
        bo.Trial(2, row(2), "complete", {"value": 19.0}, candidate=2, note=corrected),
        bo.Trial(3, row(3), "failed", candidate=3, note="MemoryError()"),
        bo.Trial(4, row(4), "dropped", candidate=4),
        bo.Trial(5, row(5, degree=3), "complete", {"value": -math.inf}, candidate=5),
        bo.Trial(6, row(6, rate=5.0), "complete", {"value": 50.0}),
        bo.Trial(7, row(6), "pending", candidate=6),
        bo.Trial(8, row(7), "queued"),
    ]
    assert repr(study.trials) == repr(expected)
    assert study.best.number == 0  # the others lack its constraints, or break one
    assert [trial.candidate for trial in study.ask_batch(5)] == [7, 4]
    assert (
        study.tell(7, 20.0, constraints=[0, 0])
        == bo.Study.open(path, feasible=bool).trials[7]
        == study.best
    )


def test_a_growing_curve_is_stored_whole_without_being_read_again(tmp_path, monkeypatch):
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")
    trial, loads, load = study.ask(), [], records.load
    monkeypatch.setattr(records, "load", lambda *given: loads.append(1) or load(*given))
    for step in range(1, 41):
        study.report(trial, step / 2, 1 / step)
    assert len(loads) == 1
    for step, value in ((3, 7.0), (0.25, 8.0), (30, 9.0)):  # again, earlier, and later
        study.report(trial, step, value)
    curve = {0.25: 8.0} | {step / 2: 1 / step for step in range(1, 41)} | {3: 7.0, 30: 9.0}
    stored = bo.Study.open(tmp_path / "study.db").trials
    assert stored == study.trials and list(stored[0].curve.items()) == list(curve.items())
