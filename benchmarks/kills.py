"""Kills a writer at random moments, and checks its file against what it had acknowledged.

`python -m benchmarks.kills COUNT SEED` prints one line of JSON. It forks, so JAX must not start.
"""

import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import bayeszoo.bo.driver.suggest  # noqa: F401  (imported once, and not in every writer)
from bayeszoo import bo
from bayeszoo.bo.storage import schema

KINDS = ("tell", "report", "migration")
_FORMAT_1 = Path(__file__).parents[1] / "tests/fixtures/study-v1.db"
_OLD_TRIALS = 2000  # so that a migration lasts long enough to be hit


def _write(kind: str, path: Path, pipe: int) -> NoReturn:
    """Says "ready", and then each (trial, step, value) as soon as the call has returned."""
    try:
        study = bo.Study.open(path, strict=False)
        point = study.trials[0].params
        os.write(pipe, b"ready\n")
        for count in range(10**6):
            trial = study.add(point, -count) if kind == "migration" else study.ask()
            for step in range(1, 6) if kind == "report" else ():
                if study.report(trial, step, value := -trial.number - step / 10):
                    os.write(pipe, b"[%d, %d, %r]\n" % (trial.number, step, value))
            told = trial if kind == "migration" else study.tell(trial, -trial.number - 0.5)
            os.write(pipe, b"[%d, null, %r]\n" % (told.number, told.value))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _kill_once(kind: str, path: Path, delay: float) -> Counter[str]:
    before, (reader, writer) = bo.Study.open(path, strict=False).trials, os.pipe()
    if not (pid := os.fork()):
        _write(kind, path, writer)
    os.close(writer)
    with os.fdopen(reader) as lines:
        lines.readline()
        first = [] if kind == "migration" else [lines.readline()]  # a first ask is slow
        time.sleep(delay)
        os.kill(pid, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) != -signal.SIGKILL:
            raise RuntimeError("The writer ended before it was killed.")
        said = [json.loads(line) for line in (*first, *lines)]
    was_writing = Path(f"{path}-journal").exists()
    after = bo.Study.open(path, strict=False).trials
    held = {(t.number, s): v for t in after for s, v in [*t.curve.items(), (None, t.value)]}
    with closing(sqlite3.connect(path)) as db:
        is_sound = db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        is_old = db.execute("PRAGMA user_version").fetchone()[0] == 1
    return Counter(
        kills=1,
        inside_a_write=int(was_writing),
        inside_the_migration=int(was_writing and is_old),
        acknowledged=len(said),
        lost=sum(held.get((number, step)) != value for number, step, value in said),
        damaged=int(not is_sound or after[: len(before)] != before),
    )


def _long_old_study(path: Path) -> float:
    """Writes it, and returns how long its migration takes."""
    shutil.copy(_FORMAT_1, path)
    with closing(sqlite3.connect(path)) as db, db:
        (count,) = db.execute("SELECT COUNT(*) FROM trials").fetchone()
        copy = "INSERT INTO trials SELECT ?, revision, record FROM trials WHERE number = 0"
        db.executemany(copy, ((number,) for number in range(count, _OLD_TRIALS)))
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        start = time.perf_counter()
        db.execute("BEGIN")
        schema.migrate(db)
        return time.perf_counter() - start  # and closing rolls it back


def kill_writers(count: int, seed: int) -> Counter[str]:
    """The kinds of write take turns."""
    rng, totals = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as name:
        old, space = Path(name, "old.db"), {"x": bo.Float(0, 1)}
        windows = {"migration": 2 * _long_old_study(old)}
        for kind in KINDS[:2]:
            bo.Study(space, path=Path(name, kind), initial_trials=10**6).add({"x": 0.5}, 1.0)
        for index in range(count):
            if (kind := KINDS[index % len(KINDS)]) == "migration":
                path = Path(shutil.copy(old, Path(name, f"{index}.db")))
            else:
                path = Path(name, kind)
            totals.update(_kill_once(kind, path, rng.uniform(0, windows.get(kind, 0.06))))
    return totals


if __name__ == "__main__":
    print(json.dumps(kill_writers(int(sys.argv[1]), int(sys.argv[2]))))
