"""Optuna's own conformance suites, whole, on the default model."""

from functools import partial

import pytest
from optuna.testing import pytest_samplers as suites

from bayeszoo.bo.optuna import Sampler


class TestSampler(
    suites.BasicSamplerTestCase,
    suites.RelativeSamplerTestCase,
    suites.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return partial(Sampler, seed=0)
