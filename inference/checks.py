"""Find the faults that would make a model fail silently, and say them in words."""

import inspect
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayeszoo.inference.data import Data, as_inputs, pad
from bayeszoo.inference.observed import observe
from bayeszoo.inference.runtime import jit_for_rare_use, numerics
from bayeszoo.inference.target import (
    Draw,
    Model,
    Sites,
    Target,
    Trace,
    is_latent,
    log_terms,
    prior_draws,
    sort_sites,
    take,
)

_ROWS, _PADDED_ROWS = 5, 7
_TRIES = 8  # a heavy-tailed prior may overflow now and then; a faulty model does so mostly
_passed: dict[Any, Sites] = {}


@numerics()
def check_model(
    model: Model, dim: int = 3, *, columns: tuple[int, ...] | None = None, x: Any = None
) -> None:
    """Raise a `ValueError` that explains what is wrong with `model`, if anything is.

    The model is run on random points of the unit cube in `dim` columns, or on rows of `x` if
    it expects other units. `fit` and `Study` do this themselves.

    Args:
        model: A NumPyro function `(x, y=None)`.
        dim: The number of columns, unless `x` is given.
        columns: The parameter of each column, for a model that asks for `columns`.
        x: Rows to try it on.
    """
    x = np.random.default_rng(0).random((_ROWS, dim)) if x is None else as_inputs(x)
    prepare(model, pad(x, np.zeros(len(x))), columns)


def prepare(model: Model, data: Data, columns: tuple[int, ...] | None) -> Target:
    """`model` as a target for `data`. It is checked the first time only."""
    x = data.x
    _check_signature(model)
    if columns is not None:
        columns = tuple(int(owner) for owner in columns)
        if len(columns) != x.shape[1] or set(columns) != set(range(max(columns) + 1)):
            raise ValueError(
                f"Expected `columns` to give each of {x.shape[1]} columns a parameter, numbered "
                f"from 0 without gaps, but got {columns}."
            )
    target = Target.wrap(model, columns)
    leaves, structure = jax.tree.flatten(target)
    key = (structure, tuple(map(np.shape, leaves)), x.shape[1])
    if key not in _passed:
        try:
            sites = _check_structure(target, x.shape[1])
            _check_numbers(replace(target, sites=sites), x[:_ROWS])
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            raise ValueError(
                "The model cannot be compiled: it hands a JAX array to Python's `if` or to NumPy. "
                "Use `jnp.where` and `jax.numpy` instead."
            ) from error
        _passed[key] = sites
    if np.any(data.noise >= 0) and not _passed[key].observed.gaussian:
        raise ValueError(
            'Known noise needs a Gaussian "y": a GaussianProcess, MultivariateNormal or Normal.'
        )
    return replace(target, sites=_passed[key])


def _check_signature(model: Model) -> None:
    if inspect.isclass(model):
        raise TypeError(f"Pass a model, not its class: write {model.__name__}().")
    try:
        inspect.signature(model).bind(None, None)
    except TypeError:
        raise TypeError(f"A model is a function `model(x, y=None)`, but got {model!r}.") from None


def _check_structure(target: Target, dim: int) -> Sites:
    """Trace at two sizes that no layer or kernel is likely to share, without computing."""
    found: list[tuple[Sites, dict[str, tuple[int, ...]]]] = []

    def look(x: Array) -> None:
        trace = target.prior_trace(jax.random.key(0), x)
        _check_observed(trace, len(x))
        shapes = {name: jnp.shape(site["value"]) for name, site in trace.items() if is_latent(site)}
        with jax.ensure_compile_time_eval():  # a discrete site's values are needed as numbers
            found.append((sort_sites(trace), shapes))

    for rows in (_ROWS, 211):
        jax.eval_shape(look, np.zeros((rows, dim)))
    (sites, few), (_, many) = found
    for name in many:
        if few.get(name) != many[name]:
            raise ValueError(
                f"Site {name!r} has one latent for each data point, which is not supported: it "
                "says nothing about new points. Integrate it out: write a latent function as "
                "`models.GaussianProcess(kernel, x, noise=...)`, and heavy-tailed noise as "
                "`dist.StudentT`."
            )
    return sites


