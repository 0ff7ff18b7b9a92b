"""A learned model is matched to a space by name. What it has not seen, new results teach it."""

from dataclasses import replace
from functools import partial
from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro import handlers

from bayeszoo import bo, models
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.several import LearnedModels
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.inference import TrainingSettings
from bayeszoo.models.observing import NOISE_FLOOR

LEARNED = {
    "x": bo.Float(0.01, 1, log=True),
    "temp": bo.Float(25, 25),
    "layers": bo.Int(2, 2),
    "hours": bo.Levels([6]),
    "base": bo.Choice(["KOH"]),
    "ligand": bo.Choice(["A", "B"]),
}
WIDE = LEARNED | {"temp": bo.Float(20, 80), "ligand": bo.Choice(list("ABCD"))}
HELD = {"temp": 25, "layers": 2, "hours": 6, "base": "KOH"}


def loss(params):
    heat = ((params["temp"] - 60) / 35) ** 2
    ligand = {"A": 0, "B": 0.5, "C": -1, "D": 2}[params["ligand"]]
    return (np.log10(params["x"]) + 1) ** 2 + heat + ligand


def history(space, objectives=None):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": 10 ** rng.uniform(-2, 0, 24), "ligand": ["A", "B"] * 12} | HELD)
    frame = frame.assign(task=np.repeat([0, 1], 12), value=frame.apply(loss, axis=1))
    frame = frame.assign(cost=frame["x"], waste=frame["value"])
    aim = {"objectives": objectives} if objectives else {"direction": "minimize"}
    return bo.read_history(frame, space, task="task", **aim)


def learn(space, objectives=None):
    return bo.learn(history(space, objectives), settings=TrainingSettings(steps=200))


@pytest.fixture(scope="module")
def narrow():
    return learn(LEARNED)


def mapped(model, points):
    """The learned columns and the novelty that a model for a new space finds at those points."""
    x, matching = bo.encode(model.space, points), model.declared_facts().function.matching
    with jax.enable_x64(True), handlers.seed(rng_seed=0):
        run = matching if matching.unknown else jax.jit(lambda x: matching(x))
        return [np.asarray(each) for each in run(x)]


def learned_on(space, narrow):
    """Enough of a model for its matching, as if its history had covered all of that space."""
    return replace(narrow, space=Space(space), covered=None, unseen={})


OLD = {
    "rate": bo.Float(1e-4, 1, log=True),
    "depth": bo.Int(1, 12),
    "kind": bo.Choice(["a", "b", "c"]),
    "degree": bo.Int(2, 8, when={"kind": ["b"]}),
    "width": bo.Choice([16, 32, 64]),
}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"rate": bo.Float(0.01, 0.5), "depth": bo.Int(2, 8, log=True)},
        {"rate": bo.Choice([0.3, 0.001]), "depth": bo.Levels([2, 3, 9])},
        {"kind": bo.Choice(["c", "b"]), "degree": bo.Int(2, 4, when={"kind": ["b"]})},
        {"width": bo.Levels([16, 64]), "depth": bo.Int(7, 7)},
    ],
)
def test_a_point_gets_the_columns_that_it_had_in_the_history(narrow, change):
    space = dict(reversed((OLD | change).items())) | {"extra": bo.Float(0, 1)}
    points = [trial.params for trial in bo.Study(space, seed=0).ask_batch(12)]
    columns, novelty = mapped(learned_on(OLD, narrow).for_space(space), points)
    old = Encoding(OLD)
    np.testing.assert_allclose(columns, old.columns(old.codes(points)), atol=1e-9)
    np.testing.assert_allclose(novelty, 0, atol=1e-9)


def test_a_new_option_and_a_value_beyond_the_history_are_novel(narrow):
    old = {name: OLD[name] for name in ("rate", "kind")}
    space = {"rate": bo.Float(0, 100), "kind": bo.Choice(["a", "z"])}
    rows = [(0.5, "a"), (0.0, "a"), (1.2, "a"), (100, "a"), (0.5, "z")]
    points = [dict(zip(space, row, strict=True)) for row in rows]
    columns, novelty = mapped(learned_on(old, narrow).for_space(space), points)
    assert columns[1:4, 0].tolist() == [0, 1, 1]
    assert novelty[0] == novelty[1] == 0 < novelty[2] < 0.2 < 0.9 < novelty[3:].min()


