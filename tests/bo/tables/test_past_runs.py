"""Tasks, partial data, duplicates, and this task's own results."""

import math

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.learning.history import read_history
from bayeszoo.bo.tables.pool import read_pool

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SPACE = {
    "rate": bo.Float(1e-4, 1, log=True),
    "kernel": bo.Choice(["rbf", "poly"]),
    "degree": bo.Int(2, 5, when={"kernel": ["poly"]}),
}


def run(seed, rows=20):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "rate": rng.uniform(0.01, 1, rows),
            "kernel": rng.choice(["rbf", "poly"], rows),
            "degree": rng.integers(2, 6, rows),
            "value": rng.normal(size=rows),
        }
    )


def read(source, space=SPACE, **options):
    return read_history(source, space, direction="minimize", **options)


def test_inactive_parameters_are_absent_and_bounds_do_not_clip():
    rows = [
        {"rate": 7, "kernel": "rbf", "degree": "unused", "value": math.inf},
        {"rate": 0.1, "kernel": "poly", "degree": 9.0, "value": 1},
    ]
    history = read(rows)
    task = history.tasks["table"]
    assert task.params == [
        {"rate": 7, "kernel": "rbf"},
        {"rate": 0.1, "kernel": "poly", "degree": 9},
    ]
    assert task.values.tolist() == [math.inf, 1]
    assert not history.report.partial


def test_a_run_that_lacks_a_parameter_or_has_an_extra_one():
    history = read([run(0), run(1).drop(columns="rate").assign(momentum=0.9)])
    assert [len(task) for task in history.tasks.values()] == [20, 20]
    assert all("rate" not in point for point in history.tasks["table 2"].params)
    assert "Kept 20 rows: there is no column for 'rate'" in str(history.report)
    assert "'momentum'" in str(history.report)


def test_a_parameter_that_no_run_has():
    with pytest.warns(UserWarning, match="no column for the parameter 'rate'"):
        assert len(read(run(0).drop(columns="rate")).tasks["table"]) == 20
    renamed = run(0).rename(columns={"rate": "rate_decay"})
    with pytest.raises(ValueError, match="Did you mean 'rate_decay'"):
        read(renamed)
    with pytest.warns(UserWarning, match="no column"):
        read(renamed, columns={"rate_decay": None})


def test_an_unknown_choice_or_a_zero_on_a_log_scale_costs_only_its_cell():
    rows = [{"rate": 0.1, "kernel": "poly2", "value": 1}, {"rate": 0, "kernel": "rbf", "value": 2}]
    with pytest.warns(UserWarning, match="Did you mean 'poly'|log scale"):
        history = read(rows)
    assert history.tasks["table"].params == [{"rate": 0.1}, {"kernel": "rbf"}]
    assert "'poly2' is not an option of 'kernel'" in str(history.report)
    with pytest.raises(ValueError, match=r"row 0, column 'kernel'.*Did you mean 'poly'"):
        bo.Study(SPACE).add_table(rows)


def test_tasks_come_from_several_columns():
    frame = run(0, 4).assign(data=["a", "a", "NA", "NA"], fold=[1.0, 2.0, 1.0, 1.0])
    assert list(read(frame, task=["data", "fold"]).tasks) == ["a / 1", "a / 2", "NA / 1"]
    assert list(read(frame.set_index("data"), task="data").tasks) == ["a", "NA"]


def test_spellings_of_one_task():
    frame = run(0, 4).assign(task=["caf\u00e9", "cafe\u0301", " caf\u00e9 ", "CAF\u00c9"])
    with pytest.warns(UserWarning, match="spell them alike"):
        assert [len(task) for task in read(frame, task="task").tasks.values()] == [3, 1]


def test_a_parameter_of_another_space_is_no_outcome():
    frame = run(0, 2).assign(params_noise=0.5, params_state="failed")
    (study := bo.Study(SPACE)).add_table(frame)
    assert [(trial.state, trial.noise) for trial in study.trials] == [("complete", None)] * 2


def test_a_column_called_task_tells_tasks_apart():
    frame = run(0, 3).assign(task=["a", "b", "a"])
    assert list(read(frame).tasks) == ["a", "b"]
    assert list(read(frame, columns={"task": None}).tasks) == ["table"]


@pytest.mark.parametrize("nothing", ["", None, math.nan])
def test_a_result_that_names_no_task_is_refused(nothing):
    rows = [{"rate": 0.1, "kernel": "rbf", "degree": 2, "value": 1, "run": "None"}]
    assert list(read(rows, task="run").tasks) == ["None"]
    with pytest.raises(ValueError, match=r"row 1, column 'run'.*names no task"):
        read([*rows, rows[0] | {"run": nothing}], task="run")


