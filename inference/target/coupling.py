"""Predictions from a model whose rows depend on each other, as through `x - x.mean(0)`.

Run on new points, such a model would take its summaries from those, and a prediction would depend
on what else was asked for. So the summaries are taken from the data that it was fitted to.
Where that does not help, as with a running sum, there is no one prediction to give.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from jax.interpreters.partial_eval import dce_jaxpr

from bayeszoo.inference.target.data import Rows, take

R = TypeVar("R")

# Predictions that differ by this share of their range are equal but for rounding.
ROUNDING = 1e-6
# Those that differ by this share are equal but for the error of a numerical solver.
SOLVER_ERROR = 1e-3

DEPENDS_ON_OTHER_ROWS = (
    "The model's value at a row depends on which other rows it is run with, or on their order, so "
    "it has no one prediction at a point. Solve an ODE for each row alone with `jax.vmap`, or sort "
    "the times inside the model with `jnp.argsort` and undo that afterwards. Pass a running total "
    "or a run's number as a parameter, or through `info`."
)


class DifferentSteps(Exception):
    """The function computes in another way for another number of rows."""


def are_same(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    """Whether two predictions, each a mean and a variance along its first axis, agree.

    The tolerance is a share of the means' range. Level means have a small part of their size.
    """
    with np.errstate(invalid="ignore"):
        first, second = (np.stack([mean, np.sqrt(variance)]) for mean, variance in (first, second))
    means, size = first[0][np.isfinite(first[0])], np.abs(first[np.isfinite(first)]).max(initial=0)
    scale = (np.ptp(means) if len(means) else 0) + SOLVER_ERROR * size
    return np.allclose(first, second, rtol=0, atol=tolerance * scale, equal_nan=True)


def with_summaries_of(function: Callable[[Rows], R], old: Rows, new: Rows) -> R:
    """`function(new)`, with each intermediate value that has no axis of rows from `function(old)`.

    Those are the values whose shape is the same in both. Every axis of the result runs over rows.
    """
    count, seen = len(new.x), max(len(old.x), 2)  # an axis of length one broadcasts differently
    size = next(size for size in (count, count + 1, count + 2) if size not in (1, seen))
    old, new = (take(rows, jnp.arange(n) % len(rows.x)) for rows, n in ((old, seen), (new, size)))
    first, (second, shapes) = (
        jax.make_jaxpr(function)(old),
        jax.make_jaxpr(function, return_shape=True)(new),
    )
    outputs, _ = _evaluate(second, jax.tree.leaves(new), _evaluate(first, jax.tree.leaves(old))[1])
    trimmed = [output[(slice(count),) * output.ndim] for output in outputs]
    found: R = jax.tree.unflatten(jax.tree.structure(shapes), trimmed)
    return found


class _Step(NamedTuple):
    primitive: Any
    operands: list[Any]
    inner: "list[_Step] | None"  # the steps of a jitted function


def _evaluate(
    closed: Any, arguments: list[Any], donor: list[_Step] | None = None
) -> tuple[list[Any], list[_Step]]:
    """A jaxpr's outputs, and its steps. The donor's operands replace those of equal shape."""
    jaxpr, steps = closed.jaxpr, []
    if donor is not None and not _has_same_steps(closed, donor):
        raise DifferentSteps
    variables = [*jaxpr.constvars, *jaxpr.invars]
    values = dict(zip(variables, [*closed.consts, *arguments], strict=True))

    def read(variables: list[Any]) -> list[Any]:
        return [v.val if isinstance(v, Literal) else values[v] for v in variables]

    for index, step in enumerate(jaxpr.eqns):
        own, inner = read(step.invars), donor[index].inner if donor else None
        if donor and len(donor[index].operands) == len(own):
            pairs = zip(donor[index].operands, own, strict=True)
            own = [old if jnp.shape(old) == jnp.shape(new) else new for old, new in pairs]
        body = step.params["jaxpr"] if step.primitive.name == "jit" else None
        if body is not None and (inner is None or _has_same_steps(body, inner)):
            results, inner = _evaluate(body, own, inner)
        else:
            results = step.primitive.bind(*own, **step.primitive.get_bind_params(step.params))
            results = results if step.primitive.multiple_results else [results]
        steps.append(_Step(step.primitive, own, inner))
        values.update(zip(step.outvars, results, strict=True))
    return read(jaxpr.outvars), steps


def _has_same_steps(closed: Any, steps: list[_Step]) -> bool:
    return [step.primitive for step in closed.jaxpr.eqns] == [step.primitive for step in steps]


def reads(function: Callable[[Any], Any], argument: Any) -> bool:
    """Whether any output is computed from the argument, whatever its value may be."""
    _, is_used = dce_jaxpr(jax.make_jaxpr(function)(argument).jaxpr, used_outputs=True)
    return any(is_used)


def reads_summary(function: Callable[[Rows], Any], rows: Rows, count: int) -> bool:
    """Whether any output is computed from a value that comes from the rows, but has no such axis.

    There are `count` rows, which is a large prime. Our kernels measure from the first row, which
    changes nothing, and say so with `stop_gradient`.
    """
    jaxpr = jax.make_jaxpr(function)(rows).jaxpr
    summaries = [value for value in _reached(jaxpr, jaxpr.invars) if value.aval.size % count]
    return _touches(jaxpr.outvars, _reached(jaxpr, summaries, barrier="stop_gradient"))


def _reached(jaxpr: Any, sources: list[Any], barrier: str | None = None) -> set[Any]:
    reached = set(sources)
    for step in jaxpr.eqns:
        if step.primitive.name == barrier:
            reached.difference_update(step.outvars)
        elif _touches(step.invars, reached):
            reached.update(step.outvars)
    return reached


def _touches(variables: list[Any], reached: set[Any]) -> bool:
    return any(not isinstance(v, Literal) and v in reached for v in variables)
