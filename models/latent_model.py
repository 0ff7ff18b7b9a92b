"""What the models for results that are not Gaussian share: a choice of the prior under them."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from bayeszoo.models.columns import Columns, by_column, count_parameters
from bayeszoo.models.kernels import Linear, kernel_named
from bayeszoo.models.process import Process


@dataclass(frozen=True, kw_only=True)
class LatentModel:
    """The base class of `RateGP`, `CountGP` and `RobustGP`, and of a likelihood of your own.

    A subclass writes `__call__`, in which `self.process(x, columns).latent("f")` gives the
    function's values. It may set `level`, the standard deviation of the function's constant. If
    its results cannot be scaled, as counts cannot, it sets `scales_results` to False.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
    """

    kernel: str = "matern52"
    base: Any = None

    level: ClassVar[float] = 1.0
    scales_results: ClassVar[bool] = True

    def __post_init__(self) -> None:
        kernel_named(self.kernel)  # a wrong name is an error now, and not at the first ask
        if self.base is not None and (isinstance(self.base, type) or not callable(self.base)):
            raise TypeError(
                "`base` is a model with `.process`, such as models.AdditiveGP(), or a function "
                f"(x, columns=None) -> Process, but it is {self.base!r}."
            )
        if self.base is not None and self.kernel != LatentModel.kernel:
            raise ValueError("Give `kernel` or `base`, not both: the base has its own kernel.")

    @property
    def scaling(self) -> Any:
        """That of the base, if it has one."""
        return getattr(self.base, "scaling", None) if self.scales_results else None

    @property
    def direction(self) -> Any:
        """That which the base has learned, if it has."""
        # A model that calls `getattr` may read anything, so it would be traced again at every ask.
        return self.base.direction if hasattr(self.base, "direction") else None

    @property
    def space(self) -> Any:
        """The space that defines the base's columns, if it has its own."""
        return getattr(self.base, "space", None)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over f: a constant ~ N(0, level^2), plus the base or else a plain GP.

            log(amplitude) ~ N(0, 0.8^2),     log(lengthscale_i) ~ N(log(sqrt(d) / 3), 1)

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: The parameter of each column; None if each has one.
        """
        if self.base is not None:
            part = self.base.process if hasattr(self.base, "process") else self.base
            f = part(x, columns)
            if not isinstance(f, Process):
                raise TypeError(f"`base` must give a Process, but {self.base!r} gave {f!r}.")
            if self.direction == "maximize" and not self.scales_results:
                f = -f  # a learned base predicts a loss, but these results keep their sign
            return f + Process(Linear(self.level**2), jnp.ones(len(x)))
        d = count_parameters(x, columns)
        prior = dist.LogNormal(math.log(math.sqrt(d) / 3), 1.0)
        lengthscale = numpyro.sample("lengthscale", prior.expand([d]).to_event(1))
        amplitude = numpyro.sample("amplitude", dist.LogNormal(0.0, 0.8))
        kernel = kernel_named(self.kernel)(by_column(lengthscale, columns), amplitude**2)
        return Process(kernel + self.level**2, x)
