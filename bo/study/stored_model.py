"""Between a model and what a file holds of it. A record is loaded late, as that imports JAX."""

from bayeszoo.bo.settings import MODELS, Model
from bayeszoo.bo.storage.settings import BuiltInRecord, LearnedRecord, ModelRecord


def load(record: ModelRecord) -> Model:
    """The model itself."""
    if isinstance(record, LearnedRecord):
        from bayeszoo.bo.learning.model import from_bytes

        return from_bytes(record.content, "The study's model")
    if isinstance(record, BuiltInRecord):
        if record.name not in MODELS:
            raise ValueError(f"The study names an unknown model, {record.name!r}.")
        settings = dict(record.settings)
        if "base" in settings:
            settings["base"] = load(BuiltInRecord(**settings["base"]))
        model: Model = _built_in()[record.name](**settings)
        return model
    return record


def as_record(model: ModelRecord) -> ModelRecord:
    """A built-in or learned model as data. A subclass may compute anything, so it stays code."""
    if isinstance(model, BuiltInRecord | LearnedRecord):
        return model
    from bayeszoo.bo.learning.model import LearnedModel, to_bytes

    kind = type(model)
    if isinstance(model, LearnedModel) and kind is LearnedModel:
        return LearnedRecord(kind.__name__, to_bytes(model))
    if kind not in _built_in().values():
        return model
    settings = dict(vars(model))
    if (base := settings.pop("base", None)) is not None:
        if not isinstance(inner := as_record(base), BuiltInRecord):
            return model
        settings["base"] = vars(inner)
    return BuiltInRecord(kind.__name__, settings)


def _built_in() -> dict[str, type]:
    from bayeszoo import models

    return {name: getattr(models, name) for name in MODELS}
