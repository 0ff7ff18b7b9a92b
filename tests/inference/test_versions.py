"""A model may read variables. Each call uses the values that they have when it is made."""

import os
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from jax.experimental.ode import odeint

from bayeszoo import bo, inference, models
from bayeszoo.inference.checks.checks import prepare
from bayeszoo.inference.compiled.variables import Variables
from bayeszoo.inference.compiled.versions import Version
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.target import Target

pytestmark = pytest.mark.usefixtures("unoptimised")

X = np.linspace(0, 1, 4)[:, None]
outside = {}


@jax.jit
def remembered_by_jax(u):
    return u * jnp.sum(outside["array"])


def growth(size, time):
    return jnp.sum(outside["array"] * jnp.ones_like(size), keepdims=True)


class Kernel(models.Kernel):
    def __call__(self, a, b):
        return outside["number"] * (a @ b.T)


class Plant:
    def growth(self, size, time):
        return self.settings["number"] * jnp.ones_like(size)


plant = Plant()
plant.settings = outside


@dataclass(slots=True)
class Slotted:
    number: float = 0.0


slotted, tables = Slotted(), [None]


@jax.jit
def from_a_slot(u):
    return u * slotted.number


@jax.jit
def from_a_table(u):
    return u * tables[0]["rate"][0]


def weighted(u):
    with numpyro.handlers.scale(scale=outside["number"]):
        numpyro.factor("penalty", -u.sum())
    return u


READERS = {
    "number": lambda u: outside["number"] * u,
    "array": lambda u: jnp.sum(outside["array"] * u[:, None], axis=1),
    "jit": remembered_by_jax,
    "slot": from_a_slot,
    "table": from_a_table,
    "new jit": lambda u: jax.jit(lambda v: v * jnp.sum(outside["array"]))(u),
    "odeint": lambda u: u * odeint(growth, jnp.zeros(1), jnp.arange(2.0))[1],
    "method": lambda u: u * odeint(plant.growth, jnp.zeros(1), jnp.arange(2.0))[1],
    "scale": weighted,
    "kernel": lambda u: u * models.GaussianProcess(Kernel(), u[:, None], noise=1.0).log_prob(u),
}


def through(reader):
    def model(x, y=None, *, params):
        gain = numpyro.sample("gain", dist.Normal(1, 1e-4))
        numpyro.sample("y", dist.Normal(gain * reader(x[:, 0]), 10), obs=y)

    return model


def set_to(value):
    outside.update(number=value, array=np.array([0.25, value - 0.25]))
    slotted.number, tables[0] = value, pd.DataFrame({"name": ["a"], "rate": [value]})


@pytest.mark.parametrize("reader", READERS)
def test_a_version_follows_the_numbers_that_the_model_reads(reader, monkeypatch):
    def version(value):
        set_to(value)
        with numerics():
            return prepare(model, Rows(X, None, {"x": X[:, 0]}, {}), None).version

    monkeypatch.setattr("bayeszoo.inference.checks.probes.probe", lambda target, *_: target.sites)
    model = through(READERS[reader])
    assert version(1.0) != version(1 + 1e-12) and version(1.0) == version(1.0)


def test_a_study_follows_a_change_whatever_other_studies_do():
    def study():
        made = bo.Study({"x": bo.Float(0, 1)}, model=model, seed=0)
        made.add({"x": 0.5}, 1.0)
        return made

    def at_one(study):
        return study.predict([{"x": 1.0}])["mean"].item()

    set_to(1.0)
    model = through(remembered_by_jax)
    first = study()
    assert at_one(first) == pytest.approx(1, abs=0.01)
    set_to(3.0)
    assert [at_one(first), at_one(study()), at_one(first)] == pytest.approx([3] * 3, abs=0.01)


def test_a_fit_never_mixes_its_draws_with_another_version():
    def model(x, y=None):
        level = numpyro.sample("level", dist.Normal())
        numpyro.sample("y", dist.Normal(outside["number"] * level), obs=y)

    set_to(2.0)
    fit = inference.from_samples(model, X, X[:, 0], {"level": np.ones(1)})
    set_to(5.0)
    with pytest.raises(ValueError, match="Set the variable back, or fit again"):
        fit.predict(X)
    set_to(2.0)
    assert fit.predict(X).mean == pytest.approx(2)


def test_a_result_is_judged_by_the_model_as_it_is_when_it_is_told():
    def model(x, y=None):
        chance = numpyro.sample("chance", dist.Uniform())
        numpyro.sample("y", dist.Binomial(int(outside["number"]), chance), obs=y)

    set_to(5.0)
    study = bo.Study({"x": bo.Float(0, 1)}, model=model)
    with pytest.raises(ValueError, match="cannot give the result 7"):
        study.add({"x": 0.5}, 7)
    set_to(10.0)
    assert study.add({"x": 0.5}, 7).value == 7


