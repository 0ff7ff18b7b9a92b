"""What evaluations yield. Objectives, constraints and failure are outcomes of one kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, product

import numpy as np
from scipy.special import log_ndtr

from bayeszoo.bo.acquisition import log_mean_exp
from bayeszoo.bo.driver import policy, subsets
from bayeszoo.bo.driver.evidence import Evidence, is_cut_short, thin
from bayeszoo.bo.driver.scaling import Scaler, Scaling, discounted, plain, standard
from bayeszoo.bo.driver.surrogate import Chain, Info, Predictive, Surrogate, is_stale
from bayeszoo.bo.driver.warping import likeliest_power, warped
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import (
    UNNAMED,
    Trial,
    constraint_names,
    is_numeric,
    parse_direction,
    sign,
)
from bayeszoo.models import GP, RateGP


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """One thing that evaluations yield, as losses: numbers for which lower is better.

    Attributes:
        name: Its chain is kept under this name.
        surrogate: Its model.
        codes: The points at which it is known.
        losses: Its values there.
        trials: For an objective, the trials that they come from.
        sign: A loss times this is the value as the user told it.
        objective: What the user wants of it, and its bounds.
        noise: Known standard deviations, NaN where not known; or None.
        info: What was told beside the results, for a model that takes it; or None.
        pending: Points being evaluated, where it is believed to return the model's mean; or None.
        is_binary: Whether its losses are 0 or 1, and its model predicts the chance of a 1.
        is_searched: Whether asks chose any of its points.
        num_draws: Its chain's draws in an ask; by default the policy's.
        power: The warped scaling's power, once the model has chosen one.
    """

    name: str
    surrogate: Surrogate
    codes: Floats
    losses: Floats
    trials: Sequence[Trial] = ()
    sign: float = 1.0
    objective: Objective = field(default_factory=Objective)
    noise: Floats | None = None
    info: Info | None = None
    pending: Floats | None = None
    is_binary: bool = False
    is_searched: bool = False
    num_draws: int | None = None
    power: float | None = None

    @cached_property
    def scaling(self) -> Scaling:
        """From losses to scores, which are the model's `y` up to its sign."""
        if (scaler := self._scaler) is warped:
            return warped(self._shaping, self.power, self._tail)
        return standard(self._shaping, self._tail) if scaler is standard else scaler(self._shaping)

    @property
    def _tail(self) -> policy.Tail:
        """A good model crowds even the first results. The order of added ones means nothing."""
        first = min(max(len(self.losses) // 2, policy.LEAST_DESIGN_POINTS), policy.TAIL.early)
        return policy.TAIL._replace(scattered=first) if self.is_searched else policy.TAIL

    @cached_property
    def _shaping(self) -> Floats:
        return self.losses if self.noise is None else discounted(self.losses, self.noise)

    @property
    def target(self) -> float | None:
        """The loss to come close to, if that is what is wanted."""
        return None if self.objective.target is None else self.sign * self.objective.target

    @property
    def _scaler(self) -> Scaler:
        """Our own scalings draw in the high losses, which beside a target are not the bad ones."""
        scaler = self.surrogate.units.scaler
        return plain if self.target is not None and scaler in (standard, warped) else scaler

    def as_in(self, chain: Chain) -> "Outcome":
        """With the scaling that the chain has come to, unless most of the results are new to it."""
        if "power" not in chain or is_stale(int(chain.get("results", 0)), len(self.losses)):
            return self
        return replace(self, power=float(chain["power"]))

    @property
    def orientation(self) -> float:
        """-1 if a higher `y` is better, and else 1."""
        return self.sign if self.surrogate.units.keeps_sign else 1.0

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest loss that the objective's bounds allow."""
        low, high = sorted(self.sign * end for end in self.objective.limits)
        return low, high

    def data(self, scaling: Scaling | None = None) -> tuple[Floats, Floats, Floats]:
        """The model's `x`, `y` and known noise; by default under the outcome's own scaling."""
        noise = np.nan if self.noise is None else self.noise
        forward = (scaling or self.scaling).forward
        known = (forward(self.losses + noise) - forward(self.losses - noise)) / 2
        x = self.surrogate.encoding.columns(self.codes)
        return x, self.orientation * forward(self.losses), known

    def condition(
        self, chain: Chain, rng: np.random.Generator, thorough: bool = False
    ) -> "Forecast":
        """Advance the outcome's chain on its data. A warp's power is a part of its state."""
        outcome = self.as_in(chain)
        x, y, noise = outcome.data()
        pending = None if self.pending is None else self.surrogate.encoding.columns(self.pending)
        condition = partial(self.surrogate.condition, noise=noise, info=self.info, pending=pending)
        found, chain = condition(x, y, chain, rng, num_draws=self.num_draws, thorough=thorough)
        if self._scaler is warped and found.is_joint and len(np.unique(y)) > 2:
            power = likeliest_power(self._shaping, found.misfit, self._tail)
            chain = {**chain, "power": np.array(power)}
        return Forecast(outcome, found, chain)


@dataclass(frozen=True, eq=False)
class Forecast:
    """An outcome's predictive, in scores (lower is better), and its chain's next state."""

    outcome: Outcome
    predictive: Predictive
    chain: Chain

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The noise-free mean and variance at the rows of `x`, each `(draws, points)`."""
        mean, variance, _ = self.predictive.moments(self.outcome.surrogate.rows(x), by_slopes=True)
        return self.outcome.orientation * mean, variance

    @cached_property
    def fitted(self) -> Floats:
        """Each draw's mean at the outcome's own points, and then at the pending ones."""
        if not np.all(np.isfinite(fitted := self._own_means())):
            raise FloatingPointError("The model's covariance could not be factorised.")
        return fitted

    def _own_means(self) -> Floats:
        return np.asarray(self.outcome.orientation * self.predictive.fitted())

    @property
    def remarks(self) -> dict[str, str]:
        """What the user should hear, once for each key."""
        if self.outcome.surrogate.is_padded(self.outcome.info):
            return {}
        remark = (
            "This model's answer could change with padding, since it has a factor, or reads the "
            "results or other rows. So it runs at its true size, and compiles again for each new "
            "result, which is slower."
        )
        return {"unpadded": remark}

    def log_chance(self, codes: Floats) -> Floats:
        """log P(loss <= 0): the log mean over draws of Phi(-mean / sd), or of 1 - rate."""
        outcome = self.outcome
        mean, variance = self.moments(outcome.surrogate.encoding.columns(codes))
        if outcome.is_binary:
            return np.asarray(np.log(np.maximum(1 - mean.mean(axis=0), 1e-300)))
        z = (outcome.scaling.forward(np.zeros(())) - mean) / np.sqrt(variance + 1e-10)
        return log_mean_exp(log_ndtr(z))


def objective_of(
    name: str, settings: Settings, surrogate: Surrogate, evidence: Evidence
) -> Outcome:
    """An outcome that is optimised. With a target, its losses are still the results as measured."""
    objective = settings.objectives[name]
    values = evidence.values[:, list(settings.objectives).index(name)]
    is_known, codes = ~np.isnan(values), evidence.codes
    trials = list(compress(evidence.results, is_known))
    if any(is_cut_short(trial, settings.space) for trial in trials) and (
        surrogate.sees_fidelity or surrogate.is_natural
    ):
        codes, values = _as_reached(settings.space, name, evidence, values)
    factor = sign(parse_direction(objective.direction or surrogate.facts.direction or "minimize"))
    return Outcome(
        name="objective" if name == UNNAMED else f"objective {name}",
        surrogate=surrogate,
        codes=codes[is_known],
        losses=factor * values[is_known],
        trials=trials,
        sign=factor,
        objective=objective,
        noise=np.array([trial.noises.get(name) for trial in trials], dtype=float),
        info=_info(surrogate, trials),
        pending=evidence.pending,
        is_searched=any(trial.started for trial in trials),
        num_draws=settings.num_draws,
    )


def limits_of(evidence: Evidence) -> list[Outcome]:
    """Each constraint that has been told, failure, and whether the constraints get measured."""
    encoding = Encoding(evidence.space)
    told = constraint_names(evidence.results)
    found = [_constraint(name, encoding, evidence.results, evidence.codes) for name in told]
    if len(evidence.failed):
        succeeded = evidence.codes[evidence.is_whole]
        found.append(classifier("failure", encoding, succeeded, evidence.failed))
    # Trials from before a constraint was known say nothing of where it cannot be measured.
    is_measured = np.array([not t.unmeasured and bool(t.constraints) for t in evidence.results])
    is_lacking = np.array([bool(t.unmeasured) for t in evidence.results], bool)
    if (is_lacking := is_lacking & (np.cumsum(is_measured) > 0)).any():
        sides = evidence.codes[is_measured], evidence.codes[is_lacking]
        found.append(classifier("unmeasured", encoding, *sides))
    return found


def _as_reached(
    space: Space, name: str, evidence: Evidence, values: Floats
) -> tuple[Floats, Floats]:
    """The codes and the values, with each run that was cut short at its own last step."""
    codes, values = evidence.codes.copy(), values.copy()
    for row, trial in enumerate(evidence.results):
        if trial.state == "stopped":
            step, values[row] = max(trial.curve.items())
            codes[row, [each == space.fidelity for each in space]] = min(
                step, *space.top.values(), np.inf
            )
        elif is_cut_short(trial, space):
            values[row] = trial.values[name]
    return codes, values


def _info(surrogate: Surrogate, trials: Sequence[Trial]) -> Info | None:
    """A column for each name under which every result has a number."""
    if not trials or not surrogate.takes_info:
        return None
    if whole := [trial for trial in trials if trial.state == "complete"]:  # lend to the stopped
        trials = [
            t if t.state == "complete" else replace(t, info=whole[0].info | t.info) for t in trials
        ]
    for name, trial in product(surrogate.needed_info, trials):
        if not is_numeric(trial.info.get(name)):
            raise ValueError(
                f"The model reads info[{name!r}], which trial {trial.number} lacks. Drop it, or "
                f"tell it again with info={{{name!r}: ...}} and correct=True."
            )
    names = [name for name in trials[0].info if all(is_numeric(t.info.get(name)) for t in trials)]
    return {name: np.array([trial.info[name] for trial in trials]) for name in names}


def _constraint(name: str, encoding: Encoding, trials: Sequence[Trial], codes: Floats) -> Outcome:
    """A GP on the values told; or a classifier, if one value means met and another broken.

    A value that is NaN could not be measured, and counts as broken.
    """
    told = [trial.constraints or {} for trial in trials]
    rows = [row for row, margins in enumerate(told) if name in margins]
    rows = [rows[place] for place in subsets.for_constraint([trials[row] for row in rows])]
    values = np.array([told[row][name] for row in rows], dtype=float)
    name, codes, is_met = f"constraint {name}", codes[rows], values <= 0
    if len(values) > 3 and all(len(np.unique(values[side])) == 1 for side in (is_met, ~is_met)):
        return classifier(name, encoding, codes[is_met], codes[~is_met])
    cap = policy.CONSTRAINT_CLIP * np.max(np.abs(values[np.isfinite(values)]), initial=0.0) or 1.0
    return Outcome(
        name=name,
        surrogate=Surrogate.of(GP(), encoding.space),
        codes=codes,
        losses=np.clip(np.where(np.isnan(values), np.inf, values), -cap, cap),
        is_searched=any(trial.started for trial in trials),
        num_draws=policy.LIMIT_DRAWS,
    )


def classifier(name: str, encoding: Encoding, good: Floats, bad: Floats) -> Outcome:
    """A latent GP for the chance that a point is like the `bad` ones.

    Of too many points on one side, it sees the latest and an even sample of the others.
    """
    half = policy.MOST_CLASSIFIED // 2
    good, bad = (np.vstack([thin(side[:-half], half), side[-half:]]) for side in (good, bad))
    return Outcome(
        name=f"{name}, yes or no",
        surrogate=Surrogate.of(RateGP(total=None), encoding.space),
        codes=np.vstack([good, bad]),
        losses=np.repeat([0.0, 1.0], [len(good), len(bad)]),
        is_binary=True,
        num_draws=policy.LIMIT_DRAWS,
    )
