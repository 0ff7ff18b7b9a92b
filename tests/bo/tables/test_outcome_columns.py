"""Outcomes beside the objectives, in sheets, tables and other studies."""

import math

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.messages import Argument, message_of
from bayeszoo.bo.tables import write_table

LINE = {"x": bo.Float(0, 1)}
ONE, TWO = {"yield": "maximize"}, {"yield": "maximize", "hours": "minimize"}
pytestmark = pytest.mark.filterwarnings("ignore:.*was not measured")


def lab(objectives=ONE, space=LINE, **arguments):
    arguments = {"constraints": ["impurity <= 2"], "cost": "price"} | arguments
    return bo.Study(space, objectives=objectives, initial_trials=20, seed=0, **arguments)


def held(study):
    """NaN is unequal to itself, so as text."""
    return [
        repr((t.params, t.state, sorted(t.outcomes.items()), sorted(t.noises.items()), t.curve))
        + repr(t.margins)
        for t in study.trials
    ]


def test_rows_that_wait_for_the_same_get_one_remark():
    study = lab()
    told = study.tell_table(study.to_sheet(study.ask_batch(3)).assign(**{"yield": 71}))
    (remark,) = told.report.notes
    assert "and so do 2 other rows" in remark


def test_a_sheet_is_filled_in_by_parts():
    study = lab()
    sheet = study.to_sheet(study.ask_batch(3))
    sheet.loc[0, "yield"], sheet.loc[1, "impurity"] = 71, 2.5
    told = study.tell_table(sheet)
    assert (told.told, told.parts, told.pending) == ([], [0, 1], [0, 1, 2])
    assert "trial 0 stays pending until it has ['impurity', 'price']" in str(told.report)
    assert [trial.outcomes for trial in study.trials] == [{"yield": 71}, {"impurity": 2.5}, {}]
    assert study.tell_table(sheet).parts == []
    sheet.loc[0, ["impurity", "price"]], sheet.loc[1, ["yield", "price"]] = [1, 3], [90, 4]
    told = study.tell_table(sheet)
    assert (told.told, told.pending, list(told.ineligible)) == ([0, 1], [2], [1])
    assert study.best.number == 0 and study.tell_table(sheet).unchanged == [0, 1]


@pytest.mark.parametrize("cell", [72, "failed"])
def test_a_cell_that_contradicts_a_part_needs_a_correction(cell):
    study = lab()
    study.tell(study.ask(), {"impurity": 71})
    rows = [{"number": 0, "impurity": cell}]
    with pytest.raises(ValueError, match="row 0: Trial 0 already has impurity = 71") as caught:
        study.tell_table(rows)
    assert Argument("correct", True) in message_of(caught.value).parts
    assert study.tell_table(rows, correct=True).parts == [0]
    assert str(study.trials[0].outcomes["impurity"]) == ("72.0" if cell == 72 else "nan")


def test_two_people_fill_in_their_own_copies():
    study = lab(cost=None)
    sheet = study.to_sheet([study.ask()])
    used = round(sheet.loc[0, "x"], 2)
    study.tell_table(sheet.assign(x=used, **{"yield": 71}))
    assert study.tell_table(sheet.drop(columns="yield").assign(impurity=1)).told == [0]
    assert (study.best.params, study.best.outcomes) == ({"x": used}, {"yield": 71, "impurity": 1})


def test_an_objective_is_not_left_for_later_beside_numbers_that_are_ignored():
    (study := lab()).ask()
    with pytest.raises(ValueError, match="no column for the objective 'yield'"):
        study.tell_table([{"number": 0, "impurity": 1, "result": 71}])
    assert study.tell_table([{"number": 0, "impurity": 1, "analyst": "Ann"}]).parts == [0]


def test_an_extra_experiment_comes_in_parts_too():
    study = lab(repeats=True)
    rows = [{"number": None, "x": 0.5, "yield": value} for value in (70, 72)]
    assert study.tell_table(rows).added == [0, 1]
    rows = [row | {"impurity": row["yield"] / 100, "price": 1} for row in reversed(rows)]
    assert study.tell_table(rows).told == [1, 0]
    assert [trial.outcomes["impurity"] for trial in study.trials] == [0.7, 0.72]


@pytest.mark.parametrize("cells", [{}, {"impurity": math.nan}, {"impurity": ""}])
def test_an_earlier_result_without_a_limited_outcome_is_not_eligible_until_it_has_it(cells):
    study = lab()
    with pytest.warns(UserWarning, match="row 0: 'impurity' is empty. It was not measured"):
        report = study.add_table([{"x": 0.5, "yield": 70} | cells])
    assert study.trials[0].state == "complete" and study.best is None
    assert "The cost 'price' is unknown in 1 row" in str(report)
    study.add_table([{"x": 0.5, "yield": 70, "impurity": 1}])
    assert study.tell_table([{"number": 0, "price": 3}]).told == [0]
    assert study.best.outcomes == {"yield": 70, "impurity": 1, "price": 3}
    assert len(study.trials) == 1


@pytest.mark.parametrize("header", ["Impurity (%)", "impurty", "HPLC impurity", "% impurity"])
def test_a_column_that_looks_like_an_outcome_is_asked_about(header):
    rows, study = [{"x": 0.5, "yield": 70, header: 3}], lab(cost=None)
    with pytest.raises(ValueError, match="no column for the outcome 'impurity'") as caught:
        study.add_table(rows)
    assert Argument("columns", {header: "impurity"}) in message_of(caught.value).parts
    study.add_table(rows, columns={header: "impurity"})
    assert study.trials[0].constraints == {"impurity": 1}


