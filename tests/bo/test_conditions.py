"""Values that are given and not chosen: `fixed`, `shared`, a partial `enqueue`, and a guess."""

import numpy as np
import pytest

from bayeszoo import bo

SQUARE = {"x": bo.Float(0, 1), "room": bo.Float(0, 1)}
SHARES = dict.fromkeys("abc", bo.Float(0, 1))
TREE = {
    "kind": bo.Choice(["flat", "tree"]),
    "depth": bo.Int(1, 9, when={"kind": ["tree"]}),
    "rate": bo.Float(0, 1),
}


def ridge(params):
    """The best x follows the room, and a damp room is bad whatever x is."""
    return 4 * (params["x"] - params["room"]) ** 2 + params["room"]


@pytest.fixture
def informed():
    study = bo.Study(SQUARE, seed=0, initial_trials=20)
    return study.optimize(ridge, 20)


def test_an_ask_is_the_best_under_the_conditions_given(informed):
    for room in (0.8, 0.3):
        params = informed.ask(fixed={"room": room}).params
        assert params == {"x": pytest.approx(room, abs=0.1), "room": room}


def test_a_recommendation_under_new_conditions_is_an_untried_point(informed):
    advice = informed.recommend(fixed={"room": 0.7})
    assert (advice.number, advice.params) == (None, {"x": pytest.approx(0.7, abs=0.1), "room": 0.7})
    assert advice.lower < ridge(advice.params) < advice.upper
    tried = informed.add(advice.params, ridge(advice.params))
    assert informed.recommend(fixed={"room": 0.7}).number == tried.number
    assert informed.recommend().params["room"] < 0.3


def test_the_model_makes_a_queued_point_whole(informed):
    queued = informed.enqueue({"room": 0.6})
    assert (queued.state, queued.params) == ("queued", {"room": 0.6})
    assert informed.ask(fixed={"room": 0.1}).number == queued.number + 1
    trial = informed.ask()
    assert trial.number == queued.number
    assert trial.params == {"x": pytest.approx(0.6, abs=0.1), "room": 0.6}


def test_fixed_values_leave_the_rest_of_a_mixture():
    study = bo.Study(SHARES, rules=["a + b + c == 1"], seed=0)
    for trial in study.ask_batch(4, fixed={"a": 0.7}):
        assert trial.params["a"] == 0.7
        assert trial.params["b"] + trial.params["c"] == pytest.approx(0.3, abs=1e-12)
    for refused in (study.enqueue, lambda values: study.ask(fixed=values)):
        with pytest.raises(ValueError, match=r"a \+ b \+ c == 1"):
            refused({"a": 0.7, "b": 0.7})
    assert len(study.trials) == 4


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [
        ({"rate": 2}, "outside the space"),
        ({"rat": 0.5}, "Did you mean 'rate'"),
        ({"kind": "flat", "depth": 3}, "does not exist"),
        ({"heat": 70}, "The nearest is 60"),
    ],
)
def test_a_value_that_no_point_has_leaves_nothing_pending(fixed, cause):
    study = bo.Study(TREE | {"heat": bo.Levels([60, 100])})
    with pytest.raises(ValueError, match=cause):
        study.ask_batch(2, fixed=fixed)
    assert study.trials == []


def test_a_fixed_parameter_is_switched_on():
    batch = bo.Study(TREE, seed=0).ask_batch(4, fixed={"depth": 3})
    assert {(t.params["kind"], t.params["depth"]) for t in batch} == {("tree", 3)}


def test_a_batch_shares_what_it_is_told_to(informed):
    batch = informed.ask_batch(4, shared=["room"])
    assert len({t.params["room"] for t in batch}) == 1
    assert len({t.params["x"] for t in batch}) == 4
    with pytest.raises(ValueError, match="share or fix those too"):
        bo.Study(TREE).ask_batch(2, shared=["depth"])


