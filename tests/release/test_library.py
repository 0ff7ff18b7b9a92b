"""What the released names give back, and what their options mean."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo, inference
from tests.release import recipes
from tests.release.recipes import POOL, SQUARE, bowl, quadratic

SHORT = {"seed": 1, "num_chains": 2, "num_warmup": 100, "num_samples": 100}
SAMPLER = {"target_accept_prob": 0.8, "max_tree_depth": 6, "num_moves": 5, "step_size": 0.05}
X = np.array([[point["x"], point["y"]] for point in POOL])
Y = np.array([bowl(point) for point in POOL])
short_chains = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_trials_life():
    study = bo.Study(SQUARE, direction="maximize", seed=0)
    assert (study.best, study.direction, dict(study.space)) == (None, "maximize", SQUARE)
    queued = study.enqueue(POOL[0])
    assert isinstance(queued, bo.Trial)
    assert (queued.number, queued.params, queued.state) == (0, POOL[0], "queued")
    first, second, third = study.ask_batch(3)
    assert (first.params, first.state, first.value) == (POOL[0], "pending", None)

    told = study.tell(first, 3, noise=0.5, constraints=[1, -1], params={"x": 0.2})
    assert (told.state, told.value, told.noise) == ("complete", 3, 0.5)
    assert (told.constraints, told.feasible, told.params["x"]) == ({"0": 1, "1": -1}, False, 0.2)
    assert study.tell(second.number, math.nan).state == "failed"
    assert study.drop(third).state == "dropped"
    assert study.add(POOL[1], 1.0, constraints=[0, 0]).number == study.best.number == 3
    with pytest.raises(ValueError, match="correct"):
        study.tell(3, 2.0)
    assert "1.0" in study.tell(3, 2.0, correct=True).note
    assert [trial.value for trial in study.trials] == [3, None, None, 2]


@pytest.mark.parametrize(("run", "pick"), [(bo.minimize, min), (bo.maximize, max)])
def test_a_whole_run_takes_the_options_of_a_study_and_of_optimize(run, pick, tmp_path):
    def objective(params):
        if params == POOL[0]:
            raise KeyError
        return {"value": bowl(params), "noise": 0.1, "constraints": [-1.0]}

    seen = []
    of_study = {"model": quadratic, "seed": 1, "candidates": POOL, "scaling": "raw"}
    of_study |= {"path": tmp_path / "study.db", "acquisition": "thompson", "num_draws": 4}
    of_study |= {"feasible": recipes.left_half, "initial_trials": 50, "repeats": False}
    with ThreadPoolExecutor(1) as executor:
        of_run = {"executor": executor, "workers": 1, "timeout": 3600, "catch": KeyError}
        study = run(objective, SQUARE, callback=lambda _, t: seen.append(t), **of_study, **of_run)
    assert study.direction == run.__name__
    assert sorted(trial.candidate for trial in seen) == [0, 1, 2, 3, 4, 5]
    assert [trial.params for trial in study.trials if trial.state == "failed"] == [POOL[0]]
    assert study.best.value == pick(map(bowl, POOL[1:6]))
    assert (study.best.noise, study.best.constraints) == (0.1, {"0": -1.0})
    with pytest.raises(bo.SpaceExhausted):
        study.ask()


def test_tables_become_results_and_histories(tmp_path):
    space = {"heat": bo.Float(0, 9), "solvent": bo.Choice(["water", "DMSO"])}
    path = tmp_path / "runs.csv"
    path.write_text("Lab;T;solvent;Yield\nA;1,5;H2O;10\nA;2,5;DMSO;20\nB;3,5;DMSO;30\n")
    options = {"objective": "Yield", "values": {"solvent": {"H2O": "water"}}, "decimal": ","}
    options |= {"sheet": None}

    study = bo.Study(space, direction="maximize")
    assert study.add_table(path, columns={"T": "heat", "Lab": None}, **options).kept == 3
    assert (study.trials[0].params, study.best.value) == ({"heat": 1.5, "solvent": "water"}, 30)

    history = bo.read_history(
        path, space, direction="maximize", task="Lab", columns={"T": "heat"}, **options
    )
    assert isinstance(history, bo.History)
    assert (dict(history.space), history.direction, history.report.kept) == (space, "maximize", 3)
    assert history.to_frame()[["task", "heat", "solvent", "value"]].values.tolist() == [
        ["A", 1.5, "water", 10],
        ["A", 2.5, "DMSO", 20],
        ["B", 3.5, "DMSO", 30],
    ]
    study.add({"heat": 4, "solvent": "water"}, 40)
    both = (history + bo.read_history(study)).to_frame()
    assert (len(both), both["task"].nunique()) == (7, 3)


def test_what_the_model_makes_of_a_study():
    study = bo.Study(SQUARE, model=quadratic, scaling="raw", seed=0)
    study.add_table(pd.DataFrame(POOL).assign(value=Y))
    assert study.model is quadratic
    assert study.trust() is None

    table = study.predict(pd.DataFrame(POOL[:2], index=["a", "b"]))
    assert table["mean"].to_dict() == pytest.approx({"a": Y[0], "b": Y[1]}, abs=0.2)
    assert list(table["upper"] - table["lower"]) == pytest.approx(3.92 * table["sd"].values, 0.2)
    assert np.all(table["sd"] > 0.2)  # the noise is included, but not in a recommendation

    advice = study.recommend()
    assert advice.params == POOL[advice.number]
    assert bowl(advice.params) < Y.min() + 0.25
    assert advice.lower < advice.mean < advice.upper
    assert advice.mean == pytest.approx(bowl(advice.params), abs=0.2)
    assert 0 < advice.sd < 0.2


def test_an_acquisition_gets_a_belief():
    def own(belief, x):
        mean, variance = belief.moments(x)
        assert mean.shape == variance.shape == (len(belief.best), len(x))
        assert belief.best.shape[1:] == (1,)
        assert 0 < belief.exploration <= 1
        assert bo.acquisition.thompson(belief, x) == pytest.approx(-belief.path(x))
        assert bo.acquisition.log_ei(belief, x).shape == (len(x),)
        assert bo.acquisition.confidence_bound(belief, x, 0.0) == pytest.approx(-mean.mean(axis=0))
        return mean.mean(axis=0)  # higher scores win, and a higher mean is a worse result

    study = bo.Study(
        SQUARE, model=quadratic, acquisition=own, candidates=POOL, repeats=True, seed=0
    )
    study.add_table(pd.DataFrame(POOL).assign(value=Y))
    assert study.ask().candidate == np.argmax(Y)


@short_chains
def test_a_fit():
    fit = inference.fit(quadratic, X, Y, **SHORT, **SAMPLER, dims={"weights": ["term"]})
    assert isinstance(fit, inference.Fit)
    assert list(fit.y) == pytest.approx(Y)
    assert fit.samples["weights"].shape == (200, 5)
    assert "R-hat" in str(fit.health)

    found = fit.predict(X[:3])
    assert found.mean.shape == found.variance.shape == fit.sample(X[:3], 1).shape == (200, 3)
    assert found.mean.mean(axis=0) == pytest.approx(Y[:3], abs=0.2)
    assert np.mean(found.noise_variance) == pytest.approx(0.2**2)
    mean, sd = fit.leave_one_out()
    assert np.all(np.abs(mean - Y) < 2 * sd)

    data = fit.to_arviz()
    assert data.posterior["weights"].dims == ("chain", "draw", "term")
    assert "R-hat" in data.posterior.attrs["health"]
    stats = {"lp", "energy", "diverging", "acceptance_rate", "n_steps", "step_size"}
    assert set(data.sample_stats.data_vars) >= stats
    assert data.log_likelihood["y"].shape == data.posterior_predictive["y"].shape == (2, 100, 12)
    assert data.observed_data["y"].values == pytest.approx(Y)
    assert data.constant_data["x"].values == pytest.approx(X)
    columns = {"elpd", "se", "elpd_diff", "dse", "high_pareto_k", "reliable", "p_loo"}
    assert set(inference.compare({"one": fit, "same": fit})) >= columns


@short_chains
def test_a_studys_full_fits_take_the_options_of_fit():
    study = recipes.square_study("own-functions")
    options = SHORT | SAMPLER | {"num_leapfrog": None, "dims": {"weights": ["term"]}}
    data = study.posterior(**options, coords={"term": list("abcde")})
    assert float(data.posterior["weights"].sel(term="d").mean()) == pytest.approx(4, abs=1.5)
    assert set(study.compare({"a": quadratic, "b": quadratic}, **options).index) == {"a", "b"}


def test_looking_at_a_model_before_any_data():
    inference.check_model(quadratic, 2)
    with pytest.raises(ValueError, match="y"):
        inference.check_model(lambda x, y=None: None)
    functions = inference.prior_predictive(quadratic, X, num_samples=200, seed=1)
    assert functions.shape == (200, 12)
    assert np.std(functions[:, 1]) == pytest.approx(20, 0.3)


@pytest.mark.parametrize(
    ("name", "inputs", "minimum", "value"),
    [
        ("styblinski_tang", 10, -391.6617, -2.672),
        ("transformed_styblinski_tang", 10, -391.6617, 1675.558),
        ("michalewicz", 10, -9.660152, -2.604801e-07),
        ("three_hartmann3", 10, -11.58834, -1.209035),
        ("hartmann6", 6, -3.322368, -1.092179),
        ("hidden_hartmann6", 50, -3.322368, -1.092179),
    ],
)
def test_a_problem(name, inputs, minimum, value):
    problem = bo.problems.PROBLEMS[name]
    assert isinstance(problem, bo.problems.Problem)
    assert (len(problem.space), problem.minimum) == (inputs, pytest.approx(minimum, 1e-5))
    assert problem(dict.fromkeys(problem.space, 0.4)) == pytest.approx(value, 1e-5)


@pytest.mark.parametrize(
    ("name", "inputs"),
    {
        "forrester": 1,
        "quadratic": 1,
        "branin": 2,
        "hartmann3": 3,
        "hartmann6": 6,
        "shared_groups": 12,
    }.items(),
)
def test_a_family(name, inputs):
    family = bo.problems.FAMILIES[name]
    assert isinstance(family, bo.problems.Family)
    assert list(family.space) == [f"x{i}" for i in range(inputs)]
    past = family.history(tasks=2, points=4)
    assert set(past) >= {"task", *family.space, "value"}
    assert list(past["task"]) == [0] * 4 + [1] * 4
