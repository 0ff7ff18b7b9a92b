"""The ways to a `Fit`: by sampling, from draws made elsewhere, and from the prior."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from bayeszoo.inference.checks.checks import by_name, focused, is_by_name, prepare_afresh
from bayeszoo.inference.checks.unit_cube import check_scaled
from bayeszoo.inference.diagnostics.groups import Labels
from bayeszoo.inference.diagnostics.health import ConvergenceWarning
from bayeszoo.inference.fits.given_draws import draws_from
from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.fits.several import fit_of
from bayeszoo.inference.fits.warm_start import FromChain
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.inference.samplers.numpyro_chain import KernelMaker, NumPyroSampler, Stats
from bayeszoo.inference.samplers.starts import guided, middle, prior_draws
from bayeszoo.inference.target.data import Data, Rows, as_data, filled_in, take
from bayeszoo.inference.target.frames import Info, Layout, Outcomes, Points, by_outcome
from bayeszoo.inference.target.target import Draw, Model, Strategy, Target

_PILOT = 75  # steps of a first chain, which finds where the guides of latent GPs should aim


def fit(
    model: Model,
    x: Points,
    y: Outcomes,
    *,
    seed: int = 0,
    num_chains: int = 4,
    num_warmup: int = 200,
    num_samples: int = 250,
    target_accept_prob: float = 0.8,
    max_tree_depth: int = 10,
    num_moves: int = 20,
    num_leapfrog: int | None = None,
    step_size: float = 1.0,
    kernel: KernelMaker | None = None,
    dense_mass: bool | Sequence[Sequence[str]] = False,
    init_strategy: Strategy | FromChain | None = None,
    noise: Outcomes | None = None,
    info: Info | None = None,
    columns: Sequence[int] | None = None,
    coords: Mapping[str, Sequence[Any]] | None = None,
    dims: Mapping[str, Sequence[str]] | None = None,
) -> Fit:
    """Sample the posterior of `model(x, y)` with NumPyro's `MCMC`. The data are used as given.

    So a built-in model needs x in the unit cube and y standardised, and other data are refused.
    Partition sites get Metropolis-Hastings moves, other discrete sites Gibbs, and the rest
    NUTS. A `ConvergenceWarning` says if the chains cannot be believed. The defaults are
    NumPyro's, unless a reason is given below.

    Args:
        model: A NumPyro function `(x, y=None)`, or one of `x` alone with a site for each outcome.
        x: The inputs, `(n, d)`. A DataFrame's columns are the model's `params` too.
        y: The results, `(n,)`; or those of each outcome by name, with NaN where it was not
            measured. Then `fit[name]` predicts that outcome.
        seed: The same seed gives the same draws.
        num_chains: How many chains. NumPyro runs one, which cannot show that there is another mode.
        num_warmup: Sweeps that tune each chain, and are discarded.
        num_samples: Draws to keep from each chain.
        target_accept_prob: The acceptance rate that the step size is tuned to.
        max_tree_depth: A NUTS trajectory has fewer than 2^depth steps.
        num_moves: Proposals for each partition site between two NUTS steps.
        num_leapfrog: Use plain HMC with this many steps, in place of NUTS.
        step_size: Where the step size starts; the warm-up tunes it.
        kernel: For the continuous sites: a NumPyro kernel class, which gets whichever of these
            options it takes, or a function from a model to a kernel.
        dense_mass: Whether to learn correlations too; or for which tuples of sites, as in NumPyro.
        init_strategy: One of NumPyro's; by default the median of three draws from the prior.
            NumPyro's own default starts near 0 whatever the prior, and may stay in a mode there.
            `FromChain` is internal to `Study.posterior`.
        noise: Known standard deviations, which replace the model's. NaN where not known. They go
            by name if `y` does.
        info: Columns with one entry a row, for a model that takes `info`.
        columns: The parameter of each column, for a model that asks for `columns`.
        coords: Labels for ArviZ. "parameter" and "column" find their axes by themselves.
        dims: Names for the axes of any site, for ArviZ.
    """
    counts = {"num_chains": num_chains, "num_samples": num_samples, "num_moves": num_moves}
    for name, count in (counts | {"max_tree_depth": max_tree_depth}).items():
        if count < 1:
            raise ValueError(f"`{name}` must be at least 1, but it is {count}.")
    if not 0 < target_accept_prob < 1:
        raise ValueError(f"`target_accept_prob` must be between 0 and 1, not {target_accept_prob}.")
    for name, function in {"kernel": kernel, "init_strategy": init_strategy}.items():
        if not (function is None or callable(function) or isinstance(function, FromChain)):
            raise TypeError(f"`{name}` must be a class or a function, but it is {function!r}.")
    blocks = tuple(map(tuple, dense_mass)) if isinstance(dense_mass, Sequence) else bool(dense_mass)
    sampler = NumPyroSampler(
        num_warmup=max(int(num_warmup), 0),
        target_accept_prob=target_accept_prob,
        max_tree_depth=max_tree_depth,
        num_moves=num_moves,
        num_leapfrog=num_leapfrog,
        step_size=step_size,
        kernel=kernel,
        dense_mass=blocks,
    )
    with numerics():
        views, layout = _prepared(model, x, y, noise, info, columns)
        target, data = _leading(views)
        if not isinstance(x, Rows):  # a study's rows are as the study has chosen to scale them
            check_scaled(target, data, layout)
        starts: list[Draw | None] = [None] * num_chains
        if isinstance(init_strategy, FromChain):
            starts, init_strategy = init_strategy.starts(target, num_chains), None
        data, draws, stats = _sample(
            target, data, sampler, init_strategy, starts, num_samples, seed
        )
    labels = Labels.of(layout, columns, coords, dims)
    result = fit_of(views, data.guides, draws, layout, num_chains, stats, labels)
    if result.health.findings:
        warnings.warn(str(result.health), ConvergenceWarning, stacklevel=2)
    return result


@numerics()
def from_samples(
    model: Model,
    x: Points,
    y: Outcomes,
    samples: Mapping[str, ArrayLike],
    *,
    noise: Outcomes | None = None,
    info: Info | None = None,
    columns: Sequence[int] | None = None,
    coords: Mapping[str, Sequence[Any]] | None = None,
    dims: Mapping[str, Sequence[str]] | None = None,
) -> Fit:
    """A `Fit` from draws that were made anywhere: by your own `MCMC`, or by SVI.

    Args:
        model: A NumPyro function `(x, y=None)`.
        x: As for `fit`.
        y: As for `fit`.
        samples: Every latent site, as `(draws, ...)` or as `(chains, draws, ...)`.
        noise: As for `fit`.
        info: As for `fit`.
        columns: As for `fit`.
        coords: As for `fit`.
        dims: As for `fit`.
    """
    views, layout = _prepared(model, x, y, noise, info, columns)
    data, draws, chains = draws_from(*_leading(views), samples)
    labels = Labels.of(layout, columns, coords, dims)
    return fit_of(views, data.guides, draws, layout, chains, None, labels)


@numerics()
def prior_predictive(
    model: Model,
    x: Points,
    *,
    num_samples: int = 100,
    seed: int = 0,
    columns: Sequence[int] | None = None,
    info: Info | None = None,
    outcome: str | None = None,
) -> np.ndarray:
    """Noise-free functions that `model` finds plausible before any data: `(num_samples, m)`.

    Args:
        model: A NumPyro function `(x, y=None)`.
        x: The points, `(m, d)`, or a DataFrame.
        num_samples: How many functions.
        seed: The same seed gives the same draws.
        columns: The parameter of each column, for a model that asks for `columns`.
        info: Columns with one entry a point, for a model that takes `info`.
        outcome: Which, for a model with a site for each outcome.
    """
    layout = Layout.of(x)
    points = layout.rows(x, None, info)
    if not len(points.x):
        return np.empty((num_samples, 0))
    if outcome is not None or is_by_name(model, None):
        model = focused(model, points, columns, [outcome] if outcome else [])
        if outcome is None and len(model.names) > 1:
            raise ValueError(
                f"The model has the outcomes {list(model.names)}. Name one with outcome=."
            )
    target = prepare_afresh(model, points, columns)
    data = without_results(target, points)
    draws = prior_draws(target, data, num_samples, np.random.default_rng([seed, 1]))
    return Fit(target, data, draws, layout).sample(points, seed)


def without_results(target: Target, points: Rows) -> Data:
    """Data that hold no result, and take their shapes from those points."""
    rows = target.needed(
        points._replace(y=np.full(len(points.x), 0.0 if target.sites.counts else 0.5))
    )
    return as_data(rows, observed=False)


def _prepared(
    model: Model,
    x: Points,
    y: Any,
    noise: Any,
    info: Info | None,
    columns: Sequence[int] | None,
) -> tuple[dict[str, tuple[Target, Data]], Layout]:
    """The model and the data of each outcome, by name. The data hold the others' results too."""
    layout = Layout.of(x)
    if not is_by_name(model, y):
        return {"y": _alone(model, layout, layout.rows(x, y, info), noise, columns)}, layout
    rows, views = layout.rows(x, None, info), {}
    focus, results = by_name(model, rows, columns, y)
    for name, known in by_outcome(noise, results).items():
        views[name] = _alone(focus.on(name), layout, rows._replace(y=results[name]), known, columns)
    for name, (_, data) in views.items():
        data.others.update({n: other.results for n, (_, other) in views.items() if n != name})
    return views, layout


