"""The exports of Ray Tune, MLflow, W&B and Ax. The fixtures' README says how each was made."""

from ast import literal_eval
from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EXPORTS = Path(__file__).parents[2] / "fixtures" / "exports"


class ReLU:
    __module__ = "nets"


class Tanh:
    __module__ = "nets"


SPACE = {
    "lr": bo.Float(1e-6, 1, log=True),
    "layers": bo.Choice([(32, 32), (64,)]),
    "act": bo.Choice([ReLU, Tanh, None]),
    "shift": bo.Float(-1, 1),
    "bias": bo.Choice([True, False]),
}
FIRST = {"lr": 0.1, "layers": (32, 32), "act": ReLU, "shift": -0.5, "bias": True}
SECOND = {"lr": 1e-5, "layers": (64,), "act": None, "shift": 0.25, "bias": False}
CUT_SHORT = {"lr": 0.01, "layers": (64,), "act": Tanh, "shift": 0.0, "bias": True}

FAILED = "the trial failed"
NO_RESULT = "it has no result"


def read(source, space=SPACE, objective="loss", **options):
    """The points, their results, and for each reason the numbers of the rows that were dropped."""
    source = EXPORTS / source if isinstance(source, str) else source
    history = bo.read_history(source, space, objective=objective, direction="minimize", **options)
    (task,) = history.tasks.values()
    dropped = {
        reason: [int(place.rpartition("row ")[2]) for place in places]
        for reason, places in history.report.dropped.items()
    }
    return task.params, task.values.tolist(), dropped


def test_ray_has_no_status_so_a_crashed_trial_counts():
    with pytest.warns(UserWarning, match="'training_iteration' varies"):
        found = read("ray.csv")
    assert found == ([FIRST, SECOND, CUT_SHORT], [0.5, 0.25, 0.875], {NO_RESULT: [5]})


@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        ("mlflow-search.csv", {FAILED: [2], NO_RESULT: [3], "the trial is killed": [4]}),
        ("mlflow-web.csv", {FAILED: [2, 3], "the trial is killed": [4]}),
    ],
)
def test_mlflow(name, dropped):
    assert read(name) == ([SECOND, FIRST], [0.25, 0.5], dropped)


@pytest.mark.parametrize("name", ["mlflow-search.csv", "mlflow-web.csv"])
def test_mlflow_metric_with_the_name_of_a_parameter(name):
    points, values, _ = read(name, {"shift": SPACE["shift"]}, objective="lr")
    assert points == [{"shift": 0.75}, {"shift": 0.25}, {"shift": -0.5}]
    assert values == [0.25, 5e-6, 0.05]


def test_wandb_api_has_no_status_so_a_crashed_run_counts():
    kept = [CUT_SHORT, SECOND, FIRST], [0.875, 0.25, 0.5]
    assert read("wandb-api.csv") == (*kept, {NO_RESULT: [2], FAILED: [3]})


def test_wandb_api_as_a_frame_of_dictionaries():
    converters = {"summary": literal_eval, "config": literal_eval}
    frame = pd.read_csv(EXPORTS / "wandb-api.csv", index_col=0, converters=converters)
    kept = [CUT_SHORT, SECOND, FIRST], [0.875, 0.25, 0.5]
    assert read(frame) == (*kept, {NO_RESULT: [0], FAILED: [1]})


def test_wandb_web():
    with pytest.raises(ValueError, match=r"columns=\{'model.layers': 'layers'\}"):
        read("wandb-web.csv")
    columns = {"model.layers": "layers", "model.act": "act"}
    assert read("wandb-web.csv", columns=columns) == (
        [SECOND, FIRST],
        [0.25, 0.5],
        {FAILED: [2, 3, 4]},
    )


@pytest.mark.parametrize("name", ["ax.csv", "ax-baseline.csv"])
def test_ax(name):
    dropped = {"the trial is early stopped": [4], FAILED: [5], "the trial is running": [6]}
    assert read(name) == ([FIRST, SECOND], [0.5, 0.25], dropped)


def test_ax_results_relative_to_a_baseline():
    with pytest.warns(UserWarning, match="relative"):
        found = read("ax-relative.csv")
    dropped = {FAILED: [5], "the trial is running": [6]}
    assert found == ([FIRST, SECOND, CUT_SHORT], [0, -20, 75], dropped)


@pytest.mark.parametrize("layers", ["[32, 32]", "[32,32]", "(32, 32)"])
@pytest.mark.parametrize(
    ("act", "option"), [(str(ReLU), ReLU), ("ReLU", ReLU), ("NA", "NA"), ("None", None)]
)
def test_spellings_of_options(tmp_path, layers, act, option):
    space = {"layers": SPACE["layers"], "act": bo.Choice([ReLU, "NA", None])}
    (tmp_path / "runs.csv").write_text(f'layers,act,loss\n"{layers}",{act},0.5\n')
    assert read(tmp_path / "runs.csv", space) == ([{"layers": (32, 32), "act": option}], [0.5], {})
