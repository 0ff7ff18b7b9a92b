"""A model made ready for compiled code: how to call it, its traces, and its density."""

import inspect
import math
import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_sample

from bayeszoo.inference.target.coupling import DEPENDS_ON_OTHER_ROWS
from bayeszoo.inference.target.data import Data, Rows
from bayeszoo.inference.target.observed import Observed
from bayeszoo.inference.target.outcomes import Focus, site_of, takes_y
from bayeszoo.inference.target.recognition import observe
from bayeszoo.inference.target.reparam import recentre
from bayeszoo.inference.target.sites import Coupling, Site, Sites, Trace, is_latent
from bayeszoo.models.latent import WHITE, Whitened
from bayeszoo.models.partitions import PartitionPrior, UniformPartition

Model = Callable[..., Any]
Strategy = Callable[[Site], Any]  # as NumPyro's `init_to_median`
Functions = Callable[[str, Whitened], Array]  # a latent GP's values, from its site's name and prior


class Draw(NamedTuple):
    """One value of every latent, or many along a leading axis."""

    position: Any  # the continuous sites, unconstrained and end to end; the latent GPs come last
    discrete: dict[str, Any]


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Opaque:
    """A model that is no pytree. It shares compiled code with those of the very same parts."""

    model: Model

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.model(*args, **kwargs)

    @cached_property
    def _parts(self) -> tuple[list[Any], Any]:
        """A function is its own one part. A wrapper that each ask makes anew has that function."""
        return jax.tree.flatten(self.model)

    def __hash__(self) -> int:
        return hash(tuple(map(id, self._parts[0])))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Opaque) or self._parts[1] != other._parts[1]:
            return False
        return all(map(operator.is_, self._parts[0], other._parts[0]))


