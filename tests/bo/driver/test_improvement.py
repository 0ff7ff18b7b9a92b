"""Hypervolume and its expected improvement, against brute force."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import qmc

from bayeszoo import bo
from bayeszoo.bo import pareto
from bayeszoo.bo.acquisition.hypervolume import Goal, Improvement, scalarised_boxes
from bayeszoo.bo.scaling.maps import Scaling, affine


def cells(losses, reference):
    """The volume of the grid's cells whose lowest corner some point dominates."""
    edges = [
        np.unique(np.minimum([*column, end], end))
        for column, end in zip(losses.T, reference, strict=True)
    ]
    total = 0.0
    for index in itertools.product(*(range(len(edge) - 1) for edge in edges)):
        low, high = (
            np.array([e[k + s] for e, k in zip(edges, index, strict=True)]) for s in (0, 1)
        )
        total += np.prod(high - low) * np.all(losses <= low, axis=1).any()
    return total


@pytest.mark.parametrize("objectives", [1, 2, 3, 4, 6])
def test_the_volume_is_that_of_the_dominated_cells(objectives):
    rng, reference = np.random.default_rng(objectives), np.full(objectives, 3.5)
    for _ in range(5):
        losses = rng.integers(5, size=(9, objectives)).astype(float)  # with ties, and some beyond
        found, volume = pareto.split(losses, reference), pareto.volume(losses, reference).value
        assert volume == pytest.approx(cells(losses, reference))
        rest = np.prod(found.upper - np.maximum(found.lower, -1), axis=1).sum()
        assert volume + rest == pytest.approx(4.5**objectives)
        beaten = [np.any(np.all(losses <= row, 1) & np.any(losses < row, 1)) for row in losses]
        assert (~pareto.non_dominated(losses)).tolist() == beaten


def belief(means, sd):
    """Two draws at one point, in scores."""
    return SimpleNamespace(
        moments=lambda x: (np.array(means)[:, None], np.full((2, 1), sd**2)),
        best=np.zeros((2, 1)),
        exploration=1.0,
    )


BENT = Scaling(np.array([-1.0, 0.2, 0.6, 3.0]), np.array([-2.4, 0.0, 0.8, 2.0]))
CASES = {
    "two": [(bo.Objective(), affine(0.5, 0.3))] * 2,
    "three": [(bo.Objective(), affine(0.5, 0.3))] * 3,
    "bent and bounded": [(bo.Objective(), BENT), (bo.Objective(bounds=(0, 9)), affine(0.3, 0.6))],
    "a target": [(bo.Objective(target=0.4), BENT)],
    "a target and another": [(bo.Objective(target=0.1), affine(0.5, 1)), (bo.Objective(), BENT)],
}


@pytest.mark.parametrize("case", CASES)
def test_the_expected_improvement_is_the_mean_gain_in_volume(case):
    rng, count = np.random.default_rng(0), len(CASES[case])
    front, reference = rng.uniform(0.1, 0.9, (4, count)), np.ones(count)
    means, before = rng.normal(0, 0.5, (count, 2)), pareto.volume(front, reference).value
    beliefs, goals = [belief(m, 0.8) for m in means], [Goal(o, 1, s) for o, s in CASES[case]]
    found = np.exp(Improvement(beliefs, goals, front, reference, rng)(np.zeros((1, 1))))

    uniform = qmc.Sobol(2 * count, rng=0).random(4096).T
    scores = np.take_along_axis(means, (2 * uniform[:count]).astype(int), 1) + 0.8 * ndtri(
        uniform[count:]
    )
    pairs = zip(CASES[case], scores, strict=True)
    losses = np.transpose([o.loss(np.clip(s.inverse(z), *o.limits)) for (o, s), z in pairs])
    gains = [pareto.volume(np.vstack([front, new]), reference).value - before for new in losses]
    assert found == pytest.approx([np.mean(gains)], rel=0.02)


@pytest.mark.parametrize("objective", [bo.Objective(), bo.Objective(target=0.0)])
def test_far_down_the_tail_a_nearer_point_still_scores_higher(objective):
    def score(mean):
        beliefs, goals = [belief([mean] * 2, 0.01)] * 2, [Goal(objective, 1, affine(0, 1))] * 2
        return Improvement(beliefs, goals, np.full((1, 2), 0.5), np.ones(2), None)(
            np.zeros((1, 1))
        )[0]

    assert -np.inf < score(9) < score(8) < -1e5


def test_a_scalarisation_asks_for_what_the_front_just_fails_to_reach():
    rng = np.random.default_rng(0)
    front = rng.dirichlet(np.ones(6), 20)
    for corner in scalarised_boxes(front, np.ones(6), rng).upper:
        assert np.all(front <= corner + 1e-9, axis=1).any()
        assert not np.all(front < corner - 1e-9, axis=1).any()
