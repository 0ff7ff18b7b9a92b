"""What an objective's model demands of a result. If it were not met, every later ask would fail."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.bo import stored_model
from bayeszoo.bo.settings import DEFAULT_MODEL, Settings
from bayeszoo.bo.storage.settings import BuiltInRecord, LearnedRecord, MissingFunction, ModelRecord
from bayeszoo.bo.trial import UNNAMED, Trial, is_numeric, with_only

if TYPE_CHECKING:
    from bayeszoo.bo.driver.surrogate import Surrogate


@dataclass(frozen=True)
class Demands:
    """The default and learned models take any number, so they stay unloaded, and JAX with them."""

    settings: Settings
    objective: str
    model: ModelRecord

    @cached_property
    def surrogate(self) -> "Surrogate | None":
        """The model, unless it demands nothing or is missing."""
        model, space = self.model, self.settings.space
        is_plain = isinstance(model, BuiltInRecord) and model.name == DEFAULT_MODEL
        if is_plain or isinstance(model, LearnedRecord | MissingFunction):
            return None
        from bayeszoo.bo.driver.surrogate import Surrogate

        surrogate = Surrogate.of(stored_model.load(model), space, self.settings.scaling)
        if not surrogate.encoding.modelled:
            return None
        surrogate.checked.check()
        return surrogate

    @property
    def info(self) -> list[str]:
        """The names that every result's `info` must have."""
        return self.surrogate.checked.needed_info if self.surrogate else []

    def check(self, trial: Trial) -> None:
        """Raise if the model could not learn from that complete trial."""
        if (surrogate := self.surrogate) is None:
            return
        trial = with_only(trial, self.objective)
        if trial.noise is not None:
            surrogate.checked.check_takes_noise()
        for name in self.info:
            if not is_numeric(trial.info.get(name)):
                told = f"it is {trial.info[name]!r}" if name in trial.info else "it is missing"
                raise ValueError(
                    f"The model needs a number {name!r} with each result, but {told}. Pass "
                    f"info={{{name!r}: ...}}."
                )
        if trial.value is None or not math.isfinite(trial.value):
            return
        x = surrogate.encoding.columns(surrogate.encoding.codes([trial.params]))
        info = {name: trial.info[name] for name in self.info}
        columns = {name: np.array([value]) for name, value in info.items()}
        if surrogate.units.keeps_sign and not surrogate.checked.can_yield(x, trial.value, columns):
            raise ValueError(
                f"The model cannot give the result {trial.value:.15g}"
                + ("" if self.objective == UNNAMED else f" for {self.objective!r}")
                + "".join(f" with {name} = {value:g}" for name, value in info.items())
                + '. Its site "y" has no finite density there: a count must be a whole number '
                "within its range, a Beta excludes 0 and 1, and a LogNormal or a Gamma excludes 0. "
                "If the result is right, choose a distribution that allows it, such as a "
                "TruncatedNormal."
            )
