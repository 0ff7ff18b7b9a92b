"""An outcome's model, and its check of a result. A bad one would make every later ask fail."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayeszoo.bo import stored_model
from bayeszoo.bo.messages import argument
from bayeszoo.bo.settings import DEFAULT_MODEL, Settings
from bayeszoo.bo.storage.settings import BuiltInRecord, LearnedRecord, MissingFunction, ModelRecord
from bayeszoo.bo.trial import UNNAMED, Trial, is_numeric

if TYPE_CHECKING:
    from bayeszoo.bo.driver.surrogate import Surrogate


def _is_default(model: ModelRecord) -> bool:
    """As a record, or once an ask has loaded it."""
    if isinstance(model, BuiltInRecord):
        return model.name == DEFAULT_MODEL
    return type(model).__name__ == DEFAULT_MODEL and type(model).__module__.startswith("bayeszoo.")


@dataclass(frozen=True)
class OutcomeModel:
    """The default and learned models take any number, so they stay unloaded, and JAX with them."""

    settings: Settings
    name: str
    models: Mapping[str, ModelRecord]  # the study's

    @cached_property
    def model(self) -> ModelRecord | None:
        """Its own, or else one that has a site for it; None if it gets the default."""
        if self.name in self.models:
            return self.models[self.name]
        for model in self.models.values():
            surrogate = self._with(model)
            if isinstance(model, MissingFunction) or (surrogate and surrogate.outcomes):
                return model
        return None

    @cached_property
    def surrogate(self) -> "Surrogate | None":
        """The model, unless it takes any result or is missing."""
        if surrogate := self._with(self.model):
            surrogate.checked.check()
        return surrogate

    def _with(self, model: ModelRecord | None) -> "Surrogate | None":
        """None too for a model whose sites are those of other outcomes."""
        if (
            model is None
            or _is_default(model)
            or isinstance(model, LearnedRecord | MissingFunction)
        ):
            return None
        from bayeszoo.bo.driver.surrogate import Surrogate

        names = list(dict.fromkeys([self.name, *self.settings.wanted.declared]))
        loaded, scaling = stored_model.load(model), self.settings.scaling
        surrogate = Surrogate.of(loaded, self.settings.space, scaling, outcomes=names)
        serves = surrogate.encoding.modelled and self.name in (surrogate.outcomes or names)
        return surrogate if serves else None

    @property
    def info(self) -> list[str]:
        """The names that every result's `info` must have."""
        return self.surrogate.checked.needed_info if self.surrogate else []

    def check(self, trial: Trial) -> None:
        """Raise if the model could not learn from that trial."""
        if (surrogate := self.surrogate) is None or self.name not in trial.outcomes:
            return
        if self.name in trial.noises:
            surrogate.checked.check_takes_noise()
        for name in self.info:
            if not is_numeric(trial.info.get(name)):
                told = f"it is {trial.info[name]!r}" if name in trial.info else "it is missing"
                raise ValueError(
                    f"The model needs a number {name!r} with each result, but {told}. Pass "
                    + argument("info", {name: ...})
                    + "."
                )
        if not math.isfinite(result := trial.outcomes[self.name]):
            return
        x = surrogate.encoding.columns(surrogate.encoding.codes([trial.params]))
        info = {name: trial.info[name] for name in self.info}
        columns = {name: np.array([value]) for name, value in info.items()}
        if surrogate.units.keeps_sign and not surrogate.checked.can_yield(x, result, columns):
            raise ValueError(
                f"The model cannot give the result {result:.15g}"
                + ("" if self.name == UNNAMED else f" for {self.name!r}")
                + "".join(f" with {name} = {value:g}" for name, value in info.items())
                + f'. Its site "{surrogate.checked.outcome}" has no finite density there: a count '
                "must be a whole number "
                "within its range, a Beta excludes 0 and 1, and a LogNormal or a Gamma excludes 0. "
                "If the result is right, choose a distribution that allows it, such as a "
                "TruncatedNormal."
            )
