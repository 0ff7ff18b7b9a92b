"""An acquisition that needs a covariance: the knowledge gradient (Frazier et al. 2009).

It scores a point by how far a result there is expected to lower the best posterior mean anywhere.
That suits noisy results, where the point to use is the model's, and not the luckiest reading's.
"""

import numpy as np
from scipy.stats import norm

from bayeszoo import bo

OUTCOMES = norm.ppf((np.arange(16) + 0.5) / 16)  # equally likely results, in standard deviations


def knowledge_gradient(belief, x):
    return np.concatenate([log_gain(belief, x[k : k + 32]) for k in range(0, len(x), 32)])


def log_gain(belief, x):
    """Under each draw, a result at x moves every mean along its covariance with x."""
    rivals = belief.domain[:96]
    points = np.vstack([rivals, x])
    (mean, variance), covariance = belief.moments(points), belief.covariance(points)
    own = slice(len(rivals), None)
    sd = np.sqrt(variance[:, own] + belief.noise(x))
    moves = covariance[:, : len(rivals), own] / sd[:, None]  # (draws, rivals, points)
    gains = []
    for outcome in OUTCOMES:
        at_rivals = np.min(mean[:, : len(rivals), None] + outcome * moves, axis=1)
        gains.append(-np.minimum(at_rivals, mean[:, own] + outcome * variance[:, own] / sd))
    before = mean[:, : len(rivals)].min(axis=1, keepdims=True)
    return np.log(np.maximum(np.mean(before + np.array(gains), axis=(0, 1)), 1e-12))


def reading(params):
    return 4 * (params["a"] - 0.3) ** 2 + 4 * (params["b"] - 0.6) ** 2 + rng.normal(0, 0.1)


rng, space = np.random.default_rng(0), {"a": bo.Float(0, 1), "b": bo.Float(0, 1)}
study = bo.minimize(reading, space, 20, acquisition=knowledge_gradient, seed=0)
print(study.recommend())
