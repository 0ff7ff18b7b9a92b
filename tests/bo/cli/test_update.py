"""A running study takes a changed TOML file, from the shell and from Python."""

from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo

TOML = """
constraints = ["impurity <= 2"]
units = { impurity = "%" }
objectives.yield = { direction = "maximize", unit = "%" }
temp = { type = "float", low = 20, high = 80, step = 5, unit = "°C" }
ligand = { type = "choice", options = ["A", "B", "C"], descriptors = "ligands.csv" }
"""
HOURS = 'hours = { type = "levels", values = [1, 2, 4], unit = "h" }\n'


def write(*edits, top="", end=""):
    text = TOML
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    Path("lab.toml").write_text(top + text + end, "utf-8")


@pytest.fixture
def lab(shell):
    """Results 0 and 1, and the pending trials 2 and 3, which are on the sheet `plate.csv`."""
    Path("ligands.csv").write_text("ligand,angle\nA,145\nB,170\nC,182\nD,160\n")
    write()
    shell("init s.db lab.toml --seed 0 --initial-trials 1000")
    shell("add s.db temp=30 ligand=A --value 40 --value impurity=1")
    shell("add s.db temp=75 ligand=B --value 60 --value impurity=1.8")
    shell("enqueue s.db temp=70 ligand=C")
    shell("enqueue s.db temp=40 ligand=B")
    shell("ask s.db -n 2 -o plate.csv")
    return shell


def trials():
    return bo.Study.open("s.db").trials


def fill_in(**columns):
    """Under the headers that start with those names. Any more cells are in new rows."""
    sheet = pd.read_csv("plate.csv").reindex(range(len(columns["yield"])))
    for name, cells in columns.items():
        sheet[next(header for header in sheet if header.split()[0] == name)] = cells
    sheet.to_csv("plate.csv", index=False)


def test_the_same_file_changes_nothing(lab):
    content = Path("s.db").read_bytes()
    assert lab("update s.db lab.toml") == "Nothing changes in s.db.\n"
    assert lab.json("update s.db lab.toml")["changes"] == []
    assert Path("s.db").read_bytes() == content


def test_it_says_what_changes_and_keeps_every_trial(lab):
    before, content = trials(), Path("s.db").read_bytes()
    rule = 'rules = ["temp >= 35", "temp <= 65"]'
    write(('"C"]', '"C", "D"]'), ("high = 80", "high = 100"), ("<= 2", "<= 1.5"), top=rule)
    dry = lab("update s.db lab.toml --dry-run")
    assert Path("s.db").read_bytes() == content
    said = lab("update s.db lab.toml").splitlines()
    assert said[1:] == dry.splitlines()[1:]
    assert said[:8] == [
        "Updated s.db:",
        "  The upper bound of 'temp' changes from 80 to 100.",
        "  'ligand' gains the option 'D', with descriptors.",
        "  The rule 'temp >= 35' is new.",
        "  The rule 'temp <= 65' is new.",
        "  The constraint 'impurity <= 2' is removed.",
        "  The constraint 'impurity <= 1.5' is new.",
        "Every trial is kept: 2 complete, 2 pending.",
    ]
    assert "1 result cannot be the best: it breaks the rule 'temp >= 35' (trial 0)." in said
    assert said[-1].startswith("Still pending") and said[-1].endswith("'temp <= 65': trial 2.")
    assert trials() == before
    assert lab.json("ask s.db --fixed ligand=D")[0]["params"]["ligand"] == "D"
    write(top="rules = []")
    assert "Can now be the best: trials 0 and 1." in lab("update s.db lab.toml")


def test_a_new_parameter_gets_its_earlier_value(lab):
    write(end=HOURS)
    said = lab("update s.db lab.toml")
    assert "The parameter 'hours' (h) is new, and takes 1, 2 and 4." in said
    assert "2 results cannot be the best: it has no value of 'hours'" in said
    assert "--earlier 'hours'=VALUE" in said
    assert "'hours' is recorded as 2 for trials 0, 1, 2 and 3" in lab(
        "update s.db lab.toml --earlier hours=2"
    )
    assert bo.Study.open("s.db").best.params == {"temp": 75, "ligand": "B", "hours": 2}
    assert "Nothing changes" in lab("update s.db lab.toml --earlier hours=2")
    assert "nothing to fill in" in lab.error("update s.db lab.toml --earlier hours=4")


