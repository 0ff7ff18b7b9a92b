"""Units are labels for people. No number is converted, and no model sees them."""

from bayeszoo.bo.space.labels import shown

_LONGEST = 30


def checked_unit(unit: object) -> str | None:
    """The argument `unit` without spaces around it. Empty text is no unit."""
    if unit is None:
        return None
    if not isinstance(unit, str):
        raise TypeError(f"A unit must be text, such as '°C', but it is {shown(unit)}.")
    unit = " ".join(unit.split())
    if len(unit) > _LONGEST or not unit.isprintable():
        raise ValueError(f"A unit is at most {_LONGEST} printable characters: {shown(unit)}.")
    return unit or None


def label(name: str, unit: str | None) -> str:
    """A name as it heads a column or an axis, such as "temperature (°C)"."""
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return name
    return f"{name} ({unit})"
