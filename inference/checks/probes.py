"""What only numbers show: a model is run on a few rows, under draws from its prior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bayeszoo.inference.checks.structure import FEW, MANY, cannot_condition
from bayeszoo.inference.compiled.programs import Program, rare_program
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.starts import prior_draws
from bayeszoo.inference.target.conditional import DrawPredictive, condition
from bayeszoo.inference.target.coupling import (
    ROUNDING,
    SOLVER_ERROR,
    DifferentSteps,
    are_same,
    reads,
    reads_summary,
)
from bayeszoo.inference.target.data import Data, Rows, as_data, take
from bayeszoo.inference.target.joint import Process
from bayeszoo.inference.target.moments import bounds
from bayeszoo.inference.target.observed import Distribution, Observed
from bayeszoo.inference.target.recognition import own_and_rebuilt
from bayeszoo.inference.target.sites import Coupling, Sites
from bayeszoo.inference.target.target import Draw, Target

_TRIES = 8  # a heavy-tailed prior may overflow now and then; a faulty model does so mostly
# Each row is missing from one of these, and none is in order. The last two have the same rows.
_SUBSETS = np.array([[3, 1, 1], [4, 0, 2], [2, 0, 4]])


def probe(target: Target, rows: Rows, y: np.ndarray | None = None) -> Sites:
    """Raise for a fault. Otherwise the sites, with their units and their coupling.

    Made-up results come first. A prior that reads the results may need the real ones, `y`.
    """
    few = _made_up(target, rows, FEW)
    try:
        return _probe(target, few)
    except ValueError:
        if y is None:
            raise
    return _probe(target, target.needed(few._replace(y=np.sort(y)[_evenly(len(y), FEW)])))


def _probe(target: Target, rows: Rows) -> Sites:
    data, draws, found = _under_the_prior(target, rows)
    if _is_bounded([each["bounds"] for each in found]):
        target = replace(target, sites=target.sites._replace(wants_raw=True))
    # A vague prior may overflow in most draws. Then the others are the ones to judge by.
    judged = [each for each in found if not np.isinf(each["moments"]).any()] or found
    faults = [fault for each in judged if (fault := _describe_fault(target.sites, each))]
    if len(faults) > len(judged) // 3:
        raise ValueError(faults[0])
    return target.sites._replace(coupling=_coupling(target, data, draws, found))


def _under_the_prior(target: Target, rows: Rows) -> tuple[Data, Draw, list[dict[str, Any]]]:
    """The rows as data, draws from the prior, and the `_numbers` of each."""
    # Without what the probes find, so that their programs serve again afterwards.
    target = replace(target, sites=target.sites._replace(wants_raw=False, coupling=Coupling.NONE))
    data = as_data(rows)
    draws = prior_draws(target, data, _TRIES, np.random.default_rng(0))
    return data, draws, list(_each(_numbers, target, data, draws))


def _is_bounded(ends: list[np.ndarray]) -> bool:
    """Whether "y" is never negative, or has an end that no draw moves, as in a user's units."""
    is_fixed = np.all(np.equal(ends, ends[0]), axis=0) & np.isfinite(ends[0])
    return bool(is_fixed.any()) or all(low >= 0 for low, _ in ends)


def _coupling(target: Target, data: Data, draws: Draw, numbers: list[dict[str, Any]]) -> Coupling:
    """The first kind under which a row's prediction is the same in any company."""
    couplings = [Coupling.NONE, Coupling.SUMMARIES]
    if _has_summaries(target, data.rows, take(draws, 0)):  # a few numbers might not show it
        couplings.reverse()
    elif all((parts := each["parts"]) and _agree(parts[0], parts[1], 1e-9) for each in numbers):
        return Coupling.NONE  # which spares the programs below
    nearly = []
    for coupling in couplings:
        assumed = replace(target, sites=target.sites._replace(coupling=coupling))
        try:
            found = [
                pair for each in _each(_in_other_company, assumed, data, draws) for pair in each
            ]
        except DifferentSteps:
            continue
        if all(are_same(whole, few, ROUNDING) for whole, few in found):
            return coupling
        # A solver that sorts its times errs a little, and badly under a wild draw from the prior.
        is_close = np.mean([are_same(whole, few, SOLVER_ERROR) for whole, few in found]) > 2 / 3
        if is_close and all(are_same(few[:, 1], few[:, 2, ::-1], ROUNDING) for _, few in found):
            nearly.append(coupling)
    return nearly[0] if nearly else Coupling.ORDER