def _leading(views: Mapping[str, tuple[Target, Data]]) -> tuple[Target, Data]:
    """The view to sample. A latent GP gets its guide only under an outcome that is no GP."""
    return min(views.values(), key=lambda view: view[0].sites.observed.joint)


def _alone(
    model: Model, layout: Layout, rows: Rows, noise: Any, columns: Sequence[int] | None
) -> tuple[Target, Data]:
    if not len(rows.x):  # then the posterior is the prior
        centre = layout.rows(np.full((1, layout.width), 0.5))
        target = prepare_afresh(model, centre, columns)
        return target, without_results(target, centre)
    y, measured = filled_in(rows.y)
    target = prepare_afresh(model, rows._replace(y=y), columns)
    data = as_data(target.needed(rows._replace(y=y)), noise, measured=measured)
    target.check_noise(data.noise)
    return target, data


def _sample(
    target: Target,
    data: Data,
    sampler: NumPyroSampler,
    strategy: Strategy | None,
    starts: Sequence[Draw | None],
    count: int,
    seed: int,
) -> tuple[Data, Draw, Stats]:
    """The data with their guides, and the draws and statistics, chain after chain."""
    chains = len(starts)
    if not target.sites.latent:
        return data, Draw(np.zeros((chains * count, 0)), {}), {}
    pilot, *rngs = np.random.default_rng(seed).spawn(1 + chains)
    warmup = sampler.num_warmup
    with progress("Sampling", chains * (warmup + count)) as bar:
        if target.sites.processes:
            data = guided(target, data, middle(prior_draws(target, data, 15, pilot)))
            state = sampler.init(target, data, pilot, strategy)
            draws, _ = sampler.run(target, data, state, _PILOT, lambda _: None)
            data = guided(target, data, middle(take(draws, slice(_PILOT // 2, None))))
        runs = []
        for rng, start in zip(rngs, starts, strict=True):
            state = sampler.init(target, data, rng, strategy, start)
            run = sampler.run(target, data, state, warmup + count, bar.update)
            runs.append(take(run, slice(warmup, None)))
    draws, stats = jax.tree.map(lambda *leaves: np.concatenate(leaves), *runs)
    return data, draws, stats
