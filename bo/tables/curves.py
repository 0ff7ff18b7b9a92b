"""Learning curves in tables: one cell holds a curve, and a history gets rows from it."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayeszoo.bo.curves.model import ladder
from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import shown
from bayeszoo.bo.tables.cells import GUARD, bare
from bayeszoo.bo.tables.points import Row
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.trial import UNNAMED, Trial


def curve_text(curve: Mapping[float, float]) -> str:
    """A JSON object of values by step."""
    return json.dumps(curve, separators=(",", ":"))


def read_curve(cell: object) -> dict[float, float]:
    """The inverse of `curve_text`. A DataFrame may also hold the dictionary itself."""
    try:
        points = cell if isinstance(cell, dict) else json.loads(bare(cell).removeprefix(GUARD))
        curve = {float(step): float(value) for step, value in points.items()}
        if not all(0 <= step < math.inf for step in curve):
            raise ValueError
    except (AttributeError, TypeError, ValueError, OverflowError, RecursionError):
        raise ValueError(f'{shown(cell)} is no curve. Write it like {{"1": 0.9}}.') from None
    return {int(step) if step.is_integer() else step: v for step, v in sorted(curve.items())}


def as_results(
    rows: Sequence[Row], space: Space, objective: Objective, report: Report
) -> Iterator[tuple[Params, Sequence[float | None]]]:
    """The points and the results that one past task's rows give.

    With a fidelity in the space, a curve gives a row for each doubling of its steps. With none, a
    stopped run gives the final value that its curve points to.
    """
    if not any(row.curve for row in rows):
        yield from ((row.params, row.values) for row in rows)
    elif space.fidelity:
        for row in rows:
            yield from _along(row, space)
    else:
        runs = [
            Trial(k, row.params, "stopped", curve=dict(row.curve))
            if row.status == "stopped"
            else Trial(
                k,
                row.params,
                "complete",
                {UNNAMED: np.float64(row.values[0])},
                curve=dict(row.curve),
            )
            for k, row in enumerate(rows)
        ]
        values = final_values(space, UNNAMED, objective, runs)
        has_whole_curve = any(row.status == "complete" and len(row.curve) > 1 for row in rows)
        for row, value in zip(rows, values, strict=True):
            if row.status == "complete" or (has_whole_curve and not math.isnan(value)):
                yield row.params, [value]
            else:
                report.drop("it was stopped, and no finished curve shows its end", row.where)


def _along(row: Row, space: Space) -> Iterator[tuple[Params, Sequence[float | None]]]:
    ((name, top),) = space.top.items()
    end = min((space.top | row.params)[name], top)
    steps = np.array([s for s, value in row.curve.items() if 0 < s < end and math.isfinite(value)])
    if len(steps):
        places = np.unique(
            np.searchsorted(steps, ladder(steps[0], steps[-1])).clip(0, len(steps) - 1)
        )
        yield from ((row.params | {name: s}, [row.curve[s]]) for s in steps[places].tolist())
    if row.status == "complete":
        yield row.params, row.values
