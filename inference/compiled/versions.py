"""Which version of a model is in use, since a model may read variables that its author changes.

Checks and compiled code are kept by version, so an old version never stands in for a new one.
"""

import re
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from bayeszoo.inference.compiled.digests import digest_of_jaxpr
from bayeszoo.inference.compiled.variables import Variables
from bayeszoo.inference.runtime.numerics import notes
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.outcomes import OUTCOME
from bayeszoo.inference.target.sites import Site
from bayeszoo.inference.target.target import Target

# JAX remembers the trace of an inner `jit`, `scan` or `odeint`, with the variables that it read,
# but apart for each value of this context. So it is set to a digest of the model's variables. A new
# value for every trace would be simpler, but JAX never frees what it remembers.
_MEMORY = jax.make_user_context()

_MOST_TRACED = 256
_traced: dict[Hashable, bytes] = {}  # digests, by complete variables and the arguments' shapes


@dataclass(frozen=True)
class Version:
    """A digest of what a model computes, with every number that it reads from outside."""

    digest: bytes
    rows: Rows = field(compare=False, repr=False)  # those on which the digest was taken
    variables: bytes = field(compare=False, repr=False)  # a far quicker digest, and a rougher one

    @classmethod
    def of(cls, target: Target, rows: Rows) -> "Version":
        """The model as it is now. Nothing is computed, and the rows only give shapes.

        A trace takes as long as an ask, so it is spared where the variables tell the whole story.
        """
        variables, is_complete = Variables.of(target.function)
        leaves, structure = jax.tree.flatten((replace(target, version=None), rows))
        key = (variables, structure, *map(jax.typeof, leaves))
        if is_complete and key in _traced:
            return cls(_traced[key], rows, variables)
        try:
            with _MEMORY(variables), jax.disable_jit(False):
                # JAX would remember the trace of `computed`, but not that of a new `partial`.
                jaxpr = jax.make_jaxpr(partial(computed))(target, rows, 1.0)
        except Exception as error:  # the checks will meet it too, and explain it
            return cls(type(error).__name__.encode(), rows, variables)
        if len(_traced) >= _MOST_TRACED:
            _traced.clear()
        digest = digest_of_jaxpr(jaxpr)
        if Variables.of(target.function).digest == variables:  # an objective may be changing them
            _traced[key] = digest
        return cls(digest, rows, variables)


def tracing(target: Target) -> AbstractContextManager[Any]:
    """A context in which the model traces as the target's version. It raises if it would not.

    Within one call of ours, the quick digest stands in for a second trace.
    """
    if not isinstance(version := target.version, Version):
        return nullcontext()
    if (version, version.variables) in notes() and renewed(target) is target:
        return remembering(version)
    if (now := Version.of(target, version.rows)) != version:
        raise ValueError(
            "The model no longer computes what it did when it was fitted: a variable that it reads "
            "has changed, or it draws random numbers outside `numpyro.sample`. Set the variable "
            "back, or fit again. To keep several versions, bind each with `functools.partial`."
        )
    notes().add((now, now.variables))
    return remembering(now)


def remembering(version: object) -> AbstractContextManager[Any]:
    """The same, unchecked, for a version that has just been taken."""
    return _MEMORY(version.variables) if isinstance(version, Version) else nullcontext()


def identity(target: Target) -> str | None:
    """A text that stands for this very model in every process; None if only a trace can tell."""
    if not isinstance(target.version, Version):
        return None
    variables, is_complete = Variables.of(target.function)
    structure = re.sub("0x[0-9a-f]+", "", str(jax.tree.structure(target)))
    return f"{variables.hex()} {structure}" if is_complete else None


def renewed(target: Target) -> Target:
    """With the version that the model has now. It is quick enough to call for every result."""
    version = target.version
    if (
        not isinstance(version, Version)
        or Variables.of(target.function).digest == version.variables
    ):
        return target
    return replace(target, version=Version.of(target, version.rows))


def computed(target: Target, rows: Rows, anything: Array) -> list[Any]:
    """Each site's density or value, at stand-ins for the latents, which trace sooner than draws."""

    def stand_in(site: Site) -> Array:
        shape = site["fn"].shape(site["kwargs"].get("sample_shape", ()))
        return jnp.broadcast_to(_in_type_of(site, anything), shape)

    terms = []
    for site in target.prior_trace(jax.random.key(0), rows, stand_in).values():
        if site["type"] in ("sample", OUTCOME):
            terms += [site["fn"].log_prob(_in_type_of(site, site["value"])), site["scale"]]
        elif site["type"] == "deterministic":
            terms.append(site["value"])
    return terms


def _in_type_of(site: Site, value: Array) -> Array:
    return jnp.asarray(value, int if site["fn"].support.is_discrete else float)
