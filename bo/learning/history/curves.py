"""The results that a past task's learning curves give."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayeszoo.bo.curves.model import ladder
from bayeszoo.bo.driver.evidence import final_values
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Space
from bayeszoo.bo.tables import Report, Row
from bayeszoo.bo.trial import Trial


def as_results(
    rows: Sequence[Row], space: Space, objectives: Objectives, report: Report
) -> Iterator[Row]:
    """One task's rows, each with a result.

    With a fidelity in the space, a curve gives a row for each doubling of its steps. With none, a
    stopped run gives the final value that its curve points to.
    """
    if not any(row.curve for row in rows):
        yield from rows
    elif space.fidelity:
        for row in rows:
            yield from _along(row, space, next(iter(objectives)))
    else:
        finals = {name: _finals(rows, space, name, objectives) for name in objectives}
        has_whole_curve = any(row.state == "complete" and len(row.curve) > 1 for row in rows)
        for index, row in enumerate(rows):
            outcomes = {name: values[index] for name, values in finals.items()}
            has_end = has_whole_curve and not all(map(math.isnan, outcomes.values()))
            if row.state == "complete" or has_end:
                yield row._replace(outcomes=outcomes)
            else:
                report.drop("it was stopped, and no finished curve shows its end", row.where)


def _finals(rows: Sequence[Row], space: Space, name: str, objectives: Objectives) -> list[float]:
    runs = [
        Trial(k, row.params, row.state, {name: math.nan, **row.outcomes}, curve=dict(row.curve))
        for k, row in enumerate(rows)
    ]
    return list(final_values(space, name, objectives[name], runs))


def _along(row: Row, space: Space, first: str) -> Iterator[Row]:
    ((name, top),) = space.top.items()
    end = min((space.top | row.params)[name], top)
    points: dict[float, Mapping[str, float]] = {
        step: point if isinstance(point, dict) else {first: point}
        for step, point in row.curve.items()
    }
    steps = np.array(
        [s for s in points if 0 < s < end and np.isfinite([*points[s].values()]).all()]
    )
    if len(steps):
        places = np.searchsorted(steps, ladder(steps[0], steps[-1])).clip(0, len(steps) - 1)
        for step in steps[np.unique(places)].tolist():
            yield row._replace(params=row.params | {name: step}, outcomes=points[step])
    if row.state == "complete":
        yield row