@pytest.mark.parametrize(
    ("edits", "end", "flags"),
    [
        ([], HOURS, ""),
        ([], HOURS, "--earlier hours=2"),
        ([('"B", "C"]', '"B", "D"]')], "", ""),
        ([("high = 80", "high = 50")], "", ""),
        ([("temp = ", "# ")], "", ""),
        ([('<= 2"', '<= 2", "water <= 1"')], "", ""),
    ],
)
def test_a_sheet_from_before_can_be_told(lab, edits, end, flags):
    """Its first row has an edited condition, and its third is an extra experiment."""
    columns = {"temp": [65, 40, 25], "ligand": ["C", "B", "A"], "yield": [70, 50, 30]}
    fill_in(**columns)
    lab("tell s.db plate.csv")
    write(*edits, end=end)
    lab(f"update s.db lab.toml {flags}")
    fill_in(**columns, impurity=[1.1, 1.2, 1.3])
    lab("tell s.db plate.csv")
    told = [(t.params["ligand"], t.value, t.outcomes["impurity"]) for t in trials()[2:]]
    assert told == [("C", 70, 1.1), ("B", 50, 1.2), ("A", 30, 1.3)]
    fill_in(**columns | {"temp": [60, 40, 25]})
    lab("tell s.db plate.csv --correct")
    assert len(trials()) == 5 and trials()[2].params["ligand"] == "C"
    assert trials()[2].params["temp"] == (60 if "temp" in bo.Study.open("s.db").space else 65)


def test_a_row_with_no_number_needs_every_condition(lab):
    """Else this result at 75 °C would go to the pending trial at 40 °C."""
    Path("runs.csv").write_text("T,ligand,yield,impurity\n75,B,33,1\n")
    assert "no pending trial has these conditions" in lab.run("tell s.db runs.csv").err
    assert not trials()[3].outcomes


def test_a_table_is_not_added_twice_across_a_new_parameter(lab):
    Path("old.csv").write_text("temp,ligand,yield,impurity\n50,A,33,1\n")
    lab("add s.db old.csv")
    write(end=HOURS)
    lab("update s.db lab.toml --earlier hours=2")
    assert "holds all these results" in lab.run("add s.db old.csv").err


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("maximize", "minimize"), "is to maximize yield, not to minimize. To turn it round"),
        (("objectives.yield", "objectives.conversion"), "with 'bayeszoo add'"),
        (("°C", "K"), "holds 'temp' in '°C', and those numbers would be read as 'K'"),
        (('unit = "%"', 'unit = "g"'), "holds 'yield' in '%'"),
        (('impurity = "%"', 'impurity = "ppm"'), "holds 'impurity' in '%'"),
        (("temp =", "temperature ="), "'temperature' looks like 'temp' under a new name"),
        (("constraints =", 'rules = ["temp >= 90"]\nconstraints ='), "temp >= 90"),
    ],
)
def test_what_would_misread_the_results_is_refused_whole(lab, edit, words):
    content = Path("s.db").read_bytes()
    write(edit, ('"C"]', '"C", "D"]'), end=HOURS)
    assert words in lab.error("update s.db lab.toml --earlier hours=2")
    assert Path("s.db").read_bytes() == content


def test_the_ways_out_of_a_refusal_work(lab):
    write((', unit = "°C"', ""))
    assert "The unit of 'temp' changes from '°C' to none." in lab("update s.db lab.toml")
    write(("°C", "deg C"))
    lab("update s.db lab.toml")
    write(("°C", "deg C"), ("maximize", "minimize"))
    lab("init turned.db lab.toml")
    lab("export s.db -o all.csv")
    lab("add turned.db all.csv")
    assert bo.Study.open("turned.db").best.value == 40


