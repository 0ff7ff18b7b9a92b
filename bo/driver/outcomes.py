"""An outcome is whatever an evaluation measures. Each gets the same scaling, and a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, product

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.acquisition.hypervolume import Goal
from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.driver.evidence import Evidence, is_cut_short
from bayeszoo.bo.driver.facts import HEAD_START
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.scaling.maps import (
    TAIL,
    Scaler,
    Scaling,
    Tail,
    around,
    discounted,
    logarithmic,
    standard,
)
from bayeszoo.bo.scaling.warping import likeliest_power, warped
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.trial import Trial, is_numeric, parse_direction, sign
from bayeszoo.inference.beliefs.belief import Belief
from bayeszoo.inference.beliefs.checked import Chain
from bayeszoo.inference.beliefs.effort import is_stale
from bayeszoo.inference.beliefs.observations import Columns, Measured, Observations

# Of the results of a search, at least so many of the first count as scattered.
_LEAST_SCATTERED = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """The results of one outcome, as losses: numbers for which lower is better.

    Attributes:
        name: Its chain is kept under this name.
        surrogate: Its model.
        codes: The points at which it is known.
        losses: Its values there.
        trials: Those that they come from.
        sign: A loss times this is the value as the user told it.
        objective: Which of its values are better, and its bounds.
        limit: The values that it must keep to, if any.
        is_cost: Whether it is paid, and is no objective.
        group: If its model serves several outcomes, then all of them, in the model's order.
        noise: Known standard deviations, NaN where not known; or None.
        info: What was told beside the results, for a model that takes it; or None.
        pending: Points being evaluated, where it is believed to return the model's mean; or None.
        power: The warped scaling's power, once the model has chosen one.
    """

    name: str
    surrogate: Surrogate
    codes: Floats
    losses: Floats
    trials: Sequence[Trial] = ()
    sign: float = 1.0
    objective: Objective = field(default_factory=Objective)
    limit: Limit | None = None
    is_cost: bool = False
    group: Sequence["Outcome"] = ()
    noise: Floats | None = None
    info: Columns | None = None
    pending: Floats | None = None
    power: float | None = None

    @classmethod
    def of(cls, name: str, surrogate: Surrogate, evidence: Evidence) -> "Outcome":
        """With a target, its losses are still the results as measured."""
        names = [each for each in surrogate.outcomes if each in evidence.values]
        group = [cls._alone(each, surrogate.about(each), evidence) for each in names]
        return replace(cls._alone(name, surrogate, evidence), group=group)

    @classmethod
    def _alone(cls, name: str, surrogate: Surrogate, evidence: Evidence) -> "Outcome":
        objective, values = evidence.preferences[name], evidence.values[name]
        is_known, codes = ~np.isnan(values), evidence.codes
        if surrogate.sees_fidelity or surrogate.restricts_results:
            codes, values = _as_reached(name, evidence)
        trials = list(compress(evidence.results, is_known))
        direction = objective.direction or surrogate.facts.direction or "minimize"
        factor = sign(parse_direction(direction))
        return cls(
            name=name,
            surrogate=surrogate,
            codes=codes[is_known],
            losses=factor * values[is_known],
            trials=trials,
            sign=factor,
            objective=objective,
            limit=evidence.limits.get(name),
            is_cost=name == evidence.cost,
            noise=np.array([trial.noises.get(name) for trial in trials], dtype=float),
            info=_info(surrogate, trials),
            pending=evidence.pending,
        )

    @cached_property
    def scaling(self) -> Scaling:
        """From losses to scores, which are the model's `y` up to its sign."""
        if (scaler := self._scaler) is warped:
            # A noisy reading may lie far out. There a flat warp would make it look precise.
            is_even = self._shaping is self.losses
            return warped(self._shaping, self.power, self._tail, extended=is_even)
        return standard(self._shaping, self._tail) if scaler is standard else scaler(self._shaping)

    @cached_property
    def linear_beyond(self) -> Scaling:
        """The same, but a warp goes on straight beyond the worst result, where no data shape it."""
        if self._scaler is not warped:
            return self.scaling
        return warped(self._shaping, self.power, self._tail, extended=False)

    @property
    def goal(self) -> Goal:
        """All that it takes to read its scores in the user's units."""
        return Goal(self.objective, self.sign, self.scaling)

    @property
    def orientation(self) -> float:
        """-1 if a higher `y` is better, and else 1."""
        return self.sign if self.surrogate.units.keeps_sign else 1.0

    @cached_property
    def allowed(self) -> tuple[float, float]:
        """The least and the greatest score that keep its limit."""
        low, high = sorted(self.sign * end for end in self.limit or Limit())
        is_met = (low <= self.losses) & (self.losses <= high)
        return self._threshold(low, -1, is_met), self._threshold(high, 1, is_met)

    def observations(self, scaling: Scaling | None = None) -> Observations:
        """What its model sees; by default under the outcome's own scaling."""
        if self.group:
            return self._together()
        noise = np.nan if self.noise is None else self.noise
        forward, columns = (scaling or self.scaling).forward, self.surrogate.encoding.columns
        return Observations(
            x=columns(self.codes),
            y=self.orientation * forward(self.losses),
            noise=(forward(self.losses + noise) - forward(self.losses - noise)) / 2,
            info=self.info,
            pending=None if self.pending is None else columns(self.pending),
        )

    def as_in(self, chain: Chain) -> "Outcome":
        """With the scaling that the chain has come to, unless most of the results are new to it."""
        if "power" not in chain or is_stale(int(chain.get("results", 0)), len(self.losses)):
            return self
        return replace(self, power=float(chain["power"]))

    def next_state(self, belief: Belief) -> Chain:
        """The belief's. A warp's power is a part of it."""
        predictive = belief.predictive
        is_plain = predictive.is_joint and not self.group
        if self._scaler is warped and is_plain and len(np.unique(belief.seen.y)) > 2:
            power = likeliest_power(self._shaping, predictive.misfit, self._tail)
            return {**belief.state, "power": np.array(power)}
        return belief.state

    @cached_property
    def seen_trials(self) -> list[Trial]:
        """Those that its model sees: its own, and those of the rest of its group."""
        trials = {trial.number: trial for each in self.group or [self] for trial in each.trials}
        return [trials[number] for number in sorted(trials)] if self.group else list(self.trials)

    def _together(self) -> Observations:
        """One row for each of those trials, with NaN for an outcome that it lacks."""
        numbers = [trial.number for trial in self.seen_trials]
        x, columns = np.zeros((len(numbers), len(self.surrogate.encoding.owners))), {}
        for each in reversed(self.group):  # the objective knows how far a stopped run has come
            rows, own = (
                np.searchsorted(numbers, [t.number for t in each.trials]),
                each.observations(),
            )
            y, noise = columns[each.name] = np.full((2, len(numbers)), np.nan)
            x[rows], y[rows], noise[rows] = own.x, own.y, own.noise
        pending = None if self.pending is None else self.surrogate.encoding.columns(self.pending)
        y, noise = columns.pop(self.name)
        others = {name: Measured(*columns[name]) for name in reversed(columns)}
        return Observations(x, y, noise, _info(self.surrogate, self.seen_trials), pending, others)

    def _threshold(self, end: float, side: int, is_met: NDArray[np.bool_]) -> float:
        """The score at one end of the limit, beyond which lie the losses towards `side`.

        A model in the user's units knows what they mean, so only for counts does the line move, to
        between two whole numbers. Any other may see a result that ties with the end, or all on one
        side may be equal, as flags are. Then their distances say nothing, and the threshold lies
        midway between the two sides.
        """
        if np.isinf(end):
            return end
        stated = math.nextafter(end, side * math.inf)  # in a strict limit
        ties = bool(np.isin(self.losses, [end, stated]).any())
        if self.surrogate.units.keeps_sign:
            counts = self.surrogate.checked.sites.counts or (ties and not np.any(self.losses % 1))
            return side * (math.floor(side * end) + 0.5) if counts else end
        own = float(self.scaling.forward(np.array(end)))
        scores = side * self.scaling.forward(self.losses)
        met, broken = scores[is_met], scores[side * (self.losses - end) > 0]
        if not len(met) or not len(broken):
            return own + side * (ties and len(met) > 0)
        is_flat = any(len(each) > 1 and not np.ptp(each) for each in (met, broken))
        return float(side * (met.max() + broken.min()) / 2) if ties or is_flat else own

    @property
    def _tail(self) -> Tail:
        """A good model crowds even the first results. The order of added ones means nothing.

        A GP gains if the tail follows the search down a little. A formula would no longer fit.
        """
        if not any(trial.started for trial in self.trials):
            return TAIL
        count = len(self.losses) // 2 if self.surrogate.is_cubic else 0
        return TAIL._replace(scattered=min(max(count, _LEAST_SCATTERED), TAIL.early))

    @cached_property
    def _shaping(self) -> Floats:
        return self.losses if self.noise is None else discounted(self.losses, self.noise)

    @property
    def _scaler(self) -> Scaler:
        """Our own scalings draw in the bad losses, which lie on both sides of a target."""
        scaler, target = self.surrogate.units.scaler, self.objective.target
        if len(self.losses) > HEAD_START and getattr(scaler, "is_relative", False):
            scaler = warped
        if scaler not in (standard, warped):
            return scaler
        if self.is_cost:
            return logarithmic if self.sign > 0 else scaler
        return scaler if target is None else partial(around, self.sign * target)


