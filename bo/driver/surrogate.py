"""A model with its declared facts: the only door from `bo` into `inference`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo import inference
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.facts import Facts, facts_of
from bayeszoo.bo.driver.scaling import SCALERS, Scaler
from bayeszoo.bo.settings import SCALINGS, Model, check_name
from bayeszoo.bo.space import Choice, Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.inference.checks import prepare
from bayeszoo.inference.data import Data, pad
from bayeszoo.inference.posterior import Fit
from bayeszoo.inference.predictive import Predictive
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.samplers.adaptation import Adaptation, Rates
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target import Target
from bayeszoo.inference.warm_start import Chain, Effort, continue_chain

__all__ = ["Chain", "Fit", "Predictive", "Surrogate", "compare", "numerics", "quick_fit"]


@dataclass(frozen=True)
class Surrogate:
    """A model, with the way to turn points and losses into its `x` and `y`.

    Attributes:
        facts: What the model declares.
        encoding: From points to its columns.
        scaler: From losses to its `y`.
        keeps_sign: Whether `y` has the user's sign, and not that of a loss.
    """

    facts: Facts
    encoding: Encoding
    scaler: Scaler
    keeps_sign: bool

    @classmethod
    def of(cls, model: Model | Facts, space: Space, scaling: str | None = None) -> "Surrogate":
        """`model` on `space`. `scaling` is the study's own, if it has one."""
        facts = model if isinstance(model, Facts) else facts_of(model)
        own_space = None if facts.space is None else Space(facts.space)
        if own_space is not None:
            _check_same_parameters(space, own_space)
        if facts.scaling is not None and scaling not in (None, facts.scaling):
            raise ValueError("This model carries its own scaling, so leave `scaling` out.")
        chosen = scaling or facts.scaling or "standard"
        if not callable(chosen):
            check_name("scaling", chosen, SCALINGS)
        scaler, is_raw = chosen if callable(chosen) else SCALERS[chosen], chosen == "raw"
        return cls(facts, Encoding(space, own_space, is_raw), scaler, is_raw)

    def scaled_like(self, other: "Surrogate") -> "Surrogate":
        """This model, seeing the results as the other does."""
        return replace(self, scaler=other.scaler, keeps_sign=other.keeps_sign)

    @numerics()
    def check(self) -> bool:
        """Raise an error that explains the model's fault, or say whether it takes known noise."""
        if not self.encoding.modelled:
            return True
        unit = np.random.default_rng(0).random((8, len(self.encoding.space)))
        x = self.encoding.columns(self.encoding.from_unit(unit))
        return self._target(pad(x, np.zeros(len(x)))).sites.observed.gaussian

    @numerics()
    def condition(
        self,
        x: Floats,
        y: Floats,
        chain: Chain,
        rng: np.random.Generator,
        *,
        noise: Floats | None = None,
        pending: Floats | None = None,
        num_draws: int | None = None,
    ) -> tuple[Predictive, Chain]:
        """From data and a chain's state to a predictive and the chain's next state.

        Args:
            x: The model's columns, one row a result.
            y: The results, scaled.
            chain: What the last call returned; empty for a new chain.
            rng: Of all random numbers.
            noise: Known standard deviations, scaled; NaN where not known.
            pending: Rows of columns that are being evaluated.
            num_draws: By default the policy's.
        """
        data = pad(x, y, noise, pending, fill=self.encoding.centre())
        target = self._target(data)
        effort = self._effort(target, len(y), len(data.y), num_draws)
        return continue_chain(target, data, chain, effort, rng)

    def fit(self, x: Floats, y: Floats, noise: Floats, options: Mapping[str, Any]) -> Fit:
        """A full fit with the options of `inference.fit`, whose axes have the user's names."""
        names = {"parameter": self.encoding.modelled, "column": self.encoding.column_names}
        options = {**self.facts.sampler, **options, "coords": names | options.get("coords", {})}
        columns = self.encoding.owners
        return inference.fit(self.facts.function, x, y, noise=noise, columns=columns, **options)

    def _target(self, data: Data) -> Target:
        return prepare(self.facts.function, data, self.encoding.owners)

    def _effort(self, target: Target, results: int, rows: int, num_draws: int | None) -> Effort:
        """The policy's budget, which shrinks as a density gets dearer."""
        has_partition, tuning = bool(target.sites.partitions), dict(self.facts.sampler)
        budgets = policy.PARTITION_BUDGETS if has_partition else policy.PLAIN_BUDGETS
        budget = next(budget for budget in budgets if rows <= budget.rows)
        is_wide = results < (
            policy.WIDE_BELOW_WITH_PARTITION if has_partition else policy.WIDE_BELOW
        )
        deeper = not has_partition and results < policy.DEEPER_BELOW
        extra = policy.EARLY_BURN_IN if results <= policy.EARLY_UP_TO else policy.LATE_BURN_IN
        return Effort(
            sweep=Sweep(
                num_moves=budget.moves,
                max_tree_depth=budget.tree_depth + deeper,
                num_leapfrog=tuning.pop("num_leapfrog", None),
            ),
            adaptation=Adaptation(**tuning),
            rates=Rates(policy.STEP_SIZE_RATE, policy.MASS_RATE),
            num_draws=num_draws or (policy.WIDE_DRAWS if is_wide else budget.draws),
            num_warmup=policy.WARM_UP_SWEEPS,
            burn_in=lambda seen: max(min(abs(results - seen), policy.MOST_BURN_IN) + extra, 0),
            is_stale=lambda seen: results > policy.RESTART_FACTOR * seen + policy.RESTART_MARGIN,
        )


def quick_fit(predictive: Predictive) -> Fit:
    """A short chain's draws, with the methods of a fit."""
    return Fit(predictive.target, predictive.data, predictive.draws)


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """`inference.compare`."""
    return inference.compare(fits)


def _check_same_parameters(space: Space, learned: Space) -> None:
    shared = [name for name in space if name in learned]
    differences = {
        "the model has not seen": [name for name in space if name not in learned],
        "the space lacks": [name for name in learned if name not in space],
        "a Choice in one is a number in the other for": [
            n for n in shared if isinstance(space[n], Choice) != isinstance(learned[n], Choice)
        ],
    }
    found = "; ".join(f"{what} {names}" for what, names in differences.items() if names)
    if found:
        raise ValueError(f"The space does not match the one that the model learned on: {found}.")
