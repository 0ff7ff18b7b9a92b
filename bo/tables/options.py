"""What a user may say about a file, whichever function reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayeszoo.bo.messages import argument

Labels = Mapping[str, Mapping[Any, object]]  # a label may be of any type


@dataclass(frozen=True)
class Options:
    """The arguments of those names in `read_history`, checked for their form."""

    columns: Mapping[str, str | None] | None = None
    values: Labels | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.columns or {}, Mapping):
            raise _malformed("columns", "look like {'Temp (C)': 'temp'}", self.columns)
        values = self.values or {}
        entries = values.values() if isinstance(values, Mapping) else [None]
        if not all(isinstance(entry, Mapping) for entry in entries):
            raise _malformed("values", "look like {'solvent': {'DMSO (4)': 'DMSO'}}", values)
        if self.decimal not in (None, ".", ","):
            raise _malformed("decimal", "be '.' or ','", self.decimal)
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            example = argument("encoding", "cp1250")
            raise ValueError(
                f"{self.encoding!r} is no known encoding. Pass one such as " + example + "."
            ) from None


def _malformed(name: str, demand: str, given: object) -> ValueError:
    return ValueError(argument(name) + f" must {demand}, but it is {given!r}.")
