"""Compiled code on disk: what a second process finds there, and what it must not."""

import copy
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
from bayeszoo.inference import cache
from bayeszoo.inference.data import Rows, as_data
from bayeszoo.inference.programs import Program
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.target import Target

RUN = """
import json, sys, jax, jax.monitoring, numpyro, numpyro.distributions as dist
from bayeszoo import bo

def own(x, y=None):
    top = numpyro.sample("top", dist.Normal(float(sys.argv[2]), 1e-3))
    numpyro.sample("y", dist.Normal((x[:, 0] - top) ** 2, 9), obs=y)

events, settings = [], dict(jax.config.values)
jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
model = own if sys.argv[1] == "own" else sys.argv[1]
study = bo.minimize(lambda p: (p["x"] - 0.3) ** 2, {"x": bo.Float(0, 1)}, 5, model=model)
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


def test_a_second_process_compiles_nothing_and_survives_damage(run, tmp_path):
    point, compiled = run("GP")
    assert compiled >= 4 and run("GP") == [point, 0]
    largest = max(tmp_path.rglob("*.entry"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-900] + bytes(900))
    assert run("GP") == [point, 1]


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


def test_a_users_model_is_known_by_its_code(run):
    (low, first), (again, second), (high, _) = (run("own", top) for top in ("0.2", "0.2", "0.9"))
    assert (low, high) == pytest.approx((0.2, 0.9), abs=0.01)
    assert again == low and second <= first - 4


def test_code_that_differs_only_in_the_argument_that_it_reads_is_kept_apart():
    data = as_data(Rows(np.ones((1, 1)), np.ones(1), {"a": np.ones(1), "b": np.zeros(1)}, {}))
    for name, expected in (("a", 2), ("b", 0)):
        program = Program(lambda target, data, name=name: 2 * data.rows.params[name])
        with numerics():
            assert program(Target.wrap(lambda x, y: None, None), data) == expected


def test_only_the_zoo_is_known_by_name():
    class Changed(models.GP):
        pass

    Changed.__module__ = "builtins"  # as if made by `exec`
    found = [models.GP(), models.RateGP(), jax.tree_util.register_static(Changed)(), lambda x, y: 0]
    structures = (jax.tree.structure(Target.wrap(model, None)) for model in found)
    assert list(map(cache.is_ours, structures)) == [True, True, False, False]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(models.parts, "NOISE_FLOOR"), (models.RBF, "__call__"), (models.GP, "warp")],
)
def test_a_patched_zoo_is_not_known_by_name(owner, name):
    structure = jax.tree.structure(Target.wrap(copy.deepcopy(models.GP()), None))
    with mock.patch.object(owner, name):
        assert not cache.is_ours(structure)
    assert cache.is_ours(structure)


@pytest.mark.filterwarnings("ignore::bayeszoo.inference.ConvergenceWarning")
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


def test_a_full_disk_is_left_no_fuller(tmp_path, monkeypatch):
    def fail(path, content):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Path, "write_bytes", fail)
    assert cache.remembered("key", lambda: 1) == 1 and not list(tmp_path.rglob("*.entry"))


@pytest.mark.skipif(sys.platform == "win32", reason="It has other permissions.")
def test_the_folder_is_private_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    folder = tmp_path / "bayeszoo" / "programs"
    for key in range(5):
        cache.remembered(key, lambda: bytes(1000))
    assert len(list(folder.iterdir())) == 2 and folder.stat().st_mode & 0o077 == 0
    assert [cache.remembered("key", lambda made=made: made) for made in (1, 2)] == [1, 1]
    folder.chmod(0o777)
    assert cache.remembered("key", lambda: 3) == 3
