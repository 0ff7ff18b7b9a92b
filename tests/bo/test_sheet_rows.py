"""A row is recorded once, for its own trial, or an error says why not."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo

OVEN = {"temp": bo.Float(20, 80)}
PLANE = {"temp": bo.Float(20, 80), "rate": bo.Float(0.001, 1, log=True)}
PLATE = {name: bo.Choice(list("abcd")) for name in ("base", "ligand", "solvent")}
PLATE |= {"heat": bo.Levels([60, 80, 100])}


def designed(space=OVEN, seed=0, **settings):
    return bo.Study(space, seed=seed, initial_trials=99, direction="maximize", **settings)


def sheet(*rows, columns=("number", "temp", "value")):
    return pd.DataFrame(rows, columns=columns)


def refused(study, table, words, **options):
    before = study.trials
    with pytest.raises(ValueError, match=words):
        study.tell_table(table, **options)
    assert repr(study.trials) == repr(before)


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("state", ["failed", "dropped"])
def test_a_number_beside_a_state_that_denies_it(state, correct):
    trial = (study := designed()).ask()
    study.drop(trial) if state == "dropped" else study.tell(trial, math.nan)
    typed = study.to_frame().assign(value=7)
    refused(study, typed, f"row 0: The state '{state}' and the value conflict", correct=correct)
    study.tell_table(typed.assign(state=""), correct=True)
    assert study.best.value == 7


def test_a_dropped_result_stays_dropped():
    study, extra = designed(), sheet([None, 50, 91])
    study.tell_table(extra)
    study.drop(0, correct=True)
    for table in (extra, study.to_frame()):
        assert study.tell_table(table, correct=True).unchanged == [0]
    with pytest.raises(ValueError, match="holds all"):
        study.add_table(extra)
    assert study.best is None


@pytest.mark.parametrize(
    ("edited", "correct"), [((50, 19), True), ((50, 19), False), ((55, 91), True)]
)
def test_an_edited_row_with_no_number_asks_for_one(edited, correct):
    (study := designed()).tell_table(sheet([None, 50, 91]))
    refused(study, sheet([None, *edited]), "write 0 in the column 'number'", correct=correct)
    study.tell_table(sheet([0, *edited]), correct=True)
    assert [(trial.params["temp"], trial.value) for trial in study.trials] == [edited]


def test_replicates_with_no_number_are_each_told_once():
    study, rows = designed(), [[None, 50, 91], [None, 50, 88], [None, 50, 91]]
    for count in (1, 2, 3, 3):
        study.tell_table(sheet(*rows[:count][::-1]))
    assert [trial.value for trial in study.trials] == [91, 88, 91]


@pytest.mark.parametrize("asked", [True, False])
def test_a_repeat_in_a_later_sheet_is_not_taken_for_the_first_run(asked):
    study = designed(repeats=True)
    first = study.tell(study.ask(), 5) if asked else study.add({"temp": 50}, 5)
    later, repeat = [study.ask().number, None, 6], [None, first.params["temp"], 5]
    refused(study, sheet(later, repeat), "no number, and the conditions and the result of trial 0")
    assert study.tell_table(sheet(later, [0, None, 5], repeat)).added == [2]
    assert study.tell_table(sheet(later, repeat)).unchanged == [1, 2]


def test_without_numbers_a_pending_repeat_is_in_doubt():
    study = designed(repeats=True)
    study.add({"temp": 50}, 5)
    study.ask(fixed={"temp": 50})
    table = pd.DataFrame({"temp": [50, 50], "value": 5})
    refused(study, table[:1], "may be trial 0.* or the pending trial 1")
    assert study.tell_table(table).told == [1]


@pytest.mark.parametrize(("space", "count"), [(OVEN, 8), (PLANE, 3), (PLATE, 6)])
@pytest.mark.slow
def test_another_studys_sheet_is_refused(space, count):
    (study := designed(space)).ask_batch(count)
    for seed in range(1, 6):
        theirs = (other := designed(space, seed)).to_sheet(other.ask_batch(count))
        refused(study, theirs, "another study's sheet")
        refused(study, theirs.assign(value=1), "another study's sheet", correct=True)


def test_the_sheet_of_a_study_with_other_parameters_is_refused():
    (study := designed()).ask()
    theirs = (other := designed({"flow": bo.Float(0, 1)})).to_sheet([other.ask()]).assign(value=1)
    refused(study, theirs, "another study's sheet.*'flow'")
    assert study.tell_table(theirs, columns={"flow": None}).told == [0]


@pytest.mark.parametrize(
    ("space", "count", "used"),
    [
        (OVEN, 1, {"temp": 25}),
        (OVEN, 8, {"temp": lambda s: s.temp.round(-1)}),
        (OVEN, 8, {"temp": lambda s: s.temp + 3}),
        (PLANE, 4, {"temp": lambda s: s.temp.round(), "rate": lambda s: s.rate * 1.1}),
        (PLANE, 8, {"temp": 50}),
        (PLANE, 8, {"temp": np.random.default_rng(0).uniform(20, 80, 8)}),
        (PLATE, 6, {"heat": 100, "base": lambda s: ["a", *s.base[1:]]}),
    ],
)
def test_the_conditions_really_used_are_recorded(space, count, used):
    table = (study := designed(space)).to_sheet(study.ask_batch(count)).assign(value=1, **used)
    study.tell_table(table)
    assert [trial.params for trial in study.trials] == table[list(space)].to_dict("records")


@pytest.mark.parametrize("later", ["whole", "blank results", "no numbers"])
def test_a_constraint_that_is_measured_later_is_filled_in(later):
    table = (study := designed()).to_sheet(study.ask_batch(2))
    table = table.assign(value=[1, 9], constraint_lead=[-1, None])
    with pytest.warns(UserWarning, match="row 1: 'constraint_lead' is empty"):
        told = study.tell_table(table)
    assert told.ineligible == {1: "the constraint 'lead' was not measured"}
    assert study.best.number == 0 and "1 result cannot be the best" in str(told.report)
    table = table.assign(constraint_lead=[-1, -2], info_by=[None, "A"])
    forms = {"blank results": table.assign(value=None), "no numbers": table.drop(columns="number")}
    assert study.tell_table(forms.get(later, table)).told == [1]
    assert (study.best.value, study.best.info, study.best.note) == (9, {"by": "A"}, None)
    refused(study, table.assign(constraint_lead=-3), "already complete")


@pytest.mark.parametrize("correct", [False, True])
def test_a_misspelt_constraint_column_is_an_error(correct):
    (study := designed()).add({"temp": 50}, 1, constraints={"cost": -1})
    table = study.to_sheet([study.ask()]).drop(columns="constraint_cost")
    refused(study, table.assign(value=2, constraint_cots=5), "cots", correct=correct)


def test_a_new_constraint_column_says_which_trials_it_rules_out():
    (study := designed()).add({"temp": 50}, 1, constraints={"cost": -1})
    study.add({"temp": 60}, 2, constraints={"cost": -1})
    table = study.to_frame()[1:].assign(constraint_lead=-1)
    refused(study, table, "no constraint 'lead'.*correct=True")
    with pytest.warns(UserWarning, match="trial 0: 'constraint_lead' is empty"):
        assert list(study.tell_table(table, correct=True).ineligible) == [0]


def test_the_sheet_as_handed_out_does_not_undo_a_later_tell():
    handed = (study := designed()).to_sheet([study.ask()])
    study.tell(0, 3, params={"temp": 25})
    assert study.tell_table(handed, correct=True).unchanged == [0]


def test_the_report_counts_the_rows_that_cannot_be_best():
    study = bo.Study({"a": bo.Float(0, 1), "b": bo.Float(0, 1)}, rules=["a + b <= 1"])
    report = study.add_table({"a": [0.1, 0.9, 0.8, -3], "b": [0.1, 0.9, 0.8, 0], "value": 1})
    assert report.notes[0].startswith("2 results cannot be the best: it breaks the rule 'a + b")
    assert report.notes[1].startswith("1 result cannot be the best: 'a' lies outside the bounds")
    assert "row 3" in report.notes[1]


def test_last_weeks_table_with_new_rows_below_adds_only_those():
    rows, columns = [[30, 1], [30, 1], [40, 2], [30, 1], [50, 3]], ("temp", "value")
    (study := designed()).add_table(sheet(*rows[:3], columns=columns))
    with pytest.raises(ValueError, match="again=True"):
        study.add_table(sheet(*rows[:3], columns=columns))
    with pytest.raises(ValueError, match="row 2 differs from trial 2"):
        study.add_table(sheet(*rows[:2], [40, 22], columns=columns))
    with pytest.warns(UserWarning, match="holds 3 of the rows already"):
        report = study.add_table(sheet(*rows, columns=columns))
    assert (report.kept, report.num_dropped) == (2, 3)
    assert [[trial.params["temp"], trial.value] for trial in study.trials] == rows
    assert study.add_table(sheet(*rows, columns=columns), again=True).kept == 5


def test_tables_that_overlap_are_added_once_in_one_call_too(tmp_path):
    (old := tmp_path / "old.csv").write_text("temp,value\n30,1\n30,1\n")
    (new := tmp_path / "new.csv").write_text("temp,value\n30,1\n30,1\n40,2\n")
    with pytest.warns(UserWarning, match="holds 4 of the rows already"):
        (study := designed()).add_table([old, old, new])
    assert [trial.value for trial in study.trials] == [1, 1, 2]


def test_a_table_that_has_gained_a_column_fills_in_its_trials():
    table = pd.DataFrame({"temp": [30, 40], "value": [1, 2]})
    (study := designed()).add_table(table)
    study.add_table(table.assign(constraint_lead=[-1, 1]))
    assert [trial.feasible for trial in study.trials] == [True, False]


@pytest.mark.parametrize("times", [{}, {"finished": "soon"}])
def test_the_time_of_a_past_result_is_not_that_of_its_import(times):
    with warnings.catch_warnings(action="ignore"):
        (study := designed()).add_table([{"temp": 50, "value": 1, **times}])
        study.tell_table(study.to_sheet([study.ask()]).assign(value=2, **times))
    past, told = study.trials
    assert past.finished is None and (told.finished is None) == bool(times)
