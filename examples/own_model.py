"""Write a surrogate as a plain NumPyro function, check it, and optimise with it."""

import math

import numpyro
import numpyro.distributions as dist

from bayeszoo import bo, inference, models


def bowl_with_ripples(x, y=None):
    """A bowl whose centre is unknown, and a GP for whatever the bowl misses."""
    centre = numpyro.sample("centre", dist.Normal(0.5, 0.3).expand([x.shape[1]]).to_event(1))
    steepness = numpyro.sample("steepness", dist.LogNormal(1.5, 1))
    lengthscale = numpyro.sample("lengthscale", dist.LogNormal(-1.5, 0.5))
    noise = numpyro.sample("noise", dist.LogNormal(-4, 1))
    mean = steepness * ((x - centre) ** 2).sum(axis=1)
    kernel = models.Matern52(lengthscale, variance=0.1) + 1.0
    numpyro.sample("y", models.GaussianProcess(kernel, x, mean, noise=noise), obs=y)


def objective(params):
    return (params["a"] - 1) ** 2 + (params["b"] + 2) ** 2 + math.sin(3 * params["a"])


inference.check_model(bowl_with_ripples, dim=2)
space = {"a": bo.Float(-5, 5), "b": bo.Float(-5, 5)}
study = bo.minimize(objective, space, budget=20, model=bowl_with_ripples)
print(f"Best value {study.best.value:.3f} at {study.best.params}")
