"""Numbers as they really arrive: masked, rounded, huge, tiny, or with their noise."""

import math
import sys

import numpy as np
import optuna
import pandas as pd
import pytest

from bayeszoo import bo, inference, models
from bayeszoo.bo.optuna import Sampler
from bayeszoo.bo.scaling.sentinels import find_sentinels
from bayeszoo.bo.tables import write_table

LINE = {"x": bo.Float(0, 1)}
MASKED = np.ma.masked_invalid([np.nan]).mean()


def parabola(count, scale=1.0, **told):
    study = bo.Study(LINE, seed=0)
    for x in np.linspace(0, 1, count):
        study.add({"x": x}, scale * (x - 0.3) ** 2, **told)
    return study


def every_point(study):
    with pytest.warns(UserWarning, match="has been suggested"):
        study.optimize(lambda params: 0.0, 99)
    return [trial.params for trial in study.trials]


def copies(study, folder):
    """The study again, from its file and from every kind of table."""
    for name in ("all.csv", "all.xlsx"):
        write_table(study.to_frame(), folder / name)
    for source in (study, study.to_frame(), *sorted(folder.iterdir())):
        (copy := bo.Study(study.space)).add_table(source)
        yield copy


def test_a_masked_number_is_no_zero():
    study = bo.Study(LINE)
    assert study.add({"x": 0.5}, MASKED).state == "failed"
    assert not study.add({"x": 0.5}, 1, constraints=np.ma.masked_invalid([np.nan, -1])).feasible
    assert study.add({"x": 0.5}, 1, noise=MASKED).noise is None
    assert not study.report(study.ask(), 1, MASKED)
    with pytest.raises(ValueError, match="'x' must be finite"):
        study.add({"x": MASKED}, 1)
    with pytest.raises(ValueError, match="Row 1 of y is not finite"):
        inference.fit(models.GP(), [[0.0], [1.0]], np.ma.masked_equal([1, 0], 0))


def test_a_noise_of_nan_is_not_known_by_either_route():
    study = bo.Study(LINE)
    study.add({"x": 0.5}, 1, noise=np.nan)
    study.add_table(pd.DataFrame({"x": [0.5], "value": [2], "noise": [np.nan]}))
    assert [trial.noise for trial in study.trials] == [None, None]


@pytest.mark.parametrize("top", [3 * 0.1, np.float32(0.3), float(np.float32(0.3))])
def test_a_rounding_error_past_a_bound_is_on_it(top):
    study = bo.Study({"x": bo.Float(0.1, 0.3, step=0.1)})
    study.add({"x": top}, 1)
    study.add_table(pd.DataFrame({"x": [top], "value": [2]}))
    study.enqueue({"x": top})
    assert [t.params["x"] for t in (*study.eligible, study.ask())] == [0.3] * 3
    assert not study.space["x"].contains(0.30001)


def test_the_ends_of_a_pool_and_of_float32_steps_are_kept():
    pool = [{"x": x} for x in np.logspace(-5, -1, 5)]
    space = {"x": bo.Float(1e-5, 0.1, log=True)}
    assert len(every_point(bo.Study(space, candidates=pool))) == 5
    low, high, step = np.float32([0.1, 0.7, 0.1])
    for bounds in ((low, high), (0.1, 0.7)):
        found = every_point(bo.Study({"x": bo.Float(*bounds, step=step)}))
        assert sorted(point["x"] for point in found) == pytest.approx(np.arange(1, 8) / 10)
    assert len(every_point(bo.Study({"x": bo.Float(0, 1, step=step)}))) == 11
    assert (
        bo.Study(LINE | {"f": bo.Fidelity(0.1, 1.0)})
        .add({"x": 0, "f": 0.7 + 0.2 + 0.1}, 1)
        .params["f"]
        == 1
    )


@pytest.mark.parametrize("is_pool", [False, True])
def test_a_point_that_ran_a_little_off_counts_as_tried(is_pool, tmp_path):
    space = LINE if is_pool else {"x": bo.Float(0, 1, step=0.25)}
    pool = [{"x": x} for x in (0, 0.25, 0.5, 0.75, 1)] if is_pool else None
    study = bo.Study(space, candidates=pool, path=tmp_path / "study.db", initial_trials=99)
    study.tell(study.ask(fixed={"x": 0.5}), 0, params={"x": 0.51})
    study.tell(study.ask(fixed={"x": 0.25}), 0, params={"x": 0.0})  # another point ran instead
    found = every_point(bo.Study.open(tmp_path / "study.db"))
    assert sorted(point["x"] for point in found) == [0, 0.25, 0.51, 0.75, 1]


def test_1_and_1_point_0_are_two_options(tmp_path):
    options, seen = [1, 1.0, "sqrt"], []
    study = bo.Study({"share": bo.Choice(options)}, path=tmp_path / "study.db")
    found = repr(every_point(study))
    assert sorted(repr(t.params["share"]) for t in study.trials) == ["'sqrt'", "1", "1.0"]
    assert all(repr([t.params for t in c.trials]) == found for c in copies(study, tmp_path))
    optuna.create_study(sampler=Sampler(seed=0)).optimize(
        lambda trial: seen.append(repr(trial.suggest_categorical("share", options))) or 0, 3
    )
    assert sorted(seen) == ["'sqrt'", "1", "1.0"]
    assert type(bo.Choice([1, 2]).clean(1.0, "")) is int


