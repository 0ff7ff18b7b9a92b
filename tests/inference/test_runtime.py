"""What our numerical code takes from the process: threads, BLAS and devices."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from bayeszoo import bo, models
from bayeszoo.inference.runtime.numerics import numerics

LINE = {"x": bo.Float(0, 1)}


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def started(seed):
    study = bo.Study(LINE, seed=seed, model=models.GP())
    for x in np.linspace(0, 1, 6):
        study.add({"x": x}, (x - 0.3) ** 2)
    return study


def test_an_ask_does_not_wait_for_long_work_in_another_thread():
    with ThreadPoolExecutor(1) as pool, numerics():
        assert pool.submit(started(0).ask).result(timeout=600).note is None


@pytest.mark.slow
def test_threads_that_trace_at_once_get_what_each_would_alone(quadratic):
    def ask(seed):
        study = bo.Study(LINE, seed=seed, model=lambda x, y=None: quadratic(x, y))  # traced anew
        study.add_table(started(seed))
        return study.ask().params

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, [0, 0, 0])) == [ask(0)] * 3


@pytest.fixture
def quadratic():
    return lambda x, y=None: models.GP()(x, y)


def test_blas_is_restored_however_another_limit_overlaps_ours():
    with threadpool_limits(3):
        theirs = threadpool_limits(2)
        with numerics():
            assert blas_threads() == {1}
            theirs.restore_original_limits()
        assert blas_threads() == {3}
        with numerics():
            theirs = threadpool_limits(2)
        theirs.restore_original_limits()  # to our limit, which the next call mends
        with numerics():
            pass
        assert blas_threads() == {3}


def test_a_run_on_threads_leaves_blas_as_it_found_it():
    def objective(params):
        with numerics():  # as if an ask were under way when it sets its limit
            limit = threadpool_limits(1)
        limit.restore_original_limits()
        return 0.0

    with threadpool_limits(3), ThreadPoolExecutor(1) as pool:
        bo.minimize(objective, LINE, 1, executor=pool)
        assert blas_threads() == {3}


@pytest.mark.slow
def test_nothing_is_computed_on_the_users_default_device():
    """A second CPU device stands in for the GPU that JAX would choose."""
    code = """if True:
        import jax
        jax.config.update("jax_enable_compilation_cache", False)  # a cached program is not seen
        jax.config.update("jax_num_cpu_devices", 2)
        theirs = jax.devices("cpu")[1]
        jax.config.update("jax_default_device", theirs)
        from jax._src import compiler
        real, used = compiler.compile_or_get_cached, set()
        def watch(backend, computation, devices, *others, **more):
            used.update(devices.flat)
            return real(backend, computation, devices, *others, **more)
        compiler.compile_or_get_cached = watch

        from bayeszoo import bo
        study = bo.minimize(lambda p: p["x"] ** 2, {"x": bo.Float(0, 1)}, 6, model="GP")
        study.predict([{"x": 0.5}]), study.leave_one_out(), study.interactions()
        assert used == {jax.devices("cpu")[0]}, used
        assert not any(theirs in array.devices() for array in jax.live_arrays())
        assert jax.numpy.ones(3).devices() == {theirs}
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=900)


def test_another_device_is_asked_for_by_name(monkeypatch):
    monkeypatch.setenv("BAYESZOO_DEVICE", "abacus")
    with pytest.raises(ValueError, match="BAYESZOO_DEVICE is 'abacus'"), numerics():
        pass
