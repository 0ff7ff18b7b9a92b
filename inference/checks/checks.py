"""Learn what a model is, and say in words what would make it fail. Each is checked once."""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, TypeVar

import jax
import numpy as np
import pandas as pd

from bayeszoo.inference.checks import probes
from bayeszoo.inference.checks.outcomes import has_named_sites, read_outcomes
from bayeszoo.inference.checks.structure import (
    FEW,
    at_true_size,
    read_structure,
    with_made_up_info,
)
from bayeszoo.inference.compiled.cache import remembered
from bayeszoo.inference.compiled.digests import as_bytes
from bayeszoo.inference.compiled.versions import Version, identity, remembering
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.inference.target.data import Rows, take
from bayeszoo.inference.target.frames import Info, Layout, Points, outcome_columns
from bayeszoo.inference.target.outcomes import Focus, takes_y
from bayeszoo.inference.target.sites import Sites
from bayeszoo.inference.target.target import Model, Target

R = TypeVar("R")

_KEYWORDS = ("params", "info", "columns")
_MOST_VERDICTS = 256
_verdicts: OrderedDict[Hashable, Any] = OrderedDict()


@numerics()
def check_model(
    model: Model,
    dim: int = 3,
    *,
    columns: Sequence[int] | None = None,
    x: Points | None = None,
    info: Info | None = None,
) -> None:
    """Raise a `ValueError` that explains what is wrong with `model`, if anything is.

    `fit` and `Study` do this themselves.

    Args:
        model: A NumPyro function `(x, y=None)`.
        dim: The number of columns of the random points, in the unit cube, that it is run on.
        columns: The parameter of each column, for a model that asks for `columns`.
        x: Points to run it on instead; a DataFrame, if it takes `params`.
        info: Columns for those points, if it takes `info`.
    """
    x = np.sort(np.random.default_rng(0).random((5, dim)), axis=0) if x is None else x
    rows = Layout.of(x).rows(x, None, info)
    focus = focused(model, rows, columns, ()) if not takes_y(model) else None
    for each in map(focus.on, focus.names) if focus else [model]:
        prepare_afresh(each, rows, columns)


def prepare(model: Model, rows: Rows, columns: Sequence[int] | None) -> Target:
    """`model`, as it is now, as a target for data that are like `rows` (at least one)."""
    target = sketch(model, rows, columns)
    sites = _once("sites", lambda points: probes.probe(target, points, rows.y), target, rows)
    return replace(target, sites=sites)


def sketch(model: Model, rows: Rows, columns: Sequence[int] | None) -> Target:
    """The same, as far as shapes tell. Nothing is compiled."""
    target = _as_it_is_now(_wrap(model, rows, columns), rows)
    return replace(target, sites=_once("shapes", partial(read_structure, target), target, rows))


def prepare_afresh(model: Model, rows: Rows, columns: Sequence[int] | None) -> Target:
    """The same for just those rows."""
    return at_true_size(prepare(model, rows, columns), rows)


def outline(model: Model, rows: Rows, columns: Sequence[int]) -> tuple[Target, Rows]:
    """A target before any result, and the rows with a made-up column for all `info` that it reads.

    Made-up numbers prove little, so a model that takes `info` is only checked for its shapes.
    """
    target = _wrap(model, rows, columns)
    if "info" not in target.takes:
        return prepare(model, rows, columns), target.needed(rows)
    # The version can only be told with the columns that some version is known to read.
    _, info = _once("outline", partial(_sites_and_info, target), target, rows)
    target = _as_it_is_now(target, rows._replace(info=info))
    sites, info = _once("outline", partial(_sites_and_info, target), target, rows)
    return replace(target, sites=sites), target.needed(rows._replace(info=info))


def _sites_and_info(target: Target, rows: Rows) -> tuple[Sites, dict[str, np.ndarray]]:
    return with_made_up_info(partial(read_structure, target), rows)


def names_outcomes(
    model: Model, rows: Rows, columns: Sequence[int] | None, names: Sequence[str]
) -> bool:
    """Whether it takes no `y`, or has no site "y" but one for some of those outcomes."""
    if not takes_y(model):
        return True
    if hasattr(model, "process"):  # it is of one function, which spares a trace
        return False
    try:
        return _asking("named", has_named_sites, model, rows, columns, names)
    except Exception:  # the checks will meet it too, and explain it
        return False


def focused(model: Model, rows: Rows, columns: Sequence[int] | None, names: Sequence[str]) -> Focus:
    """A model that names its outcomes, as that of the first of those that it has a site for."""
    found = _asking("outcomes", read_outcomes, model, rows, columns, names)
    return Focus(model, found, found[0])


