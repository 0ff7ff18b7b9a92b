"""Arithmetic on numbers that are given as logarithms, which holds far down a normal's tail."""

import numpy as np
from scipy.special import erfcx, ndtr

from bayeszoo.bo.space import Floats


def log_mean_exp(logs: Floats) -> Floats:
    """The logarithm of the mean over draws, of numbers given as logarithms."""
    return np.asarray(np.logaddexp.reduce(logs, axis=0) - np.log(len(logs)))


def log_unit_improvement(z: Floats) -> Floats:
    """log(pdf(z) + z cdf(z)), with a tail that never underflows (Ament et al. 2023)."""
    near, far = np.maximum(z, -1.0), np.maximum(-z, 1.0)
    direct = np.log(np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi) + near * ndtr(near))
    ratio = np.where(far < 1e4, 1 - far * np.sqrt(np.pi / 2) * erfcx(far / 2**0.5), far**-2)
    tail = np.log(ratio) - (far**2 + np.log(2 * np.pi)) / 2
    return np.asarray(np.where(z > -1, direct, tail))


def log_difference(a: Floats, b: Floats) -> Floats:
    """log |exp(a) - exp(b)|."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.maximum(a, b) + np.log(-np.expm1(np.fmin(-np.abs(a - b), 0))))
