"""Bayesian optimisation from public parts, with no `Study`: condition, score, maximise."""

from functools import partial

import numpy as np
from scipy.stats import norm, rankdata

from bayeszoo import bo, inference, models


def optimise(objective, space, points, budget, seed=0):
    """Evaluate those points, and then as many more as the budget allows."""
    model, encoding, state = models.NearlyAdditiveGP(), bo.Encoding(space), None
    points, results = list(points), [objective(point) for point in points]
    for number in range(len(points), budget):
        rng = np.random.default_rng([seed, number])
        x, y = bo.encode(space, points), norm.ppf((rankdata(results) - 0.5) / len(results))
        belief, state = inference.condition(model, x, y, state, rng, encoding=encoding)
        score, starts = partial(bo.acquisition.log_ei, belief), [points[k] for k in belief.ranking]
        point = bo.acquisition.maximize(
            score, space, starts=starts, groups=belief.groups, seed=rng, local=number % 2 == 1
        )
        points.append(point)
        results.append(objective(point))
    return points, results


def haze(params):
    return ((params["heat"] - 70) / 50) ** 2 + np.log10(params["minutes"] / 12) ** 2


space = {"heat": bo.Float(20, 120), "minutes": bo.Float(1, 100, log=True)}
first = [{"heat": h, "minutes": m} for h, m in [(30, 3), (50, 60), (80, 2), (95, 30), (115, 8)]]
points, results = optimise(haze, space, first, budget=16)
print(f"The least haze is {min(results):.4f}, at {points[np.argmin(results)]}.")
