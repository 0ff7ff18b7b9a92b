"""A space in TOML."""

from pathlib import Path

import pytest

from bayeszoo import bo

FLOAT = '[x]\ntype = "float"\n'
RANGE = FLOAT + "low = 0\nhigh = 1\n"
CHOICE = '[c]\ntype = "choice"\n'


def test_every_kind_of_parameter(shell, study):
    assert dict(bo.Study.open(study).space) == {
        "temp": bo.Float(20, 80),
        "time": bo.Int(5, 120, step=5),
        "solvent": bo.Choice(["water", "DMSO", "=1+1"]),
        "salt": bo.Float(0.001, 1, log=True, when={"solvent": ["water"]}),
    }


def test_a_file_saved_on_windows_with_inline_tables(shell):
    text = (
        '"é.c" = { type = "Choice", options = [1, "1", true, [2, 3]] }\r\n'
        'n = { type = "int", low = 1.0, high = 4, when = { "é.c" = "1" } }\r\n'
    )
    Path("space.toml").write_bytes(text.encode("utf-8-sig"))
    shell("init s.db space.toml")
    space = bo.Study.open("s.db").space
    assert repr(space["é.c"].options) == "(1, '1', True, [2, 3])"
    assert space["n"] == bo.Int(1, 4, when={"é.c": ["1"]})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no parameter"),
        (FLOAT + "low =\xa00\n", r"'low =\xa00'"),
        (FLOAT + "low = [", "not valid TOML"),
        pytest.param("x = " + "[" * 5000 + "]" * 5000, "too deeply", id="deep"),
        (RANGE + '[unit]\nvalue = "%"', "Did you mean [units]?"),
        (RANGE + "unit = 5", "text in quotes"),
        ('units = "%"\n' + RANGE, "Write [units]"),
        (RANGE + RANGE, "line 5"),
        ('direction = "maximize"\n' + RANGE, "Pass --direction"),
        ("x = [0, 1]", "must be a table"),
        (RANGE.replace("[x]", "[parameters.x]"), "Write [x] at the top level"),
        ("[x]\nlow = 0\nhigh = 1", "it is missing"),
        (RANGE.replace("float", "flaot"), "Did you mean 'float'"),
        (FLOAT + "min = 0\nmax = 1", "Did you mean 'low'"),
        (FLOAT + "low = 0", "`high` is missing"),
        (FLOAT + 'low = "0"\nhigh = 1', "without quotes"),
        (FLOAT + "low = false\nhigh = 1", "must be a number"),
        (FLOAT + "low = 2\nhigh = 1", "parameter 'x': Float's bounds are reversed"),
        (FLOAT + "low = 0\nhigh = inf", "must be finite"),
        (RANGE + "log = true", "above zero"),
        (RANGE + 'log = "false"', "true or false"),
        (RANGE + "when = { y = 1 }", "Unknown parameter 'y'"),
        (CHOICE + 'options = "ab"', "must be a list"),
        (CHOICE + "options = [2024-01-02]", "in quotes"),
        (CHOICE + "options = [1]\nlow = 0", "no key 'low'"),
    ],
)
def test_a_fault_is_named(shell, text, words):
    Path("space.toml").write_text(text, encoding="utf-8")
    message = shell.error("init s.db space.toml")
    assert "space.toml" in message and words in message
    assert not Path("s.db").exists()


def test_another_encoding_is_refused(shell):
    Path("space.toml").write_text(RANGE, encoding="utf-16")
    assert "Save it as UTF-8" in shell.error("init s.db space.toml")


def test_a_study_is_no_space(shell, study):
    assert "s.db is a study" in shell.error("init t.db s.db")


def test_a_pool_in_a_named_encoding(shell):
    Path("space.toml").write_text(CHOICE + 'options = ["Łódź", "Plzeň"]', encoding="utf-8")
    Path("pool.csv").write_text("c\nŁódź\n", encoding="cp1250")
    shell("init s.db space.toml --candidates pool.csv --encoding cp1250")
    assert shell.json("ask s.db")[0]["params"] == {"c": "Łódź"}