def test_what_the_file_leaves_out_is_kept_and_said(lab):
    lab("update s.db lab.toml --cost price --rule", "temp <= 75")
    said = lab("update s.db lab.toml")
    assert "keeps 'temp <= 75'" in said and "write cost = false" in said
    lab("tell s.db 2 70 impurity=1")
    write(top="rules = []\ncost = false")
    assert "Now complete, with nothing left to wait for: trial 2." in lab("update s.db lab.toml")
    study = bo.Study.open("s.db")
    assert (study.rules, study.cost, study.best.number) == ([], None, 2)
    write(('["impurity <= 2"]', "[]"))  # its unit is still stated
    assert "The constraint 'impurity <= 2' is removed." in lab("update s.db lab.toml")


def test_a_line_that_is_deleted_from_the_file_is_removed(lab):
    write(top='rules = ["temp <= 75"]\ncost = "price"')
    lab("update s.db lab.toml")
    bo.Study.open("s.db", feasible=lambda params: True)  # it stores the settings anew
    write(('constraints = ["impurity <= 2"]', ""))
    assert lab.json("update s.db lab.toml")["changes"] == [
        "The rule 'temp <= 75' is removed.",
        "The constraint 'impurity <= 2' is removed.",
        "The cost changes from 'price' to none.",
    ]
    study = bo.Study.open("s.db", strict=False)
    assert (study.rules, study.constraints, study.cost) == ([], [], None)


def test_a_unit_may_be_spelt_in_another_way(lab):
    write(("°C", "deg C"))
    assert "changes from '°C' to 'deg C'" in lab("update s.db lab.toml")


def test_a_pool_is_replaced_or_dropped(lab):
    Path("pool.csv").write_text("temp,ligand\n20,A\n25,B\n")
    assert "there are now 2" in lab("update s.db lab.toml --candidates pool.csv")
    write(('"C"]', '"C", "D"]'))
    assert "No candidate has ligand = 'D'" in lab("update s.db lab.toml")
    write(end=HOURS)
    assert "Pass --candidates anew" in lab.error("update s.db lab.toml")
    assert "there are now none" in lab("update s.db lab.toml --no-candidates")
    assert lab.json("ask s.db")[0]["candidate"] is None


def test_python_reads_the_same_file(lab):
    write(end=HOURS)
    study = bo.Study("lab.toml", path="s.db", earlier={"hours": 4})
    assert study.units == {"temp": "°C", "hours": "h", "yield": "%", "impurity": "%"}
    assert study.best.params["hours"] == 4 and "Nothing changes" in lab("update s.db lab.toml")
    history = bo.read_history(study.to_frame(), Path("lab.toml"))
    assert (history.space, history.direction) == (study.space, "maximize")
    with pytest.raises(ValueError, match="holds 'temp' in '°C'"):
        bo.Study(study.space | {"temp": bo.Float(290, 350, unit="K")}, path="s.db")


def test_arguments_add_to_the_file_and_never_override_it(lab):
    more = {"yield": bo.Objective(bounds=(0, 100)), "waste": "minimize"}
    study = bo.Study(Path("lab.toml"), objectives=more, constraints=["water <= 1"])
    assert study.constraints == ["impurity <= 2", "water <= 1"]
    assert study.objectives["yield"] == bo.Objective("maximize", bounds=(0, 100))
    for clash in ({"objectives": {"yield": "minimize"}}, {"units": {"impurity": "ppm"}}):
        with pytest.raises(ValueError, match="State it in one place"):
            bo.Study("lab.toml", **clash)
    with pytest.raises(ValueError, match="directions conflict"):
        bo.minimize(lambda params: 0.0, "lab.toml", 1)
    best = bo.maximize(lambda p: {"yield": p["temp"], "impurity": 1}, "lab.toml", 2).best
    assert best.value == best.params["temp"]


def test_a_study_keeps_the_users_functions_through_an_update(lab):
    bo.Study.open("s.db", feasible=lambda params: True, cost=lambda params: params["temp"])
    write(("high = 80", "high = 90"), top='rules = ["temp >= 25"]')
    assert len(lab.json("update s.db lab.toml")["changes"]) == 2
    with pytest.raises(ValueError, match="Pass it again"):
        bo.Study.open("s.db", cost=False)