def test_one_run_with_another_header_is_not_used_without_the_parameter():
    with pytest.raises(ValueError, match=r"DataFrame 2 has no column.*Did you mean 'Rate \(1/s\)'"):
        read([run(0), run(1).rename(columns={"rate": "Rate (1/s)"})])


@pytest.mark.parametrize(
    "rounded",
    [
        lambda frame: frame.round(3),
        lambda frame: frame.round({"value": 1}).sort_values("rate"),
        lambda frame: frame.assign(value=[float(f"{value:.3g}") for value in frame.value]),
        lambda frame: frame.astype({"rate": "float32", "value": "float32"}),
    ],
)
def test_the_same_run_twice(rounded):
    a, b, c = run(0).assign(task="a"), run(1).assign(task="b"), rounded(run(0)).assign(task="c")
    with pytest.warns(UserWarning, match="'a' and 'c' look like the same run"):
        history = read(pd.concat([a, b, c]), task="task")
    assert len(history.tasks) == 3 and len(history.report.warnings) == 1
    with pytest.warns(UserWarning, match="'a' and 'c'"):
        read(a, task="task") + read(c, task="task")


def test_runs_on_one_grid_are_not_duplicates():
    grid = run(0)
    mirrored = grid.assign(value=grid.value.to_numpy()[::-1])
    read([grid, mirrored, grid.assign(value=grid.value + 0.01), *[grid.assign(value=0.5)] * 2])


def test_histories_add():
    wider = {"rate": bo.Float(1e-6, 1, log=True), "kernel": bo.Choice(["poly", "rbf", "linear"])}
    total = read(run(0)) + read(run(1), wider)
    assert list(total.tasks) == ["table", "table (2)"]
    assert total.space["rate"] == wider["rate"]
    assert total.space["kernel"].options == ("rbf", "poly", "linear")
    assert total.report.kept == 40 and "2 tasks, 40 rows" in repr(total)
    assert list(total.to_frame()) == ["task", "rate", "kernel", "degree", "value"]
    with pytest.raises(ValueError, match="cannot be added"):
        total + read_history(run(2), SPACE, direction="maximize")


SHEET = """trial,rate,kernel,Status,value,noise
0,0.1,rbf,COMPLETE,1.5,0.2
1,0.1,rbf,TrialState.FAIL,3,
2,0.1,rbf,pruned,9,
3,0.1,rbf,Running,9,
4,0.1,rbf,pending,2.5,
5,0.1,rbf,pending,,
6,0.1,rbf,,failed,
7,0.1,rbf,,NaN,
8,0.1,rbf,,#DIV/0!,
"""


def test_states_and_blanks(tmp_path):
    path = tmp_path / "batch.csv"
    path.write_text(SHEET)
    report = (study := bo.Study(SPACE)).add_table(path)
    assert [(trial.state, trial.value, trial.noise) for trial in study.trials] == [
        ("complete", 1.5, 0.2),
        ("failed", None, None),
        ("complete", 2.5, None),
        *[("failed", None, None)] * 3,
    ]
    assert report.dropped["it has no result"] == [f"{path}, row 7"]
    assert list(report.dropped)[:2] == ["the trial is pruned", "the trial is running"]
    report = read(path).report
    assert (report.kept, report.num_dropped, len(report.dropped["the trial failed"])) == (2, 7, 4)


def test_results_need_no_parameters_and_pools_no_results():
    (study := bo.Study(SPACE)).ask()
    assert study.tell_table([{"number": 0, "value": 1.0}]).told == [0]
    rows, _ = read_pool(run(0).drop(columns="value"), study.space)
    assert [row.state for row in rows] == ["pending"] * 20


def test_a_history_without_results_is_refused():
    with pytest.raises(ValueError, match=r"(?s)No row has.*the trial failed"):
        read(run(0).assign(value=np.nan))


def test_a_row_of_empty_parameters_is_a_point_only_if_they_can_be_none(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("kernel,degree,rate,value\npoly,3,0.1,1\n,,,2\n")
    space = {"kernel": bo.Choice(["poly", None]), "degree": SPACE["degree"]}
    assert read(path, space).tasks["runs"].params[1] == {"kernel": None}
    report = read(path, space | {"rate": SPACE["rate"]}).report
    assert report.dropped == {"it sets no parameter": [f"{path}, row 3"]}
