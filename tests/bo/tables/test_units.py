"""Units in headers and cells: the declared one is read, and another is refused."""

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.messages import Argument, message_of
from bayeszoo.bo.space.units import is_same_unit
from bayeszoo.bo.tables.pool import read_pool

SPACE = {"temp": bo.Float(20, 400, unit="°C"), "mass": bo.Levels([0.5, 2], unit="g")}


def lab(space=SPACE, **arguments):
    stated = {"constraints": ["impurity <= 2"], "units": {"impurity": "area %"}} | arguments
    objectives = {"yield": bo.Objective("maximize", unit="%")}
    return bo.Study(space, objectives=objectives, seed=0, **stated)


@pytest.fixture
def add(tmp_path):
    def added(*lines, **options):
        (path := tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
        (study := lab()).add_table(path, **options)
        return [trial.params | trial.outcomes for trial in study.trials]

    return added


def test_units_are_stored_and_are_no_part_of_a_parameter(tmp_path):
    lab(path=tmp_path / "s.db")
    study = bo.Study.open(tmp_path / "s.db")
    assert study.units == {"temp": "°C", "mass": "g", "yield": "%", "impurity": "area %"}
    assert study.only("impurity").units == study.units
    assert study.space["temp"] == bo.Float(20, 400)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: bo.Float(0, 1, unit=1), "must be text"),
        (lambda: bo.Int(0, 1, unit="g)"), "brackets"),
        (lambda: bo.Objective(unit="g" * 31), "at most 30"),
        (lambda: lab(units={"impurty": "%"}), "Did you mean 'impurity'"),
        (lambda: lab(units={"yield": "g"}), "has the unit '%'"),
        (lambda: lab(units={"temp": "K"}), "its own `unit`"),
    ],
)
def test_a_unit_is_checked(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_spellings_of_one_unit():
    same = [
        ("°C", "℃"),
        ("°C", "deg C"),
        ("°C", "ºC"),
        ("µL", "ul"),
        ("h", "Hours"),
        ("eq", "equiv."),
    ]
    assert all(is_same_unit(*pair) for pair in [*same, ("mol %", "mol%"), ("min", "MIN")])
    others = [("mM", "mm"), ("M", "m"), ("g", "mg"), ("°C", "°F"), ("%", "mol%"), ("min", "m")]
    assert not any(is_same_unit(*pair) for pair in others)


@pytest.mark.parametrize(
    "lines",
    [
        ("temp,mass,yield,impurity", "60,2,71,0.5"),
        ("temp (°C),mass (g),yield (%),impurity (area %)", "60,2,71,0.5"),
        ("Temp [C],Mass / g,YIELD[%],Impurity ( area% )", "60,2,71,0.5"),
        ("temp,mass,yield\uff08%\uff09,impurity", "60,2,71,0.5"),
        ("temp,mass,yield,impurity", "60 °C,2g,71 %,0.5%"),
        ("temp;mass;yield;impurity", "60,0\N{NO-BREAK SPACE}°C;2 g;71%;0,5 area %"),
        ("temp,mass,yield,impurity", "(°C),g,[%],%", "60,2,71,0.5"),
        ("temp,mass,yield,impurity", "Plate 1,,,", "60,2,71,0.5"),
        ("temp,mass,yield (g),yield (%),impurity", "60,2,3,71,0.5"),
        ("temp,mass,yield (%),impurity,yield", "60,2,,0.5,71"),
    ],
)
def test_a_table_is_read_with_or_without_its_units(add, lines):
    assert add(*lines) == [{"temp": 60, "mass": 2, "yield": 71, "impurity": 0.5}]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (("temp (K),mass,yield", "333,2,71"), "'temp .K.' is in K, but 'temp' is in °C"),
        (("temp,mass [mg],yield", "60,2,71"), "is in mg, but 'mass' is in g"),
        (("temp,mass,yield,impurity / ppm", "60,2,71,1"), "is in ppm"),
        (("temp,mass,value (g)", "60,2,71"), "is in g, but 'yield' is in %"),
        (("temp,mass,yield", "333 K,2,71"), "row 2, column 'temp': '333 K' is not in °C"),
        (("temp,mass,yield", "60,2%,71"), "'2%' is not in g"),
        (("temp,mass,yield", "60,2,71 g"), "'71 g' is not in %"),
        (("temp,mass,yield", "K,g,%", "333,2,71"), "row 2, column 'temp': 'K' is not in °C"),
        (("temp,mass,yield", ",,(g)", "60,2,71"), "is not in %"),
        (("temp,mass,yield,yield (%)", "60,2,70,71"), "could both be 'yield'"),
    ],
)
def test_another_unit_is_refused(add, lines, words):
    with pytest.raises(ValueError, match=words):
        add(*lines)


def test_a_mapped_header_is_checked_too_unless_it_is_mapped_with_the_unit(add):
    lines = "T (set),mass,yield,impurity", "60,2,71,1"
    with pytest.raises(ValueError, match="'temp' is in °C") as caught:
        add(*lines, columns={"T (set)": "temp"})
    assert Argument("columns", {"T (set)": "temp (°C)"}) in message_of(caught.value).parts
    assert add(*lines, columns={"T (set)": "temp (°C)"})[0]["temp"] == 60


def test_a_percentage_with_that_unit_is_never_a_fraction():
    space = {"salt": bo.Float(0, 1, unit="%"), "heat": bo.Choice([60, 80], unit="°C")}
    (row,), _ = read_pool([{"salt": "2%", "heat": "80 °C"}], bo.Study(space).space)
    assert row.params == {"salt": 2, "heat": 80}


def test_a_study_in_other_units_is_refused():
    point, result = {"temp": 333, "mass": 2}, {"yield": 1, "impurity": 1}
    for other in lab(SPACE | {"temp": bo.Float(20, 400, unit="K")}), lab(units={"impurity": "ppm"}):
        other.add(point, result)
        with pytest.raises(ValueError, match=r"in (K|ppm), but here it is in"):
            lab().add_table(other)


def test_exports_in_two_units_make_no_history():
    row = {"number": 0, "state": "complete", "temp (°C)": 60, "mass": 2}
    tables = [pd.DataFrame([row | {f"crop ({unit})": 3}]) for unit in ("g", "mg")]
    assert bo.read_history(tables[0], SPACE, objective="crop", direction="maximize").report.kept
    with pytest.raises(ValueError, match="is in mg, but 'crop' is in g"):
        bo.read_history(tables, SPACE, objective="crop", direction="maximize")