def test_a_synonym_of_a_learned_option_is_not_novel(narrow):
    model = replace(learned_on({"kind": OLD["kind"]}, narrow), synonyms={"kind": {"z": "b"}})
    columns, novelty = mapped(model.for_space({"kind": bo.Choice(["a", "z"])}), [{"kind": "z"}])
    assert columns.tolist() == [[0, 1, 0]] and novelty.tolist() == [0]


def test_a_parameter_that_is_gone_is_held_or_else_inferred(narrow, tmp_path):
    old = {name: OLD[name] for name in ("rate", "depth", "kind")}
    model, space, point = learned_on(old, narrow), {"rate": OLD["rate"]}, {"rate": 0.1}
    held = model.for_space(space, held={"depth": 6, "kind": "c"})
    expected = bo.encode(old, [point | {"depth": 6, "kind": "c"}])
    for each in (held, held.for_space({"rate": bo.Float(0.01, 0.2)})):
        np.testing.assert_allclose(mapped(each, [point])[0], expected)
    assert "held: depth = 6, kind = 'c'" in str(held.report)

    with handlers.trace() as sites:
        columns = mapped(model.for_space(space), [point])[0][0]
    assert columns[1] == pytest.approx(sites["unknown_depth"]["value"][1])
    assert columns[2:] == pytest.approx(np.asarray(sites["unknown_kind"]["value"]))


def test_a_model_for_a_space_is_saved_with_what_it_holds(narrow, tmp_path):
    model = narrow.for_space({"x": bo.Float(0.1, 2), "new": bo.Int(0, 3)}, held={"ligand": "B"})
    model.save(tmp_path / "model")
    loaded, points = bo.load_model(tmp_path / "model"), [{"x": 0.3, "new": 1}]
    assert (loaded.space, loaded.held, loaded.report) == (model.space, model.held, model.report)
    np.testing.assert_array_equal(mapped(loaded, points)[0], mapped(model, points)[0])


def test_the_report_says_what_is_carried_over(narrow):
    text = str(narrow.for_space(WIDE).report)
    assert "from the history: x, ligand." in text
    assert "this study's results: temp." in text
    text = str(narrow.for_space({"x": WIDE["x"], "ligands": WIDE["ligand"]}).report)
    assert "has not learned on 'ligands'. Did you mean 'ligand'?" in text


@pytest.mark.parametrize(
    ("space", "held", "cause"),
    [
        ({"y": bo.Float(0, 1)}, {}, "none of the parameters"),
        ({"x": bo.Float(0, 1)}, {"ligands": "A"}, "did not learn on. Did you mean 'ligand'"),
        ({"x": bo.Float(0, 1)}, {"x": 0.5}, "is in the space"),
        ({"x": bo.Float(0, 1)}, {"ligand": "Z"}, "held value of 'ligand'"),
    ],
)
def test_what_cannot_be_matched_is_refused(narrow, space, held, cause):
    with pytest.raises(ValueError, match=cause):
        narrow.for_space(space, held=held)


def test_another_unit_is_refused(narrow):
    model = learned_on({"temp": bo.Float(20, 80, unit="°C")}, narrow)
    with pytest.raises(ValueError, match="'temp' in °C, but the space has it in K"):
        model.for_space({"temp": bo.Float(290, 350, unit="K")})


@pytest.mark.slow
@pytest.mark.usefixtures("float64")
def test_with_no_trust_left_it_is_the_default(narrow):
    model, x = narrow.for_space(LEARNED), bo.encode(LEARNED, [HELD | {"x": 0.1, "ligand": "A"}] * 3)
    x[:, 0] = [0.2, 0.5, 0.6]
    with handlers.trace() as sites, handlers.seed(rng_seed=0):
        found = handlers.substitute(model.process, {"doubt_logit": 50.0})(x).noisy(0.1)
    with handlers.substitute(data={name: site["value"] for name, site in sites.items()}):
        default = models.NearlyAdditiveGP().process(x, Encoding(LEARNED).owners).noisy(0.1)
    np.testing.assert_allclose(found.covariance_matrix, default.covariance_matrix, atol=1e-9)
    np.testing.assert_allclose(found.mean, 0, atol=1e-9)


