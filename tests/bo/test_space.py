"""Spaces: what they refuse, and that points survive encoding and storage."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeszoo import bo
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.frames import as_points, params_frame
from bayeszoo.bo.space.labels import identity

OPTIONS = [None, True, False, 0, 1, 2.5, "1", "NA", "None", "", (1, 2), [3, [4]], {"a": 1}]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@st.composite
def spaces(draw):
    space = {}
    for index in range(draw(st.integers(1, 5))):
        when, parents = None, [name for name, p in space.items() if not isinstance(p, bo.Float)]
        if parents and draw(st.booleans()):
            name = draw(st.sampled_from(parents))
            values = getattr(space[name], "options", None) or [space[name].low]
            when = {name: draw(st.lists(st.sampled_from(values), min_size=1, max_size=2))}
        low, width = draw(st.integers(-1000, 1000)), draw(st.integers(0, 1000))
        unit = draw(st.sampled_from([1e-9, 0.01, 1, 1e6]))
        options = draw(st.lists(st.sampled_from(OPTIONS), min_size=1, unique_by=identity))
        kinds = [
            bo.Float(low * unit, (low + width) * unit, when=when),
            bo.Float(unit, unit * (1 + width), log=True, when=when),
            bo.Float(low / 100, (low + width) / 100, step=0.07, when=when),
            bo.Int(low, low + width, step=draw(st.integers(1, 7)), when=when),
            bo.Int(1 + abs(low), 1 + abs(low) + width, log=True, when=when),
            bo.Choice(options, when=when),
        ]
        space[f"p{index}"] = draw(st.sampled_from(kinds))
    return Space({name: space[name] for name in draw(st.permutations(list(space)))})


@st.composite
def spaces_and_points(draw):
    space = draw(spaces())
    unit = np.array([[draw(st.floats(0, 1)) for _ in space]])
    return space, Encoding(space).params(Encoding(space).from_unit(unit)[0])


@seeded
@given(spaces_and_points())
def test_a_decoded_point_is_plain_and_inside(drawn):
    space, point = drawn
    assert list(point) == space.active(point)
    assert space.contains(point)
    assert repr(space.clean(point)) == repr(point)
    for name, value in point.items():
        if not isinstance(p := space[name], bo.Choice):
            assert type(value) is (int if isinstance(p, bo.Int) else float)
            if p.step:
                assert math.remainder(value - p.low, p.step) == pytest.approx(0, abs=1e-9)


@seeded
@given(spaces_and_points())
def test_encoding_and_decoding_give_the_point_back(drawn):
    space, point = drawn
    encoding = Encoding(space)
    codes = encoding.codes([point])
    back = encoding.params(encoding.from_unit(np.nan_to_num(encoding.to_unit(codes)))[0])
    assert list(back) == list(point)
    for name, p in ((name, space[name]) for name in point):
        if isinstance(p, bo.Float) and p.step is None:
            assert back[name] == pytest.approx(point[name], abs=1e-12 * (p.high - p.low))
        else:
            assert repr(back[name]) == repr(point[name])
    columns = encoding.columns(codes)
    assert columns.shape == (1, len(encoding.owners))
    assert np.all(np.abs(columns - 0.5) <= 0.5 + 1e-9)


@seeded
@given(spaces_and_points())
def test_a_space_survives_json_and_a_point_a_frame(drawn):
    space, point = drawn
    assert repr(Space.from_json(json.loads(json.dumps(space.to_json())))) == repr(space)
    assert repr(as_points(space, params_frame(space, [point]), "")) == repr([point])


def test_the_columns_that_a_model_sees():
    space = {
        "kind": bo.Choice(["a", "b"]),
        "fixed": bo.Int(3, 3),
        "rate": bo.Float(1, 100, log=True, when={"kind": ["b"]}),
        "loss": bo.Choice(["l1", "l2"], when={"kind": ["b"]}),
    }
    encoding = Encoding(Space(space))
    codes = encoding.codes([{"kind": "a"}, {"kind": "b", "rate": 1e4, "loss": "l2"}])
    assert encoding.columns(codes) == pytest.approx(np.array([[1, 0, 0.5, 0, 0], [0, 1, 2, 0, 1]]))
    assert encoding.owners == (0, 0, 1, 2, 2)


def test_a_nested_conditional_space_is_counted_exactly():
    space = {
        "c": bo.Int(1, 2, when={"b": [2, 3]}),
        "b": bo.Int(1, 3, when={"a": ["on"]}),
        "a": bo.Choice(["on", "off"]),
    }
    batch = bo.Study(space, seed=0).ask_batch(10)
    assert len(batch) == len({repr(trial.params) for trial in batch}) == 1 + 1 + 2 * 2


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bo.Float(1, 0), "reversed"),
        (lambda: bo.Float(0, 1, log=True), "above zero"),
        (lambda: bo.Float(0, math.inf), "finite"),
        (lambda: bo.Float(-1e308, 1e308), "too wide"),
        (lambda: bo.Float("0", 1), "one number"),
        (lambda: bo.Float(0, 1, step=0), "positive"),
        (lambda: bo.Float(1, 2, step=0.5, log=True), "not both"),
        (lambda: bo.Int(0, 2.5), "whole number"),
        (lambda: bo.Choice([]), "at least one"),
        (lambda: bo.Choice("abc"), "list of options"),
        (lambda: bo.Choice([1, np.int64(1)]), "twice"),
        (lambda: Space({}), "at least one parameter"),
        (lambda: Space({"x": (0, 1)}), "'x' must be a Float"),
        (lambda: Space({"kind": bo.Int(0, 1), "x": bo.Int(0, 1, when={"kin": [0]})}), "'kind'?"),
        (lambda: Space({"a": bo.Float(0, 1), "x": bo.Int(0, 1, when={"a": [0]})}), "is a Float"),
        (lambda: Space({"a": bo.Int(0, 1), "x": bo.Int(0, 1, when={"a": [7]})}), "never takes"),
        (lambda: Space({"a": bo.Int(0, 1), "x": bo.Int(0, 1, when={"a": 1})}), "list of values"),
        (lambda: Space({"a": bo.Int(0, 1, when={"a": [1]})}), "circle"),
    ],
)
def test_a_wrong_space_is_refused_with_its_cause(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_a_space_joins_a_dictionary_as_one_would():
    first, second = {"a": bo.Float(0, 1), "b": bo.Int(0, 3)}, {"b": bo.Int(0, 9)}
    space = bo.Study(first).space
    assert bo.Study(space | second).space == first | second
    assert second | space == second | first
