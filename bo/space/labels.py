"""The options of a `Choice`: telling them apart, storing them, and finding a mistyped one."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayeszoo.bo.messages import message_of

_MOST_LISTED = 20


def identity(option: Any, *, exact: bool = False) -> str:
    """Text that is equal for equal options. `True` is not `1`; nor is `1.0`, if it is `exact`."""
    if isinstance(option, np.generic):
        option = option.item()
    if isinstance(option, float) and option.is_integer() and not exact:
        option = int(option)
    if isinstance(option, list | tuple):
        return f"[{', '.join(identity(item, exact=exact) for item in option)}]"
    return repr(option)


def fresh(option: Any) -> Any:
    """A copy of a list or a dictionary, so that changing it cannot change the space."""
    if type(option) is list:
        return [fresh(item) for item in option]
    if type(option) is dict:
        return {key: fresh(item) for key, item in option.items()}
    return option


def to_json(option: Any) -> Any:
    """A JSON value from which `from_json` rebuilds `option` with its type."""
    if isinstance(option, np.generic):
        option = option.item()
    if option is None or type(option) in (bool, int, float, str):
        return option
    if type(option) is list:
        return [to_json(item) for item in option]
    if type(option) is tuple:
        return {"tuple": [to_json(item) for item in option]}
    if type(option) is dict:
        return {"dict": [[to_json(key), to_json(item)] for key, item in option.items()]}
    raise TypeError(
        f"The option {option!r} cannot be written to a file. Use text, numbers, booleans, None, "
        "or lists of them, and look the object up inside the objective."
    )


def from_json(stored: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(stored, list):
        return [from_json(item) for item in stored]
    if isinstance(stored, dict):
        if "tuple" in stored:
            return tuple(from_json(stored["tuple"]))
        return {from_json(key): from_json(item) for key, item in stored["dict"]}
    return stored


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put a place, such as a file and its row, before any complaint."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: " + message_of(error)) from error


def shown(value: object) -> str:
    """The value as a message quotes it."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def listed(options: Sequence[object]) -> str:
    """The first few, as a list."""
    rest = len(options) - _MOST_LISTED
    return f"[{', '.join(map(shown, options[:_MOST_LISTED]))}]" + f" or {rest:,} more" * (rest > 0)


def distinct(options: Iterable[Any]) -> list[Any]:
    """Without repeats, in order."""
    return list({identity(option, exact=True): option for option in options}.values())


def did_you_mean(name: object, known: Iterable[object], cutoff: float = 0.4) -> str:
    """A sentence, with a leading space, that offers the nearest known name; or nothing."""
    by_text = {str(other).casefold(): other for other in known}
    nearest = difflib.get_close_matches(str(name).casefold()[:200], by_text, n=1, cutoff=cutoff)
    return f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
