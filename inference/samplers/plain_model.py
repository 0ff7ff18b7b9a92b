"""A target and its data as a plain NumPyro model with no arguments, which any kernel can sample.

The model's own sites keep their names. Where a kernel could not serve one as it is, the kernel
sees a stand-in, and the model still gets its own value.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.primitives import Messenger

from bayeszoo.inference.target.data import Data
from bayeszoo.inference.target.outcomes import OUTCOME, site_of
from bayeszoo.inference.target.recognition import observe, unwrap
from bayeszoo.inference.target.sites import Site
from bayeszoo.inference.target.target import Draw, Target, constrain
from bayeszoo.models.partitions import PartitionPrior, UniformPartition


class PlainModel(Messenger):
    """The handler that swaps the stand-ins in and out."""

    def __init__(self, target: Target, data: Data) -> None:
        self.target, self.data, self.listed = target, data, dict(target.sites.enumerable)
        super().__init__(lambda: target.call(data.rows))

    def process_message(self, site: Site) -> None:
        for other in self.data.others if site["type"] == OUTCOME else ():
            if site["name"] == site_of(other):
                term = observe(site["fn"]).log_density(self.data.of(other))
                site.update(type="sample", fn=_Term((), term))
                return
        if site["type"] != "sample":
            return
        name, fn, sites = site["name"], site["fn"], self.target.sites
        if name == sites.y:  # with known noise, and without the padding
            told = self.data._replace(rows=self.data.rows._replace(y=site["value"]))
            site["fn"] = _Term((), observe(fn).log_density(told))
        elif name in sites.partitions:
            site["fn"] = _Startable(fn)
        elif name in self.listed:  # DiscreteGibbs knows only the values 0 to K - 1
            values = jnp.array(self.listed[name])
            logits = jax.vmap(unwrap(fn).log_prob, out_axes=-1)(values)
            site["fn"] = dist.Categorical(
                logits=jnp.broadcast_to(logits, (*fn.shape(), len(values)))
            )
            site["infer"] = {}
        elif name in self.data.guides or (name in sites.smooth and self._gibbs_refuses(fn)):
            shape = dist.biject_to(fn.support).inverse_shape(fn.shape())
            site["fn"], site["own_fn"] = _Term(tuple(shape)), fn

    def postprocess_message(self, site: Site) -> None:
        """This runs after a trace has recorded the stand-in's value."""
        if "own_fn" in site:
            own = site | {"fn": site["own_fn"]}
            site["value"], log_jacobian = constrain(own, site["value"], self.data.guides)
            site["fn"].term = jnp.sum(own["fn"].log_prob(site["value"])) + log_jacobian
        elif site["type"] == "sample" and site["name"] in self.listed:
            site["value"] = jnp.array(self.listed[site["name"]])[site["value"]]

    def values_of(self, draw: Draw) -> dict[str, Array]:
        """A draw as a kernel's `z`."""
        indices = {
            name: jnp.searchsorted(jnp.array(values), draw.discrete[name]).astype(int)
            for name, values in self.listed.items()
        }
        return self.target.unravel(draw.position) | draw.discrete | indices

    def draw_of(self, z: dict[str, Array]) -> Draw:
        """The inverse of `values_of`."""
        free = [jnp.ravel(z[name]) for name in self.target.sites.smooth]
        discrete = {name: z[name] for name in self.target.sites.partitions}
        discrete |= {name: jnp.array(values)[z[name]] for name, values in self.listed.items()}
        return Draw(jnp.concatenate([jnp.zeros(0), *free]), discrete)

    def _gibbs_refuses(self, fn: dist.Distribution) -> bool:
        """It takes no support whose bounds are arrays, since they might depend on other sites."""
        has_arrays = any(
            not isinstance(bound, int | float) for bound in jax.tree.leaves(fn.support)
        )
        return has_arrays and bool(self.target.sites.discrete)


class _Term(dist.Distribution):
    """Real numbers, whose log density at the traced value is worked out by the handler."""

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = dist.constraints.real

    def __init__(self, shape: tuple[int, ...], term: Array | None = None) -> None:
        self.term = term
        super().__init__(batch_shape=shape)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return jax.random.normal(key, sample_shape + self.batch_shape)

    def log_prob(self, value: Array) -> Array | None:
        return self.term


class _Startable(PartitionPrior):
    """A partition prior that can be drawn from, if only for a start."""

    def __init__(self, prior: PartitionPrior) -> None:
        self.prior = prior
        super().__init__(*prior.event_shape)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return UniformPartition(*self.event_shape).sample(key, sample_shape)

    def log_prob(self, value: Array) -> Array:
        return jnp.asarray(self.prior.log_prob(value))
