"""Kills, a full disk and other processes lose nothing that a study has acknowledged.

Each test runs in a new process, which imports once and forks its workers before JAX starts.
"""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing
from functools import partial

import pytest

from bayeszoo import bo
from bayeszoo.bo.storage import transactions
from bayeszoo.bo.storage.files import write_atomically

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")

PRELUDE = """
        import json, os, resource, sys, traceback
        import bayeszoo.bo.driver.suggest
        from bayeszoo import bo

        def open_study():
            return bo.Study({"x": bo.Float(0, 1)}, path=sys.argv[1], initial_trials=10**6)

        def step(study):
            trial = study.ask()
            told = study.tell(trial, 2 * trial.params["x"])
            os.write(1, f"{json.dumps([told.number, told.value])}\\n".encode())

        def start(work):
            if pid := os.fork():
                return pid
            try:
                work()
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
"""


def check(path, printed):
    """The file is sound, and holds every result that was acknowledged. Returns those."""
    acknowledged = [json.loads(line) for line in printed.splitlines()]
    trials = bo.Study.open(path).trials
    assert [[number, trials[number].value] for number, _ in acknowledged] == acknowledged
    assert all(t.state == "pending" or t.value == 2 * t.params["x"] for t in trials)
    assert len({trial.params["x"] for trial in trials}) == len(trials)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return acknowledged


@pytest.mark.slow
def test_kills_during_results_reports_and_a_migration(run_python):
    code = "import json, benchmarks.kills as k; print(json.dumps(k.kill_writers(15, seed=0)))"
    counts = json.loads(run_python(code))
    assert (counts["kills"], counts["lost"], counts["damaged"]) == (15, 0, 0)
    assert counts["acknowledged"] > 0


def test_a_file_and_then_its_folder_reach_the_disk(tmp_path, monkeypatch):
    synced, statements, connect = [], [], sqlite3.connect
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    write_atomically(tmp_path / "a", b"a")
    assert synced == [(tmp_path / "a").stat().st_ino, tmp_path.stat().st_ino]

    def watched(name, **options):  # Python 3.15 takes all else by keyword
        db = connect(name, **options)
        db.set_trace_callback(statements.append)
        return db

    monkeypatch.setattr(sqlite3, "connect", watched)
    bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")
    assert {"PRAGMA synchronous = EXTRA", "PRAGMA fullfsync = ON"} <= set(statements)


def test_the_path_memory_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert bo.Study({"x": bo.Float(0, 1)}, path=":memory:").ask().number == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_full_disk(tmp_path, run_python):
    """Room runs out while the file is being created, in the journal, and in the file itself."""
    code = """
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        for room in (0, 3000, 9000, 18000, 25000, 33000, 45000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
            study = None
            try:
                study = open_study()
                for _ in range(2000):
                    step(study)
                sys.exit("The disk never filled up.")
            except OSError as error:
                assert "study.db" in str(error) and "Nothing was changed" in str(error), error
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
            if study:
                assert study.trials == bo.Study.open(sys.argv[1]).trials
                step(study)
    """
    path = tmp_path / "study.db"
    assert len(check(path, run_python(PRELUDE + code, path))) > 20


@pytest.mark.slow
def test_four_processes_create_one_file_and_finish_100_trials(tmp_path, run_python):
    code = """
        def work():
            os.read(reader, 1)
            study = open_study()
            for _ in range(25):
                step(study)

        reader, writer = os.pipe()
        workers = [start(work) for _ in range(4)]
        os.write(writer, b"....")
        assert [os.waitpid(pid, 0)[1] for pid in workers] == [0] * 4
    """
    path = tmp_path / "study.db"
    acknowledged = check(path, run_python(PRELUDE + code, path))
    assert sorted(number for number, _ in acknowledged) == list(range(100))


def test_an_ask_that_is_overtaken_thinks_again(tmp_path):
    """The feasibility function runs while the point is being chosen, outside the lock."""
    path, space, rivals = tmp_path / "study.db", {"x": bo.Float(0, 1)}, []

    def overtake(params):
        if len(rivals) < 5:
            rivals.append(other.ask())
        return True

    other = bo.Study(space, path=path, seed=0, feasible=bool)
    trial = bo.Study.open(path, feasible=overtake).ask()
    assert trial.number == 5
    assert trial.params not in [rival.params for rival in rivals]


def test_ctrl_c_waits_for_the_end_of_a_transaction(tmp_path):
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def constraints():
        signal.raise_signal(signal.SIGINT)
        yield -1

    with pytest.raises(KeyboardInterrupt):
        study.add({"x": 0.5}, 1, constraints=constraints())
    assert study.best.value == 1 and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_folder_that_cannot_be_synced_takes_each_result_once(tmp_path, monkeypatch):
    class Unsynced(sqlite3.Connection):
        def execute(self, statement, *arguments):
            cursor = super().execute(statement, *arguments)
            if statement == "COMMIT":  # SQLite syncs the folder after it has deleted the journal
                error = sqlite3.OperationalError("disk I/O error")
                error.sqlite_errorcode = sqlite3.SQLITE_IOERR_DIR_FSYNC
                raise error
            return cursor

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Unsynced))
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")
    assert [study.add({"x": x}, x).number for x in (0.25, 0.5)] == [0, 1]
    assert bo.Study.open(tmp_path / "study.db").trials == study.trials


@pytest.fixture
def rival(tmp_path, monkeypatch):
    """Another connection to the study's file. Ctrl-C is pressed as soon as it makes us wait."""
    presses = iter([signal.SIGINT])

    def sleep(seconds):
        if press := next(presses, None):
            signal.raise_signal(press)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(time, "sleep", sleep)
    with closing(sqlite3.connect(tmp_path / "study.db", isolation_level=None)) as db:
        yield db


@pytest.mark.parametrize("lock", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN"])
def test_ctrl_c_ends_the_wait_for_a_writer_or_a_reader(tmp_path, rival, lock):
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")
    rival.execute(lock)
    rival.execute("SELECT * FROM trials").fetchall()
    with pytest.raises(KeyboardInterrupt):
        study.add({"x": 0.5}, 1)
    rival.execute("ROLLBACK")
    assert study.trials == [] and study.add({"x": 0.5}, 2).number == 0


def test_an_interrupted_run_does_not_wait_again_to_tidy_up(tmp_path, rival, monkeypatch):
    monkeypatch.setattr(transactions, "_WAIT_AFTER_INTERRUPT_SECONDS", 0)
    study = bo.Study({"x": bo.Float(0, 1)}, path=tmp_path / "study.db")
    study.enqueue({"x": 0.5})
    with pytest.raises(KeyboardInterrupt) as raised:
        study.optimize(lambda params: rival.execute("BEGIN IMMEDIATE") and 7.25, 1)
    assert "7.25" in raised.value.__notes__[0]
    assert [trial.state for trial in study.trials] == ["pending"]
