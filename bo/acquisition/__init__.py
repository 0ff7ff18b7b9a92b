"""Acquisitions: NumPy functions `(belief, x) -> scores`, where higher is better.

A score counts as a logarithm, so scores compose by sums. A study adds to any acquisition the log
chance that a point is feasible. Keep your own smooth, since the best points are refined by slopes.
"""

from bayeszoo.bo.acquisition.belief import Belief
from bayeszoo.bo.acquisition.functions import (
    confidence_bound,
    explore,
    log_chance,
    log_ei,
    thompson,
)
from bayeszoo.bo.acquisition.maximizing import maximize

__all__ = [
    "Belief",
    "confidence_bound",
    "explore",
    "log_chance",
    "log_ei",
    "maximize",
    "thompson",
]
