"""Latent GPs for results that are not Gaussian: rates, counts, and results with outliers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import parts
from bayeszoo.models.kernels import Linear
from bayeszoo.models.process import Process


@dataclass(frozen=True, kw_only=True)
class _Latent:
    kernel: str = "matern52"
    base: Any = None

    level: ClassVar[float]  # the deviation of the function's constant

    def __post_init__(self) -> None:
        parts.check_option("kernel", self.kernel, tuple(parts.KERNELS))
        if self.base is not None and (isinstance(self.base, type) or not callable(self.base)):
            raise TypeError(
                "`base` is a model with `.process`, such as models.AdditiveGP(), or a function "
                f"(x, columns=None) -> Process, but it is {self.base!r}."
            )
        if self.base is not None and self.kernel != _Latent.kernel:
            raise ValueError("Give `kernel` or `base`, not both: the base has its own kernel.")

    @property
    def space(self) -> Any:
        """The space that defines the base's columns, if it has its own."""
        return getattr(self.base, "space", None)

    def process(self, x: Array, columns: parts.Columns = None) -> Process:
        """The prior over f: a constant ~ N(0, level^2), plus the base or else a plain GP.

            log(amplitude) ~ N(0, 0.8^2),     log(lengthscale_i) ~ N(log(sqrt(d) / 3), 1)

        Args:
            x: The points in the unit cube, `(n, columns)`.
            columns: The parameter of each column; None if each has one.
        """
        if self.base is not None:
            f = getattr(self.base, "process", self.base)(x, columns)
            if not isinstance(f, Process):
                raise TypeError(f"`base` must give a Process, but {self.base!r} gave {f!r}.")
            return f + Process(Linear(self.level**2), jnp.ones(len(x)))
        d = parts.count_parameters(x, columns)
        prior = dist.LogNormal(math.log(math.sqrt(d) / 3), 1.0)
        lengthscale = parts.by_column(parts.sample_each("lengthscale", prior, d), columns)
        amplitude = numpyro.sample("amplitude", dist.LogNormal(0.0, 0.8))
        return Process(parts.KERNELS[self.kernel](lengthscale, amplitude**2) + self.level**2, x)


@register_static
@dataclass(frozen=True, kw_only=True)
class RateGP(_Latent):
    """So many successes of so many attempts. The rate is what is optimised and predicted.

        y ~ Binomial(attempts, rate),     logit(rate) = f(x)

    Tell the successes, as in `study.tell(trial, 37, info={"shown": 200})`.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
        total: The name under which `info` gives the attempts. None means one: pass or fail.
    """

    total: str | None = "shown"

    level: ClassVar[float] = 3.0

    def __call__(
        self,
        x: Array,
        y: Array | None = None,
        *,
        info: Mapping[str, Array],
        columns: parts.Columns = None,
    ) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: The successes, `(n,)`; None draws them.
            info: Holds the attempts, `(n,)`.
            columns: The parameter of each column; None if each has one.
        """
        f = self.process(x, columns).latent("f")
        numpyro.deterministic("objective", jax.nn.sigmoid(f))
        attempts = 1 if self.total is None else info[self.total]
        parts.observe(dist.Binomial(attempts, logits=f), x, y)


@register_static
@dataclass(frozen=True, kw_only=True)
class CountGP(_Latent):
    """Counts with no upper limit, such as defects or arrivals. Their mean is what is optimised.

        y ~ NegativeBinomial with mean m = exp(f(x)) and variance m + (dispersion * m)^2
        log(dispersion) ~ N(log(0.1), 1)

    With little dispersion it is a Poisson distribution.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
    """

    level: ClassVar[float] = 4.0

    def __call__(self, x: Array, y: Array | None = None, *, columns: parts.Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: The counts, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        f = self.process(x, columns).latent("f")
        dispersion = 1e-3 + numpyro.sample("dispersion", dist.LogNormal(math.log(0.1), 1.0))
        parts.observe(dist.NegativeBinomial2(jnp.exp(f), dispersion**-2), x, y)


@register_static
@dataclass(frozen=True, kw_only=True)
class RobustGP(_Latent):
    """Results of which a few are simply wrong, such as a misread instrument's.

        y ~ StudentT(3, f(x), 0.01 + noise),     log(noise) ~ N(log(0.05), 1)

    Args:
        kernel: "matern52", "matern32" or "rbf".
        base: In its place, the prior over f: a model with `.process`, or a part.
    """

    level: ClassVar[float] = 1.0

    @property
    def scaling(self) -> Any:
        """That of the base, if it has one."""
        return getattr(self.base, "scaling", None)

    @property
    def direction(self) -> Any:
        """That which the base has learned, if it has."""
        return getattr(self.base, "direction", None)

    def __call__(self, x: Array, y: Array | None = None, *, columns: parts.Columns = None) -> None:
        """The NumPyro model.

        Args:
            x: The points in the unit cube, `(n, columns)`.
            y: Their scaled results, `(n,)`; None draws them.
            columns: The parameter of each column; None if each has one.
        """
        f = self.process(x, columns).latent("f")
        noise = 0.01 + numpyro.sample("noise", dist.LogNormal(math.log(0.05), 1.0))
        parts.observe(dist.StudentT(3.0, f, noise), x, y)
