"""A model with its declared facts: the columns that it sees, and the units of its results."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bayeszoo.bo.driver.facts import Declares, Facts, facts_of
from bayeszoo.bo.scaling.maps import Scaler, ranks, raw, standard
from bayeszoo.bo.scaling.warping import warped
from bayeszoo.bo.settings import SCALINGS, Model, check_name
from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import UNNAMED
from bayeszoo.inference.beliefs.checked import CheckedModel, focused, named_arguments
from bayeszoo.models.multi_fidelity import MultiFidelity

_SCALERS: dict[str, Scaler] = {f.__name__: f for f in (standard, warped, ranks, raw)}


class Units(NamedTuple):
    """How results reach a model."""

    scaler: Scaler  # from losses to scores
    keeps_sign: bool  # whether `y` has the user's sign, and not that of a score


@dataclass(frozen=True)
class Surrogate:
    """A model, with the way to turn points and losses into its arguments.

    Attributes:
        facts: What the model declares.
        encoding: From points to its columns.
        chosen: The units that the study or the model has asked for, if either has.
    """

    facts: Facts
    encoding: Encoding
    chosen: Units | None

    @classmethod
    def of(
        cls,
        model: Model | Facts,
        space: Space,
        scaling: str | None = None,
        covering: Space | None = None,
        outcomes: Sequence[str] = (UNNAMED,),
    ) -> "Surrogate":
        """`model` on `space`.

        Args:
            model: A NumPyro function, or what it declares.
            space: The space that is searched.
            scaling: The study's own, if it has one.
            covering: A wider space that holds all the results, if `space` does not.
            outcomes: The study's. A model with sites of those names is that of the first which it
                serves, and sees a fidelity as any other parameter.
        """
        covering = covering or space
        facts = model if isinstance(model, Facts) else facts_of(model, covering)
        own_space = None if facts.space is None else Space(facts.space)
        if own_space is not None:
            _check_same_parameters(space, own_space)
        if facts.needs_scaling and scaling not in (None, facts.scaling):
            raise ValueError("This model carries its own scaling, so leave `scaling` out.")
        chosen, units = scaling or facts.scaling, None
        if callable(chosen):
            units = Units(chosen, False)
        elif chosen is not None:
            check_name("scaling", chosen, SCALINGS)
            units = Units(_SCALERS[chosen], chosen == "raw")

        def seeing(seen: Space) -> "Surrogate":
            encoding = Encoding(covering, own_space or seen, raw=chosen == "raw")
            is_learned = isinstance(model, Facts | Declares)
            if not is_learned and (function := focused(facts.function, encoding, outcomes)):
                return cls(replace(facts, function=function), encoding, units)
            if not seen.fidelity_parameter or seen.fidelity in (own_space or ()):
                return cls(facts, encoding, units)
            known, own = _with_fidelity(facts, seen, own_space, chosen)
            return cls(known, Encoding(covering, own or seen, raw=chosen == "raw"), units)

        if covering is not space:
            with suppress(TypeError, ValueError, IndexError):  # a model may have a fixed width
                wide = seeing(_as_seen_by(facts.function, space, covering))
                wide.checked.check()
                return wide
        return seeing(space)

    @cached_property
    def checked(self) -> CheckedModel:
        """What `inference` conditions."""
        facts = self.facts
        return CheckedModel(
            facts.function, self.encoding, facts.sampler, facts.has_modes, facts.informed
        )

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The names of its sites, if the model serves outcomes by name."""
        return self.checked.outcomes

    def about(self, name: str) -> "Surrogate":
        """The same model, as that of another of those outcomes."""
        return replace(self, facts=replace(self.facts, function=self.checked.about(name).function))

    @property
    def sees_fidelity(self) -> bool:
        return self.encoding.space.fidelity in self.encoding.modelled

    @cached_property
    def own_encoding(self) -> Encoding:
        """The encoding, less a fidelity that only a model such as `MultiFidelity` sees."""
        if not self.checked.sites.fidelity_last:
            return self.encoding
        return Encoding(self.encoding.space, self.encoding.model_space.without_fidelity())

    @property
    def units(self) -> Units:
        """Unless they are chosen, those that the likelihood takes: the user's own, or standard."""
        return self.chosen or (Units(raw, True) if self.wants_raw else Units(standard, False))

    @property
    def wants_raw(self) -> bool:
        """Whether it takes `params` or `info`, names its outcomes, or they are never negative."""
        return self.checked.sites.wants_raw

    @property
    def restricts_results(self) -> bool:
        """Whether a value that is extrapolated, and not measured, may be impossible for it."""
        return self.wants_raw and not self.checked.sites.unbounded

    @property
    def has_objective_site(self) -> bool:
        """Whether what is optimised is the site "objective", and not the mean of the results."""
        return self.checked.sites.objective is not None

    @property
    def is_joint(self) -> bool:
        """Whether each draw gives the results one normal distribution together, as a GP does."""
        kind = self.checked.sites.observed
        return kind.joint and kind.gaussian

    @property
    def is_cubic(self) -> bool:
        """Whether its cost is the cube of its rows, as that of a GP is."""
        return any(view.sites.observed.joint or view.sites.processes for view in self.checked.views)

    def can_see(self, params: Params, *, partial: bool = False) -> bool:
        """Whether the model can be told of that point without being told something false.

        It cannot if it has no place for an option. One that takes `params` also needs every value,
        and a column for it unless it is the constant's own. A `partial` point may lack parameters,
        which are then inactive.
        """
        if any(name in params and not p.contains(params[name]) for name, p in self._choices):
            return False
        if "params" not in self.checked.takes:
            return True
        seen = self.encoding.model_space
        if any(name in params and not seen[name].admits(params[name]) for name in seen.constants):
            return False
        space = self.encoding.space
        return partial or all(name in params or name in space.top for name in space.active(params))

    @cached_property
    def _choices(self) -> list[tuple[str, Choice]]:
        """For each choice, the options that the model can tell from all others."""
        space, seen = self.encoding.space, self.encoding.model_space
        own = ((name, p) for name, p in seen.items() if isinstance(p, Choice))
        found = ((name, space[name] if p.descriptors else p) for name, p in own)
        return [(name, p) for name, p in found if isinstance(p, Choice)]

    def scaled_like(self, other: "Surrogate") -> "Surrogate":
        """This model, seeing the results as the other does."""
        return replace(self, chosen=other.units)