def ignores_padding(target: Target, rows: Rows, size: int) -> bool:
    """Whether a pending row and repeated ones, up to `size`, leave the density as it is.

    Numbers could miss a factor that only some results switch on, as censoring is. So no site but
    "y" may read the rows at all, and "y" may not read the results, beyond observing them.
    """
    sites, real = target.sites, _made_up(target, rows, FEW)
    data, draws, found = _under_the_prior(target, real)
    draw, placed = jax.device_put((take(draws, 0), real))  # a model indexes them as JAX arrays

    def others(rows: Rows) -> Any:
        trace = target.trace_at(draw, rows, None)
        return target.log_terms({n: site for n, site in trace.items() if n != sites.y}, data)

    def own(y: Array) -> Any:
        trace = target.trace_at(draw, placed._replace(y=y), None)
        return target.observed(trace).log_density(data), trace[sites.y]["scale"]

    if sites.coupling is not Coupling.NONE or reads(others, real) or reads(own, real.y):
        return False
    # The padded data are as an ask's, so the sampler's own program serves.
    padded = as_data(real, pending=take(_made_up(target, rows, FEW + 1), [1]), size=size)
    guides = {name: np.zeros((2, size)) for name in sites.processes if not sites.observed.joint}
    density = Density(target, padded._replace(guides=guides))
    verdicts = [_is_same(density, take(draws, k), each["terms"]) for k, each in enumerate(found)]
    return bool(np.mean(verdicts) > 2 / 3)  # a wild draw may leave no digits to compare


def _is_same(density: Density, draw: Draw, terms: dict[str, Any]) -> bool:
    """Whether the padded prior and likelihood are those plain terms, with a finite gradient."""
    target, extra = density.target, density.data.size - FEW
    if not np.isfinite(list(terms.values())).all():
        return True
    parts = target.unravel(draw.position)
    parts |= {name: np.append(parts[name], np.ones(extra)) for name in target.sites.processes}
    draw = draw._replace(position=np.concatenate([np.zeros(0), *map(np.ravel, parts.values())]))
    (prior, _), (whole, gradient) = (density.with_gradient(draw, power) for power in (0.0, 1.0))
    of_padding = -len(target.sites.processes) * extra * (1 + np.log(2 * np.pi)) / 2
    of_others = sum(term for name, term in terms.items() if name != target.sites.y)
    is_close = np.isclose(prior - of_padding, of_others, 1e-9, 1e-6)
    is_close &= np.isclose(whole - prior, terms[target.sites.y], 1e-3, 1e-6)
    return bool(is_close and np.isfinite(gradient).all())


def _has_summaries(target: Target, rows: Rows, draw: Draw) -> bool:
    """Whether what is predicted is computed from something like the rows' median."""

    def predicted(rows: Rows) -> Any:
        trace = target.trace_at(jax.device_put(draw), rows, lambda *_: jnp.zeros(MANY))
        if target.sites.objective:
            return trace[target.sites.objective]["value"]
        return jax.tree.leaves(target.observed(trace).fn)

    return reads_summary(predicted, take(rows, np.zeros(MANY, int)), MANY)


def _evenly(total: int, count: int) -> np.ndarray:
    return np.linspace(0, total - 1, count).round().astype(int)


def _made_up(target: Target, rows: Rows, count: int) -> Rows:
    """Rows from among those, with results that any likelihood takes, and no constant column."""
    rows = take(rows, _evenly(len(rows.x), count))
    steps = np.arange(count)

    def varied(values: np.ndarray) -> np.ndarray:
        by_row, is_constant = steps.reshape(-1, *[1] * (values.ndim - 1)), values == values[:1]
        if values.dtype.kind == "f":  # towards zero, which is seldom beyond a bound
            changed = np.where(values == 0, 1e-3 * (by_row + 1), values * (1 - 1e-3 * by_row[::-1]))
        else:
            changed = by_row % 2 == 0 if values.dtype == bool else values + by_row
        values = np.where(is_constant.all(axis=0), changed, values)
        # Two rows share each label, so that a mean within groups shows.
        return values if values.dtype.kind == "f" else values[np.where(steps == 2, 1, steps)]

    y = steps % 2 if target.sites.counts else 0.2 + 0.15 * steps
    return target.needed(jax.tree.map(varied, rows)._replace(y=y))


def _each(program: Program[Any], target: Target, data: Data, draws: Draw) -> Iterator[Any]:
    for index in range(_TRIES):
        yield jax.device_get(program(target, data, take(draws, index)))


