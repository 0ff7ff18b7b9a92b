"""Three processes share one Optuna study in a throwaway PostgreSQL server on loopback."""

import multiprocessing
import os
import pwd
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import optuna
import psycopg
import pytest

from bayeszoo import bo
from bayeszoo.bo.optuna import Sampler

pytestmark = pytest.mark.integration

PATIENCE = 300  # seconds; only a failing test waits this long
WORKERS, ROUNDS = 3, 10


def programs():
    script = Path(__file__).with_name("install-postgres")
    found = subprocess.run([script, "--locate"], capture_output=True, text=True)
    assert found.returncode == 0, f"PostgreSQL is missing. Run {script}."
    return Path(found.stdout.strip())


def hand_over(folder):
    """Options for `subprocess` under which the server may run: it refuses to be root."""
    if os.geteuid() != 0:
        return {"cwd": folder}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(server, address):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return psycopg.connect(f"postgresql://{address}").close()
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


@pytest.fixture(scope="module")
def url():
    binaries, password, port = programs(), secrets.token_hex(16), free_port()
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        options = hand_over(folder)
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)
        initdb = "-D data -U tester --auth=scram-sha-256 --pwfile=password -E UTF8 --no-locale -N"
        subprocess.run([binaries / "initdb", *initdb.split()], check=True, **options)
        settings = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        with subprocess.Popen([binaries / "postgres", *settings.split()], **options) as server:
            try:
                address = f"tester:{password}@127.0.0.1:{port}/postgres"
                wait_for(server, address)
                yield f"postgresql+psycopg://{address}"
            finally:
                server.send_signal(signal.SIGINT)  # does not wait for clients to leave


def objective(trial):
    return -((trial.suggest_int("x", 0, 6) - 2) ** 2) - (trial.suggest_int("y", 0, 6) - 4) ** 2


def work(url, together):
    """The worst case for a clash: one seed, a small grid, and every ask at the same moment."""
    study = optuna.load_study(study_name="shared", storage=url, sampler=Sampler(seed=0))
    try:
        for _ in range(ROUNDS):
            together.wait(PATIENCE)
            study.optimize(objective, n_trials=1)
    except BaseException:
        together.abort()
        raise


@pytest.fixture(scope="module")
def trials(url):
    study = optuna.create_study(study_name="shared", storage=url, direction="maximize")
    context = multiprocessing.get_context("spawn")
    together = context.Barrier(WORKERS)
    workers = [context.Process(target=work, args=(url, together)) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    try:
        for worker in workers:
            worker.join(PATIENCE)
        assert [worker.exitcode for worker in workers] == [0] * WORKERS
    finally:
        for worker in workers:
            worker.kill()
    return study.trials


def test_no_point_is_suggested_twice(trials):
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * WORKERS * ROUNDS
    assert len({(trial.params["x"], trial.params["y"]) for trial in trials}) == len(trials)


def test_the_model_finds_the_optimum_with_no_fallback(trials):
    assert max(trial.value for trial in trials) == 0
    assert not any("bayeszoo:note" in trial.system_attrs for trial in trials)


def test_the_study_is_read_back_as_a_history(url, trials):
    history = bo.read_history(url)
    assert history.direction == "maximize"
    assert dict(history.space) == {"x": bo.Int(0, 6), "y": bo.Int(0, 6)}
    rows = history.to_frame()[["x", "y", "value"]].to_dict("records")
    assert rows == [trial.params | {"value": trial.value} for trial in trials]
    assert url not in str(history.report)  # it holds the password
