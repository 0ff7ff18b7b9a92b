"""The right results where a release had faults, in constraints, messages and pictures."""

import os
import re
from pathlib import Path
from unittest import mock

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from bayeszoo import bo, models
from bayeszoo.bo.cli import main
from bayeszoo.bo.plots import canvas

LINE = {"x": bo.Float(0, 1)}
SQUARE = {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}
TOML = '[x]\ntype = "float"\nlow = 0\nhigh = 1\n'
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and returns all that it printed."""

    def run(line, *words):
        main([*line.split(), *map(str, words)])
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield run


# Constraints


@pytest.mark.slow
def test_the_scale_of_a_margin_does_not_matter():
    def feasible_suggestions(margin):
        def objective(p):
            return {"value": (p["b"] - 0.3) ** 2 - p["a"], "constraints": {"time": margin(p["a"])}}

        studies = (bo.Study(SQUARE, seed=seed).optimize(objective, 24) for seed in range(3))
        return sum(trial.feasible for study in studies for trial in study.trials[8:])

    enough = 0.75 * feasible_suggestions(lambda a: a - 0.75)
    assert feasible_suggestions(lambda a: 1e6 if a > 0.85 else a - 0.75) >= enough
    assert feasible_suggestions(lambda a: 10 ** (4 * a - 1) - 100) >= enough


@pytest.mark.slow
def test_a_feasible_point_is_run_at_the_top_fidelity():
    def objective(p):
        return {"value": (p["b"] - 0.3) ** 2 - p["a"], "constraints": {"a": p["a"] - 0.4}}

    study = bo.Study(SQUARE | {"mesh": bo.Fidelity(1, 10, levels=[1, 10])}, seed=0)
    study.optimize(objective, 40, callback=lambda study, trial: study.best is not None)
    assert study.best is not None


@pytest.mark.slow
def test_one_lucky_reading_is_not_recommended():
    study = bo.Study(LINE, seed=0)
    for x in (0.0, 0.1, 0.2, 0.3, 0.4, 0.7):
        study.add({"x": x}, -x, constraints={"heat": x - 0.5})
    for reading in (0.40, 0.42, 0.38, 0.41, -0.01):
        study.add({"x": 0.9}, -0.9, constraints={"heat": reading})
    advice = study.recommend()
    assert advice.params["x"] < 0.5
    assert advice.chance_feasible > 0.5


@pytest.mark.slow
def test_status_says_that_every_run_with_the_fixed_value_broke_the_limit(shell):
    study = bo.Study(LINE | {"oven": bo.Choice(["old", "new"])}, path="s.db", seed=0)
    for x in (0.1, 0.4, 0.6, 0.9):
        for oven, margin in [("old", 1.0), ("new", -1.0)]:
            study.add({"x": x, "oven": oven}, x, constraints={"heat": margin})
    advice = shell("status s.db --fixed oven=old").partition("Latest results")[0]
    assert re.search("feasible|limit|constraint", advice[advice.lower().rfind("recommend") :])


def test_a_result_beyond_a_threshold_is_marked_as_of_no_interest(shell):
    objectives = {"yield": "maximize", "impurity": bo.Objective("minimize", threshold=2)}
    bo.Study(LINE, objectives=objectives, path="s.db")
    said = shell("add s.db x=0.5 --value yield=90 --value impurity=7.5")
    assert re.search("threshold|no interest", said), said


# Messages about files and spaces


def test_a_new_option_is_not_taken_for_a_misspelling():
    rows = pd.DataFrame({"ligand": ["XPhos", "BINAP", "t-BuXPhos"], "value": [1.0, 2.0, 3.0]})
    space = {"ligand": bo.Choice(["t-BuXPhos", "BINAP"])}
    with pytest.warns(UserWarning, match="'XPhos' is not an option") as said:
        bo.read_history(rows, space, direction="maximize")
    assert "Did you mean" not in str(said[0].message)


@pytest.mark.slow
def test_init_takes_the_objectives_name_from_the_model(shell):
    Path("space.toml").write_text(TOML)
    rows = [(task, x, task + x * x) for task in range(4) for x in np.linspace(0, 1, 6)]
    pd.DataFrame(rows, columns=["task", "x", "yield"]).to_csv("past.csv", index=False)
    options = "--space space.toml --task task --objective yield=maximize --steps 5"
    shell(f"learn past.csv {options} -o m.zip")
    shell("init s.db --model m.zip")
    assert list(bo.Study.open("s.db").objectives) == ["yield"]


def test_a_model_of_one_objective_beside_two_names_the_other():
    def of_yield(x, y=None):
        numpyro.sample("y", dist.Normal(numpyro.sample("level", dist.Normal()), 1), obs=y)

    of_yield.direction = "maximize"
    with pytest.raises(ValueError, match="minimize") as raised:
        bo.Study(LINE, objectives={"cost": "minimize", "yield": "maximize"}, model=of_yield)
    assert "'cost'" in str(raised.value) and "the argument" not in str(raised.value)


def test_an_objective_in_toml_takes_a_model_file(shell):
    path = FIXTURES / "model-v2.zip"
    model = bo.load_model(path)
    lines = ["[objectives]", f'loss = {{direction = "{model.direction}", model = "m.zip"}}']
    for name, p in model.space.items():
        lines += [f"[{name}]", 'type = "float"', f"low = {p.low}", f"high = {p.high}"]
    Path("space.toml").write_text("\n".join(lines))
    Path("m.zip").write_bytes(path.read_bytes())
    said = shell("init s.db space.toml")
    assert said.startswith("Created"), said


@pytest.mark.parametrize("name", ["impurity", "tartrate"])
def test_a_rule_on_an_outcome_or_an_option_is_not_taken_for_a_misspelling(name):
    space = {"temperature": bo.Float(0, 1), "salt": bo.Choice(["tartrate", "chloride"])}
    with pytest.raises(ValueError, match=name) as raised:
        bo.Study(space, objectives={"impurity": "minimize"}, rules=[f"{name} <= 2"])
    assert "Did you mean 'temperature'" not in str(raised.value)


def test_a_table_of_constraints_in_toml_is_not_taken_for_a_parameter(shell):
    Path("space.toml").write_text(TOML + "[constraints]\nimpurity = { high = 2 }\n")
    said = shell("init s.db space.toml")
    assert "parameter 'constraints'" not in said and "Write [impurity]" not in said, said


def test_a_space_takes_more_parameters_as_a_dictionary_does():
    assert list(bo.Study(bo.Study(LINE).space | SQUARE).space) == ["x", "a", "b"]


# Messages about models


def refusal(model):
    """Why the model is refused; empty if it is accepted."""
    try:
        bo.Study(LINE, model=model)
    except ValueError as error:
        return str(error)
    return ""


def kernel():
    return models.RBF(numpyro.sample("lengthscale", dist.LogNormal()))


@pytest.mark.slow
def test_the_advice_for_a_gp_on_log_y_works():
    def on_logs(x, y=None):
        process = models.GaussianProcess(kernel(), x, noise=0.1)
        numpyro.sample("y", process, obs=None if y is None else jnp.log(y))

    def as_advised(x, y=None):
        process = models.GaussianProcess(kernel(), x, noise=0.1)
        exp = dist.transforms.ExpTransform()
        numpyro.sample("y", dist.TransformedDistribution(process, exp), obs=y)

    assert "TransformedDistribution" not in refusal(on_logs) or not refusal(as_advised)


def test_a_latent_gp_on_stacked_inputs_is_not_told_to_use_latent_gp():
    def stacked(x, y=None):
        both = models.latent_gp("f", kernel(), jnp.vstack([x, x + 1]))
        mean, spread = both.reshape(2, -1)
        numpyro.sample("y", dist.Normal(mean, jnp.exp(spread)), obs=y)

    said = refusal(stacked)
    assert not re.search("as `models.latent_gp`|[Uu]se `models.latent_gp`", said), said


def test_a_network_whose_weights_have_a_prior_is_not_told_to_give_them_one():
    def network(x, y=None):  # the sites that NumPyro's `random_flax_module` makes
        weights = numpyro.param("net$params", {"kernel": jnp.zeros(x.shape[1])})
        prior = dist.Normal().expand(weights["kernel"].shape).to_event(1)
        numpyro.sample("y", dist.Normal(x @ numpyro.sample("net/kernel", prior), 0.1), obs=y)

    said = refusal(network)
    assert "give it a prior" not in said, said


def test_a_subsampled_y_is_told_of_subsampling():
    def subsampled(x, y=None):
        slope = numpyro.sample("slope", dist.Normal())
        with numpyro.plate("rows", len(x), subsample_size=2) as rows:
            numpyro.sample("y", dist.Normal(slope * x[rows, 0]), obs=None if y is None else y[rows])

    said = refusal(subsampled)
    assert "subsampl" in said, said


def test_an_additive_kernel_takes_a_users_base_or_says_what_it_needs():
    class Laplace(models.Kernel):
        def __call__(self, a, b):
            return jnp.exp(-jnp.abs(a[:, None] - b).sum(-1))

    x = np.eye(2)
    try:
        found = models.Additive(np.arange(2), base=Laplace)(x, x)
    except (TypeError, ValueError) as error:
        assert "base" in str(error)
    else:
        np.testing.assert_allclose(found, [[2, 2 / np.e], [2 / np.e, 2]], rtol=1e-5)


# Pictures


def test_the_front_marks_a_result_that_is_off_its_scale(monkeypatch):
    monkeypatch.setattr(canvas, "why_no_model", lambda *arguments: "None is needed.")
    study = bo.Study(LINE, objectives={"cost": "minimize", "time": "minimize"})
    for x in np.linspace(0, 0.9, 10):
        study.add({"x": x}, {"cost": x, "time": 1 - x})
    study.add({"x": 1}, {"cost": 1000, "time": 2})
    (ax,) = bo.plots.front(study, ax=Figure().add_subplot())
    texts = " ".join(text.get_text() for text in ax.findobj(Text))
    assert ax.get_xlim()[1] >= 1000 or re.search("off the scale|left out|not shown", texts)


def test_a_slice_of_a_mixture_shows_blends(monkeypatch):
    study, asked = bo.Study(SQUARE, rules=["a + b == 1"]), []
    for a in np.linspace(0.1, 0.9, 8):
        study.add({"a": a, "b": 1 - a}, a)

    def predict(rows, **options):
        asked.extend(rows)
        return pd.DataFrame(0.5, range(len(rows)), ["mean", "sd", "lower", "upper"])

    monkeypatch.setattr(study, "predict", predict)
    bo.plots.slices(study, ["a"], ax=Figure().add_subplot())
    assert asked and all(row["a"] + row["b"] == pytest.approx(1) for row in asked)