@rare_program
def _numbers(target: Target, data: Data, draw: Draw) -> dict[str, Any]:
    trace = target.trace(draw, data)
    site, terms = target.observed(trace), target.log_terms(trace, data)
    low, high = bounds(site.fn)
    fn, y = trace[target.sites.y]["fn"], data.rows.y
    is_impossible = site.impossible(data).any() if site.joint else site.impossible(data)
    return {
        "terms": {name: jnp.sum(term) for name, term in terms.items()},
        # A made-up result may lie outside the support, which is no fault of the model's.
        "of possible y": jnp.sum(jnp.where(is_impossible, 0.0, terms[target.sites.y])),
        "densities": own_and_rebuilt(fn, jnp.stack([y, -30 * y[::-1]])) if site.joint else None,
        "moments": jnp.stack(jnp.broadcast_arrays(*site.moments())),
        "used": jnp.all(jnp.where(site.mask, trace[target.sites.y]["value"] == data.rows.y, True)),
        "blocks": site.kernel_blocks(),
        "parts": _parts_in_other_company(target, data, draw, site),
        "bounds": jnp.stack([jnp.min(low), jnp.max(high)]),
    }


def _parts_in_other_company(
    target: Target, data: Data, draw: Draw, site: Observed
) -> tuple[Array, Array] | None:
    """All that a `GaussianProcess` predicts from, as in `_in_other_company`; else None.

    That is each row's covariances with the data, its mean and its noise.
    """
    if not isinstance(site, Process) or target.sites.processes or target.sites.objective:
        return None

    def parts(fn: Distribution, covariances: Array) -> Array:
        return jnp.vstack([covariances.T, fn.mean, fn.noise])

    def among(rows: Rows) -> Array:
        fn = target.observed(target.trace_at(draw, rows, None)).fn
        return parts(fn, fn.kernel(fn.inputs, site.fn.inputs))

    whole = parts(site.fn, site.fn.function_covariance)[:, _SUBSETS]
    return whole, jax.vmap(among, out_axes=1)(take(data.rows, _SUBSETS))


@rare_program
def _in_other_company(target: Target, data: Data, draw: Draw) -> list[tuple[Array, Array]]:
    """Each of `both_moments` at the subsets' rows: among all the rows, and among those few."""
    predictive = DrawPredictive(target, data, condition(target, data, draw))
    whole = predictive.both_moments(data.rows)[..., _SUBSETS]
    few = jax.vmap(predictive.both_moments, out_axes=2)(take(data.rows, _SUBSETS))
    return list(zip(whole, few, strict=True))


def _agree(a: np.ndarray, b: np.ndarray, tolerance: float = 1e-7) -> bool:
    """Row by row of the first axis, each to its own scale."""
    scales = (np.max(np.abs(row), where=np.isfinite(row), initial=1e-9) for row in a)
    pairs = zip(a, b, scales, strict=True)
    return all(np.allclose(u, v, 0, tolerance * scale, equal_nan=True) for u, v, scale in pairs)


def _describe_fault(sites: Sites, found: dict[str, Any]) -> str | None:
    if found["densities"] is not None:
        own, rebuilt = found["densities"]
        if np.isfinite(own[0]) and not np.allclose(own, rebuilt, 1e-5, 1e-5):
            return cannot_condition(sites.family)
    terms = found["terms"] | {sites.y: found["of possible y"]}
    for name in (*sites.latent, sites.y):  # a fault upstream spoils "y" too
        term = terms[name]
        if np.isnan(term) or (name != sites.y and np.isinf(term)):
            return (
                f"The density of site {name!r} is NaN or infinite under draws from the prior. "
                "Look for a scale that can be negative, a log or root of a negative number, or "
                "a kernel that is not positive definite."
            )
    if not sites.objective and not np.all(np.isfinite(found["moments"])):
        return (
            'Site "y" has no finite mean or variance, which predictions need. Its scale must be '
            "positive, and a StudentT, which can stand in for a Cauchy, needs more than 2 degrees "
            "of freedom."
        )
    if not found["used"]:
        return (
            'Site "y" must observe y unchanged: write `obs=y`. To model a function of y, use a '
            "distribution such as `LogNormal`. For a GP on log y, write "
            "`dist.TransformedDistribution(gp, dist.transforms.ExpTransform())`."
        )
    if found["blocks"] and not _agree(*(block[None] for block in found["blocks"])):
        return (
            "The kernel's entry [i, j] must depend on a[i] and b[j] alone. Give noise to "
            "`GaussianProcess(noise=...)`, not to the kernel."
        )
    return None