def _asking(
    what: str,
    check: Callable[[Target, Rows], R],
    model: Model,
    rows: Rows,
    columns: Sequence[int] | None,
    names: Sequence[str],
) -> R:
    """Check the model with those names for its outcomes, and none of them in focus."""
    target = _wrap(Focus(model, tuple(names), ""), rows, columns)
    read = partial(check, target)
    return _once(what, read if rows.info else lambda r: with_made_up_info(read, r)[0], target, rows)


def by_name(
    model: Model, rows: Rows, columns: Sequence[int] | None, y: Any
) -> tuple[Focus, dict[str, np.ndarray]]:
    """For `fit` and `condition`: the model of the first outcome, and the results, checked."""
    if not isinstance(y, Mapping | pd.DataFrame):
        raise TypeError(
            "The model takes no `y`, so give the results by the names of its sites, as in "
            "{'yield': [...]}. A model of one column is a function `model(x, y=None)`."
        )
    results = outcome_columns(y, len(rows.x))
    like = (
        rows if len(rows.x) else jax.tree.map(lambda a: np.ones((1, *a.shape[1:]), a.dtype), rows)
    )
    focus = focused(model, like, columns, list(results))
    if absent := [name for name in results if name not in focus.names]:
        raise ValueError(f"The model has no site {absent[0]!r}, only {list(focus.names)}.")
    return focus, results


def is_by_name(model: Model, y: Any) -> bool:
    """Whether the model or the results say that outcomes go by name."""
    return not takes_y(model) or isinstance(y, Mapping | pd.DataFrame)


def _wrap(model: Model, rows: Rows, columns: Sequence[int] | None) -> Target:
    _check_signature(model)
    if columns is not None:
        columns, width = tuple(int(owner) for owner in columns), rows.x.shape[1]
        if len(columns) != width or set(columns) != set(range(max(columns) + 1)):
            raise ValueError(
                f"Expected `columns` to give each of {width} columns a parameter, numbered "
                f"from 0 without gaps, but got {columns}."
            )
    target = Target.wrap(model, columns)
    if "params" in target.takes and not rows.params:
        raise ValueError("The model takes `params`, so x must be a DataFrame with their names.")
    return target


def _as_it_is_now(target: Target, rows: Rows) -> Target:
    """With its version."""
    examples = target.needed(take(rows, np.zeros(FEW, int))._replace(y=np.zeros(FEW)))
    return replace(target, version=Version.of(target, examples))


def may_pad(target: Target, rows: Rows, size: int) -> bool:
    """Whether padding has been shown to change none of the model's answers.

    That is shown once, at the first `size` that is asked for.
    """
    return _once("padding", lambda rows: probes.ignores_padding(target, rows, size), target, rows)


def _once(what: str, check: Callable[[Rows], R], target: Target, rows: Rows) -> R:
    rows = target.needed(rows._replace(y=None))
    leaves, structure = jax.tree.flatten(target)
    types = [(name, column.dtype) for name, column in (*rows.params.items(), *rows.info.items())]
    key = (what, structure, *map(np.shape, leaves), rows.x.shape[1], *types)
    verdict: R = _verdicts.pop(key, None)
    if verdict is None:
        content = sha256(b"".join(map(as_bytes, jax.tree.leaves(rows)))).hexdigest()

        def name() -> object:
            return (model := identity(target)) and [what, model, key[2:], content]

        with progress("Checking the model", bar_format="{desc}"), remembering(target.version):
            verdict = remembered(name, partial(_naming_outcome, check, target, rows))
    _verdicts[key] = verdict
    if len(_verdicts) > _MOST_VERDICTS:
        _verdicts.popitem(last=False)
    return verdict


def _naming_outcome(check: Callable[[Rows], R], target: Target, rows: Rows) -> R:
    try:
        return check(rows)
    except ValueError as error:
        if target.focus and type(error) is ValueError and 'ite "y"' in str(error):
            name = target.focus.name
            raise ValueError(str(error).replace('ite "y"', f'ite "{name}"')) from error
        raise


def _check_signature(model: Model) -> None:
    if inspect.isclass(given := model.model if isinstance(model, Focus) else model):
        raise TypeError(f"Pass a model, not its class: write {given.__name__}().")
    try:
        signature = inspect.signature(model)
        known = [name for name in list(signature.parameters)[2:] if name in _KEYWORDS]
        signature.bind(None, None, **dict.fromkeys(known))
    except TypeError:
        raise TypeError(
            "A model is a function `model(x, y=None)`, which may also take `params`, `info` and "
            f"`columns`, but got {model!r}. Bind any other argument with `functools.partial`."
        ) from None
    if "columns" in list(signature.parameters)[:2]:
        raise TypeError(
            f"{model!r} is a part, (x, columns), and a model needs a likelihood too. Observe its "
            "`.noisy(sd)` in a function (x, y=None), or pass it as the `base` of `RobustGP`."
        )
