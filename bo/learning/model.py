"""A model learned from a history, and what its file holds. See `docs/formats.md`."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from jax import Array

from bayeszoo.bo.driver.facts import Facts
from bayeszoo.bo.learning import archive
from bayeszoo.bo.learning.report import LearningReport
from bayeszoo.bo.learning.scaling import LearnedScaling
from bayeszoo.bo.objective import Objective
from bayeszoo.bo.scaling.maps import Scaling
from bayeszoo.bo.space import Floats, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.storage.files import write_atomically
from bayeszoo.bo.trial import Direction, parse_direction
from bayeszoo.inference import TrainingSettings
from bayeszoo.models.banner import Banner, Scales
from bayeszoo.models.columns import Columns
from bayeszoo.models.network import Network
from bayeszoo.models.past_tasks import PastTasks
from bayeszoo.models.process import Process

_PAST = [f"past_{name}" for name in PastTasks._fields]  # the arrays that format 2 adds


@dataclass(frozen=True, eq=False, repr=False)
class LearnedModel:
    """What `learn` returns: a NumPyro model like any other, for `Study(space, model=...)`.

    Args:
        surrogate: The `models.Banner` that it calls.
        space: The space that it learned on, which defines its columns.
        direction: Which way results get better.
        scaling: How results reach it.
        settings: The settings that were used, with every open choice filled in.
        embeddings: The past tasks' vectors, `(tasks, latent_dim)`.
        report: How much the history helps; print it.
        unseen: For a choice, the positions of the options that no past task has tried.
        bounds: Those that the history's objective stated. A study that states none takes them.
        objective: That objective's name, if the history gave it one. `bayeszoo init` takes it.
    """

    surrogate: Banner
    space: Space
    direction: Direction
    scaling: LearnedScaling
    settings: TrainingSettings
    embeddings: Floats
    report: LearningReport
    unseen: dict[str, list[int]] = field(default_factory=dict)
    bounds: tuple[float | None, float | None] | None = None
    objective: str | None = None

    def __call__(self, x: Array, y: Array | None = None) -> None:
        """The NumPyro model.

        Args:
            x: The points, `(n, columns)`. The unit cube is the bounds of `space`.
            y: Their scaled losses, `(n,)`; None draws them.
        """
        self.surrogate(x, y, columns=Encoding(self.space).owners)

    def process(self, x: Array, columns: Columns = None) -> Process:
        """The prior over the objective, without the noise.

        Args:
            x: The points, as for the model itself.
            columns: Unused, since `space` defines them.
        """
        return self.surrogate.process(x, Encoding(self.space).owners)

    def __repr__(self) -> str:
        return f"LearnedModel({self.report.tasks} tasks, {self.direction} over {list(self.space)})"

    @property
    def is_data(self) -> bool:
        """Whether a file can hold it, which it cannot once the surrogate is a user's class."""
        return type(self.surrogate) is Banner

    def declared_facts(self) -> Facts:
        """What it declares to the driver."""
        return Facts(
            function=self.surrogate if type(self) is LearnedModel else self,
            scaling=self.scaling,
            space=self.space,
            unseen=self.unseen,
            direction=self.direction,
            bounds=self.bounds,
            informed=True,
            has_modes=True,
            sampler=self.settings.sampler_options,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `load_model`.

        Args:
            path: The file. One that exists is replaced.
        """
        write_atomically(path, to_bytes(self))


def to_bytes(model: LearnedModel) -> bytes:
    """The content of a model's file. Equal models give equal bytes.

    Args:
        model: The model to write.
    """
    return archive.pack(*contents(model))


def contents(model: LearnedModel) -> tuple[archive.Header, dict[str, Any]]:
    """The header and the arrays of a model's file.

    Args:
        model: The model to write.
    """
    banner = model.surrogate
    if not model.is_data:
        raise TypeError(
            f"A file holds no code, so it cannot hold a {type(banner).__name__}. Save the model "
            "that `learn` gave, and replace its surrogate after loading it."
        )
    header: archive.Header = {
        "space": model.space.to_json(),
        "direction": model.direction,
        "spread": model.scaling.spread,
        "settings": asdict(model.settings),
        "report": asdict(model.report),
        "drifts": banner.drifts,
    }
    arrays = {
        **{f"layer_{index}": layer for index, layer in enumerate(banner.network.layers)},
        "readout": banner.network.readout,
        **banner.typical._asdict(),
        **({} if banner.affinity is None else {"affinity": banner.affinity}),
        **model.scaling.pooled._asdict(),
        "embeddings": model.embeddings,
    }
    header |= {"unseen": model.unseen} if model.unseen else {}
    header |= {"bounds": model.bounds} if model.bounds else {}
    header |= {"objective": model.objective} if model.objective else {}
    arrays |= dict(zip(_PAST, banner.past, strict=True)) if banner.past else {}
    return header, arrays


def from_bytes(content: bytes, name: str) -> LearnedModel:
    """The model that `to_bytes` wrote.

    Args:
        content: The bytes.
        name: Where they came from, for an error.
    """
    return archive.unpack(content, name, build)


def build(header: archive.Header, arrays: dict[str, Floats]) -> LearnedModel:
    """The inverse of `contents`.

    Args:
        header: From `model.json`.
        arrays: By name.
    """
    settings, space = TrainingSettings(**header["settings"]), Space.from_json(header["space"])
    layers = tuple(arrays[f"layer_{index}"] for index in range(settings.depth + 1))
    network = Network(
        layers, arrays["readout"], np.array(settings.blur, float), settings.activation
    )
    columns = len(Encoding(space).owners)
    widths = [columns + network.latent_dim, *(a.shape[-1] for a in layers)]
    if [len(matrix) - 1 for matrix in (*layers, network.readout)] != widths:
        raise ValueError("its weights do not fit its space")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("some of its numbers are not finite")
    past = PastTasks(*(arrays[name] for name in _PAST)) if arrays.keys() & _PAST else None
    if past:
        points, _ = past.weights.shape
        if (past.points.shape, past.lengthscale.shape) != ((points, columns), (columns,)):
            raise ValueError("its past tasks' arrays do not fit its space")
    banner = Banner(
        network,
        Scales(*(arrays[name] for name in Scales._fields)),
        arrays["affinity"] if settings.additive else None,
        head=settings.head,
        residual=settings.residual,
        own_level=settings.scaling != "shared",
        drifts=bool(header.get("drifts")),
        past=past,
    )
    pooled = Scaling(arrays["losses"], arrays["scores"])
    scaling = LearnedScaling(str(settings.scaling), pooled, float(header["spread"]))
    report = LearningReport(**header["report"] | {"notes": tuple(header["report"]["notes"])})
    direction = parse_direction(header["direction"])
    unseen = {name: list(map(int, places)) for name, places in header.get("unseen", {}).items()}
    bounds = Objective(bounds=header.get("bounds")).bounds
    name, embeddings = header.get("objective"), arrays["embeddings"]
    return LearnedModel(
        banner, space, direction, scaling, settings, embeddings, report, unseen, bounds, name
    )
