"""No result is lost when a study's file is read, removed or replaced under an open study."""

import pickle
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from bayeszoo import bo
from bayeszoo.bo.cli import main
from bayeszoo.bo.storage.files import write_atomically

LINE = {"x": bo.Float(0, 1)}
TRY_TO_WRITE = """
    import sqlite3, sys
    try:
        sqlite3.connect(sys.argv[1], timeout=0).execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        print(error)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.db"


def filled(path, *values):
    study = bo.Study(LINE, path=path, seed=0)
    for value in values:
        study.add({"x": value / 100}, value)
    return study


def values(path):
    return [trial.value for trial in bo.Study.open(path).trials]


@pytest.mark.parametrize(
    "look",
    [
        lambda path: bo.read_history(path),
        lambda path: bo.read_history(path.parent),
        lambda path: bo.read_history(f"sqlite:///{path}"),
        lambda path: bo.Study(LINE).add_table(path),
        lambda path: bo.Study.open(path).trials,
        lambda path: bo.load_model(path),
        lambda path: write_atomically(path, b""),
        lambda path: main(["export", str(path), "-o", str(path), "--force"]),
        lambda path: main(["init", str(path.with_name("other.db")), str(path)]),
    ],
)
def test_reading_the_file_keeps_the_lock_of_a_transaction(path, look, run_python):
    filled(path, 1, 2)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:  # as in another thread
        writer.execute("BEGIN IMMEDIATE")
        with suppress(ValueError, FileExistsError):  # a study is no model, space or output
            look(path)
        assert "locked" in run_python(TRY_TO_WRITE, path)
    assert values(path) == [1, 2]


def made_again(path, backup, *values):
    path.unlink()
    filled(path, *values)


def replaced(path, backup, *values):
    filled(path.with_name("other.db"), *values)
    path.with_name("other.db").replace(path)


def restored(path, backup, *values):
    shutil.copy(backup, path)
    filled(path, *values)


@pytest.mark.parametrize("later", [(), (7,), (7, 3), (7, 8, 9, 10, 11)])
@pytest.mark.parametrize("swap", [made_again, replaced, restored])
def test_a_swapped_file_is_not_written_to(path, swap, later):
    study = filled(path, 1)
    backup = shutil.copy(path, path.with_name("backup.db"))
    study.add({"x": 0.02}, 2)
    study.add({"x": 0.03}, 3)
    swap(path, backup, *later)
    before = values(path)
    for write in (lambda: study.add({"x": 0.5}, 4), study.ask, lambda: study.drop(0)):
        with pytest.raises(OSError, match=r"study\.db: it has been replaced"):
            write()
    assert values(path) == before
    with pytest.warns(UserWarning, match="has been replaced"):
        assert study.to_frame()["value"].tolist() == [1, 2, 3]


def test_a_backup_from_before_a_result_was_told_is_noticed(path):
    study = filled(path)
    trial = study.ask()
    backup = shutil.copy(path, path.with_name("backup.db"))
    study.tell(trial, 5)
    shutil.copy(backup, path)
    other = filled(path, 6, 7)
    other.drop(0)  # so every row is newer than those that the first study knows
    with pytest.raises(OSError, match="older copy"):
        study.add({"x": 0.5}, 4)


def test_many_writes_by_others_are_no_swap(path):
    study = filled(path, 1)
    filled(path, *range(70))
    assert study.add({"x": 0.5}, 4).number == 71


def test_results_that_cannot_be_stored_are_in_the_error(path):
    study, together = filled(path), threading.Barrier(3, action=path.unlink, timeout=60)
    with ThreadPoolExecutor(3) as executor, pytest.raises(OSError, match="removed") as raised:
        study.optimize(lambda params: 10 + together.wait(), 3, executor=executor)
    notes = pickle.loads(pickle.dumps(raised.value)).__notes__
    assert sorted(note[-3:] for note in notes) == ["10.", "11.", "12."]


def test_a_study_with_no_trial_yet_notices_too(path):
    study = filled(path)
    path.unlink()
    bo.Study({"other": bo.Int(0, 9)}, path=path)
    with pytest.raises(OSError, match="another study"):
        study.add({"x": 0.5}, 4)


@pytest.mark.parametrize("content", [None, b"", b"no database at all"])
def test_what_the_process_knows_outlasts_the_file(path, content):
    study = filled(path, 1, 2)
    path.unlink()
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(OSError, match="will not write"):
        study.add({"x": 0.5}, 4)
    with pytest.warns(UserWarning, match="to_frame"):
        bo.Study(LINE, path=path.with_name("new.db")).add_table(study.to_frame())
    assert values(path.with_name("new.db")) == [1, 2]


def test_an_exact_copy_and_new_settings_are_no_swap(path):
    study = filled(path, 1)
    Path(shutil.copy(path, path.with_name("copy.db"))).replace(path)
    bo.Study({"x": bo.Float(0, 2)}, path=path, seed=5).add({"x": 1.5}, 2)
    study.add({"x": 0.5}, 3)
    assert values(path) == [1, 2, 3]


def test_a_file_with_no_identity_gets_one_without_a_false_alarm(path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "study-v1.db", path)
    first, second = (bo.Study.open(path, strict=False) for _ in range(2))
    count = len(first.trials)
    second.add(second.best.params, 1.0)
    assert first.add(first.best.params, 2.0).number == count + 1