def version_of(model):
    with numerics():
        rows = Rows(np.hstack([X, X]), np.ones(len(X)), {"x": X[:, 0]}, {})
        version = Version.of(Target.wrap(model, None), rows)
    assert len(version.digest) == 32, "The model could not be traced."
    return version


class Operand:
    def __rmul__(self, u):
        return u * outside["number"]


operand, swapped, prior = Operand(), {}, dist.Normal(0.0, 1.0)


def by_import(u):
    from os import environ

    return u * float(environ["RATE"])


class Tempered(numpyro.primitives.Messenger):
    def process_message(self, msg):
        msg["scale"] = outside["number"]


def by_handler(u):
    with Tempered():
        numpyro.factor("penalty", -u.sum())
    return u


class Options:
    __slots__ = ()

    def __getattr__(self, name):
        return outside[name]  # a KeyError for any other name


options, vectorised = Options(), np.vectorize(lambda level: level * outside["number"])

UNUSUAL = {
    "handler": by_handler,
    "dotted dictionary": lambda u: u * options.number,
    "vectorize": lambda u: u * vectorised(1.0),
    "mask": lambda u: u * swapped["mask"].sum(),
    "operator": lambda u: u * (1.0 * operand),
    "function": lambda u: swapped["function"](u),
    "library function": lambda u: swapped["library"](u),
    "distribution": lambda u: prior.log_prob(u),
    "polynomial": lambda u: u * swapped["polynomial"](1.0),
    "getattr": lambda u: u * getattr(plant, "".join(["ra", "te"])),
    "file": lambda u: u * np.loadtxt(swapped["path"]),
    "environment": lambda u: u * float(os.environ["RATE"]),
    "import": by_import,
    "set": lambda u: u * max(swapped["set"]),
    "key": lambda u: u * max(swapped["keys"]),
    "none": lambda u: u if swapped["none"] is None else 2 * u,
}


@pytest.mark.parametrize("reader", UNUSUAL)
def test_a_version_follows_a_change_that_is_no_plain_number(reader, tmp_path, monkeypatch):
    def version(value):
        plant.rate = prior.loc = outside["number"] = value
        (path := tmp_path / "rate").write_text(str(value))
        monkeypatch.setenv("RATE", str(value))
        choices = {
            "function": [lambda u: -1 * u, lambda u: -2 * u],
            "library": [jnp.sin, jnp.cos],
            "none": [None, ()],
            "mask": [np.ma.array([1.0, 2.0], mask=mask) for mask in ([0, 1], [1, 0])],
        }
        each = {name: pair[value > 1] for name, pair in choices.items()}
        each |= {"polynomial": np.polynomial.Polynomial([value]), "path": str(path)}
        each |= {"set": {value}, "keys": {value: 0}}
        wanted = {"library function": "library", "file": "path", "key": "keys"}.get(reader, reader)
        swapped.clear()
        swapped[wanted] = each.get(wanted)  # nothing else that the model can reach changes
        return version_of(model)

    model = through(UNUSUAL[reader])
    assert version(1.0) == version(1.0) != version(2.0)


@pytest.mark.parametrize(
    "model",
    [
        models.NearlyAdditiveGP(),
        models.RateGP(total=None),
        models.MultiFidelity(models.GP()),
        models.with_priors(models.GP(), noise=dist.HalfNormal(0.1)),
        through(remembered_by_jax),
    ],
)
def test_a_model_that_reads_only_variables_is_not_traced_again(model, monkeypatch):
    set_to(1.0)
    first = version_of(model)
    monkeypatch.setattr(jax, "make_jaxpr", None)
    assert version_of(model) == first


def test_the_quick_digest_sees_aliases_flags_and_rules_of_differentiation():
    low, high, thing = dist.Normal(0), dist.Normal(5), Plant()
    priors, double = {"a": low, "b": high, "c": low}, jax.custom_jvp(lambda u: 2 * u)
    double.defjvp(lambda u, change: (2 * u[0], 2 * change[0]))

    def model():
        return priors, hasattr(thing, "flag"), double

    digests = [Variables.of(model)]
    priors["c"] = high
    digests.append(Variables.of(model))
    thing.flag = None
    digests.append(Variables.of(model))
    double.defjvp(lambda u, change: (2 * u[0], -2 * change[0]))
    assert len({*digests, Variables.of(model)}) == 4
