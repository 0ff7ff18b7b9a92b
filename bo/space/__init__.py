"""Where to search: parameters, the space that they make, and its points as arrays and frames."""

from bayeszoo.bo.space.fidelity import Fidelity
from bayeszoo.bo.space.parameters import (
    Choice,
    Conditions,
    Float,
    Floats,
    Int,
    Levels,
    Number,
    Parameter,
    as_number,
)
from bayeszoo.bo.space.space import Params, Space, SpaceExhausted

__all__ = [
    "Choice",
    "Conditions",
    "Fidelity",
    "Float",
    "Floats",
    "Int",
    "Levels",
    "Number",
    "Parameter",
    "Params",
    "Space",
    "SpaceExhausted",
    "as_number",
]
