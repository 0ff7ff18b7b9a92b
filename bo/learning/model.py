"""A model learned from a history."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jax import Array
from scipy.sparse.csgraph import connected_components

from bayeszoo.bo.driver.facts import Facts
from bayeszoo.bo.learning import archive, model_file
from bayeszoo.bo.learning.matching import Match, learned_name, meaning
from bayeszoo.bo.learning.report import LearningReport
from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.space import Choice, Floats, Parameter, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage.files import write_atomically
from bayeszoo.bo.trial import Direction
from bayeszoo.inference import TrainingSettings
from bayeszoo.models import Transfer
from bayeszoo.models.banner import Banner
from bayeszoo.models.columns import Columns
from bayeszoo.models.process import Process


@dataclass(frozen=True, eq=False, repr=False)
class LearnedModel:
    """What `learn` returns: a NumPyro model like any other, for `Study(space, model=...)`.

    Args:
        surrogate: The `models.Banner` that it calls.
        space: The space that defines its columns: the one that it learned on, until `for_space`.
        direction: Which way results get better; None if it takes any measure in any direction.
        scaling: How results reach it.
        settings: The settings that were used, with every open choice filled in.
        embeddings: The past tasks' vectors, `(tasks, latent_dim)`.
        report: How much the history helps; print it.
        unseen: For a choice, the positions of the options that no past task has tried.
        bounds: Those that the history's objective stated. A study that states none takes them.
        objective: That objective's name, if the history gave it one. `bayeszoo init` takes it.
        covered: The least and the greatest of each column in the history; None for 0 and 1.
        held: What it takes for the parameters that a space leaves out.
        aliases: Other names for its parameters.
        synonyms: For a parameter, values that stand for others, as None does for a great depth.
        saturating: The numbers whose effect levels off beyond the ranges that it learned on.
        origin: After `for_space`, the space that it learned on.
    """

    surrogate: Banner
    space: Space
    direction: Direction | None
    scaling: LearnedScaling
    settings: TrainingSettings
    embeddings: Floats
    report: LearningReport
    unseen: dict[str, list[int]] = field(default_factory=dict)
    bounds: tuple[float | None, float | None] | None = None
    objective: str | None = None
    covered: Floats | None = None
    held: Params = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    synonyms: dict[str, dict[Any, Any]] = field(default_factory=dict)
    saturating: tuple[str, ...] = ()
    origin: Space | None = None

    def __call__(self, x: Array, y: Array | None = None) -> None:
        """The NumPyro model.

        Args:
            x: The points, `(n, columns)`. The unit cube is the bounds of `space`.
            y: Their scaled losses, `(n,)`; None draws them.
        """
        self._function(x, y, columns=self._columns_of(x))

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points, as for the model itself.
            columns: Unused, since `space` defines them.
        """
        model = self.for_space(self.space) if self._is_term else self
        return model._function.process(x, self._columns_of(x))  # noqa: SLF001

    def for_space(
        self, space: Mapping[str, Parameter], held: Mapping[str, Any] | None = None
    ) -> "LearnedModel":
        """The learned process plus the default model's, on that space. A `Study` calls this.

        Parameters are matched by name, and may have other ranges or options. One that the history
        did not vary is learned from the new results. The `report` says what is carried over.

        Args:
            space: The new space.
            held: The values of learned parameters that the space lacks. Others are inferred.
        """
        space, origin = Space(space), self.origin or self.space
        known = self.held | self._checked_held(held or {}, space)
        for name, value in space.top.items():
            if (theirs := learned_name(name, origin, self.aliases)) is not None:
                known[theirs] = value
        key = [known, *((name, p, p.unit) for name, p in space.items())]
        if (last := self._last[:])[:1] != [key]:
            model = replace(self, space=space.without_fidelity(), origin=origin, held=known)
            report = replace(self.report, carried=model._match.describe())  # noqa: SLF001
            self._last[:] = last = [key, replace(model, report=report)]
        found: LearnedModel = last[1]
        return found

    def __repr__(self) -> str:
        aim = f"{self.direction} over" if self.direction else "over"
        return f"LearnedModel({self.report.tasks} tasks, {aim} {list(self.space)})"

    @property
    def is_data(self) -> bool:
        """Whether a file can hold it, which it cannot once the surrogate is a user's class."""
        return type(self.surrogate) is Banner

    def declared_facts(self, space: Space | None = None) -> Facts:
        """What it declares to the driver.

        Args:
            space: The study's, to which it is matched if it can be.
        """
        model = self.for_space(space) if space is not None and self._is_term else self
        return Facts(
            function=model._function if type(self) is LearnedModel else self,  # noqa: SLF001
            scaling=self.scaling,
            space=model.space,
            known=model._known_options(),  # noqa: SLF001
            direction=self.direction,
            bounds=self.bounds,
            informed=True,
            has_units=self.direction is not None,
            has_modes=model.origin is None or not self.surrogate.own_level,
            sampler=self.settings.sampler_options,
            adapts=self._is_term,
            default=self._default if self.held and self.origin is None else None,
            remarks=model._match.doubts() if model.origin else (),  # noqa: SLF001
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `load_model`.

        Args:
            path: The file. One that exists is replaced.
        """
        write_atomically(path, to_bytes(self))

    @property
    def _is_term(self) -> bool:
        """The published models, which have no residual, and users' subclasses stay as they are."""
        is_plain = type(self) is LearnedModel and self.is_data and self.surrogate.residual
        return is_plain or self.origin is not None

    @cached_property
    def _last(self) -> list[Any]:
        """The last question to `for_space` and its answer, which every ask needs again."""
        return []

    @cached_property
    def _match(self) -> Match:
        origin = self.origin or self.space
        whole = np.outer([0.0, 1.0], np.ones(len(Encoding(origin).owners)))
        covered = whole if self.covered is None else self.covered
        return Match(
            origin, self.space, self.held, self.aliases, covered, self.synonyms, self.saturating
        )

    @cached_property
    def _function(self) -> Banner | Transfer:
        if self.origin is None:
            return self.surrogate
        affinity = self.surrogate.affinity
        groups = None if affinity is None else connected_components(affinity > 0)[1]
        columns = Encoding(self.origin).owners
        return Transfer(self.surrogate, self._match.matching(), groups, columns)

    def _columns_of(self, x: Array) -> Columns:
        columns = Encoding(self.space).owners
        if x.shape[1] != len(columns):
            raise ValueError(
                f"The learned model has {len(columns)} columns, for {list(self.space)}, but x has "
                f"{x.shape[1]}. Use `model.for_space(space)`."
            )
        return columns

    def _known_options(self) -> dict[str, list[Any]]:
        """By the names of its `space`, the options that some past task has tried."""
        found = {}
        for name, theirs in self._match.pairs.items():
            if isinstance(p := self._match.learned[theirs], Choice):
                unseen = self.unseen.get(theirs, ())
                found[name] = [option for k, option in enumerate(p.options) if k not in unseen]
        return found

    def _default(self, name: str, parameter: Parameter) -> Any:
        """That parameter's nearest value to the one in `held`; None if there is none."""
        if (theirs := learned_name(name, self.space, self.aliases)) not in self.held:
            return None
        value = self.held[theirs]
        if isinstance(parameter, Choice):
            return value if parameter.contains(value) else None
        code = parameter.code(value if parameter.contains(value) else self._meaning(theirs, value))
        return None if np.isnan(code) else parameter.value(code)

    def _meaning(self, name: str, value: Any) -> Any:
        return meaning(value, (self.origin or self.space)[name], self.synonyms.get(name, {}))

    def _checked_held(self, held: Mapping[str, Any], space: Space) -> Params:
        """By learned name."""
        origin = self.origin or self.space
        found, searched = {}, {learned_name(name, origin, self.aliases) for name in space}
        for name, value in held.items():
            if (theirs := learned_name(name, origin, self.aliases)) is None:
                raise ValueError(
                    f"`held` has {name!r}, which the model did not learn on."
                    + did_you_mean(name, origin)
                )
            if theirs in searched:
                raise ValueError(f"{name!r} is in the space, so it cannot be `held` too.")
            what = f"The held value of {name!r}"
            found[theirs] = origin[theirs].clean(self._meaning(theirs, value), what)
        return found


def to_bytes(model: LearnedModel) -> bytes:
    """The content of a model's file. Equal models give equal bytes.

    Args:
        model: The model to write.
    """
    return archive.pack(*model_file.contents(model))


def from_bytes(content: bytes, name: str) -> LearnedModel:
    """The model that `to_bytes` wrote.

    Args:
        content: The bytes.
        name: Where they came from, for an error.
    """
    return archive.unpack(content, name, lambda *parts: LearnedModel(**model_file.fields(*parts)))
