"""`fit` refuses data in other units than a built-in model's priors are for."""

from functools import partial

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo, inference, models
from bayeszoo.inference.fits import fitting

pytestmark = pytest.mark.usefixtures("unoptimised")

UNIT = pd.DataFrame(np.random.default_rng(0).random((8, 2)), columns=["share", "heat"])
TABLE, Y = UNIT * [1, 200], np.linspace(-1, 1, 8)


class Accepted(Exception):
    """The data have passed every check."""


@pytest.fixture(autouse=True)
def no_sampling(monkeypatch):
    def stop(*_):
        raise Accepted

    monkeypatch.setattr(fitting, "_sample", stop)


class Subclass(models.GP):
    pass


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        models.NearlyAdditiveGP(),
        models.AdditiveGP(),
        models.SaasGP(),
        models.BayesianNet(),
        models.RobustGP(),
        models.CountGP(),
        models.RateGP(total=None),
        Subclass(),
        partial(models.GP()),
    ],
)
def test_an_unscaled_column_is_named_with_the_way_out(model):
    with pytest.raises(ValueError, match=r"column 'heat' runs from 0\.5.*\(x - low\).*Study"):
        inference.fit(model, TABLE, Y > 0)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (UNIT * 1e-3, Y, "column 'share'"),
        (UNIT.to_numpy() - [0, 5], Y, "column 1"),
        (UNIT, 50 + 20 * Y, "y runs from 30 to 70"),
        (UNIT, Y / 1000, "standardised"),
    ],
)
def test_other_units_are_refused_too(x, y, message):
    with pytest.raises(ValueError, match=message):
        inference.fit(models.GP(), x, y)


def scales_it_itself(x, y=None):
    models.GP()(x / np.array([1, 200]), y)


def learns_features(x, y=None):
    models.GP()(x * numpyro.sample("gain", dist.LogNormal()), y)


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (models.GP(), UNIT.assign(heat=1.0), 2 + Y),
        (models.CountGP(), UNIT, 100 * np.arange(8)),
        (scales_it_itself, TABLE, Y),
        (learns_features, TABLE, Y),
    ],
)
def test_what_reaches_the_built_in_model_is_what_counts(model, x, y):
    with pytest.raises(Accepted):
        inference.fit(model, x, y)


def test_a_study_fits_its_data_as_it_has_scaled_them():
    space = {"share": bo.Float(0, 1), "heat": bo.Float(0, 200)}
    study = bo.Study(space, model=models.GP(), scaling="raw")
    study.add_table(TABLE.assign(value=100 * Y))
    with pytest.raises(Accepted):
        study.posterior()
