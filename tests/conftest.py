"""What every test shares: no screen, one compilation cache, and a count of compilations."""

import os
from contextlib import contextmanager

import pytest

os.environ["MPLBACKEND"] = "Agg"
os.environ["BAYESZOO_COMPILE_AHEAD"] = "0"  # or one test would compile during the next
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # many processes may share a GPU


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    """Workers and child processes inherit these, so that each shape is compiled once."""
    if getattr(config, "cache", None) is not None:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("jax")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")


@pytest.fixture(scope="module")
def unoptimised():
    """For a module that compiles many models and runs each briefly: this compiles 40% sooner."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def float64():
    import jax

    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """A context manager that gives a list with one entry for each program that JAX lowers."""
    import jax.monitoring

    @contextmanager
    def watch():
        seen = []

        def listen(event, duration, **details):
            if event.endswith("jaxpr_to_mlir_module_duration"):
                seen.append(details.get("fun_name"))

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)

    return watch