def named_arguments(model: Model) -> tuple[str, ...]:
    """Which of `params` and `info` the model takes, unless `functools.partial` has bound them."""
    declared = list(inspect.signature(model).parameters)[2 if takes_y(model) else 1 :]
    bound = model.keywords if isinstance(model, partial) else {}
    return tuple(name for name in ("params", "info") if name in declared and name not in bound)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A pytree, so that it is an argument of compiled functions and never a closure."""

    model: Model
    columns: tuple[int, ...] | None = field(metadata={"static": True})
    takes: tuple[str, ...] = field(default=(), metadata={"static": True})
    sites: Sites = field(default=Sites(), metadata={"static": True})
    version: Hashable = field(default=None, metadata={"static": True})  # see `versions.py`

    @classmethod
    def wrap(cls, model: Model, columns: tuple[int, ...] | None) -> "Target":
        """A target whose sites are not known yet; `checks.prepare` gives a complete one."""
        leaves = jax.tree.leaves(model)
        is_pytree = all(isinstance(leaf, Array | np.ndarray | np.number | float) for leaf in leaves)
        columns = columns if "columns" in inspect.signature(model).parameters else None
        return cls(model if is_pytree else _Opaque(model), columns, named_arguments(model))

    @property
    def function(self) -> Model:
        """The model as it was given."""
        return self.model.model if isinstance(self.model, _Opaque) else self.model

    @property
    def focus(self) -> Focus | None:
        """The model, if it is the view of one of several outcomes."""
        return self.function if isinstance(self.function, Focus) else None

    @property
    def place(self) -> int:
        """Which of the model's outcomes it is, from 0. Each needs random numbers of its own."""
        return self.focus.place if self.focus else 0

    def needed(self, rows: Rows) -> Rows:
        """Those rows without what the model does not take, and with counts as integers."""
        params = rows.params if "params" in self.takes else {}
        info = rows.info if "info" in self.takes else {}
        y = rows.y
        if self.sites.counts and y is not None and np.all(y == np.round(y)):
            y = y.astype(int)
        return Rows(rows.x, y, params, info)

    def check_noise(self, noise: np.ndarray) -> None:
        """Raise if some noise is known, as in `Data`, and the model cannot use it."""
        if np.any(noise >= 0) and not self.sites.observed.gaussian:
            raise ValueError(
                'Known noise needs a Gaussian "y": a GaussianProcess, a joint normal or a Normal.'
            )

    def check_any_order(self) -> None:
        """Raise unless the rows may come in any order, as a study's results and candidates do."""
        if self.sites.coupling is Coupling.ORDER:
            raise ValueError(DEPENDS_ON_OTHER_ROWS)

    def call(self, rows: Rows) -> None:
        named = {name: getattr(rows, name) for name in self.takes}
        self.model(rows.x, rows.y, **named, **({"columns": self.columns} if self.columns else {}))

    def prior_trace(self, key: Array, rows: Rows, strategy: Strategy = init_to_sample) -> Trace:
        """Run the model on a draw from its prior, or on the start that `strategy` gives."""
        return _run(self.call, key, lambda site: start_of(site, strategy), rows)

    def given_trace(self, values: Mapping[str, Array], rows: Rows) -> Trace:
        """Run the model with those values for its latents."""
        return _run(self.call, None, lambda site: values.get(site["name"]), rows)

    def trace(self, draw: Draw, data: Data, functions: Functions | None = None) -> Trace:
        """Run the model on the data under `draw`. A continuous site gets a "log_jacobian"."""
        return self.trace_at(draw, data.rows, functions, data.guides)

    def trace_at(
        self,
        draw: Draw,
        rows: Rows,
        functions: Functions | None,
        guides: Mapping[str, Array] | None = None,
    ) -> Trace:
        """The same at any rows. `functions` overrules the draw's latent GPs."""
        free, overruled = self.unravel(draw.position), {}

        def fill(site: Site) -> Any:
            name = site["name"]
            if functions is not None and name in self.sites.processes:
                overruled[name.removesuffix(WHITE)] = functions(name, site["fn"])
                return jnp.zeros(len(rows.x))
            if name not in free:
                return overruled.get(name, draw.discrete.get(name))
            value, log_jacobian = constrain(site, free[name], guides or {})
            if name in self.sites.processes:
                site["log_jacobian"] = log_jacobian
            return value

        trace = _run(self.call, None, fill, rows)
        for name, _ in self.sites.continuous:  # only now, since `fill` may run inside a `scan`
            trace[name]["log_jacobian"] = constrain(trace[name], free[name], {})[1]
        return trace

    def observed(self, trace: Trace) -> Observed:
        """The site "y" of a trace."""
        return observe(trace[self.sites.y]["fn"])

    def log_terms(self, trace: Trace, data: Data) -> dict[str, Array]:
        """What each site adds to the log density, not yet summed over its own entries."""
        terms = {}
        for name, site in trace.items():
            if site["type"] == "sample":
                if name == self.sites.y:
                    told = data._replace(rows=data.rows._replace(y=site["value"]))
                    term = self.observed(trace).log_density(told)
                else:
                    term = site["fn"].log_prob(site["value"])
                term = term if site["scale"] is None else site["scale"] * term
                has_jacobian = "log_jacobian" in site
                terms[name] = jnp.sum(term) + site["log_jacobian"] if has_jacobian else term
        for name in data.others:
            if site := trace.get(site_of(name), {}):
                term = observe(site["fn"]).log_density(data.of(name))
                terms[site_of(name)] = term if site["scale"] is None else site["scale"] * term
        return terms

    def log_likelihood(self, trace: Trace, data: Data) -> Array:
        """The sum over every observed site and factor."""
        terms = self.log_terms(trace, data)
        return jnp.sum(jnp.stack([jnp.sum(terms[n]) for n in terms if not is_latent(trace[n])]))

    def log_density(self, data: Data, draw: Draw, inverse_temperature: Any = 1.0) -> Array:
        """log prior + inverse_temperature * log p(y | latents), in unconstrained coordinates."""
        data = data._replace(guides={n: inverse_temperature * g for n, g in data.guides.items()})
        terms = {n: jnp.sum(t) for n, t in self.log_terms(self.trace(draw, data), data).items()}
        likelihood = sum(terms.pop(name) for name in (self.sites.y, *map(site_of, data.others)))
        total = inverse_temperature * likelihood + sum(terms.values())
        return jnp.where(jnp.isnan(total), -jnp.inf, total)  # a failed Cholesky is a rejection

    def unravel(self, position: Any) -> dict[str, Any]:
        """Each continuous site's part of a position, along its last axis."""
        parts, offset, batch = {}, 0, position.shape[:-1]
        for name, shape in self.sites.continuous:
            parts[name] = position[..., offset : offset + math.prod(shape)].reshape(batch + shape)
            offset += math.prod(shape)
        rows = (position.shape[-1] - offset) // max(len(self.sites.processes), 1)
        for index, name in enumerate(self.sites.processes):
            parts[name] = position[..., offset + index * rows : offset + (index + 1) * rows]
        return parts

    def draw_of(self, trace: Trace) -> Draw:
        """The draw that gives a trace's latents, on data with no guides."""
        sites = [trace[name] for name in self.sites.smooth]
        free = [jnp.ravel(biject_to(site["fn"].support).inv(site["value"])) for site in sites]
        discrete = {name: trace[name]["value"] for name in self.sites.discrete}
        return Draw(jnp.concatenate([jnp.zeros(0), *free]), discrete)


def constrain(site: Site, free: Array, guides: Mapping[str, Array]) -> tuple[Array, Array]:
    """A continuous site's value at an unconstrained one, and the map's log Jacobian."""
    if site["name"] in guides:
        return recentre(site["fn"], guides[site["name"]], free)
    transform = biject_to(site["fn"].support)
    value = transform(free)
    return value, jnp.sum(transform.log_abs_det_jacobian(free, value))


def start_of(site: Site, strategy: Strategy = init_to_sample) -> Any:
    """A latent site's first value. A partition prior that cannot be drawn from starts anywhere."""
    if not is_latent(site):
        return None
    if isinstance(fn := site["fn"], PartitionPrior) and type(fn).sample is PartitionPrior.sample:
        return UniformPartition(*fn.event_shape).sample(site["kwargs"]["rng_key"])
    return strategy(site)


def _run(call: Callable[[Rows], None], key: Array | None, fill: Strategy, rows: Rows) -> Trace:
    model = call if key is None else handlers.seed(call, key)
    return dict(handlers.trace(handlers.substitute(model, substitute_fn=fill)).get_trace(rows))
