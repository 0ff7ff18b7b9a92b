"""What a model's traces show, with nothing computed: its sites, and the faults in their shapes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr
from numpyro import handlers

from bayeszoo.inference.compiled.versions import computed
from bayeszoo.inference.target.data import Rows, take
from bayeszoo.inference.target.recognition import name_of, observe
from bayeszoo.inference.target.sites import Sites, Trace, find, is_latent, sort_sites
from bayeszoo.inference.target.target import Target
from bayeszoo.models.latent import WHITE

R = TypeVar("R")
Shapes = dict[str, tuple[int, ...]]

FEW, MANY = 5, 211  # numbers of rows that no layer or kernel is likely to share
_UNTRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class MissingColumn(ValueError):
    """The model reads an entry of `params` or `info` that is not there."""

    def __init__(self, argument: str, name: Any, known: list[str]) -> None:
        super().__init__(argument, name, known)
        self.argument, self.name, self.known = argument, name, known

    def __str__(self) -> str:
        return f"The model reads {self.argument}[{self.name!r}], but there is only {self.known}."


class _Columns(dict[str, Any]):
    def __init__(self, argument: str, columns: dict[str, Any]) -> None:
        super().__init__(columns)
        self.argument = argument

    def __missing__(self, name: Any) -> Any:
        raise MissingColumn(self.argument, name, list(self))


def look(target: Target, rows: Rows, count: int, read: Callable[[Trace], R]) -> R:
    """What `read` makes of a trace at `count` rows like those, in which arrays are only shapes."""
    found: list[R] = []

    def run(rows: Rows) -> None:
        try:
            trace = target.prior_trace(jax.random.key(0), rows)
        except KeyError:  # again, to learn which of the two it was
            params, info = _Columns("params", rows.params), _Columns("info", rows.info)
            trace = target.prior_trace(jax.random.key(0), rows._replace(params=params, info=info))
        found.append(read(trace))

    rows = take(rows, np.zeros(count, int))._replace(y=np.zeros(count))
    jax.eval_shape(run, target.needed(rows))
    return found[0]


class _Untraceable(ValueError):
    """The model treats a JAX array as a plain one."""


@contextmanager
def untraceable_explained() -> Iterator[None]:
    """In our words, in the place of JAX's."""
    try:
        yield
    except _UNTRACEABLE as error:
        raise _Untraceable(
            "The model cannot be compiled: it hands a JAX array to Python's `if`, to `int` or to "
            "NumPy, or picks rows by booleans. Use `jnp.where`, `jax.numpy` and `handlers.mask` "
            "instead, and write sizes as plain numbers."
        ) from error


def read_structure(target: Target, rows: Rows) -> Sites:
    """The model's sites, as far as shapes tell."""
    types: set[str] = set()

    def read(count: int, trace: Trace) -> tuple[Sites, Shapes, Shapes]:
        y = _check_observed(trace, count)
        types.update(site["type"] for site in trace.values())
        shapes = {n: jnp.shape(site["value"]) for n, site in trace.items() if is_latent(site)}
        others = (n for n, s in trace.items() if s["type"] == "sample" and n not in (*shapes, y))
        terms = {n: jnp.shape(trace[n]["fn"].log_prob(trace[n]["value"])) for n in others}
        with jax.ensure_compile_time_eval():  # a discrete site's values are needed as numbers
            sites = sort_sites(trace, y, count)
        return sites._replace(objective=_check_objective(trace, count)), shapes, terms

    try:
        with untraceable_explained():
            _, few, _ = look(target, rows, FEW, lambda trace: read(FEW, trace))
            sites, many, terms = look(target, rows, MANY, lambda trace: read(MANY, trace))
    except _Untraceable:
        raise
    except (TypeError, ValueError) as error:
        try:
            look(target, rows, len(rows.x), lambda trace: read(len(rows.x), trace))
        except (TypeError, ValueError):
            raise error from error.__cause__
        raise ValueError(
            f"The model runs on these {len(rows.x)} rows, but not on another number, so it could "
            "not predict. Write `len(x)` for their number, and pass any array with one entry a "
            "row through `info`."
        ) from error
    if "param" in types:
        _check_params(target, rows)
    for name in many.keys() - sites.processes:
        if few.get(name) != many[name] and name.endswith(WHITE):
            raise ValueError(
                f"The latent GP {name.removesuffix(WHITE)!r} must have one input for each row of "
                "x, and lie outside any plate. For several functions, draw each under its own name."
            )
        if few.get(name) != many[name]:
            raise ValueError(
                f"Site {name!r} has one latent for each data point, which says nothing about new "
                "points. Write a latent function as `models.latent_gp`, outside any plate, or as "
                "`models.GaussianProcess`. Integrate out anything else, as `dist.StudentT`, "
                "`dist.NegativeBinomial2` and `dist.MixtureSameFamily` do."
            )
    row_terms = tuple(name for name, shape in terms.items() if shape == (MANY,))
    other_terms = tuple(sorted(terms.keys() - row_terms))
    wants_raw = bool(target.takes or target.focus) or sites.counts
    return sites._replace(row_terms=row_terms, other_terms=other_terms, wants_raw=wants_raw)


