"""Compiled code on disk: what a second process finds there, and what it must not."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

from bayeszoo import inference, models
from bayeszoo.inference.compiled import cache
from bayeszoo.inference.compiled.programs import Program
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows, as_data
from bayeszoo.inference.target.target import Target

RUN = """
import json, sys, jax, jax.monitoring, numpyro, numpyro.distributions as dist
from bayeszoo import bo

def own(x, y=None):
    top = numpyro.sample("top", dist.Normal(float(sys.argv[2]), 1e-3))
    numpyro.sample("y", dist.Normal((x[:, 0] - top) ** 2, 9), obs=y)

events, settings = [], dict(jax.config.values)
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
model = own if sys.argv[1] == "own" else sys.argv[1]
study = bo.minimize(lambda p: (p["x"] - 0.3) ** 2, {"x": bo.Float(0, 1)}, 6, model=model)
if "fit" in sys.argv:
    study.posterior(num_chains=1, num_warmup=5, num_samples=5)
assert jax.config.values == settings
print(json.dumps([study.trials[-1].params["x"], sum("backend_compile" in e for e in events)]))
"""


@pytest.fixture
def run(tmp_path):
    """The last point of a run in a new process, and how many programs that compiled."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX_")}
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    return lambda *words, **more: json.loads(
        subprocess.check_output([sys.executable, "-c", RUN, *words], env=environment | more)
    )


@pytest.mark.slow
def test_a_second_process_compiles_nothing_and_survives_damage(run, tmp_path):
    point, compiled = run("NearlyAdditiveGP")
    assert compiled >= 4 and run("NearlyAdditiveGP") == [point, 0]
    for path in tmp_path.rglob("*.entry"):
        path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    assert run("NearlyAdditiveGP") == [point, compiled]


@pytest.mark.slow
def test_a_second_process_finds_its_programs_by_name(tmp_path):
    script = RUN.replace('"backend_compile" in e', '"to_mlir" in e')
    environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": tmp_path, "HOME": tmp_path}
    command = [sys.executable, "-c", script, "GP"]
    first, second = (json.loads(subprocess.check_output(command, env=environment)) for _ in "12")
    assert first[1] >= 4 and second == [first[0], 1]  # it lowers one call, which links LAPACK


@pytest.mark.slow
def test_code_from_jaxs_own_cache_leaves_no_broken_entry(run, tmp_path):
    both = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax")}
    both["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    point, _ = run("GP", **both)
    shutil.rmtree(tmp_path / "jax" / "bayeszoo")
    assert [run("GP", **both)[0] for _ in range(2)] == [point] * 2


@pytest.mark.slow
def test_a_second_process_compiles_nothing_for_a_full_fit(run):
    assert run("GP", "fit")[1] >= 8 and run("GP", "fit")[1] == 0


@pytest.mark.slow
def test_a_users_model_is_known_by_its_code(run):
    (low, first), (again, second), (high, _) = (run("own", top) for top in ("0.2", "0.2", "0.9"))
    assert (low, high) == pytest.approx((0.2, 0.9), abs=0.01)
    assert again == low and second <= first - 4


def test_code_from_a_patched_zoo_is_kept_apart(monkeypatch):
    def noise():
        program = Program(lambda target, data: data.rows.x[0, 0] * models.observing.NOISE_FLOOR)
        with numerics():
            return float(program(Target.wrap(models.GP(), None), data))

    data = as_data(Rows(np.ones((1, 1)), np.ones(1), {}, {}))
    assert noise() == models.observing.NOISE_FLOOR
    monkeypatch.setattr(models.observing, "NOISE_FLOOR", 7.0)
    assert noise() == 7


def test_code_with_a_large_constant_is_stored_and_kept_apart(folder):
    data = as_data(Rows(np.ones((1, 1)), np.ones(1), {}, {}))
    for last in (2, 3, 2, 3):
        table = np.append(np.zeros(5000), last)
        inner = jax.jit(lambda u, table=table: (u * table).sum())
        program = Program(lambda target, data, inner=inner: inner(data.rows.y))
        with numerics():
            assert program(Target.wrap(lambda x, y: None, None), data) == last
    assert len(list(folder.iterdir())) == 2


def test_code_that_differs_only_in_the_argument_that_it_reads_is_kept_apart():
    data = as_data(Rows(np.ones((1, 1)), np.ones(1), {"a": np.ones(1), "b": np.zeros(1)}, {}))
    for name, expected in (("a", 2), ("b", 0)):
        program = Program(lambda target, data, name=name: 2 * data.rows.params[name])
        with numerics():
            assert program(Target.wrap(lambda x, y: None, None), data) == expected


@pytest.mark.filterwarnings("ignore::bayeszoo.inference.ConvergenceWarning")
@pytest.mark.slow
def test_a_model_can_be_debugged_without_jit():
    seen = []

    def model(x, y=None):
        top = numpyro.sample("top", dist.Normal(0, 1))
        seen.append(top)
        numpyro.sample("y", dist.Normal(top + x[:, 0], 1), obs=y)

    with jax.disable_jit():
        inference.fit(
            model,
            np.ones((2, 1)),
            [0, 1],
            num_chains=1,
            num_warmup=0,
            num_samples=1,
            max_tree_depth=1,
        )
    assert any(not isinstance(value, jax.core.Tracer) for value in seen)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "chosen"))
    return tmp_path / "chosen" / "bayeszoo" / "programs"


def remembered(key, made):
    return cache._remembered(key, jax.devices("cpu")[0], lambda: made, bytes, bytes)


def test_a_full_disk_is_left_no_fuller(folder, monkeypatch):
    def fail(path, content):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert remembered("key", b"1") == b"1" and not list(folder.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="It has other permissions.")
def test_the_folder_is_private_and_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    for key in range(5):
        remembered(key, bytes(1000))
    assert len(list(folder.iterdir())) == 2 and folder.stat().st_mode & 0o077 == 0
    assert [remembered("key", made) for made in (b"1", b"2")] == [b"1", b"1"]
    folder.chmod(0o777)
    assert remembered("key", b"3") == b"3"


@pytest.mark.skipif(sys.platform == "win32", reason="It has one place for the cache.")
def test_a_cache_that_is_mounted_elsewhere_and_read_only_is_used(folder, tmp_path, monkeypatch):
    remembered("key", b"1")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder.parents[1].rename(tmp_path / "new")))
    refuse = mock.Mock(side_effect=OSError(errno.EROFS, "Read-only file system"))
    for name in ("utime", "mkdir", "replace", "unlink"):
        monkeypatch.setattr(os, name, refuse)
    assert remembered("key", b"2") == b"1" and remembered("other", b"3") == b"3"


def test_on_windows_only_the_users_own_folder_is_used(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "user_cache_path", lambda *_: tmp_path / "own")
    remembered("key", b"planted")
    monkeypatch.setattr(cache, "sys", mock.Mock(platform="win32", version=sys.version))
    assert [remembered("key", made) for made in (b"1", b"2")] == [b"1", b"1"]


def test_code_for_another_processor_is_not_used(folder, monkeypatch):
    assert [remembered("key", made) for made in (b"1", b"2")] == [b"1", b"1"]
    monkeypatch.setattr(cache, "_processor", lambda device: 4)
    assert remembered("key", b"2") == b"2"
