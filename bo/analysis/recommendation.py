"""What the models expect of some points, and which of them is best and feasible."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.bo import pareto
from bayeszoo.bo.analysis.analysis import Analysis
from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.analysis.replicates import Replicates
from bayeszoo.bo.driver.beliefs import log_chance_feasible
from bayeszoo.bo.driver.failures import BARRIER
from bayeszoo.bo.objective import Objectives, with_thresholds
from bayeszoo.bo.search.optimiser import highest
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Floats, Params
from bayeszoo.bo.space.frames import as_points
from bayeszoo.bo.trial import Recommendation

Analyses = Mapping[str, Analysis]  # by objective

_FIGURES = ["mean", "sd", "lower", "upper"]
# A point is plainly beaten if it still is with both means moved by so many of their errors.
_PLAINLY = 2


def outcomes_table(analyses: Analyses, rows: Any, noisy: bool) -> pd.DataFrame:
    """For `Study.predict_outcomes`. The analyses are those of all the outcomes."""
    first = next(iter(analyses.values()))
    unknown = [name for name, analysis in analyses.items() if not analysis.has_units]
    codes = first.encoding.codes(as_points(first.region.space, rows, "to predict"))
    index = rows.index if isinstance(rows, pd.DataFrame) else range(len(codes))
    blank = pd.DataFrame(np.nan, index, _FIGURES)
    tables = {
        n: blank if n in unknown else a.predict(rows, noisy=noisy) for n, a in analyses.items()
    }
    table = pd.concat(tables, axis=1)
    if first.evidence.limits.keys().isdisjoint(unknown):
        chances = np.minimum(np.exp(log_chance_feasible(first.limits, codes)), 1.0)
    else:
        chances = np.full(len(codes), np.nan)
    table["chance_feasible", ""] = chances
    return table


def best_tried(analyses: Analyses, allowed: Collection[int]) -> Recommendation | None:
    """Among the trials with those numbers."""
    for analysis in analyses.values():
        allowed = {trial.number for trial in analysis.evidence.results} & set(allowed)
    trials = {t.number: t for analysis in analyses.values() for t in analysis.shortlist(allowed)}
    points = [(number, trial.copy().params) for number, trial in trials.items()]
    return _best_of(analyses, points) if points else None


def expected_front(analyses: Analyses, replicates: Replicates) -> Front:
    """The points that are likely to be feasible, and that the models expect no other to beat.

    An objective that shows no noise counts as it was told. And a poor model cannot keep a point
    whose results are plainly beaten.
    """
    first, (trials, means, errors) = next(iter(analyses.values())), replicates
    objectives = {name: analysis.outcome.objective for name, analysis in analyses.items()}
    points, expected = [trial.params for trial in trials], means.copy()
    for column, analysis in enumerate(analyses.values()):
        if errors[:, column].any():
            expected[:, column] = analysis.table(points, noisy=False, intervals=False)["mean"]
    told, expected = (Front(objectives, trials, each).losses for each in (means, expected))
    chances = log_chance_feasible(first.limits, first.encoding.codes(points))
    members = chances >= min(np.log(0.5), chances.max())
    members[members] = pareto.non_dominated(expected[members])
    at_worst = (told + _PLAINLY * errors)[members]
    for row in np.flatnonzero(members):
        at_best = told[row] - _PLAINLY * errors[row]
        members[row] = not np.all(at_worst <= at_best, axis=1).any()
    return Front(objectives, trials, means, members)


def best_untried(analyses: Analyses, region: Region) -> Recommendation | None:
    """The region's point with the best means, among those that are likely to be feasible."""
    first = next(iter(analyses.values()))

    def score(codes: Floats) -> Floats:
        found = BARRIER * np.minimum(first.log_chance(codes) + np.log(2), 0)
        for belief in (analysis.whole for analysis in analyses.values()):
            mean = belief.moments(belief.columns(codes))[0].mean(axis=0)
            found -= (
                belief.outcome.objective.weight * belief.outcome.goal.folded(mean) / belief.unit
            )
        return np.asarray(found)

    starts = first.evidence.codes[np.argsort(first.evidence.losses[:, 0])]
    point = highest(score, region, first.rng(3), starts)
    return point and _best_of(analyses, [(None, point.params)])


def compromise(objectives: Objectives, losses: Floats, chances: Floats) -> int:
    """The row with the greatest expected merit, among those that are more likely feasible than not.

    A row's merit is the weighted geometric mean of its gains over a reference, as in Derringer
    and Suich's desirability (1980), times its chance. If no row is likely to be feasible, it is
    the likeliest.

    Args:
        objectives: An objective's threshold is its reference, if some row beats them all.
        losses: `(rows, objectives)`.
        chances: That each row is feasible.
    """
    rows = np.flatnonzero(chances >= min(0.5, chances.max()))
    losses, front = losses[rows], losses[rows][pareto.non_dominated(losses[rows])]
    reference = pareto.beyond_worst(front) if len(front) > 1 else pareto.beyond_ordinary(losses)
    stated = with_thresholds(objectives.values(), reference)
    reference = stated if np.all(losses < stated, axis=1).any() else reference
    weights = np.array([objective.weight for objective in objectives.values()])
    with np.errstate(divide="ignore"):
        logs = np.log(np.maximum(reference - losses, 0))
        score = np.average(logs, axis=1, weights=weights) + np.log(chances[rows])
    return int(rows[np.lexsort([losses @ weights, -score])[0]])


def _best_of(analyses: Analyses, points: Sequence[tuple[int | None, Params]]) -> Recommendation:
    first, each = next(iter(analyses.values())), [params for _, params in points]
    objectives = {name: analysis.outcome.objective for name, analysis in analyses.items()}
    means = {n: a.table(each, noisy=False, intervals=False)["mean"] for n, a in analyses.items()}
    losses = np.column_stack([objectives[name].loss(means[name].to_numpy()) for name in means])
    chances = np.exp(log_chance_feasible(first.limits, first.encoding.codes(each)))
    number, params = points[row := compromise(objectives, losses, chances)]
    tables = {name: each.table([params], noisy=False).iloc[0] for name, each in analyses.items()}
    figures: dict[str, Any] = {
        column: {name: float(table[column]) for name, table in tables.items()}
        for column in _FIGURES
    }
    if len(analyses) == 1:
        figures = {column: by_name[first.name] for column, by_name in figures.items()}
    return Recommendation(number, params, **figures, chance_feasible=min(float(chances[row]), 1.0))