def _as_seen_by(model: Model, space: Space, covering: Space) -> Space:
    """The model's columns: those of `space` in their places, and then any widened constant.

    Only a model that goes by `columns` can take more options than the space has.
    """
    takes = inspect.signature(model).parameters
    is_adaptable = "columns" in takes and "params" not in takes
    seen = {
        name: covering[name] if is_adaptable or not isinstance(p, Choice) else p
        for name, p in space.items()
    }
    widened = {name: seen.pop(name) for name in space.constants if seen[name].count > 1}
    return Space(seen | widened)


def _with_fidelity(
    facts: Facts, space: Space, own_space: Space | None, scaling: str | Scaler | None
) -> tuple[Facts, Space]:
    """The model and its space, for one that has not learned on the study's fidelity.

    A model that takes `params` always sees the fidelity. Otherwise an incremental one is hidden,
    since curves are extrapolated for the model. A `Process.noisy` gets any other through
    `MultiFidelity`, whose priors need scaled results.
    """
    assert space.fidelity and space.fidelity_parameter
    own, takes = own_space or space.without_fidelity(), named_arguments(facts.function)
    if space.fidelity_parameter.incremental and "params" not in takes:
        return facts, own
    both = Space({**own, space.fidelity: space.fidelity_parameter})
    is_scaled = scaling != "raw" if scaling else not takes
    if is_scaled and "params" not in takes:
        if _is_one_process(Surrogate(facts, Encoding(space, own), None)):
            return replace(facts, function=MultiFidelity(facts.function)), both
        with suppress(TypeError, ValueError, IndexError):  # it may count on another order
            if Surrogate(facts, Encoding(space, both), None).checked.sketch.fidelity_last:
                return facts, both
    return facts, both if own_space else space


def _is_one_process(surrogate: Surrogate) -> bool:
    """Whether the model is a `Process.noisy` of the columns alone, when it sees no fidelity."""
    if not surrogate.encoding.modelled:
        return False
    with suppress(TypeError, ValueError, IndexError):  # it may count on the fidelity's column
        sites = surrogate.checked.sketch
        return sites.noisy_process and sites.y == "y" and not sites.fidelity_last
    return False


def _check_same_parameters(space: Space, learned: Space) -> None:
    shared = [name for name in space if name in learned]
    differences = {
        "the model has not seen": [n for n in space if n not in learned and n != space.fidelity],
        "the space lacks": [name for name in learned if name not in space],
        "a Choice in one is a number in the other for": [
            n for n in shared if isinstance(space[n], Choice) != isinstance(learned[n], Choice)
        ],
    }
    found = "; ".join(f"{what} {names}" for what, names in differences.items() if names)
    if found:
        raise ValueError(
            f"The space does not match the one that the model learned on: {found}. Use "
            "`model.for_space(space)`."
        )