def test_nan_is_an_option_like_any_other(tmp_path):
    space = LINE | {"fill": bo.Choice([np.nan, 0.0])}
    study = bo.Study(space, path=tmp_path / "study.db")
    study.add({"x": 0.1, "fill": 0.0}, 2)
    study.add({"x": 0.2, "fill": float("nan")}, 1)
    assert [copy.best.number for copy in copies(study, tmp_path)] == [1] * 5
    assert math.isnan(bo.Study(space, candidates=study.to_frame()[1:]).ask().params["fill"])


def test_long_integers_are_exact_or_refused(tmp_path):
    study = bo.Study({"seed": bo.Int(0, 2**63 - 1)}, path=tmp_path / "study.db")
    study.add({"seed": np.int64(2**60 + 1)}, 1)
    assert {copy.best.params["seed"] for copy in copies(study, tmp_path)} == {2**60 + 1}
    assert not study.space["seed"].contains(2**63)
    assert bo.Study({"n": bo.Int(1, 2**62, step=3)}).ask().params["n"] % 3 == 1
    for blurred in (bo.Int(2**60, 2**60 + 10), bo.Levels([2**60, 2**60 + 1])):
        with pytest.raises(ValueError, match="too close together"):
            bo.Study({"n": blurred})
    with pytest.raises(ValueError, match="high is beyond the largest float"):
        bo.Int(0, 10**400)
    assert len(every_point(bo.Study({"n": bo.Int(0, 5, step=None)}))) == 6


@pytest.mark.parametrize("unit", [1e-12, 1e-3, 1, 1e3, 1e12])
@pytest.mark.parametrize(
    ("ordinary", "sentinels"),
    [
        ([0.3, 0.5, 0.2, 0.9], [1e9] * 10),
        ([0.3, 0.5, 0.2, 0.9], [1e9 + 3, 1e9 + 70, 1e9, 1e9 + 1]),
        ([0.3, 0.5, 0.2, 0.9], [k * 1e8 for k in range(10, 24)]),
        ([-3, -5, -4], [1e6, 1e6, 1e9, 1e9, np.inf]),
        ([1e-4, 2e-4, 3e-4, 5, 6], []),
        ([0.4, 0.1, 0.3, 0.02] * 3 + [1e-20, 2e-20, 3e-20], []),
    ],
)
def test_a_penalty_is_known_whenever_it_comes_and_in_any_unit(ordinary, sentinels, unit):
    for at in (0, 2, len(ordinary)):
        losses = np.array(ordinary[:at] + sentinels + ordinary[at:])
        assert losses[find_sentinels(unit * losses)].tolist() == sentinels


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_results_at_the_ends_of_the_floats(scale):
    plain, scaled = (parabola(11, factor) for factor in (1.0, scale))
    expected = plain.predict([{"x": 0.55}])
    assert (scaled.predict([{"x": 0.55}]) / scale).values == pytest.approx(expected.values, rel=0.5)
    for value in (sys.float_info.max, -sys.float_info.max):
        scaled.add({"x": 0.95}, value)
    assert scaled.ask().note is None and scaled.best.value == -sys.float_info.max


@pytest.mark.parametrize(("value", "noise", "count"), [(100, 300, 1), (3, 1.4, 1), (100, 300, 8)])
def test_a_worthless_reading_changes_nothing(value, noise, count):
    study = parabola(7, noise=0.001)
    for _ in range(count):
        study.add({"x": 0.3}, value, noise=noise)
    (found,) = study.predict([{"x": 0.3}]).itertuples()
    assert found.lower < 0 < found.upper and abs(found.mean) < 0.01 and found.sd < 0.03


def test_known_noise_is_also_that_of_a_new_result():
    sd = parabola(21, noise=0.001).predict([{"x": 0.3}, {"x": 0.62}])["sd"]
    assert sd.between(0.0007, 0.0016).all()


@pytest.mark.slow
@pytest.mark.parametrize("acquisition", ["confidence_bound", "thompson"])
def test_units_do_not_decide_the_weight_of_a_constraint(acquisition):
    def line(x, y=None):
        import numpyro.distributions as dist
        from numpyro import sample

        slope = sample("slope", dist.Normal(0, 1))
        sample("y", dist.Normal(line.unit * slope * x[:, 0], 0.05 * line.unit), obs=y)

    found = []
    for line.unit in (2.0**-20, 2.0**20):
        study = bo.Study(LINE, model=line, scaling="raw", acquisition=acquisition, seed=0)
        for x in np.linspace(0, 1, 8):
            study.add({"x": x}, -line.unit * x, constraints=[x - 0.5])
        found.append(study.ask().params["x"])
    assert found == pytest.approx([0.5, 0.5], abs=0.05) and abs(found[0] - found[1]) < 0.01