def test_an_outcome_is_read_as_an_objective_is(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "x;Yield;IMPURITY;Price;noise_impurity\n0,1;70;1,5;3;0,2\n0,2;71;failed;4;\n0,3;72;n.d.;5;\n"
    )
    with pytest.raises(ValueError, match=r"row 4, column 'IMPURITY': 'n\.d\.' may mean") as caught:
        lab().add_table(path)
    assert Argument("values", {"impurity": {"n.d.": ...}}) in message_of(caught.value).parts
    (study := lab()).add_table(path, values={"impurity": {"n.d.": 0}})
    assert [str(trial.outcomes["impurity"]) for trial in study.trials] == ["1.5", "nan", "0.0"]
    assert study.trials[0].noises == {"impurity": 0.2} and study.best.number == 2


def eventful(path, cost):
    """A study with every kind of trial, of which the first has an outcome that is not wanted."""
    space = LINE | {"epochs": bo.Fidelity(1, 8)}
    old = lab(TWO, space, constraints=["colour <= 5"], cost=None, path=path)
    old.add({"x": 0.9}, {"yield": 1, "hours": 2, "colour": 3}, noise={"colour": 0.5})
    study = lab(TWO, space, cost=cost, path=path)
    paid = {"price": 1 / 3} if cost == "price" else {}
    trials = study.ask_batch(6)
    study.report(trials[0], 1, {"yield": 10, "hours": 1})
    whole = {"yield": 70, "hours": 2, "impurity": 1} | paid
    study.tell(trials[0], whole, noise={"impurity": 0.1}, constraints={"yield": -1}, correct=True)
    study.tell(trials[1], {"yield": math.nan, "hours": math.nan} | paid)
    study.tell(trials[2], whole | {"hours": math.nan, "impurity": math.nan})
    study.tell(trials[3], {"impurity": 3})
    study.tell(trials[4], {"hours": math.nan})
    study.tell(trials[5], {"yield": 60, "hours": 3})
    return study, lab(TWO, space, cost=cost)


@pytest.mark.parametrize("cost", ["price", "duration"])
@pytest.mark.parametrize("form", ["study", "frame", "csv", "xlsx"])
@pytest.mark.slow
def test_every_trial_comes_back(tmp_path, cost, form):
    study, copy = eventful(tmp_path / "a.db", cost)
    source = study if form == "study" else study.to_frame()
    if form in ("csv", "xlsx"):
        write_table(source, source := tmp_path / f"a.{form}")
    copy.add_table(source)
    assert held(copy) == held(study)
    with pytest.raises(ValueError, match="holds all these results"):
        copy.add_table(source)
    if form != "study":
        told = study.tell_table(source)
        assert (told.unchanged, told.pending, told.parts) == ([0, 1, 2, 3], [4, 5, 6], [])
    assert held(copy) == held(study)


def test_a_stopped_run_of_several_objectives_comes_back():
    curve = '{"1":{"yield":10.0,"hours":1.0},"2":{"yield":12.0}}'
    row = dict.fromkeys(TWO) | {"x": 0.5, "state": "stopped", "curve": curve, "price": 2}
    (study := lab(TWO)).add_table([row])
    assert study.trials[0].curve_of("yield") == {1: 10, 2: 12}
    assert study.to_frame().loc[0, ["state", "curve", "price"]].tolist() == ["stopped", curve, 2]
    space = LINE | {"epochs": bo.Fidelity(1, 8)}
    rows = bo.read_history(study, space).to_frame()[["epochs", "yield", "hours"]]
    assert rows.fillna(-1).to_numpy().tolist() == [[1, 10, 1], [2, 12, -1]]


def test_another_studys_outcomes_go_by_name_whatever_it_wants_of_them():
    (source := lab()).add({"x": 0.5}, {"yield": 70, "impurity": 1, "price": 3})
    turned = lab({"impurity": "minimize"}, constraints=["yield >= 60"])
    turned.add_table(source)
    assert turned.best.outcomes == source.best.outcomes and turned.best.value == 1
    history = bo.read_history(source, objective="impurity", direction="minimize")
    assert history.to_frame()["value"].tolist() == [1]
    renamed = lab(constraints=["dirt <= 0.5"])
    renamed.add_table(source, columns={"impurity": "dirt"})
    assert renamed.trials[0].constraints == {"dirt": 0.5}
    with pytest.raises(ValueError, match="no outcome 'purity', and its 'yield' is another"):
        lab({"purity": "maximize"}, constraints=["yield >= 60"]).add_table(source)


def test_a_value_is_never_taken_for_a_margin_nor_a_margin_for_a_value():
    (stated := lab(cost=None)).add({"x": 0.5}, {"yield": 70, "impurity": 1})
    (told := bo.Study(LINE, objectives=ONE)).add({"x": 0.2}, 60, constraints={"impurity": -1})
    for source in (stated, stated.to_frame()):
        with pytest.raises(ValueError, match="may be a constraint"):
            told.add_table(source)
    for source in (told, told.to_frame()):
        with pytest.raises(ValueError, match="in its own units, and not as a margin"):
            stated.add_table(source)


def test_a_report_keeps_the_arguments_that_it_names():
    frame = pd.DataFrame({"x": [0.1, 0.2], "value": [1, 2], "n_resources": [1, 2]})
    with pytest.warns(UserWarning, match="different budgets") as caught:
        report = bo.read_history(frame, LINE, direction="minimize").report
    for message in (message_of(caught[0].message), report.lines()[-1], message_of(repr(report))):
        assert Argument("columns", {"n_resources": None}) in message.parts
