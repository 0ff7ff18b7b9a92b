"""A study's numbers and counts in words, the same in reports, in the shell and on the page."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayeszoo.bo.analysis.front import Front
from bayeszoo.bo.objective import Objectives
from bayeszoo.bo.space import Number, Space
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.trial import UNNAMED, Headroom, Recommendation, Trial

_EXAMPLES = 3
# A gain is small if it is below this share of the gap from the median result to the best.
_SMALL_GAIN = 0.05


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


def in_series(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def unit_of(units: Mapping[str, str], name: str) -> str:
    """As it follows a number; empty if there is none."""
    unit = units.get(name, "")
    return unit if unit in ("", "%") else f" {unit}"


def estimate(mean: float, lower: float, upper: float) -> tuple[str, str, str]:
    """A prediction and its interval, with the digits that the interval's width calls for."""
    write = number_format([lower, upper], digits=3)
    return write(mean), write(lower), write(upper)


def chance(probability: float) -> str:
    """Such as "a 97% chance". No prediction is quite sure."""
    if probability >= 0.995:
        return "over a 99% chance"
    percent = f"{probability:.0%}"
    return f"{'an' if percent[0] == '8' or percent in ('11%', '18%') else 'a'} {percent} chance"


def expectation(advice: Recommendation, *, is_limited: bool = False) -> str:
    """Each objective's mean and interval. With `is_limited`, even a sure chance is given."""

    def one(mean: float, lower: float, upper: float) -> str:
        return "{} (95%: {} to {})".format(*estimate(mean, lower, upper))

    if isinstance(advice.mean, dict):
        each = (f"{n} {one(m, advice.lower[n], advice.upper[n])}" for n, m in advice.mean.items())
        found = " and ".join(each)
    else:
        found = one(advice.mean, advice.lower, advice.upper)
    if is_limited or advice.chance_feasible < 0.995:
        found += f", with {chance(advice.chance_feasible)} of meeting the constraints"
    return found


def whether_to_go_on(room: Headroom, results: Front, units: Mapping[str, str]) -> str:
    """A verdict, and the gain behind it; or why there is none.

    Args:
        room: That of a study with one objective.
        results: Its eligible trials.
        units: By name.
    """
    if room.doubt:
        return str(room)
    (name,) = results.objectives
    unit = unit_of(units, name)
    unit = " percentage points" if unit == "%" else unit
    mean, upper = map(number_format(digits=2), (room.mean, room.upper))
    what = "the result" if name == UNNAMED else name
    gain = f"more trials could improve {what} by about {mean}{unit}"
    gain += f", and very likely by at most {upper}"
    if room.upper <= _SMALL_GAIN * (np.median(results.losses) - results.losses.min()):
        return f"You can stop, unless a small gain matters: {gain}."
    return f"Go on, if the gain is worth the work: {gain}."


def tally(trials: Sequence[Trial]) -> str:
    """How many are in each state; empty if there is none."""
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))


def costs(trials: Sequence[Trial], name: str) -> list[float]:
    """Of the trials that have ended or have been told one; NaN where it is not known."""
    kept = (trial for trial in trials if trial.state not in ("dropped", "queued"))
    return [
        t.outcomes.get(name, math.nan) for t in kept if name in t.outcomes or t.state != "pending"
    ]


def spending(trials: Sequence[Trial], name: str, units: Mapping[str, str]) -> list[str]:
    """A sentence on the cost with that name; none until a trial has had one."""
    if not (each := costs(trials, name)):
        return []
    spent, unknown = number_format(each)(float(np.nansum(each))), sum(map(math.isnan, each))
    rest = f", and not known for {unknown} of {len(each)} trials" if unknown else ""
    return [f"Cost so far: {name} = {spent}{unit_of(units, name)}{rest}."]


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
