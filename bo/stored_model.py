"""Between a model and what a file holds of it. A record is loaded late, as that imports JAX."""

import inspect
import re
from pathlib import Path
from typing import Any

from bayeszoo.bo.learning.pretrained import pretrained
from bayeszoo.bo.settings import DEFAULT_MODEL, Model
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage.settings import BuiltInRecord, LearnedRecord, MissingFunction, ModelRecord


def load(record: ModelRecord) -> Model:
    """The model itself."""
    if isinstance(record, LearnedRecord):
        from bayeszoo.bo.learning.model import from_bytes

        return from_bytes(record.content, "The study's model")
    if isinstance(record, BuiltInRecord):
        if record.name not in built_in():
            raise ValueError(f"The study names an unknown model, {record.name!r}.")
        settings = dict(record.settings)
        if "base" in settings:
            settings["base"] = load(BuiltInRecord(**settings["base"]))
        model: Model = built_in()[record.name](**settings)
        return model
    return record


def as_record(model: ModelRecord) -> ModelRecord:
    """A built-in or learned model as data. A subclass may compute anything, so it stays code."""
    if isinstance(model, BuiltInRecord | LearnedRecord | MissingFunction):
        return model
    from bayeszoo.bo.learning.model import LearnedModel, to_bytes

    kind = type(model)
    if isinstance(model, LearnedModel) and kind is LearnedModel and model.is_data:
        return LearnedRecord(kind.__name__, to_bytes(model))
    if kind not in built_in().values():
        return model
    settings = dict(vars(model))
    if (base := settings.pop("base", None)) is not None:
        if not isinstance(inner := as_record(base), BuiltInRecord):
            return model
        settings["base"] = vars(inner)
    return BuiltInRecord(kind.__name__, settings)


def named(name: str, folder: Path) -> Any:
    """A built-in model's name or a pretrained model, however spelled; or the file's model."""
    if name == DEFAULT_MODEL:  # which needs no JAX
        return name
    known = [*built_in(), *pretrained()]
    if found := next((each for each in known if _plain(each) == _plain(name)), None):
        return pretrained(found) if found in pretrained() else found
    if not (file := folder / Path(name).expanduser()).is_file():
        raise ValueError(
            f"The model {name!r} is no file, and none of {', '.join(known)}."
            + did_you_mean(name, known)
        )
    from bayeszoo.bo.learning.several import load_model

    return load_model(file)


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


def built_in() -> dict[str, type]:
    """By name, the classes that `models` exports which give a model with no argument."""
    from bayeszoo import models

    def is_model(kind: object) -> bool:
        if not inspect.isclass(kind) or "__call__" not in dir(kind):
            return False
        takes_results = list(inspect.signature(kind.__call__).parameters)[1:3] == ["x", "y"]
        arguments = inspect.signature(kind).parameters.values()
        return takes_results and all(each.default is not each.empty for each in arguments)

    return {name: kind for name in models.__all__ if is_model(kind := getattr(models, name))}
