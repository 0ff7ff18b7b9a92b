"""An objective across fidelities, around any model whose "y" is a `Process.noisy`."""

import inspect
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_dataclass
from numpyro import handlers

from bayeszoo.models import (
    Columns,
    GaussianProcess,
    Matern32,
    Matern52,
    Process,
    by_column,
    count_parameters,
)


@register_dataclass
@dataclass(frozen=True)
class MultiFidelity:
    """A cheap result is the objective f, stretched and disturbed (Kennedy and O'Hagan 2000).

        y = (1 + g (agreement - 1)) f(x) + g (offset(g) + error(x, g)) + noise + g * cheap noise

    The gap g is 0 at the top fidelity, and 1 at the lowest. `offset` and `error` are GPs. An
    agreement near 0, or a large error or noise, makes the cheap results worthless.

    A study with a `Fidelity` does this by itself. To change it, pass your own as the model.

    Args:
        model: The model of f, which sees every column but the last.
    """

    model: Callable[..., None]

    def __getattr__(self, name: str) -> Any:
        """Like a decorator, it declares what its model does, and takes `info` if that does."""
        if name == "__wrapped__":
            return self.model
        if name == "__signature__":
            own = inspect.signature(self.__call__).parameters.values()
            return inspect.Signature([p for p in own if p.name != "info" or self._takes("info")])
        raise AttributeError(name)

    def __call__(
        self, x: Array, y: Array | None = None, *, columns: Columns = None, info: Any = None
    ) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`. The last column is the fidelity.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
            info: What was told beside the results, if the model takes it.
        """
        if x.shape[1] < 2:
            raise ValueError("MultiFidelity needs a parameter's column, and then the fidelity's.")
        points, gap = x[:, :-1], jnp.maximum(1 - x[:, -1], 0)
        columns = columns and columns[:-1]
        keywords = {n: v for n, v in {"columns": columns, "info": info}.items() if self._takes(n)}
        with handlers.block(hide=["y"]), handlers.trace() as trace:
            self.model(points, jnp.zeros(len(x)) if y is None else y, **keywords)
        site, d = trace["y"], count_parameters(points, columns)
        top, weight, results = site["fn"], site["scale"], None if y is None else site["value"]
        if not isinstance(top, GaussianProcess):
            raise TypeError(
                f'MultiFidelity needs a "y" that is a `Process.noisy`, not a {type(top).__name__}.'
            )

        agreement = numpyro.sample("agreement", dist.StudentT(3.0, 1.0, 0.3))
        error = numpyro.sample("cheap_error", dist.LogNormal(-1.2, 1.2))
        reach = numpyro.sample("cheap_reach", dist.LogNormal(math.log(0.3 * d**0.5), 0.8))
        noise = numpyro.sample("cheap_noise", dist.LogNormal(-3.0, 2.0))

        lengthscale = jnp.append(by_column(jnp.full(d, reach), columns), 1.0)
        errors = Process(Matern32(lengthscale, error**2), jnp.column_stack([points, gap]))
        offsets = Process(Matern52(1.0, 4.0), gap)
        objective = Process(top.kernel, top.inputs, top.mean)
        f = objective * (1 + gap * (agreement - 1)) + (errors + offsets) * gap
        sd = jnp.sqrt(top.noise**2 + (gap * noise) ** 2)
        with nullcontext() if weight is None else handlers.scale(scale=weight):
            # This note makes a study put the fidelity last, and add no terms of its own for it.
            numpyro.sample("y", f.noisy(sd), obs=results, infer={"fidelity_last": True})

    def _takes(self, name: str) -> bool:
        is_bound = isinstance(self.model, partial) and name in self.model.keywords
        return name in inspect.signature(self.model).parameters and not is_bound
