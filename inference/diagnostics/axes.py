"""Which axes of a model's sites run over its parameters or columns, so that ArviZ can name them."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from bayeszoo.inference.target import Target

Shapes = dict[str, tuple[int, ...]]
Names = dict[str, list[str]]


def name_axes(target: Target, columns: tuple[int, ...]) -> dict[str, list[str]]:
    """An axis is "parameter" or "column" if it grows when the model is given more of them.

    Sizes alone would mislead: three coefficients are not three parameters. They decide only for
    a model that takes no other width, which can name them at the site itself, with NumPyro's
    `infer={"event_dims": [...]}`.
    """
    count = max(columns) + 1
    column = "parameter" if len(columns) == count else "column"
    wider = (*columns, count, count)
    shapes, declared = _shapes(target, len(columns))
    try:
        grown, _ = _shapes(replace(target, columns=target.columns and wider), len(wider))
    except (TypeError, ValueError, IndexError, AssertionError):
        grown = {}
    growth = {(count, count + 1): "parameter", (len(columns), len(wider)): column}
    by_size = {len(columns): column, count: "parameter"}

    named = {}
    for site, shape in shapes.items():
        if len(grown.get(site, ())) == len(shape):
            axes = [growth.get(sizes) for sizes in zip(shape, grown.get(site, ()), strict=True)]
        else:
            axes = [by_size.get(size) for size in shape]
        named[site] = [
            axis if axis and axis not in axes[:index] else f"{site}_dim_{index}"
            for index, axis in enumerate(axes)
        ]
    return named | declared


def _shapes(target: Target, width: int) -> tuple[Shapes, Names]:
    """The sites' shapes, and the names that some give their own axes."""
    found: Shapes = {}
    declared: Names = {}

    def look() -> None:
        trace = target.prior_trace(jax.random.key(0), jnp.zeros((211, width)))
        for name, site in trace.items():
            found[name] = jnp.shape(site["value"])
            if axes := site.get("infer", {}).get("event_dims"):
                declared[name] = list(axes)

    jax.eval_shape(look)
    return found, declared
