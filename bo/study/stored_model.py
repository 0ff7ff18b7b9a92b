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
        model: Model = _built_in()[record.name](**record.settings)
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
    if kind in _built_in().values():
        return BuiltInRecord(kind.__name__, dict(vars(model)))
    return model


def _built_in() -> dict[str, type]:
    from bayeszoo import models

    return {name: getattr(models, name) for name in MODELS}
