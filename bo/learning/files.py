"""The former home of the functions that read and write a learned model."""

from bayeszoo.bo.learning.model import from_bytes, load_model, to_bytes

__all__ = ["from_bytes", "load_model", "to_bytes"]
