"""A model made ready for compiled code: its sites sorted by sampler, and its density."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_sample

from bayeszoo.inference.data import Data
from bayeszoo.inference.observed import Observed, Pointwise, observe, unwrap
from bayeszoo.inference.runtime import as_key, jit_for_rare_use
from bayeszoo.models.partitions import PartitionPrior, UniformPartition

Model = Callable[..., Any]
Site = dict[str, Any]
Trace = dict[str, Site]


class Draw(NamedTuple):
    """One value of every latent, or many along a leading axis."""

    position: Any  # the continuous sites, unconstrained and end to end
    discrete: dict[str, Any]


class Sites(NamedTuple):
    """The latent sites, by the sampler that each gets."""

    continuous: tuple[tuple[str, tuple[int, ...]], ...] = ()  # with unconstrained shapes
    partitions: tuple[str, ...] = ()
    enumerable: tuple[tuple[str, tuple[int, ...]], ...] = ()  # with the values of an element
    observed: type[Observed] = Pointwise  # the kind of "y"

    @property
    def discrete(self) -> tuple[str, ...]:
        return self.partitions + tuple(name for name, _ in self.enumerable)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Opaque:
    """A model that is no pytree. It shares compiled code with itself alone."""

    model: Model

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.model(*args, **kwargs)

    def __hash__(self) -> int:
        return id(self.model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Opaque) and other.model is self.model


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A pytree, so that it is an argument of compiled functions and never a closure."""

    model: Model
    columns: tuple[int, ...] | None = field(metadata={"static": True})
    sites: Sites = field(default=Sites(), metadata={"static": True})

    @classmethod
    def wrap(cls, model: Model, columns: tuple[int, ...] | None) -> "Target":
        """A target whose sites are not known yet; `checks.prepare` gives a complete one."""
        leaves = jax.tree.leaves(model)
        is_pytree = all(isinstance(leaf, Array | np.ndarray | np.number | float) for leaf in leaves)
        wanted = "columns" in inspect.signature(model).parameters
        return cls(model if is_pytree else _Opaque(model), columns if wanted else None)

    def call(self, x: Array, y: Array | None) -> None:
        self.model(x, y, **({} if self.columns is None else {"columns": self.columns}))

    def prior_trace(self, key: Array, x: Array) -> Trace:
        """Run the model on a draw from its prior."""

        def start(site: Site) -> Any:
            fn = site.get("fn")
            if isinstance(fn, PartitionPrior) and type(fn).sample is PartitionPrior.sample:
                return UniformPartition(*fn.event_shape).sample(site["kwargs"]["rng_key"])
            return init_to_sample(site) if is_latent(site) else None

        model = handlers.substitute(handlers.seed(self.call, key), substitute_fn=start)
        return dict(handlers.trace(model).get_trace(x, jnp.full(len(x), 0.5)))

    def trace(self, draw: Draw, x: Array, y: Array | None = None) -> Trace:
        """Run the model under `draw`. A continuous site also records its "log_jacobian"."""
        free, offset = {}, 0
        for name, shape in self.sites.continuous:
            free[name] = draw.position[offset : offset + math.prod(shape)].reshape(shape)
            offset += math.prod(shape)

        def fill(site: Site) -> Any:
            if site["name"] not in free:
                return draw.discrete.get(site["name"])
            transform = biject_to(site["fn"].support)
            value = transform(free[site["name"]])
            site["log_jacobian"] = transform.log_abs_det_jacobian(free[site["name"]], value)
            return value

        model = handlers.substitute(self.call, substitute_fn=fill)
        return dict(handlers.trace(model).get_trace(x, jnp.full(len(x), 0.5) if y is None else y))

    def observed(self, draw: Draw, x: Array) -> Observed:
        """The site "y" at `x`."""
        return observe(self.trace(draw, x)["y"]["fn"])

    def log_density(
        self, draw: Draw, data: Data, inverse_temperature: Array | float = 1.0
    ) -> Array:
        """log prior + inverse_temperature * log likelihood, in unconstrained coordinates."""
        terms = log_terms(self.trace(draw, data.x, data.y), data)
        total = inverse_temperature * terms.pop("y") + sum(terms.values())
        return jnp.where(jnp.isnan(total), -jnp.inf, total)  # a failed Cholesky is a rejection

    def values(self, draw: Draw, x: Array) -> dict[str, Array]:
        """The latent and deterministic sites, in the model's own units."""
        sites = self.trace(draw, x).items()
        return {n: s["value"] for n, s in sites if is_latent(s) or s["type"] == "deterministic"}


def is_latent(site: Site) -> bool:
    return bool(site["type"] == "sample" and not site["is_observed"])


def log_terms(trace: Trace, data: Data) -> dict[str, Array]:
    """What each site adds to the log density."""
    terms = {}
    for name, site in trace.items():
        if site["type"] == "sample":
            if name == "y":
                term = observe(site["fn"]).log_density(data)
            else:
                term = site["fn"].log_prob(site["value"])
            scale = 1.0 if site["scale"] is None else site["scale"]
            terms[name] = jnp.sum(scale * term) + jnp.sum(site.get("log_jacobian", 0.0))
    return terms


def sort_sites(trace: Trace) -> Sites:
    """Choose a sampler for each latent site."""
    continuous, partitions, enumerable = [], [], []
    for name, site in trace.items():
        if not is_latent(site):
            continue
        fn = site["fn"]
        if isinstance(fn, PartitionPrior):
            partitions.append(name)
        elif not fn.support.is_discrete:
            continuous.append((name, tuple(biject_to(fn.support).inverse_shape(fn.shape()))))
        elif unwrap(fn).has_enumerate_support:
            support = unwrap(fn).enumerate_support(expand=False)
            enumerable.append((name, tuple(np.ravel(support).tolist())))
        else:
            raise ValueError(
                f"Site {name!r} is discrete, but its values cannot be listed, so it has no "
                "sampler. Use a Categorical or a DiscreteUniform, or one site for each partition."
            )
    kind = type(observe(trace["y"]["fn"]))
    return Sites(tuple(continuous), tuple(partitions), tuple(enumerable), kind)


@jit_for_rare_use
def _prior_draw(target: Target, seed: Array, x: Array) -> Draw:
    trace = target.prior_trace(as_key(seed), x)
    free = [
        jnp.ravel(biject_to(trace[name]["fn"].support).inv(trace[name]["value"]))
        for name, _ in target.sites.continuous
    ]
    discrete = target.sites.discrete
    return Draw(jnp.concatenate([jnp.zeros(0), *free]), {n: trace[n]["value"] for n in discrete})


def prior_draws(target: Target, x: np.ndarray, count: int, rng: np.random.Generator) -> Draw:
    """Independent draws from the prior, stacked. One row of `x` is all that they need."""
    seeds = rng.integers(2**32, size=(count, 4), dtype=np.uint32)
    rows = np.repeat(x[:1], 2, axis=0)
    return Draw(*stack([_prior_draw(target, seed, rows) for seed in seeds]))


def stack(items: list[Any]) -> Any:
    """Like pytrees, joined along a new first axis, as NumPy."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *items)


def take(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stacked)
