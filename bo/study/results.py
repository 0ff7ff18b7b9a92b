"""What a user says that an evaluation gave, checked and put into a trial's own types."""

import math
from collections.abc import Mapping
from datetime import datetime
from itertools import chain, islice
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.bo.limits import (
    MAX_CONSTRAINTS,
    MAX_INFO_DEPTH,
    MAX_INFO_NAMES,
    MAX_INFO_SIZE,
    check_limit,
)
from bayeszoo.bo.objective import Objectives, pick
from bayeszoo.bo.space import as_number
from bayeszoo.bo.space.labels import from_json, shown, to_json
from bayeszoo.bo.trial import UNNAMED, by_position

_NESTED = (list, tuple, dict)
_SIZED = (str, *_NESTED)


class Result(NamedTuple):
    """Not yet checked. NaN is a failure, and None leaves a trial's own as it is.

    A result that `is_past` was not obtained just now, so it has no time unless it gives one.
    """

    value: Any
    noise: Any = None
    constraints: Any = None
    info: Any = None
    started: datetime | None = None
    finished: datetime | None = None
    curve: Mapping[float, float] | None = None
    is_stopped: bool = False
    is_past: bool = False


def checked_values(objectives: Objectives, given: Any) -> dict[str, float]:
    """From a number, a dictionary by name, or a list in the objectives' order."""
    names = list(objectives)
    if given is None:
        raise TypeError("The result is None. Give a number, or NaN for a failed trial.")
    is_list = isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0
    if hasattr(given, "keys") and (names != [UNNAMED] or list(given.keys()) == names):
        told = {pick(objectives, str(name)): value for name, value in dict(given).items()}
    elif len(names) == 1:
        if is_list or isinstance(given, Mapping):
            raise TypeError(
                f"There is one objective, so a result is one number, but got {given!r}. For "
                "several, create the study with objectives=."
            )
        told = {names[0]: given}
    elif is_list and len(given) == len(names):
        told = dict(zip(names, given, strict=True))
    elif not is_list and math.isnan(as_number(given, "The result")):  # one NaN fails them all
        told = dict.fromkeys(names, given)
    else:
        raise TypeError(
            f"A result is a dictionary with a number for each of {names}, not {given!r}."
        )
    if missing := [name for name in names if name not in told]:
        raise ValueError(
            f"The result lacks {missing}. Tell NaN for one that could not be measured."
        )
    what = {name: "The result" if name == UNNAMED else f"The result {name!r}" for name in names}
    return {name: as_number(told[name], what[name]) for name in names}


def checked_noise(objectives: Objectives, given: Any) -> dict[str, float]:
    """Those that are known, by objective."""
    if not isinstance(given, Mapping):
        if len(objectives) > 1:
            raise TypeError(f"Give the noise by name, as in {{{next(iter(objectives))!r}: 0.1}}.")
        given = dict.fromkeys(objectives, given)
    found = {pick(objectives, name): as_number(sd, "The noise") for name, sd in given.items()}
    found = {name: noise for name, noise in found.items() if not math.isnan(noise)}
    for noise in found.values():
        if not 0 <= noise < math.inf:
            raise ValueError(f"The noise is a standard deviation, so it cannot be {noise}.")
    return found


def checked_constraints(given: Any) -> dict[str, float | None]:
    """The margins by name, from a dictionary, a list or one number. None was not measured."""

    def number(name: str, value: Any) -> float | None:
        if isinstance(value, bool | np.bool_):
            raise TypeError(
                "A constraint is a number that is at most 0 when met, not True or False."
            )
        return None if value is None else as_number(value, f"The constraint {name!r}")

    if hasattr(given, "keys"):
        check_limit(len(given), MAX_CONSTRAINTS, "constraints")
        is_numbered = not isinstance(given, Mapping) and not any(map(_is_name, given.keys()))
        named = by_position(given) if is_numbered else dict(given)  # a Series may be either
    else:
        check_limit(length_hint(given), MAX_CONSTRAINTS, "constraints")
        named = by_position(islice(given, MAX_CONSTRAINTS + 1) if np.iterable(given) else [given])
    if isinstance(given, str) or not all(map(_is_name, named)):
        raise TypeError(
            f"The constraints must be numbers by name, or a list of numbers, but are {given!r}."
        )
    return {name: number(name, value) for name, value in named.items()}


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)


def checked_point(step: Any, value: Any) -> tuple[float, float]:
    """A point of a curve. A whole step becomes an int."""
    number = as_number(step, "A step")
    if not 0 <= number < math.inf:
        raise ValueError(f"A step must be finite, and 0 or more, but it is {number}.")
    return int(number) if number.is_integer() else number, as_number(value, "A reported value")


def checked_info(given: Any, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Both, as plain values that a file can hold, whether or not the study has one."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"`info` must be a dictionary with text for keys, but it is {given!r}.")
    found, room = {**earlier, **given}, MAX_INFO_SIZE
    check_limit(len(found), MAX_INFO_NAMES, "names in `info`")
    for name, value in found.items():
        if (room := room - _size(value, room)) < 0:
            raise ValueError(
                f"With {name!r}, `info` is over the limit of {MAX_INFO_SIZE:,} items and "
                "characters. Keep large things in a file, and its name in `info`."
            )
        try:
            found[name] = from_json(to_json(value.tolist() if hasattr(value, "tolist") else value))
        except TypeError:
            raise TypeError(
                f"info[{name!r}] must be text, a number, a boolean, None, or a list or dictionary "
                f"of those, but it is {shown(value)}."
            ) from None
    return found


def _size(value: Any, most: int) -> int:
    """Its items and characters, counted no further than `most`."""
    size, level = 0, [value]
    for _ in range(MAX_INFO_DEPTH + 1):
        size += sum(
            len(v) if isinstance(v, _SIZED) else getattr(v, "nbytes", 0) // 8 for v in level
        )
        if size > most or not level:
            return size
        inner = ([*v, *v.values()] if type(v) is dict else v for v in level if type(v) in _NESTED)
        level = list(chain.from_iterable(inner))
    raise ValueError(f"`info` is nested deeper than the limit of {MAX_INFO_DEPTH} levels.")
