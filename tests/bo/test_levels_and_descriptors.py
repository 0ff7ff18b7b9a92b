"""`Levels`, and the descriptors of a `Choice`."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from bayeszoo import bo
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding


def columns(choice, options=None, model=None):
    encoding = Encoding(Space({"c": choice}), model and Space({"c": model}))
    return encoding, encoding.columns(encoding.codes([{"c": o} for o in options or choice.options]))


def test_a_model_sees_levels_by_value_and_the_design_gives_each_its_share():
    assert columns(bo.Levels([100, 60, 80, 160]), [60, 70, 100, 160])[1].ravel() == pytest.approx(
        [0, 0.1, 0.4, 1]
    )
    assert columns(bo.Levels([1, 10, 1000], log=True), [10])[1] == pytest.approx(1 / 3)
    study = bo.Study({"heat": bo.Levels([1, 2, 3, 1000]), "x": bo.Float(0, 1)}, seed=0)
    heats = [trial.params["heat"] for trial in study.ask_batch(8)]
    assert repr(sorted(heats)) == "[1, 1, 2, 2, 3, 3, 1000, 1000]"


def test_a_result_between_levels_informs_the_model(quadratic):
    study = bo.Study({"heat": bo.Levels([0, 40, 70, 100])}, model=quadratic, seed=0)
    for heat in (5, 20, 50, 60, 85, 95):
        study.add({"heat": heat}, (heat - 70) ** 2)
    assert study.ask().params == {"heat": 70}
    copy = bo.Study(study.space)
    copy.add_table(study.to_frame())
    assert [t.params for t in copy.trials] == [t.params for t in study.trials[:6]]


@pytest.mark.parametrize("values", [[], [1, 1.0], [1, "2"], [1, np.nan], "12", 3])
def test_bad_levels_are_refused(values):
    with pytest.raises((TypeError, ValueError), match=r"[Ll]evel"):
        bo.Levels(values)


def test_descriptors_are_matched_by_label_whatever_their_order_and_units():
    table = pd.DataFrame(
        {"size": [3e6, 1e6, 1e6, 2e6], "same": 7, "empty": np.nan, "formula": "CCO"},
        index=["d", "a", "B ", "c"],
    )
    encoding, x = columns(bo.Choice(list("abcd"), descriptors=table))
    assert encoding.inputs == ["c: size", "c"]
    assert x[:, 0].tolist() == [0, 0, 0.5, 1]
    assert encoding.values(x)["c"].tolist() == [0, 1, 2, 3]  # the twins stay apart


def test_many_options_share_one_input_and_the_odd_gap_is_filled(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.normal(size=(60, 2)) @ rng.normal(size=(2, 300)) * np.logspace(-6, 6, 300)
    )
    table.iloc[5, ::7], table.iloc[8] = np.nan, table.iloc[9]
    with pytest.warns(UserWarning, match=r"\[60\]"):
        choice = bo.Choice(range(61), descriptors=table)
    encoding, x = columns(choice)
    assert encoding.inputs == ["c: descriptors", "c"]
    assert encoding.column_names[-2:] == ["c=8", "c=9"]
    assert encoding.values(x)["c"].tolist() == list(range(61))
    bo.Study({"c": choice}, path=tmp_path / "study.db")
    assert bo.Study.open(tmp_path / "study.db").space["c"] == choice


def test_options_are_as_far_apart_as_in_the_whole_standardised_table():
    table = pd.DataFrame(
        np.random.default_rng(0).lognormal(size=(12, 300)) * np.logspace(-6, 6, 300)
    )
    encoding, x = columns(bo.Choice(range(12), descriptors=table))
    described = x[:, np.array(encoding.owners) == 0]
    ratios = pdist(described) / pdist(zscore(table))
    assert described.shape == (12, 11)
    assert ratios == pytest.approx(ratios[0])
    assert (described.min(), described.max()) == pytest.approx((0, 1))
    shuffled = table.sample(frac=1, axis=1, random_state=0)
    assert pdist(columns(bo.Choice(range(12), descriptors=shuffled))[1]) == pytest.approx(pdist(x))


def test_a_new_option_gets_the_columns_of_a_model_that_learned_without_it():
    table = pd.DataFrame({"size": [10, 30, 25]}, index=list("abc"))
    then, now = (bo.Choice(list(options), descriptors=table) for options in ("ab", "cab"))
    assert columns(now, model=then)[1].tolist() == [[0.75, 0, 0], [0, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.DataFrame({"name": ["a", "b"], "size": [1, 2]}), "set_index"),
        (pd.DataFrame({"size": [1, 2, 3]}, index=list("aab")), "2 rows for the option 'a'"),
        (pd.DataFrame({"size": [1, "big"]}, index=list("ab")), "'size' holds the text 'big'"),
        (pd.DataFrame({"size": ["1,5", "2,5"]}, index=list("ab")), "holds the text '1,5'"),
        ([[1], [2]], "must be a DataFrame"),
    ],
)
def test_bad_descriptors_are_refused(table, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        bo.Choice(["a", "b"], descriptors=table)


def test_an_option_that_was_never_tried_is_predicted_from_its_descriptors():
    table = pd.DataFrame(np.random.default_rng(0).random((150, 2)), columns=["size", "charge"])
    truth = (table["size"] - 0.7) ** 2 + (table["charge"] - 0.2) ** 2
    study = bo.Study({"c": bo.Choice(range(150), descriptors=table)}, seed=0)
    study.optimize(lambda params: truth[params["c"]], 16)
    assert study.best.params["c"] in truth.nsmallest(2).index
    predicted = study.predict([{"c": c} for c in range(150)])["mean"]
    assert predicted.corr(truth) > 0.9
    assert predicted.max() < 2 * truth.max()  # a warp is not followed beyond the worst result
    assert list(study.interactions()) == ["c"]


def test_a_descriptor_that_hardly_varied_does_not_throw_a_new_option_far_out():
    table = pd.DataFrame(np.random.default_rng(0).random((5, 40)))
    table[0] = [1.0, 1.0, 1.0, 1.000001, 2.0]
    known, more = (bo.Choice(range(count), descriptors=table).descriptors for count in (4, 5))
    assert np.abs(known.features([4], more) - 0.5).max() < 1
