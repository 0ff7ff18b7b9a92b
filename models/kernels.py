"""Covariance functions. A kernel is any callable `(a, b) -> matrix`; ours also add and multiply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bayeszoo.models.group_sums import Sides, sum_groups
from bayeszoo.models.partitions import canonical

KernelFunction = Callable[[Array, Array], Array]

# A GPU's default product keeps three digits of a float32, too few for a Cholesky factor.
_dot = partial(jnp.matmul, precision="highest")


class Kernel(ABC):
    """Gives a subclass `on`, and `+` and `*` with other kernels, plain functions and numbers."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    @abstractmethod
    def __call__(self, a: Array, b: Array) -> Array:
        """The `(n, m)` covariances between two sets of points.

        Args:
            a: `(n, columns)`.
            b: `(m, columns)`.
        """

    def on(self, columns: Sequence[int]) -> "Kernel":
        """The same kernel, seeing only some columns of its inputs.

        Args:
            columns: Their positions.
        """
        places = np.asarray(columns).reshape(-1)
        if places.dtype.kind not in "iu" or not len(places):
            raise ValueError(f"`on` takes columns by position, such as [0, 2], not {columns!r}.")
        return _OnColumns(self, places)

    def __add__(self, other: KernelFunction | ArrayLike) -> "Kernel":
        return _Combined(jnp.add, self, other)

    def __mul__(self, other: KernelFunction | ArrayLike) -> "Kernel":
        return _Combined(jnp.multiply, self, other)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class _Combined(Kernel):
    operation: Callable[[ArrayLike, ArrayLike], Array]
    left: Kernel
    right: KernelFunction | ArrayLike

    def __call__(self, a: Array, b: Array) -> Array:
        right = self.right(a, b) if callable(self.right) else self.right
        return self.operation(self.left(a, b), right)


@dataclass(frozen=True, eq=False)
class _OnColumns(Kernel):
    kernel: Kernel
    columns: np.ndarray

    def __call__(self, a: Array, b: Array) -> Array:
        width = _rows(a).shape[1]
        if self.columns.max() >= width or self.columns.min() < -width:  # JAX would clamp them
            raise ValueError(
                f"A kernel is on the columns {self.columns.tolist()}, but its inputs have {width}."
            )
        own = _rows(a)[:, self.columns]
        return self.kernel(own, own if b is a else _rows(b)[:, self.columns])


@dataclass(frozen=True, eq=False)
class Linear(Kernel):
    """Linear functions with normal weights: `variance * a . b`.

    Args:
        variance: The weights' variance: one, or one a column.
    """

    variance: ArrayLike = 1.0

    def __call__(self, a: Array, b: Array) -> Array:
        return _dot(_rows(a) * self.variance, _rows(b).T)


@dataclass(frozen=True, eq=False)
class Stationary(Kernel):
    """`variance * profile(r^2)`, with `r = |(a - b) / lengthscale|`.

    Args:
        lengthscale: One, or one a column.
        variance: The function's variance at any point.
    """

    lengthscale: ArrayLike = 1.0
    variance: ArrayLike = 1.0

    # At a kink, a root would turn rounding of 1e-16 between equal points into 1e-8.
    has_kink: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def profile(squared_distance: Array) -> Array:
        """The correlation between two points.

        Args:
            squared_distance: r^2, in lengthscales, of any shape.
        """

    def __call__(self, a: Array, b: Array) -> Array:
        a, b = scaled(a, self.lengthscale), scaled(b, self.lengthscale)
        return self.profile(_squared_distances(a, b, exact_zeros=self.has_kink)) * self.variance


class RBF(Stationary):
    """Very smooth functions: `variance * exp(-r^2 / 2)`, with r the distance in lengthscales.

    Args:
        lengthscale: One, or one a column.
        variance: The function's variance at any point.
    """

    @staticmethod
    def profile(squared_distance: Array) -> Array:
        return jnp.exp(-squared_distance / 2)


@dataclass(frozen=True, eq=False)
class RationalQuadratic(Kernel):
    """Smooth functions that vary on many scales: `variance * (1 + r^2 / (2 alpha))^-alpha`.

    Args:
        lengthscale: One, or one a column. r is the distance in those.
        variance: The function's variance at any point.
        alpha: The smaller, the wider the mix of scales. At infinity it is `RBF`.
    """

    lengthscale: ArrayLike = 1.0
    variance: ArrayLike = 1.0
    alpha: ArrayLike = 1.0

    def __call__(self, a: Array, b: Array) -> Array:
        squares = _squared_distances(scaled(a, self.lengthscale), scaled(b, self.lengthscale))
        return jnp.exp(-jnp.log1p(squares / 2 / self.alpha) * self.alpha) * self.variance


class Matern12(Stationary):
    """Rough functions, with no derivative: `variance * exp(-|(a - b) / lengthscale|)`.

    Args:
        lengthscale: One, or one a column.
        variance: The function's variance at any point.
    """

    has_kink = True

    @staticmethod
    def profile(squared_distance: Array) -> Array:
        return jnp.exp(-_safe_root(squared_distance))


class Matern32(Stationary):
    """Functions with one derivative.

        variance * (1 + s) exp(-s),     s = sqrt(3) |(a - b) / lengthscale|

    Args:
        lengthscale: One, or one a column.
        variance: The function's variance at any point.
    """

    @staticmethod
    def profile(squared_distance: Array) -> Array:
        s = _safe_root(3 * squared_distance)
        return (1 + s) * jnp.exp(-s)


