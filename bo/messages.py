"""Messages that carry the arguments which they name, so that the shell can name its options."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self


class Argument(NamedTuple):
    """A keyword argument that a message offers as the way out.

    Attributes:
        name: The keyword.
        value: What to pass. `...` stands for a value of the user's own, also inside a dictionary.
    """

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return f"{self.name}=" + ("" if self.value is ... else _written(self.value))


class Call(NamedTuple):
    """A method of `Study` that a message offers as the way out."""

    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"


class Message(str):
    """Text in Python's terms, which remembers its parts. It is the argument of an error or warning.

    `+` keeps the parts, and an f-string loses them.
    """

    parts: tuple[str | Argument | Call, ...]

    def __new__(cls, *parts: str | Argument | Call) -> Self:
        found = super().__new__(cls, "".join(map(str, parts)))
        found.parts = tuple(each for part in parts for each in getattr(part, "parts", [part]))
        return found

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def join(self, texts: Iterable[str], /) -> "Message":
        """As `str.join`, with the parts of all."""
        return Message(*[part for text in texts for part in (self, text)][1:])

    def written(self, write: Callable[[Argument | Call], str]) -> str:
        """With each argument and method in another interface's terms."""
        return "".join(part if isinstance(part, str) else write(part) for part in self.parts)


def argument(name: str, value: Any = ...) -> Message:
    """A part of a message, such as `correct=True`."""
    return Message(Argument(name, value))


def call(name: str) -> Message:
    """A part of a message that names a method."""
    return Message(Call(name))


def message_of(problem: object) -> Message:
    """That of an error or a warning; or any text, as a message."""
    arguments = problem.args if isinstance(problem, BaseException) else [problem]
    if len(arguments) == 1 and isinstance(arguments[0], Message):
        return arguments[0]
    return Message(str(problem))


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_written(item)}" for key, item in value.items()) + "}"
    return "..." if value is ... else repr(value)
