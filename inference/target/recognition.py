"""Which kind of observed site a distribution makes.

Any joint distribution on the reals is taken for a normal, whoever wrote it, and rebuilt as one.
`own_and_rebuilt` lets a check refuse one whose density says otherwise.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints
from numpyro.distributions.transforms import AffineTransform, ComposeTransform, Transform

from bayeszoo.inference.target.joint import JointNormal, JointStudent, Process, Transformed
from bayeszoo.inference.target.observed import Distribution, Observed, Pointwise, PointwiseNormal
from bayeszoo.inference.target.truncated import with_exact_tails
from bayeszoo.models import process
from bayeszoo.models.gaussian_process import GaussianProcess

# A subclass with a density of its own is rebuilt too, and so is checked.
_KNOWN_DENSITIES = (
    GaussianProcess.log_prob,
    dist.MultivariateNormal.log_prob,
    dist.MultivariateStudentT.log_prob,
)


def observe(fn: Distribution) -> Observed:
    """The site with that distribution, as an object of its kind.

    A joint distribution of no known kind comes back as `Pointwise`, for the checks to refuse.
    """
    fn, mask = _unwrapped(fn)
    if isinstance(fn, dist.Normal):
        return PointwiseNormal(fn, mask)
    if not fn.event_shape:
        return Pointwise(with_exact_tails(fn), mask)
    base, transforms = _taken_apart(fn)
    if base.batch_shape or base.event_dim > 1 or not _is_on_the_reals(base):
        return Pointwise(fn, mask)
    base = _rebuilt(base)
    if not all(isinstance(each, AffineTransform) for each in transforms):
        if isinstance(base, dist.MultivariateStudentT):  # under `exp`, it has no mean
            return Pointwise(fn, mask)
        return Transformed(dist.TransformedDistribution(base, transforms), mask)
    for transform in transforms:
        base = _stretched(base, transform)
    if isinstance(base, GaussianProcess):
        return Process(base, mask)
    if isinstance(base, dist.MultivariateStudentT):
        return JointStudent(base, mask)
    return JointNormal(base, mask)


def own_and_rebuilt(fn: Distribution, values: Array) -> Array | None:
    """A joint distribution's own log density at each row of `values`, and that of its stand-in.

    Both leave its transforms out. None if it needs no stand-in.
    """
    base, _ = _taken_apart(unwrap(fn))
    if (rebuilt := _rebuilt(base)) is base:
        return None
    return jnp.stack([jax.vmap(each.log_prob)(values) for each in (base, rebuilt)])


def name_of(fn: Distribution) -> str:
    """What to call a distribution in a message."""
    base, transforms = _taken_apart(unwrap(fn))
    return " under ".join(type(each).__name__ for each in (base, *transforms))


def unwrap(fn: Distribution) -> Distribution:
    """The distribution inside what plates, masks, `expand` and `to_event` put around it."""
    return _unwrapped(fn)[0]


def _unwrapped(fn: Distribution) -> tuple[Distribution, Any]:
    mask: Any = True
    while isinstance(fn, dist.Independent | dist.ExpandedDistribution | dist.MaskedDistribution):
        if isinstance(fn, dist.MaskedDistribution):
            mask = mask & fn._mask  # noqa: SLF001  (NumPyro has no public name for it)
        fn = fn.base_dist
    return fn, mask


def _taken_apart(fn: Distribution) -> tuple[Distribution, list[Transform]]:
    """A distribution, and the last transforms of it that act on each row alone."""
    if type(fn).log_prob is not dist.TransformedDistribution.log_prob:
        return fn, []
    first, last = _flattened(fn.transforms), list[Transform]()
    while first and first[-1].domain.event_dim == first[-1].codomain.event_dim == 0:
        last.insert(0, first.pop())
    if not last:
        return fn, []
    return dist.TransformedDistribution(fn.base_dist, first) if first else fn.base_dist, last


def _flattened(transforms: list[Transform]) -> list[Transform]:
    nested = (_flattened(t.parts) if isinstance(t, ComposeTransform) else [t] for t in transforms)
    return [transform for parts in nested for transform in parts]


def _is_on_the_reals(fn: Distribution) -> bool:
    support = fn.support
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    return support is constraints.real


def _rebuilt(fn: Distribution) -> Distribution:
    """`fn` if its density is known, and else the normal that it would be if it were one.

    A normal's log density has the Hessian -C^-1, and at 0 the gradient C^-1 m.
    """
    if type(fn).log_prob in _KNOWN_DENSITIES:
        return fn
    if hasattr(type(fn), "covariance_matrix"):
        return dist.MultivariateNormal(fn.mean, fn.covariance_matrix)
    slope, origin = jax.grad(fn.log_prob), jnp.zeros(fn.event_shape)
    covariance = jnp.linalg.inv(-jax.jacrev(slope)(origin))
    return dist.MultivariateNormal(covariance @ slope(origin), (covariance + covariance.T) / 2)


def _stretched(fn: Distribution, affine: AffineTransform) -> Distribution:
    """The distribution of an affine function of each row, which is of the same family."""
    scale = jnp.broadcast_to(affine.scale, fn.event_shape)
    if isinstance(fn, GaussianProcess):
        f = process.Process(fn.kernel, fn.inputs, fn.loc) * scale + affine.loc
        return GaussianProcess(f.kernel, f.inputs, f.mean, noise=jnp.abs(scale) * fn.noise)
    if isinstance(fn, dist.MultivariateStudentT):
        tril = scale[:, None] * fn.scale_tril * jnp.sign(scale)  # whose diagonal stays positive
        return dist.MultivariateStudentT(fn.df, affine(fn.loc), tril)
    return dist.MultivariateNormal(affine(fn.mean), jnp.outer(scale, scale) * fn.covariance_matrix)
