"""Each recipe of the cookbook runs, and recovers the truth that its data were made from."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("unoptimised")

PAGE = Path(__file__).parents[1] / "docs" / "cookbook.md"
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE.read_text(), re.M | re.S))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def recipe(title):
    """The names that the set-up and that one recipe leave, once it has saved its picture."""
    names, text = {}, SECTIONS["Set-up"] + SECTIONS[title]
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(compile(block, PAGE.name, "exec"), names)
    shown = re.findall(r"\(images/cookbook/(.*?)\)", text)
    assert [path.name for path in Path("output").iterdir()] == shown
    return names


def assert_recovers(names, error):
    """The intervals mostly hold the truth, and the root mean square error is below `error`."""
    table, truth = names["table"], np.asarray(names["truth"])
    assert np.mean((table["lower"] <= truth) & (truth <= table["upper"])) > 0.8
    assert np.sqrt(np.mean((table["mean"] - truth) ** 2)) < error


@pytest.mark.slow
def test_one_prior_changed():
    names = recipe("One prior changed")
    assert_recovers(names, 1.0)
    new, exact = (names["study"].predict(names["grid"], noisy=n)["sd"] for n in (True, False))
    noise = np.sqrt(new**2 - exact**2)
    assert noise.mean() == pytest.approx(0.5 * np.std(names["results"]), rel=0.25)


@pytest.mark.slow
def test_a_term_added():
    names = recipe("A term added")
    assert_recovers(names, 2.0)
    peak, trough = names["study"].predict([{"day": 29.75}, {"day": 33.25}], noisy=False)["mean"]
    assert peak - trough == pytest.approx(names["demand"](29.75) - names["demand"](33.25), abs=3)


@pytest.mark.slow
def test_several_related_tasks():
    names = recipe("Several related tasks")
    assert_recovers(names, 2.0)
    assert names["trial"].params == {"heat": pytest.approx(87.8, abs=5), "line": "new"}


@pytest.mark.slow
def test_a_preference_between_pairs():
    names = recipe("A preference between pairs")
    assert_recovers(names, 0.12)
    assert names["trial"].params == {"first": pytest.approx(12, abs=2), "second": 7}


def test_a_physical_mean():
    names = recipe("A physical mean with a GP on top")
    assert_recovers(names, 2.5)
    at = names["study"].predict([{"dose": 4.0}, {"dose": 6.0}], noisy=False)["mean"]
    assert at[1] < at[0]  # the law alone only rises


@pytest.mark.slow
def test_a_conversion_rate():
    names = recipe("A conversion rate")
    assert_recovers(names, 0.02)
    advice = names["study"].recommend()
    assert advice.params["discount"] == pytest.approx(25, abs=4)
    assert advice.mean == pytest.approx(0.2, abs=0.03)


@pytest.mark.slow
def test_counts():
    names = recipe("Counts")
    assert_recovers(names, 1.5)
    assert names["table"]["lower"].min() > 0
    assert names["study"].recommend().params["speed"] == pytest.approx(50, abs=12)


def test_censored_results():
    names = recipe("Censored results")
    assert_recovers(names, 0.5)
    assert names["table"]["lower"].iloc[-1] > names["LIMIT"] + 1


def test_noise_that_varies():
    names = recipe("Noise that varies")
    assert_recovers(names, 0.4)
    noise = 0.05 * np.exp(0.5 * names["grid"]["flow"])
    assert (names["table"]["sd"] / noise).between(0.5, 2.5).all()


def test_a_hierarchy():
    names = recipe("A hierarchy over a choice")
    assert_recovers(names, 3.0)
    assert names["table"]["sd"].is_monotonic_increasing  # the results get fewer
    assert names["study"].recommend().params == {"catalyst": "Pd"}


@pytest.mark.slow
def test_an_ode():
    names = recipe("An ODE")
    assert_recovers(names, 0.15)
    assert not names["fit"].health.problems
    for name, truth in {"speed": 2.0, "half": 4.0}.items():
        draws = names["fit"].samples[name]
        assert abs(draws.mean() - truth) < 2.5 * draws.std()
        assert draws.std() < truth / 3


@pytest.mark.slow
def test_draws_from_svi():
    names = recipe("Draws from SVI")
    assert_recovers(names, 0.2)
    assert names["fit"].samples["optimum"].mean() == pytest.approx(7.4, abs=0.1)
    assert "healthy" not in str(names["fit"].health)


@pytest.mark.slow
def test_a_network_from_flax():
    pytest.importorskip("flax")
    names = recipe("A network from Flax")
    assert_recovers(names, 1.5)
    assert names["study"].recommend().params["minutes"] == pytest.approx(31, abs=6)


@pytest.mark.slow
def test_one_model_for_two_outcomes():
    names = recipe("One model for two outcomes")
    assert_recovers(names, 0.2)
    grid = np.meshgrid(np.linspace(40, 120, 200), np.geomspace(0.2, 8, 200))
    product, impurity = names["true_amounts"](dict(zip(names["space"], grid, strict=True)))
    found = names["true_amounts"](names["advice"].params)
    assert found[0] > 0.97 * product[impurity <= 2].max() and found[1] < 2.05