def _check_observed(trace: Trace, rows: int) -> None:
    if trace.get("y", {}).get("type") != "sample":
        raise ValueError(
            f'The model has no sample site named "y"; its sites are {list(trace)}. End it with '
            '`numpyro.sample("y", ..., obs=y)`.'
        )
    for name, site in trace.items():
        if site["type"] == "param":
            raise ValueError(f"Site {name!r} is a `numpyro.param`; give it a prior, or a value.")
    site = trace["y"]
    if not site["is_observed"]:
        raise ValueError('Site "y" is not observed. Give it `obs=y`.')
    observed, shape = observe(site["fn"]), tuple(site["fn"].shape())
    fn = observed.fn
    allowed = [(rows,)] if observed.joint else [(), (1,), (rows,)]
    if shape not in allowed or jnp.shape(site["value"]) != (rows,):
        raise ValueError(
            f'Expected site "y" to have shape ({rows},) for {rows} points, but its distribution '
            f"has {shape} and its value {jnp.shape(site['value'])}. A mean of shape (n, 1) needs "
            "`[:, 0]`, and a joint distribution takes no plate."
        )
    if fn.event_shape and not observed.joint:
        raise ValueError(
            f'Site "y" is a {type(fn).__name__}. It must be a GaussianProcess, a '
            "MultivariateNormal, or a distribution with one factor a point."
        )
    try:
        _ = fn.mean, fn.variance
    except NotImplementedError:
        raise ValueError(f'Site "y" is a {type(fn).__name__}, with no mean or variance.') from None


@jit_for_rare_use
def _probe(target: Target, draw: Draw, data: Data) -> dict[str, Any]:
    """What the model says about the real rows, which are the first."""
    trace = target.trace(draw, data.x, data.y)
    observed = observe(trace["y"]["fn"])
    fn = observed.fn
    moments = jnp.stack(jnp.broadcast_arrays(fn.mean, fn.variance, data.y)[:2])
    found = {"moments": moments[:, :_ROWS], "used": jnp.all(trace["y"]["value"] == data.y)}
    if not observed.joint:  # our made-up results may lie outside its support
        data = data._replace(y=jnp.where(fn.support(data.y), data.y, 1.0))
    return found | {"terms": log_terms(trace, data), "cross": observed.kernel_blocks(_ROWS)}


def _check_numbers(target: Target, x: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    y = np.linspace(0.2, 0.8, _ROWS)
    plain, padded = pad(x, y, size=_ROWS), pad(x, y, size=_PADDED_ROWS)
    draws = prior_draws(target, x, _TRIES, rng)
    faults = []
    for index in range(_TRIES):
        draw = take(draws, index)
        first, second = (jax.device_get(_probe(target, draw, data)) for data in (plain, padded))
        faults.append(_describe_fault(first, second))
    found = [fault for fault in faults if fault]
    if len(found) > _TRIES // 3:
        raise ValueError(found[0])


def _describe_fault(plain: dict[str, Any], padded: dict[str, Any]) -> str | None:
    def differ(a: Any, b: Any, tolerance: float = 1e-7) -> bool:
        return not np.allclose(a, b, rtol=tolerance, atol=tolerance * np.max(np.abs(a)))

    for name in sorted(plain["terms"], key="y".__eq__):  # a fault upstream spoils "y" too
        if np.isnan(plain["terms"][name]) or (name != "y" and np.isinf(plain["terms"][name])):
            return (
                f"The density of site {name!r} is NaN or infinite under draws from the prior. "
                "Look for a scale that can be negative, a log or root of a negative number, or "
                "a kernel that is not positive definite."
            )
    if not np.all(np.isfinite(plain["moments"])):
        return (
            'Site "y" has no finite mean or variance, which predictions need. Its scale must be '
            "positive, and a StudentT needs more than 2 degrees of freedom."
        )
    if not plain["used"]:
        return 'Site "y" must observe y unchanged: write `obs=y`.'
    changed = [n for n, term in plain["terms"].items() if differ(term, padded["terms"][n], 1e-3)]
    if changed or differ(plain["moments"], padded["moments"]):
        return (
            f"The answer of site {(changed or ['y'])[0]!r} changes with padding, when a row is "
            "repeated. Each row must be treated alone: avoid `x.mean(0)`, `y.std()`, `len(x)` "
            "and the like, and use fixed numbers instead."
        )
    if plain["cross"] and differ(*plain["cross"]):
        return (
            "The kernel's entry [i, j] must depend on a[i] and b[j] alone. Give noise to "
            "`GaussianProcess(noise=...)`, not to the kernel."
        )
    return None
