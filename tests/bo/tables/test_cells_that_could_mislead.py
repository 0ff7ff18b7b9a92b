"""Constraints, labels, blends, fidelities, info and dates: read rightly, or refused."""

import math
from datetime import UTC, datetime

import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.space import Space
from bayeszoo.bo.tables.pool import read_descriptors, read_pool

LINE = {"x": bo.Float(0, 1)}
CYCLOHEXANE, BENZENE = "C1CCCCC1", "c1ccccc1"


@pytest.fixture
def csv(tmp_path):
    def saved(*lines):
        (path := tmp_path / "a.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return saved


def added(source, space=LINE, **options):
    (study := bo.Study(space)).add_table(source, **options)
    return study.trials


def with_cost():
    (study := bo.Study(LINE)).add({"x": 0.9}, 9, constraints={"cost": -1})
    return study


@pytest.mark.parametrize("name", ["cost", "0"])
@pytest.mark.parametrize("cell", ["", "NaN", "not told"])
def test_an_empty_constraint_is_left_out_and_not_met(csv, name, cell):
    path = csv(f"x,value,constraint_{name}", f"0.1,1,{cell}", "0.2,2,-1")
    for source in (path, pd.read_csv(path)):
        first, second = added(source)
        assert (first.constraints, first.feasible, second.feasible) == (None, False, True)


def test_a_constraint_that_no_row_has_measured_is_not_met(csv):
    assert not added(csv("x,value,constraint_cost", "0.1,1,"))[0].feasible


@pytest.mark.parametrize("cell", ["$-1.5", "2.5 kg", "TRUE", "no", "<1", "n.d.", "ND", "N/D"])
def test_a_constraint_that_is_no_number_is_refused(csv, cell):
    path = csv("x,value,constraint_cost", f"0.1,1,{cell}")
    with pytest.raises(ValueError, match=r"row 2, column 'constraint_cost'.* at most 0"):
        added(path)
    (trial,) = added(path, values={"constraint_cost": {cell: -1}})
    assert trial.constraints == {"cost": -1}


def test_a_constraint_of_booleans_is_refused():
    with pytest.raises(ValueError, match="True is not a number"):
        added(pd.DataFrame({"x": [0.1], "value": [1], "constraint_safe": [True]}))


@pytest.mark.parametrize("header", ["constraints_cost", "constraint.cost", "Constraint: cost"])
def test_spellings_of_a_new_constraint(csv, header):
    assert added(csv(f"x,value,{header}", "0.1,1,2"))[0].constraints == {"cost": 2}


@pytest.mark.parametrize("header", ["constraints_cost", "Constraint Cost", "CONSTRAINT_COST"])
def test_spellings_of_a_known_constraint(csv, header):
    (study := with_cost()).add_table(csv(f"x,value,{header}", "0.1,1,2"))
    assert study.trials[1].constraints == {"cost": 2}


@pytest.mark.parametrize(("cell", "read"), [({"cost": 2}, {"cost": 2}), ([2], {"0": 2})])
def test_constraints_in_one_cell(cell, read):
    rows = [{"x": 0.1, "value": 1, "constraints": cell}]
    assert added(rows)[0].constraints == added(pd.DataFrame(rows))[0].constraints == read
    assert added(pd.DataFrame(rows), columns={"constraints": None})[0].constraints is None


@pytest.mark.parametrize("header", ["COST", "Cost (USD)", "cost_constraint", "Constraint (cost)"])
def test_a_column_that_may_be_the_constraint_is_asked_about(csv, header):
    study, path = with_cost(), csv(f"x,value,{header}", "0.1,1,2")
    with pytest.raises(ValueError, match=r"may be a constraint.*: 'constraint_cost'"):
        study.add_table(path)
    study.add_table(path, columns={header: "constraint_cost"})
    assert study.trials[1].constraints == {"cost": 2}


@pytest.mark.parametrize("twin", ["constraint_cost", "constraint_COST", "constraints_cost"])
def test_two_columns_for_one_constraint_are_refused(csv, twin):
    with pytest.raises(ValueError, match="could be one constraint"):
        added(csv(f"x,value,constraint_cost,{twin}", "0.1,1,-1,2"))


@pytest.mark.parametrize("cell", ["n.d.", "ND", "N. D.", "n.r."])
def test_not_detected_is_no_failure(csv, cell):
    path = csv("x,value", f"0.1,{cell}")
    with pytest.raises(ValueError, match=r"row 2, column 'value'.*nothing was detected"):
        added(path)
    assert added(path, values={"value": {cell: 0}})[0].value == 0


@pytest.mark.parametrize(("option", "other"), [(CYCLOHEXANE, BENZENE), ("Oc1ccccc1", "OC1CCCCC1")])
def test_a_ring_keeps_its_letter_case(csv, option, other):
    with pytest.raises(ValueError, match=f"'{other}' is not an option of 's'. Its options are"):
        added(csv("s,value", f"{other},1"), {"s": bo.Choice([option, "CCO"])})


def test_the_report_names_each_spelling_that_it_matched(csv):
    study = bo.Study({"s": bo.Choice(["DMSO", "CO", "DMF"])})
    report = study.add_table(csv("s,value", "dmso,1", "Co,2", "DMF,3", "dmso,4"))
    assert report.notes[-1].endswith("for 's', read 'dmso' as 'DMSO', 'Co' as 'CO'.")


def test_an_option_is_not_taken_for_a_mapped_label_in_another_case(csv):
    space, values = {"s": bo.Choice(["CO", "cobalt"])}, {"s": {"Co": "cobalt"}}
    trials = added(csv("s,value", "CO,1", "Co,2"), space, values=values)
    assert [trial.params["s"] for trial in trials] == ["CO", "cobalt"]


@pytest.mark.parametrize(
    ("label", "hint"),
    [("XPhos", None), ("Ethanol", None), ("tBuXPhos", "t-BuXPhos"), ("DMSO (4)", "DMSO")],
)
def test_another_compound_is_not_offered(label, hint):
    space = {"s": bo.Choice(["t-BuXPhos", "SPhos", "Methanol", "DMSO"])}
    with pytest.raises(ValueError, match=f"Did you mean '{hint}'" if hint else "Its options are"):
        added([{"s": label, "value": 1}], space)


@pytest.mark.parametrize("options", [[CYCLOHEXANE, BENZENE], ["Co", "CO"]])
def test_an_option_does_not_get_the_descriptors_of_another(options):
    table = pd.DataFrame({"mass": [1.0, 2.0]}, index=[options[0], "water"])
    with pytest.warns(UserWarning, match=f"no row of descriptors.*'{options[1]}'"):
        bo.Choice([*options, "water"], descriptors=table)


def test_descriptors_in_another_letter_case_are_named(csv):
    path, options = csv("name,mass", "Co,59", "Ni,58"), ["CO", "Ni"]
    with pytest.warns(UserWarning, match="read 'Co' as 'CO'"):
        read_descriptors(path, "s", bo.Choice(options))
    with pytest.warns(UserWarning, match="read 'Co' as 'CO'"):
        bo.Choice(options, descriptors=pd.read_csv(path, index_col=0))


def test_a_file_of_descriptors_may_hold_other_compounds(csv):
    path = csv("name,mass", "Co,59", "CO,28", f"{BENZENE},78", f"{CYCLOHEXANE},84")
    found = read_descriptors(path, "s", bo.Choice(["CO", CYCLOHEXANE]))
    assert found["mass"].to_dict() == {"CO": 28, CYCLOHEXANE: 84}


@pytest.mark.parametrize("cells", [("100 °C", "78 °C"), ("5g", "7g"), ("$3", "$4"), ("<1", "2 K")])
def test_descriptors_with_a_unit_are_refused(csv, cells):
    path = csv("name,mass,bp", f"a,1,{cells[0]}", f"b,2,{cells[1]}")
    with pytest.raises(ValueError, match=r"'bp'.*no unit"):
        read_descriptors(path, "s", bo.Choice(["a", "b"]))
    with pytest.raises(ValueError, match=r"'bp'.*no unit"):
        bo.Choice(["a", "b"], descriptors=pd.read_csv(path, index_col=0))


def test_names_that_start_with_a_digit_are_no_descriptors(csv):
    path = csv("name,mass,id,cas,iupac", "a,1,1a,64-17-5,2-propanol", "b,2,1b,67-56-1,1-butanol")
    assert list(read_descriptors(path, "s", bo.Choice(["a", "b"]))) == ["mass"]
    choice = bo.Choice(["a", "b"], descriptors=pd.read_csv(path, index_col=0))
    assert choice.descriptors.columns == ("mass",)


@pytest.mark.parametrize(
    ("rule", "cells", "point"),
    [
        ("a + b + c == 100", "60,40,", {"a": 60, "b": 40, "c": 0}),
        ("a + b + c == 100", ",100,-", {"a": 0, "b": 100, "c": 0}),
        ("100 - c == a + b", "33.3,66.6,", {"a": 33.3, "b": 66.6, "c": 0}),
        ("a + b + c <= 100", "60,40,", {"a": 60, "b": 40, "c": 0}),
        ("a + b + c <= 100", "60,30,", {"a": 60, "b": 30}),
        ("a + b + c == 100", "60,30,", {"a": 60, "b": 30}),
        ("a + b + c >= 100", "60,40,", {"a": 60, "b": 40}),
        ("a + b - c == 100", "100,,", {"a": 100}),
        ("a + b == 100", "60,40,", {"a": 60, "b": 40}),
    ],
)
def test_an_empty_cell_is_zero_where_a_rule_shows_it(csv, rule, cells, point):
    space, path = dict.fromkeys("abc", bo.Float(0, 100)), csv("a,b,c,value", f"{cells},1")
    rows, report = read_pool(path, Space(space), [rule])
    assert rows[0].params == point
    assert ("a rule shows to be 0" in str(report)) == ("c" in point)
    history = bo.read_history(path, space, direction="minimize", rules=[rule])
    assert history.tasks["a"].params == [point]


TRAINED = LINE | {"epochs": bo.Fidelity(1, 27)}


@pytest.mark.parametrize("header", ["n_iter", "budget", "training_iteration"])
def test_a_fidelity_under_another_name_is_asked_about(csv, header):
    path = csv(f"x,{header},value", "0.1,3,1", "0.2,27,2")
    for read in (added, lambda *given: bo.read_history(*given, direction="minimize")):
        with pytest.raises(ValueError, match=f"no fidelity 'epochs'.*'{header}' may hold it"):
            read(path, TRAINED)
    trials = added(path, TRAINED, columns={header: "epochs"})
    assert [trial.params["epochs"] for trial in trials] == [3, 27]
    assert added(path, TRAINED, columns={header: None})[0].params["epochs"] == 27


def test_a_study_with_another_name_for_the_fidelity_is_asked_about():
    (old := bo.Study(LINE | {"passes": bo.Fidelity(1, 27)})).add({"x": 0.1, "passes": 3}, 1)
    with pytest.raises(ValueError, match="'passes' may hold it"):
        added(old, TRAINED)


def test_a_table_with_no_sign_of_a_fidelity_is_at_the_top(csv):
    path = csv("run,x,value,who", "0,0.1,1,Ann", "1,0.2,2,Bo")
    assert [trial.params["epochs"] for trial in added(path, TRAINED)] == [27, 27]


def test_an_empty_fidelity_among_filled_ones_is_refused(csv):
    with pytest.raises(ValueError, match=r"row 3, column 'epochs': the fidelity is empty"):
        added(csv("x,epochs,value", "0.1,3,2", "0.2,,1"), TRAINED)


def test_a_sheet_without_the_fidelity_leaves_it_as_asked():
    study = bo.Study(TRAINED)
    study.ask(fixed={"epochs": 3})
    study.tell_table([{"number": 0, "value": 1}])
    assert study.trials[0].params["epochs"] == 3


def test_own_results_at_different_budgets_are_refused(csv):
    path = csv("x,value,training_iteration", "0.1,1,1", "0.2,2,9")
    with pytest.raises(ValueError, match="different budgets"):
        added(path)
    assert len(added(path, columns={"training_iteration": None})) == 2


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["007", "1E5", "1.10", "12", "1.234", "A17"], None),
        (["007", "012", "120"], None),
        (["1E5", "1.10", "n/a"], [100000, 1.1, "n/a"]),
    ],
)
def test_text_stays_text_in_info(csv, cells, read):
    path = csv("x,value,info_lot", *(f"0.5,{k},{cell}" for k, cell in enumerate(cells)))
    assert [trial.info["lot"] for trial in added(path)] == (read or cells)


def finished(*cells):
    rows = [{"x": 0.5, "value": 1, "finished": cell} for cell in cells]
    return [trial.finished for trial in added(rows)]


@pytest.mark.parametrize(
    "cells",
    [
        ["26-03-04"],
        ["26.03.04"],
        ["04/03/26"],
        ["4 March 14:30"],
        ["2026"],
        ["13/1/2026", "1/13/2026"],
    ],
)
def test_a_date_in_doubt_is_unknown(cells):
    with pytest.warns(UserWarning, match="those times are unknown"):
        assert set(finished(*cells)) == {None}


@pytest.mark.parametrize(
    "cells", [["3/4/26", "3/25/26 9:00"], ["4.3.2026"], ["March 4, 2026"], ["20260304"]]
)
def test_a_date_whose_order_is_plain(cells):
    assert finished(*cells)[0] == datetime(2026, 3, 4, tzinfo=UTC)


def test_a_curve_that_cannot_be_read_is_refused():
    with pytest.raises(ValueError, match="is no curve"):
        added([{"x": 0.5, "value": math.nan, "state": "stopped", "curve": '{"1": 0,9}'}])