def test_a_shared_value_is_chosen_for_the_batch_as_a_whole():
    pool = [{"x": x / 7, "room": room} for room in (0.0, 0.5, 1.0) for x in range(8)]
    study = bo.Study(SQUARE, candidates=pool, seed=0)
    for row in [*pool[1:8], *pool[16:24:2]]:
        study.add(row, row["room"] + row["x"] / 10)
    assert [t.params["room"] for t in study.ask_batch(4, shared=["room"])] == [0.5] * 4
    assert study.ask(fixed={"room": 0}).candidate == 0
    with pytest.raises(ValueError, match="No row of the pool"):
        study.ask(fixed={"room": 0.25})


def test_a_queued_point_that_cannot_be_made_whole_is_dropped():
    study = bo.Study({"a": bo.Int(0, 1), "b": bo.Int(0, 1)}, seed=0)
    study.ask_batch(2, fixed={"a": 0})
    study.enqueue({"a": 0})
    assert study.ask().params["a"] == 1
    assert study.trials[2].state == "dropped"


@pytest.mark.parametrize("acquisition", ["log_ei", "confidence_bound"])
def test_a_wrong_guess_steers_the_first_trials_and_then_fades(acquisition, quadratic):
    space = {"rate": bo.Float(1e-6, 1, log=True, guess=1e-5)}
    study = bo.Study(space, model=quadratic, acquisition=acquisition, seed=0)
    study.optimize(lambda p: 100 + (np.log10(p["rate"]) + 1) ** 2, 18)
    decades = np.log10([trial.params["rate"] for trial in study.trials])
    assert decades[0] == pytest.approx(-5)
    assert np.all(np.abs(decades[:4] + 5) < 1.25)
    assert np.log10(study.best.params["rate"]) == pytest.approx(-1, abs=0.2)


def test_every_kind_of_parameter_takes_a_guess_and_stores_it(tmp_path):
    space = {
        "x": bo.Float(0, 1, guess=0.25),
        "n": bo.Int(1, 99, guess=7),
        "heat": bo.Levels([60, 80, 150], guess=80),
        "kind": bo.Choice([(1, 2), "b", "c"], guess=(1, 2)),
    }
    bo.Study(space, path=tmp_path / "study.db")
    study = bo.Study.open(tmp_path / "study.db")
    assert dict(study.space) == space
    assert study.ask().params == {"x": 0.25, "n": 7, "heat": 80, "kind": (1, 2)}
    with pytest.raises(ValueError, match="guess"):
        bo.Float(0, 1, guess=2)
    with pytest.raises(ValueError, match="guess"):
        bo.Choice(["a"], guess="b")


@pytest.mark.parametrize("sign", ["==", "<="])
def test_a_guess_holds_under_rules(sign):
    space = {"a": bo.Float(0, 1, guess=0.7), "b": bo.Float(0, 1), "c": bo.Float(0, 1)}
    for seed in range(4):
        point = bo.Study(space, rules=[f"a + b + c {sign} 1"], seed=seed).ask().params
        assert point["a"] == pytest.approx(0.7) and sum(point.values()) < 1 + 1e-9


def test_a_shared_value_leaves_room_for_the_batch():
    for seed in range(6):
        study = bo.Study(SHARES, rules=["a + b + c == 1", "c <= b"], seed=seed)
        assert len(study.ask_batch(3, shared=["a"])) == 3
        space = {"kind": bo.Choice(["flat", "tree"]), "x": bo.Float(0, 1, when={"kind": ["tree"]})}
        assert len(bo.Study(space, seed=seed).ask_batch(3, shared=["kind"])) == 3


def test_a_shared_batch_that_comes_short_says_why():
    study = bo.Study(dict.fromkeys("abc", bo.Float(0, 1)), rules=["a + b + c == 1"])
    study.enqueue({"a": 1.0})
    with pytest.raises(ValueError, match=r"queued with only \['a'\]"):
        study.tell(0, 1.0)
    with pytest.warns(UserWarning, match="1 of 4 trials: no other point has {'a': 1.0}"):
        study.ask_batch(4, shared=["a"])


def test_a_trial_between_two_levels_can_be_recommended(quadratic):
    study = bo.Study({"x": bo.Levels([60, 80])}, model=quadratic, seed=0)
    for heat in (60, 70, 80):
        study.add({"x": heat}, heat)
    assert study.recommend(fixed={"x": 70}).number == 1
