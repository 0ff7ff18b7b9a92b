"""Fronts of many objectives or many trials, whose exact volume may be out of reach."""

import math

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo import pareto


def on_a_sphere(count, objectives):
    points = np.abs(np.random.default_rng(0).standard_normal((count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def told(losses):
    names = [f"f{k}" for k in range(losses.shape[1])]
    study = bo.Study({"x": bo.Float(0, 1)}, objectives=dict.fromkeys(names, "minimize"))
    study.add_table(pd.DataFrame(losses, columns=names).assign(x=np.linspace(0, 1, len(losses))))
    return study


def test_a_volume_out_of_reach_is_estimated_in_any_units_and_said_to_be():
    """A product of six staircases in two objectives has the product of their areas."""
    stairs, units = np.array([[0.0, 1.0], [1.0, 0.0]]), np.logspace(-6, 5, 12)
    losses = units * np.array([stairs[list(picks)].ravel() for picks in np.ndindex((2,) * 6)])
    study = told(losses)
    reference = dict(zip(study.objectives, 2 * units, strict=True))
    with pytest.warns(UserWarning, match="is an estimate"):
        first, second = study.hypervolume(reference), study.hypervolume(reference)
    assert first == second == pytest.approx(3**6 * units.prod(), rel=0.02)


@pytest.mark.filterwarnings("error")
def test_trials_behind_the_front_and_twins_leave_the_volume_exact():
    losses = np.vstack([np.zeros((40, 12)), 1 + on_a_sphere(40, 12)])
    study = told(losses)
    assert study.hypervolume(dict.fromkeys(study.objectives, 3)) == 3**12


@pytest.mark.parametrize(("count", "objectives", "label"), [(200, 6, "hyper"), (30, 12, "estim")])
def test_progress_is_drawn_for_a_large_front(count, objectives, label):
    losses = on_a_sphere(count, objectives)
    ax = bo.plots.progress(told(np.vstack([losses, losses[:3]])))
    assert ax.get_ylabel().startswith(label)
    assert f"last grew by trial {count - 1}" in ax.get_title(loc="left") + ax.get_title()


def test_a_front_may_hold_every_trial_and_infinite_losses():
    assert pareto.non_dominated(on_a_sphere(20_000, 3)).all()
    losses = np.random.default_rng(0).choice([-math.inf, 0, 1, math.inf], (80, 5))
    beaten = [np.any(np.all(losses <= row, 1) & np.any(losses < row, 1)) for row in losses]
    assert (~pareto.non_dominated(losses)).tolist() == beaten


def test_a_split_into_too_many_boxes_is_given_up():
    assert pareto.split(on_a_sphere(20_000, 4), np.full(4, 2.0), most=2000) is None
