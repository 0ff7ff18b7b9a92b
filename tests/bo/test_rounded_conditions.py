"""Conditions that people have rounded, against those that only lie close by."""

import pytest

from bayeszoo import bo


def counts(low, high, rule, *told):
    space = dict.fromkeys("abc"[: len(told)], bo.Float(low, high))
    study = bo.Study(space, rules=[rule])
    study.add(dict(zip(space, told, strict=True)), 1.0)
    return study.best is not None


@pytest.mark.filterwarnings("ignore:.*(cannot be the best|breaks)")
@pytest.mark.parametrize(
    ("low", "high", "rule", "told", "expected"),
    [
        (30, 40, "a + b + c == 100", (33.3, 33.3, 33.3), True),
        (30, 40, "a + b + c <= 100", (33.4, 33.4, 33.3), True),
        (0.3, 0.4, "a + b + c == 1", (0.333, 0.333, 0.333), True),
        (30, 40, "a + b + c == 100", (33.3, 33.3, 33.2), False),
        (30, 40, "a + b + c == 100", (33.31, 33.29, 33.3), False),
        (0, 100, "a + b + c == 100", (33, 33, 33), False),
        (280, 360, "a - b == 1", (330, 329.9), False),
        (280, 360, "a - b == 1", (330, 329.5), False),
        (280, 360, "a - b == 0.5", (330, 330), False),
        (280, 360, "a + b == 660", (330, 329.5), False),
        (280, 360, "a + b == 660", (330, 329), False),
    ],
)
def test_a_last_digit_is_allowed_for_and_no_more(low, high, rule, told, expected):
    assert counts(low, high, rule, *told) == expected


def test_one_row_of_another_study_is_refused_though_it_lies_near():
    study = bo.Study({"x": bo.Float(0, 1)}, seed=0)
    sheet = study.to_sheet([study.ask()]).assign(value=1.0)
    near = sheet.x + (0.05 if sheet.x[0] < 0.5 else -0.05)
    with pytest.raises(ValueError, match="another study's sheet"):
        study.tell_table(sheet.assign(x=near))
    assert study.tell_table(sheet.assign(x=near.round(2))).told == [0]