def at_true_size(target: Target, rows: Rows) -> Target:
    """With each discrete site's values listed for just those rows, as a switch point's must be."""

    def read(trace: Trace) -> Sites:
        with jax.ensure_compile_time_eval():
            return sort_sites(trace, target.sites.y, len(rows.x))

    if not target.sites.enumerable:
        return target
    listed = look(target, rows, len(rows.x), read).enumerable
    return replace(target, sites=target.sites._replace(enumerable=listed))


def with_made_up_info(read: Callable[[Rows], R], rows: Rows) -> tuple[R, dict[str, np.ndarray]]:
    """What `read` finds, and a column for each entry of `info` that the model then reads."""

    def attempt(column: np.ndarray) -> tuple[R, dict[str, np.ndarray]]:
        info: dict[str, np.ndarray] = {}
        while True:
            try:
                return read(rows._replace(info=info)), info
            except MissingColumn as error:
                if error.argument != "info" or error.name in info:
                    raise
                info[error.name] = column

    try:
        return attempt(1 + np.arange(len(rows.x)))
    except (TypeError, ValueError) as error:
        try:  # a mask must be of booleans
            return attempt(np.arange(len(rows.x)) % 2 == 0)
        except (TypeError, ValueError):
            raise error from error.__cause__


def cannot_condition(kind: str) -> str:
    """The refusal of a joint distribution of that name."""
    return (
        f'Site "y" is a {kind}, whose predictions at new points cannot be found exactly. A joint '
        "distribution must be a normal, a normal under transforms of each row, or a "
        "MultivariateStudentT under affine ones. Otherwise put `models.latent_gp` under a "
        "distribution with one factor a point."
    )


def _check_params(target: Target, rows: Rows) -> None:
    """Raise if the model reads a `numpyro.param`. A network with priors only declares one."""
    rows = target.needed(take(rows, np.zeros(FEW, int))._replace(y=np.zeros(FEW)))

    def declared(rows: Rows) -> dict[str, Any]:
        trace = target.prior_trace(jax.random.key(0), rows)
        return {name: site["value"] for name, site in trace.items() if site["type"] == "param"}

    def terms(values: dict[str, Any], rows: Rows) -> list[Any]:
        model = handlers.substitute(target.model, values)
        return computed(replace(target, model=model), rows, jnp.ones(()))

    values = jax.eval_shape(declared, rows)
    _, is_used = dce_jaxpr(jax.make_jaxpr(terms)(values, rows).jaxpr, used_outputs=True)
    for ((site, *inside), _), used in zip(jax.tree.leaves_with_path(values), is_used, strict=False):
        if used:
            entry = jax.tree_util.keystr(tuple(inside), simple=True, separator=".")
            raise ValueError(
                f"Site {site.key!r} is a `numpyro.param`, which nothing here would fit"
                + f", and its entry {entry!r} has no prior" * bool(entry)
                + ". Sample it from a prior, or write its value. For a network, give every weight "
                "a prior, with `random_flax_module`, `random_nnx_module` or `random_eqx_module`."
            )


def _check_objective(trace: Trace, rows: int) -> str | None:
    """Returns the name of the site "objective", if there is one."""
    name = find(trace, "objective")
    if name and (shape := jnp.shape(trace[name]["value"])) not in ((), (rows,)):
        raise ValueError(
            f'Expected site "objective" to have shape ({rows},) for {rows} points, not {shape}. '
            "That site is what is predicted and optimised, so give any other another name."
        )
    return name


def _check_observed(trace: Trace, rows: int) -> str:
    """Returns the name of the observed site."""
    y = find(trace, "y")
    if y is None or trace[y]["type"] != "sample":
        raise ValueError(
            f'The model has no sample site named "y"; its sites are {list(trace)}. End it with '
            '`numpyro.sample("y", ..., obs=y)`, or give its sites the names of the outcomes.'
        )
    for name, site in trace.items():
        if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
            raise ValueError(
                f"Plate {name!r} subsamples, but MCMC needs every row at every step. Leave its "
                "`subsample_size` out."
            )
    site = trace[y]
    if not site["is_observed"]:
        raise ValueError('Site "y" is not observed. Give it `obs=y`.')
    observed, shape = observe(site["fn"]), tuple(site["fn"].shape())
    kind = name_of(site["fn"])
    if observed.joint and (jnp.ndim(observed.mask) or np.shape(site["scale"])):
        raise ValueError(
            'Site "y" is one joint distribution, so its rows cannot be masked or weighted. Use '
            "`models.latent_gp` under a `dist.Normal`."
        )
    allowed = [(rows,)] if observed.joint else [(), (1,), (rows,)]
    if shape not in allowed or jnp.shape(site["value"]) != (rows,):
        raise ValueError(
            f'Expected site "y" to have shape ({rows},) for {rows} points, but its distribution '
            f"has {shape} and its value {jnp.shape(site['value'])}. A mean of shape (n, 1) needs "
            "`[:, 0]`, and a joint distribution takes no plate."
        )
    if observed.fn.event_shape and not observed.joint:
        raise ValueError(cannot_condition(kind))
    try:
        observed.moments()
    except NotImplementedError:
        raise ValueError(
            f'Site "y" is a {kind}, with no mean and variance, and no `icdf` to find them by. '
            "Give a subclass those."
        ) from None
    return y
