"""A study's interface: wrong input, the run loop, and the questions that it answers."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from bayeszoo import bo, models

pytestmark = pytest.mark.usefixtures("unoptimised")

SQUARE = {"x": bo.Float(0, 1), "y": bo.Float(0, 1)}
SMALL = {"num_chains": 2, "num_warmup": 40, "num_samples": 40, "max_tree_depth": 4}
short_chains = pytest.mark.filterwarnings("ignore::UserWarning")


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.6) ** 2


@pytest.fixture(scope="module")
def finished():
    return bo.minimize(lambda params: 10 + bowl(params), SQUARE, 16, initial_trials=16)


def test_telling_and_reading_import_no_jax(tmp_path, run_python):
    code = """
        import sys
        import bayeszoo.bo as bo
        for _ in range(2):
            study = bo.Study({"x": bo.Float(0, 1)}, path=sys.argv[1])
            study.add({"x": 0.5}, 1.0, noise=0.1)
        print(len(bo.Study.open(sys.argv[1]).trials), study.best.value, "jax" in sys.modules)
    """
    assert run_python(code, tmp_path / "study.db").split() == ["2", "1.0", "False"]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda s: s.tell(0, 2.0), "already complete.*correct=True"),
        (lambda s: s.tell(1, [1.0, 2.0]), "one objective"),
        (lambda s: s.tell(1, np.ones(2)), "one objective"),
        (lambda s: s.tell(1, None), "NaN for a failed trial"),
        (lambda s: s.tell(1, "1.0"), "one number"),
        (lambda s: s.tell(7, 1.0), "no trial 7"),
        (lambda s: s.tell(-1, 1.0), "no trial -1"),
        (lambda s: s.tell({"x": 0.5}, 1.0), "a trial or its number"),
        (lambda s: s.tell(bo.Trial(1, {"x": 0.123}), 1.0), "not the study's trial"),
        (lambda s: s.tell(1, 1.0, noise=-1), "standard deviation"),
        (lambda s: s.tell(1, 1.0, constraints=[True]), "at most 0"),
        (lambda s: s.tell(1, 1.0, constraints=[0, 0]), "no constraint '1'"),
        (lambda s: s.add({"x": 0, "yy": 0}, 1.0), "Unknown parameter 'yy'. Did you mean 'y'"),
        (lambda s: s.add({"x": 0}, 1.0), "'y' is missing"),
        (lambda s: s.add({"x": 0, "y": math.nan}, 1.0), "'y' must be finite"),
        (lambda s: s.enqueue({"x": 2, "y": 0}), r"inside the space, but \['x'\]"),
        (lambda s: s.ask_batch(0), "`count`"),
        (lambda s: s.optimize(bowl, 2.5), "`budget`"),
        (lambda s: s.predict([{"x": 0, "y": 0}, {"x": 0}]), "Row 1 to predict"),
        (lambda s: s.compare([models.GP()]), "dictionary of models"),
    ],
)
def test_wrong_input_names_its_cause_and_leaves_the_study_usable(wrong, message, stored, tmp_path):
    study = bo.Study(SQUARE, seed=0, path=tmp_path / "study.db" if stored else None)
    study.tell(study.ask(), 1.0, constraints=[-1])
    study.ask()
    before = study.trials
    with pytest.raises((TypeError, ValueError), match=message):
        wrong(study)
    assert study.trials == before
    assert study.tell(1, 0.5, constraints=[-1]) == study.best
    assert study.ask().number == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "down"}, "'minimize' or 'maximize'"),
        ({"scaling": "rank"}, "Did you mean 'ranks'"),
        ({"acquisition": "logei"}, "Did you mean 'log_ei'"),
        ({"seed": -1}, "`seed`"),
        ({"feasible": "x > 0"}, "must be a function"),
        ({"model": models.GP}, r"write GP\(\)"),
        ({"model": "gp"}, "A model is a function"),
        ({"model": lambda x, y=None: None}, '"y"'),
        ({"candidates": "pool.csv"}, "DataFrame or a list"),
        ({"candidates": []}, "no row inside"),
        ({"candidates": [{"x": 0.5}]}, "Row 0 of the pool"),
    ],
)
def test_wrong_arguments_create_no_file(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        bo.Study(SQUARE, path=tmp_path / "study.db", **options)
    assert not list(tmp_path.iterdir())


def test_the_seed_decides_the_suggestions():
    first, again, other = (bo.minimize(bowl, SQUARE, 9, seed=seed).trials for seed in (1, 1, 2))
    assert first == again != other


def test_only_ask_advances_the_chain(finished):
    quiet, questioned = copy.deepcopy(finished), copy.deepcopy(finished)
    assert quiet.ask() == questioned.ask()
    questioned.recommend()
    assert quiet.ask() == questioned.ask()


def test_changing_a_trial_does_not_change_the_study():
    study = bo.Study({"layers": bo.Choice([[8], [8, 8]])}, seed=0)
    study.ask().params["layers"].append(1)
    study.trials[0].params.clear()
    assert study.space["layers"].options == ([8], [8, 8])
    assert study.trials[0].params["layers"] in ([8], [8, 8])


def test_the_conditions_really_used_replace_the_suggested_ones():
    study = bo.Study(SQUARE, seed=0)
    trial = study.ask()
    assert study.tell(trial, 1.0, params={"x": 0.25}).params == trial.params | {"x": 0.25}


def test_threads_share_a_study():
    study = bo.Study(SQUARE, seed=0, initial_trials=99)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: study.optimize(bowl, 10), range(4)))
    assert [trial.number for trial in study.trials] == list(range(40))
    assert len({trial.value for trial in study.trials}) == 40


def test_a_callback_or_a_timeout_stops_the_run():
    assert len(bo.minimize(bowl, SQUARE, 9, callback=lambda s, t: t.number == 2).trials) == 3
    assert bo.minimize(bowl, SQUARE, 9, timeout=0).trials == []


@pytest.mark.parametrize(("kind", "state"), [(KeyboardInterrupt, "dropped"), (KeyError, "failed")])
def test_an_interrupted_run_leaves_the_study_whole(kind, state):
    results = [2.0, 1.0]

    def objective(params):
        if not results:
            raise kind
        return results.pop()

    with pytest.raises(kind) as raised:
        bo.minimize(objective, SQUARE, 9)
    study = raised.value.study.optimize(bowl, 1)
    assert [trial.state for trial in study.trials] == ["complete", "complete", state, "complete"]


def test_predict_answers_in_the_users_units_and_index(finished):
    rows = pd.DataFrame({"y": [0.6, 0.2], "x": [0.3, 0.8]}, index=["low", "high"])
    table = finished.predict(rows)
    assert list(table.columns) == ["mean", "sd", "lower", "upper"]
    assert table["mean"].to_dict() == pytest.approx({"low": 10, "high": 10.41}, abs=0.03)
    assert list(table["upper"] - table["lower"]) == pytest.approx(3.92 * table["sd"].values, 0.3)
    assert finished.predict([]).empty


@short_chains
@pytest.mark.slow
def test_the_posterior_has_the_users_names(finished):
    data = finished.posterior(**SMALL)
    assert list(data.posterior["parameter"].values) == ["x", "y"]
    assert data.posterior["partition_same_group"].shape == (2, 40, 2, 2)
    assert data.log_likelihood["y"].shape == (2, 40, 16)
    with pytest.raises(ValueError, match="no result"):
        bo.Study(SQUARE).posterior()


@short_chains
@pytest.mark.slow
def test_compare_ranks_models_on_the_studys_results(finished, quadratic):
    def flat(x, y=None):
        level = numpyro.sample("level", dist.Normal())
        numpyro.sample("y", dist.Normal(level + 0 * x[:, 0], 1.0), obs=y)

    table = finished.compare(
        {"flat": flat, "additive": models.AdditiveGP(), "own": quadratic}, **SMALL
    )
    assert sorted(table.index[:2]) == ["additive", "own"]
    assert table["elpd"].is_monotonic_decreasing
    # The 16 results are standardised, so a unit normal gives each about -log(2 pi e) / 2.
    assert table["elpd"]["flat"] == pytest.approx(-8 * math.log(2 * math.pi * math.e), abs=3)
    assert table["elpd"].iloc[1] > table["elpd"]["flat"] + 10
