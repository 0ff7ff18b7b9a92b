"""What to try next: spaces, studies and histories. Importing this package loads no JAX."""

from bayeszoo.bo.parameters import Choice, Float, Int
from bayeszoo.bo.space import SpaceExhausted
from bayeszoo.bo.trial import Trial

__all__ = ["Choice", "Float", "Int", "SpaceExhausted", "Trial"]