@pytest.mark.slow
@pytest.mark.usefixtures("float64")
def test_with_all_its_trust_the_default_still_takes_what_the_history_misses(narrow):
    model, x = narrow.for_space(LEARNED), bo.encode(LEARNED, [HELD | {"x": 0.1, "ligand": "A"}] * 3)
    x[:, 0] = [0.2, 0.5, 0.6]

    def covariance(residual):
        process = handlers.substitute(model.process, {"doubt_logit": -50.0, "residual": residual})
        return handlers.seed(process, 0)(x).noisy(0.0).covariance_matrix

    with handlers.trace() as sites:
        added = covariance(0.5)
    with handlers.substitute(data={name: site["value"] for name, site in sites.items()}):
        default = models.NearlyAdditiveGP().process(x, Encoding(LEARNED).owners).noisy(0.0)
    np.testing.assert_allclose(added - covariance(0.0), default.covariance_matrix / 4, atol=1e-8)


@pytest.mark.usefixtures("float64")
def test_results_with_no_noise_are_no_evidence_for_a_history(narrow):
    x = bo.encode(LEARNED, [HELD | {"x": 0.1, "ligand": "A"}])

    def least_noise(doubt_logit):
        given = {"doubt_logit": doubt_logit, "noise": 0.0}
        model = handlers.seed(handlers.substitute(narrow.for_space(LEARNED), given), 0)
        return handlers.trace(model).get_trace(x)["y"]["fn"].noise

    np.testing.assert_allclose([least_noise(-50.0), least_noise(50.0)], NOISE_FLOOR)


def test_a_wrapper_that_cannot_see_the_space_is_refused_with_the_way_out(narrow, tmp_path):
    for change in ({"temp": bo.Float(20, 80)}, {"new": bo.Float(0, 1)}):
        with pytest.raises(ValueError, match=f"{next(iter(change))!r}.*for_space"):
            bo.Study(LEARNED | change, model=partial(narrow), path=tmp_path / "study.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_learns_a_parameter_and_options_that_its_history_lacked(narrow):
    study = bo.Study(WIDE, model=narrow, seed=0)
    for ligand, temp in product("ABCD", (25, 60, 80)):
        point = HELD | {"x": 0.1, "ligand": ligand, "temp": temp}
        study.add(point, loss(point))
    best = study.recommend().params
    assert (best["ligand"], best["temp"]) == ("C", 60)


def test_an_option_that_only_a_flat_task_has_tried_is_still_unseen():
    frame = history(WIDE).to_frame()
    flat = frame[:3].assign(task="flat", ligand="C", value=0.0)
    both = bo.read_history(pd.concat([frame, flat]), WIDE, direction="minimize", task="task")
    assert Corpus(both, np.random.default_rng(0)).unseen == {"ligand": [2, 3]}


def test_the_bounds_that_the_history_states_hold_in_a_new_study(tmp_path):
    learn(LEARNED, {"waste": bo.Objective("minimize", bounds=(0.4, None))}).save(tmp_path / "model")
    model = bo.load_model(tmp_path / "model")
    for objectives in (None, {"waste": "minimize"}):
        (objective,) = bo.Study(LEARNED, model=model, objectives=objectives).objectives.values()
        assert objective == bo.Objective("minimize", bounds=(0.4, None))
    own = {"waste": bo.Objective("minimize", bounds=(-5, 5))}
    assert bo.Study(LEARNED, model=model, objectives=own).objectives == own
    (other,) = bo.Study(LEARNED, model=model, objectives={"gas": "minimize"}).objectives.values()
    assert other.bounds is None


def test_the_models_of_several_objectives_are_matched_together(narrow):
    both = LearnedModels({"a": narrow, "b": narrow}, dict.fromkeys("ab", bo.Objective("minimize")))
    matched = both.for_space({"x": LEARNED["x"]}, held={"ligand": "B"})
    assert matched.objectives == both.objectives
    assert matched.report.count("held: ligand = 'B'") == 2


@pytest.mark.slow
def test_a_stored_models_report_follows_the_space(narrow, tmp_path):
    bo.Study(LEARNED, model=narrow.for_space(LEARNED), path=tmp_path / "study.db")
    reopened = bo.Study(LEARNED | {"new": bo.Float(0, 1)}, path=tmp_path / "study.db")
    assert "this study's results: new." in reopened.model.report.carried
