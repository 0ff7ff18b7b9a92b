"""A Gaussian process for rates: so many successes of so many attempts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import jax
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.tree_util import register_static

from bayeszoo.models import Columns, LatentModel, observe


@register_static
@dataclass(frozen=True, kw_only=True)
class RateGP(LatentModel):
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
    scales_results: ClassVar[bool] = False

    def __call__(
        self,
        x: Array,
        y: Array | None = None,
        *,
        info: Mapping[str, Array],
        columns: Columns = None,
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
        observe(dist.Binomial(attempts, logits=f), x, y)