def _as_reached(name: str, evidence: Evidence) -> tuple[Floats, Floats]:
    """The codes and the values, with each run that was cut short at its own last step."""
    codes, values, space = evidence.codes.copy(), evidence.values[name].copy(), evidence.searched
    for row, trial in enumerate(evidence.results):
        if name not in trial.wanted.objectives:
            continue
        if trial.state == "stopped" and (curve := trial.curve_of(name)):
            step, values[row] = max(curve.items())
            codes[row, _is_fidelity(space)] = min(step, *space.top.values(), np.inf)
        elif is_cut_short(trial, space):
            values[row] = trial.outcomes.get(name, np.nan)
    return codes, values


def _is_fidelity(space: Space) -> list[bool]:
    return [name == space.fidelity for name in space]


def _info(surrogate: Surrogate, trials: Sequence[Trial]) -> Columns | None:
    """A column for each name under which every result has a number."""
    if not trials or "info" not in surrogate.checked.takes:
        return None
    if whole := [trial for trial in trials if trial.state == "complete"]:  # lend to the stopped
        trials = [
            t if t.state == "complete" else replace(t, info=whole[0].info | t.info) for t in trials
        ]
    for name, trial in product(surrogate.checked.needed_info, trials):
        if not is_numeric(trial.info.get(name)):
            raise ValueError(
                f"The model reads info[{name!r}], which trial {trial.number} lacks. Drop it, or "
                "tell it again with "
                + argument("info", {name: ...})
                + " and "
                + argument("correct", True)
                + "."
            )
    names = [name for name in trials[0].info if all(is_numeric(t.info.get(name)) for t in trials)]
    return {name: np.array([trial.info[name] for trial in trials]) for name in names}
