"""Which axes of a model's sites run over its points, parameters or columns, for ArviZ."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from bayeszoo.inference.checks.structure import FEW, MANY, Shapes, look
from bayeszoo.inference.target.data import Rows
from bayeszoo.inference.target.sites import Trace
from bayeszoo.inference.target.target import Target


def name_axes(target: Target, rows: Rows, columns: tuple[int, ...]) -> dict[str, list[str]]:
    """An axis is "point", "parameter" or "column" if it grows when the model gets more of them.

    Sizes alone would mislead: three coefficients are not three parameters. So a model that takes
    no other width must name its own axes, with NumPyro's `infer={"event_dims": [...]}`.
    """
    count = max(columns) + 1
    column = "parameter" if len(columns) == count else "column"
    wider = (*columns, count, count)
    shapes, fewer = (look(target, rows, size, _shapes) for size in (MANY, FEW))
    try:
        changed = replace(target, columns=target.columns and wider)
        grown = look(changed, rows._replace(x=np.zeros((1, len(wider)))), MANY, _shapes)
    except Exception:  # a model of a fixed width fails in its own way, as Flax's do
        grown = {}
    growth = {(count, count + 1): "parameter", (len(columns), len(wider)): column}

    named = {}
    for site, shape in shapes.items():
        if len(grown.get(site, ())) == len(shape):
            axes = [growth.get(sizes) for sizes in zip(shape, grown.get(site, ()), strict=True)]
        else:
            axes = [None] * len(shape)
        for index, sizes in enumerate(zip(shape, fewer.get(site, ()), strict=False)):
            axes[index] = "point" if sizes == (MANY, FEW) else axes[index]
        named[site] = [
            axis if axis and axis not in axes[:index] else f"{site}_dim_{index}"
            for index, axis in enumerate(axes)
        ]
    return named | look(target, rows, FEW, _declared)


def _shapes(trace: Trace) -> Shapes:
    kinds = ("sample", "deterministic")
    return {name: jnp.shape(site["value"]) for name, site in trace.items() if site["type"] in kinds}


def _declared(trace: Trace) -> dict[str, list[str]]:
    found = {}
    for name, shape in _shapes(trace).items():
        axes = trace[name].get("infer", {}).get("event_dims") or ()
        if len(axes) == len(shape) > 0:
            found[name] = list(axes)
    return found
