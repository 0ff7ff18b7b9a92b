"""A study's numbers and counts in words, the same in reports, in the shell and on the page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Number, Space
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.trial import Recommendation, Trial

_EXAMPLES = 3


class Digits:
    """Writes a parameter's value with enough digits for its range, and a result for its rivals."""

    def __init__(self, space: Space, trials: Sequence[Trial]) -> None:
        among = {name: [p.low, p.high] for name, p in space.items() if isinstance(p, Number)}
        self._parameters = {name: number_format(bounds) for name, bounds in among.items()}
        self._results = {
            name: number_format(trial.outcomes[name] for trial in trials if name in trial.outcomes)
            for name in {name for trial in trials for name in trial.outcomes}
        }

    def parameter(self, name: str, value: Any) -> str:
        """An option is written in full."""
        is_rounded = isinstance(value, float) and name in self._parameters
        return self._parameters[name](value) if is_rounded else str(value)

    def result(self, objective: str, value: float) -> str:
        """One of the trials' results."""
        return self._results[objective](value)


def expectation(advice: Recommendation, *, is_limited: bool = False) -> str:
    """Each objective's mean and interval. With `is_limited`, even a sure chance is given."""

    def one(mean: float, lower: float, upper: float) -> str:
        write = number_format([lower, upper], digits=4)
        return f"{write(mean)} (95%: {write(lower)} to {write(upper)})"

    if isinstance(advice.mean, dict):
        each = (f"{n} {one(m, advice.lower[n], advice.upper[n])}" for n, m in advice.mean.items())
        found = " and ".join(each)
    else:
        found = one(advice.mean, advice.lower, advice.upper)
    if advice.chance_feasible < 0.995:
        found += f", with a {advice.chance_feasible:.0%} chance of meeting the constraints"
    elif is_limited:
        found += ", with over a 99% chance of meeting the constraints"
    return found


def tally(trials: Sequence[Trial]) -> str:
    """How many are in each state; empty if there is none."""
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))


def count_faults(faults: Mapping[str, str]) -> list[str]:
    """A sentence for each cause that keeps results from being the best, the commonest first.

    Args:
        faults: `Region.fault` of each such result, by its place, such as "trial 3".
    """
    groups: dict[str, list[str]] = {}
    for place, fault in faults.items():
        groups.setdefault(fault, []).append(place)
    sentences = []
    for fault, places in sorted(groups.items(), key=lambda group: -len(group[1])):
        rest = len(places) - _EXAMPLES
        some = "; ".join(places[:_EXAMPLES]) + (f"; and {rest:,} more" if rest > 0 else "")
        which = "1 result" if len(places) == 1 else f"{len(places):,} results"
        sentences.append(f"{which} cannot be the best: {fault} ({some}).")
    return sentences


def beyond_threshold(objectives: Objectives, trial: Trial) -> str | None:
    """The first objective whose result is worse than the worst of any interest, as a clause."""
    for name, objective in objectives.items():
        worst, value = objective.threshold, trial.outcomes.get(name, math.nan)
        if worst is not None and objective.loss(value) > objective.loss(worst):
            return f"{name!r} is beyond its threshold of {worst:.15g}"
    return None


def trial_faults(faults: Mapping[int, str]) -> list[str]:
    """`count_faults`, for faults by trial number."""
    return count_faults({f"trial {number}": fault for number, fault in faults.items()})
