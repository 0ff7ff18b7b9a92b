"""One learned model for each of several objectives, and their one file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bayeszoo.bo.learning import archive
from bayeszoo.bo.learning.model import LearnedModel
from bayeszoo.bo.learning.model_file import contents, fields
from bayeszoo.bo.objective import Objective, Objectives, in_words
from bayeszoo.bo.space import Floats, Parameter
from bayeszoo.bo.storage.files import read_file, write_atomically


class LearnedModels(Mapping[str, LearnedModel]):
    """What `learn` makes of several objectives: the models by name, for `Study(space, model=...)`.

    Attributes:
        objectives: Those of the history. A study that names none takes them.
        space: The space that all learned on.
    """

    def __init__(self, models: Mapping[str, LearnedModel], objectives: Objectives) -> None:
        self._models, self.objectives = dict(models), dict(objectives)
        self.space = next(iter(models.values())).space

    def __getitem__(self, name: str) -> LearnedModel:
        return self._models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"LearnedModels({in_words(self.objectives)} over {list(self.space)})"

    @property
    def report(self) -> str:
        """How much the history helps with each."""
        return "\n".join(f"{name}: {model.report}" for name, model in self.items())

    def for_space(
        self, space: Mapping[str, Parameter], held: Mapping[str, Any] | None = None
    ) -> "LearnedModels":
        """Each model's `for_space`.

        Args:
            space: The new space.
            held: The values of learned parameters that the space lacks. Others are inferred.
        """
        matched = {name: model.for_space(space, held) for name, model in self.items()}
        return LearnedModels(matched, self.objectives)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically, for `load_model`.

        Args:
            path: The file. One that exists is replaced.
        """
        entries: archive.Header = {}
        arrays: dict[str, Floats] = {}
        for index, (name, model) in enumerate(self.items()):
            header, own = contents(model)
            entries[name] = vars(self.objectives[name]) | {"model": header}
            del entries[name]["weight"]  # a preference of one study's, and nothing that is learned
            if entries[name]["unit"] is None:
                del entries[name]["unit"]
            arrays |= {f"{index}/{key}": array for key, array in own.items()}
        write_atomically(path, archive.pack({"objectives": entries}, arrays))


def load_model(path: str | os.PathLike[str]) -> LearnedModel | LearnedModels:
    """Read what a learned model's `save` wrote. No code is run.

    Args:
        path: The file.
    """
    return archive.unpack(read_file(path), str(Path(path).expanduser()), _build)


def _build(header: archive.Header, arrays: dict[str, Floats]) -> LearnedModel | LearnedModels:
    if "objectives" not in header:
        return LearnedModel(**fields(header, arrays))
    models, objectives = {}, {}
    for index, (name, entry) in enumerate(header["objectives"].items()):
        own = {key.split("/")[1]: a for key, a in arrays.items() if key.startswith(f"{index}/")}
        models[name] = LearnedModel(**fields({"bounds": entry["bounds"]} | entry.pop("model"), own))
        objectives[name] = Objective(**entry)
    if not models:
        raise ValueError("it holds no model")
    return LearnedModels(models, objectives)
