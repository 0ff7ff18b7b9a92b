"""Which of a model's sites are outcomes, and whether they can be conditioned apart."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bayeszoo.inference.checks.structure import FEW, MANY, look, untraceable_explained
from bayeszoo.inference.target.coupling import reads
from bayeszoo.inference.target.data import Rows, take
from bayeszoo.inference.target.outcomes import OUTCOME, Focus, site_of
from bayeszoo.inference.target.sites import Trace, find, is_latent
from bayeszoo.inference.target.target import Target
from bayeszoo.models.latent import WHITE


def has_named_sites(target: Target, rows: Rows) -> bool:
    """Whether some name that its focus asks for is a site, and "y" is none."""

    def read(trace: Trace) -> bool:
        return find(trace, "y") is None and any(s["type"] == OUTCOME for s in trace.values())

    return look(target, rows, FEW, read)


def read_outcomes(target: Target, rows: Rows) -> tuple[str, ...]:
    """Those of the names asked for that are sites, and then any other site with one value a row.

    Args:
        target: Its focus has the names that are asked for, and none of them in focus.
        rows: Like those of the data.
    """
    focus = target.focus
    assert focus is not None

    def read(trace: Trace) -> tuple[list[str], dict[str, Any]]:
        named = [name for name in focus.names if site_of(name) in trace]
        return named, {n: jnp.shape(site["value"]) for n, site in trace.items() if is_latent(site)}

    with untraceable_explained():
        (_, few), (named, many) = (look(target, rows, count, read) for count in (FEW, MANY))
    by_row = [n for n in many if (few.get(n), many[n]) == ((FEW,), (MANY,))]
    unasked = [name for name in by_row if not name.endswith(WHITE)]
    _check_spelling([name for name in focus.names if name not in named], unasked)
    if not named and (focus.names or not unasked):
        raise ValueError(
            "The model's sample sites must bear the names of outcomes"
            + f", such as {list(focus.names)}" * bool(focus.names)
            + f". Its sites are {list(many)}. A model of one result is a function `(x, y=None)` "
            'that ends with `numpyro.sample("y", ..., obs=y)`; for that, pass one column as y.'
        )
    names = (*named, *unasked)
    _check_unread(target, replace(focus, names=names), rows)
    return names


def _check_spelling(absent: Sequence[str], unasked: Sequence[str]) -> None:
    sites = {site.casefold(): site for site in unasked}
    for name in absent:
        if close := get_close_matches(name.casefold(), sites, n=1, cutoff=0.85):
            raise ValueError(
                f"The model has no site for the outcome {name!r}, but it has {sites[close[0]]!r}. "
                "Give both one name."
            )


def _check_unread(target: Target, focus: Focus, rows: Rows) -> None:
    """An outcome may be missing from any row, and at a new point it always is."""
    target = replace(target, model=Target.wrap(focus, None).model)
    rows = target.needed(take(rows, np.zeros(FEW, int))._replace(y=None))

    def computed(y: Any) -> Any:
        terms = []
        for site in target.prior_trace(jax.random.key(0), rows._replace(y=y)).values():
            if site["type"] == OUTCOME:
                ones = jnp.ones(FEW, int if site["fn"].support.is_discrete else float)
                terms.append(site["fn"].log_prob(ones))
            elif site["type"] == "sample":
                terms.append(site["fn"].log_prob(site["value"]))
            elif site["type"] == "deterministic":
                terms.append(site["value"])
        return sum(map(jnp.sum, terms), jnp.zeros(()))

    if reads(computed, jnp.zeros(FEW)):
        raise ValueError(
            f"The model reads the sampled value of one of {list(focus.names)}, which have one "
            "value for each data point and so say nothing about new points. Let outcomes share "
            "their means or rates instead, and write a latent function as `models.latent_gp`."
        )
