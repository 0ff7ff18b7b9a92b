"""`Study.optimize` on a Dask cluster of two processes, on loopback and without a dashboard."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, KilledWorker, LocalCluster

from bayeszoo import bo

pytestmark = pytest.mark.integration

SPACE = {"x": bo.Float(-1, 1), "y": bo.Float(-1, 1)}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Its status pages cannot be switched off, and would take port 8787.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 1},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    )
    with cluster, Client(cluster) as client:
        yield client


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] + 0.5) ** 2


def test_a_worker_killed_midway_costs_no_result(client, tmp_path):
    doom, last_words = tmp_path / "doom", tmp_path / "last_words"

    def objective(params):
        try:
            doom.rename(last_words)  # only one worker can succeed
        except FileNotFoundError:
            return bowl(params)
        last_words.write_text(json.dumps(params))
        os.kill(os.getpid(), signal.SIGKILL)

    def callback(study, trial):
        if trial.number == 10:
            doom.touch()

    study, before = bo.Study(SPACE, seed=0), set(client.run(os.getpid).values())
    executor = client.get_executor(pure=False)
    study.optimize(objective, 24, executor=executor, workers=2, callback=callback)

    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert [trial.state for trial in study.trials] == ["complete"] * 24
    assert [trial.value for trial in study.trials] == [bowl(t.params) for t in study.trials]
    assert json.loads(last_words.read_text()) in [trial.params for trial in study.trials]
    assert study.best.value < 5e-3
    assert list(client.run(lambda: "jax" in sys.modules).values()) == [False, False]


def test_a_point_that_kills_every_worker_can_be_caught(client):
    def objective(params):
        return params["x"] or os.kill(os.getpid(), signal.SIGKILL)

    study = bo.Study(SPACE, seed=0)
    study.enqueue({"x": 0.0, "y": 0.0})
    executor = client.get_executor(pure=False)
    study.optimize(objective, 4, executor=executor, workers=1, catch=KilledWorker)
    assert [trial.state for trial in study.trials] == ["failed"] + ["complete"] * 3
    assert "KilledWorker" in study.trials[0].note


def test_the_example_runs():
    example = Path(__file__).parents[2] / "examples" / "dask_workers.py"
    ran = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr
    assert float(re.match(r"Best value (\S+)", ran.stdout)[1]) < 5e-3