class Matern52(Stationary):
    """Functions with two derivatives.

        variance * (1 + s + s^2 / 3) exp(-s),     s = sqrt(5) |(a - b) / lengthscale|

    Args:
        lengthscale: One, or one a column.
        variance: The function's variance at any point.
    """

    @staticmethod
    def profile(squared_distance: Array) -> Array:
        s = _safe_root(5 * squared_distance)
        return (1 + s + s**2 / 3) * jnp.exp(-s)


def kernel_named(name: str) -> type[Stationary]:
    """The class that a model's option `kernel=` stands for.

    Args:
        name: "rbf", "matern32" or "matern52".
    """
    known = {"rbf": RBF, "matern32": Matern32, "matern52": Matern52}
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"The kernel must be one of {list(known)}, but it is {name!r}.")
    return known[name]


@dataclass(frozen=True, eq=False)
class Additive(Kernel):
    """A sum of stationary kernels, one for each group of a partition.

        sum over groups g of (sum of variance_i over g) * base(a_g, b_g)

    It does no work for an empty group, and a large matrix is differentiated in reverse mode only,
    which is what NUTS and SVI use. A `profile` that reads a latent gets plain array code instead.

    Args:
        partition: One group label for each parameter.
        lengthscale: One, or one a column.
        variance: One, or one a parameter. A group's variance is the sum of its members'.
        base: The kernel within a group: `RBF`, `Matern32`, `Matern52`, or a class with a static
            method `profile`, from the squared distance in lengthscales to the correlation.
        columns: The parameter of each column, if some parameters have several.
    """

    partition: Array | np.ndarray
    lengthscale: ArrayLike = 1.0
    variance: ArrayLike = 1.0
    base: type[Stationary] = RBF
    columns: Sequence[int] | None = None

    def __post_init__(self) -> None:
        base: Any = self.base
        is_stationary = isinstance(base, type) and issubclass(base, Stationary)
        is_overridden = is_stationary and base.__call__ is not Stationary.__call__
        if not hasattr(base, "profile") or isinstance(base, Stationary) or is_overridden:
            raise ValueError(
                f"Additive uses only the `profile` of its base, so it cannot use {base!r}. Pass a "
                "class such as `models.Matern52`, with no arguments; or a subclass that overrides "
                "the static method `profile(squared_distance)`, and not `__call__`."
            )

    def __call__(self, a: Array, b: Array) -> Array:
        is_folded = a is b and len(a) % 2 == 0
        a, b = scaled(a, self.lengthscale), scaled(b, self.lengthscale)
        labels = canonical(jnp.asarray(self.partition))
        is_plain = self.columns is None or list(self.columns) == list(range(len(labels)))
        owners = labels if is_plain else labels[jnp.array(self.columns)]
        if len(owners) != a.shape[1]:
            raise ValueError(
                f"The partition covers {len(owners)} columns, but the inputs have "
                f"{a.shape[1]}. Pass `columns` if a parameter has several."
            )
        members = (labels == jnp.arange(len(labels))[:, None]).astype(a.dtype)  # group, parameter
        variances = jnp.sum(members * self.variance, axis=1)
        mask, sides = _fold(a.T) if is_folded else (np.zeros((len(a), len(b)), bool), [(a.T, b.T)])
        found = sum_groups(self.base.profile, owners, mask, variances, sides)
        return _unfold(found) if is_folded else found


def _rows(x: Array) -> Array:
    return jnp.asarray(x).reshape(len(x), -1)


def scaled(x: Array, scale: ArrayLike, what: str = "lengthscale") -> Array:
    """`x / scale`, as a matrix with a row for each point.

    Args:
        x: The points.
        scale: One, or one a column.
        what: The scale's name, for the message if its shape is wrong.
    """
    x = _rows(x)
    if jnp.shape(scale) not in ((), (1,), x.shape[1:]):
        raise ValueError(
            f"Expected one {what}, or one for each of {x.shape[1]} columns, but got shape "
            f"{jnp.shape(scale)}."
        )
    return x / scale


def _fold(x: Array) -> tuple[np.ndarray, Sides]:
    """The pairs of a symmetric matrix, in half of its room. `x` is `(columns, n)`, with n even.

    The two diagonal blocks are symmetric too, so one square holds a triangle of each. Under it
    lies the block between them. Returns which entries the second of the sides gives, and those.
    """
    top, bottom = jnp.split(x, 2, axis=1)
    half = top.shape[1]
    is_second = np.vstack([~np.tri(half, dtype=bool), np.zeros((half, half), bool)])
    return is_second, [(x, top), (jnp.hstack([bottom, top]), bottom)]


def _unfold(folded: Array) -> Array:
    square, between = jnp.split(folded, 2)
    below = np.tri(len(square), dtype=bool)
    first, last = jnp.where(below, square, square.T), jnp.where(below, square.T, square)
    return jnp.block([[first, between.T], [between, last]])


def _squared_distances(a: Array, b: Array, exact_zeros: bool = False) -> Array:
    origin = lax.stop_gradient(b[:1])  # nearby, so that the expansion below loses few digits
    a, b = a - origin, b - origin
    squares = jnp.sum(a**2, axis=1)[:, None] + jnp.sum(b**2, axis=1)
    found = squares - _dot(2 * a, b.T)
    if exact_zeros:
        return jnp.where(found > 8 * np.finfo(found.dtype).eps * squares, found, 0.0)
    return found


def _safe_root(square: Array) -> Array:
    """A square root whose gradient is finite at zero."""
    return jnp.sqrt(jnp.maximum(square, 1e-14))
