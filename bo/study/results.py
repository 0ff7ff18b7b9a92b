"""What a user says that an evaluation gave, checked and put into a trial's own types."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from difflib import get_close_matches
from itertools import chain, islice
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np

from bayeszoo.bo.constraints import MARGIN
from bayeszoo.bo.limits import (
    MAX_CONSTRAINTS,
    MAX_INFO_DEPTH,
    MAX_INFO_NAMES,
    MAX_INFO_SIZE,
    check_limit,
)
from bayeszoo.bo.messages import argument
from bayeszoo.bo.settings import TELL_KEYS
from bayeszoo.bo.space import as_number
from bayeszoo.bo.space.labels import did_you_mean, from_json, shown, to_json
from bayeszoo.bo.trial import UNNAMED, Trial, Wanted, by_position, known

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


def is_failure(given: Any) -> bool:
    """Whether it is one NaN, which stands for all that was still to be measured."""
    is_many = hasattr(given, "keys") or isinstance(given, list | tuple) or np.ndim(given) > 0
    return given is not None and not is_many and math.isnan(as_number(given, "The result"))


def checked_outcomes(wanted: Wanted, given: Any) -> dict[str, float | None]:
    """From a number, a dictionary by name, or a list in the objectives' order.

    None stands for an outcome that is no objective, and that will not be measured.
    """
    names = list(wanted.objectives)
    if given is None:
        raise TypeError("The result is None. Give a number, or NaN for a failed trial.")
    is_list = isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0
    if hasattr(given, "keys") and (wanted.names != [UNNAMED] or list(given.keys()) == names):
        told = {known(wanted, str(name)): value for name, value in dict(given).items()}
        if not told:
            raise ValueError(f"The result is empty. Give a number for any of {wanted.names}.")
    elif len(wanted.awaited) == 1 and (is_list or isinstance(given, Mapping)):
        raise TypeError(
            f"There is one objective, so a result is one number, but got {given!r}. For several "
            "outcomes, create the study with "
            + argument("objectives")
            + " or "
            + argument("constraints")
            + "."
        )
    elif len(names) == 1 and not is_list:
        told = {names[0]: given}
    elif is_list and len(given) == len(names) > 1:
        told = dict(zip(names, given, strict=True))
    elif is_failure(given):
        told = dict.fromkeys(names, given)
    else:
        raise TypeError(
            f"A result is a dictionary with a number for each of {wanted.awaited}, not {given!r}."
        )
    return {name: _outcome(wanted, name, told[name]) for name in wanted.names if name in told}


def _outcome(wanted: Wanted, name: str, given: Any) -> float | None:
    if given is None and name not in wanted.objectives:
        return None
    if name in wanted.margins:
        return checked_constraints({name: given})[name]
    value = as_number(given, "The result" if name == UNNAMED else f"The result {name!r}")
    if name == wanted.cost and (value < 0 or math.isinf(value)):
        raise ValueError(f"The cost {name!r} must be finite, and 0 or more, but it is {value}.")
    return value


def check_has_objectives(wanted: Wanted, told: Collection[str]) -> None:
    """Raise unless those outcomes are enough for a trial that waits for no more."""
    if missing := [name for name in wanted.objectives if name not in told]:
        raise ValueError(
            f"The result lacks {missing}. Tell NaN for one that could not be measured."
        )


def split_off_others(wanted: Wanted, given: Any) -> tuple[Any, dict[str, float | None]]:
    """What is told for the objectives, or None; and the other outcomes. Only those are checked.

    A run that was stopped may return anything for its objectives.
    """
    if not isinstance(given, Mapping):
        return given, {}
    others = {n: v for n, v in given.items() if n in wanted.names and n not in wanted.objectives}
    rest = {name: value for name, value in given.items() if name not in others}
    return rest or None, checked_outcomes(wanted, others) if others else {}


def tell_arguments(trial: Trial, result: Any) -> dict[str, Any]:
    """What an objective has returned, as arguments of a `tell` after which nothing is awaited."""
    wanted, arguments = trial.wanted, {}
    if isinstance(result, Mapping):
        keys = [key for key in result if key in TELL_KEYS]
        if UNNAMED not in result:  # then an objective may have the name of an argument
            keys = [key for key in keys if key not in wanted.objectives]
        arguments = {key: result[key] for key in keys}
        result = {key: value for key, value in result.items() if key not in keys}
        if UNNAMED in result:
            result = _unpacked(wanted, result)
    # A run that was stopped may return anything, and may also have gone on to a result.
    with suppress(*(() if trial.state == "pending" else (TypeError, ValueError))):
        told = checked_outcomes(wanted, result)
        check_has_objectives(wanted, told | trial.outcomes)
        lacking = dict.fromkeys(n for n in wanted.awaited if n not in told | trial.outcomes)
        if lacking and not is_failure(result):
            result = told | lacking
    return {"value": result, **arguments}


def _unpacked(wanted: Wanted, result: dict[str, Any]) -> Any:
    """The objectives under "value", with any other outcomes that stand beside it."""
    value, others = result[UNNAMED], {k: v for k, v in result.items() if k != UNNAMED}
    for key in others.keys() - wanted.names:
        raise ValueError(
            f"The objective's dictionary has the key {key!r}, and may have only "
            f"{list(dict.fromkeys([UNNAMED, *wanted.names, *TELL_KEYS[:3]]))}."
            f'{did_you_mean(key, wanted.names)} Put anything else under "info".'
        )
    if not others:
        return value
    if value is None:  # as a run that was stopped may return
        return dict.fromkeys(wanted.objectives) | others
    return checked_outcomes(wanted, value) | others


def checked_noise(wanted: Wanted, given: Any) -> dict[str, float]:
    """Those that are known, by outcome. One number is the objective's."""
    if not isinstance(given, Mapping):
        if len(wanted.objectives) > 1:
            raise TypeError(f"Give the noise by name, as in {{{wanted.objectives[0]!r}: 0.1}}.")
        given = dict.fromkeys(wanted.objectives, given)
    found = {known(wanted, name): as_number(sd, "The noise") for name, sd in given.items()}
    found = {name: noise for name, noise in found.items() if not math.isnan(noise)}
    for noise in found.values():
        if not 0 <= noise < math.inf:
            raise ValueError(f"The noise is a standard deviation, so it cannot be {noise}.")
    return found


def checked_margins(
    wanted: Wanted, given: Any, known: Collection[str], may_be_new: bool
) -> dict[str, float | None]:
    """By the outcomes' names. One that is not `known` is most often a misspelling.

    It would make every other trial infeasible, so only the first names need no `may_be_new`.
    """
    told, stated = wanted.renamed(checked_constraints(given)), wanted.stated
    for name in (name for name in told if stated.get(name, MARGIN) != MARGIN):
        raise ValueError(
            f"The study states a limit on {name!r}, so tell its value among the results, in "
            "its own units, and not as a margin."
        )
    names = [*stated, *known]
    if not may_be_new:  # only a trial that holds a name makes it known to the study
        told |= {name: math.nan for name in told if told[name] is None and name not in names}
    new = [name for name, margin in told.items() if margin is not None and name not in names]
    if new and names and not may_be_new:
        raise ValueError(
            f"There is no constraint {new[0]!r}, only {names}.{did_you_mean(new[0], names)} To add "
            "one, tell it with "
            + argument("correct", True)
            + ". A trial that lacks it will then not be feasible."
        )
    # Even in a correction, a name beside a known one that is left out is taken for a slip.
    absent = {name.casefold(): name for name in known if name not in told and not name.isdecimal()}
    for name in new:
        if close := get_close_matches(name.casefold(), absent, n=1):
            raise ValueError(
                f"There is no constraint {name!r}. Did you mean {absent[close[0]]!r}? If it "
                "is another constraint, give both."
            )
    return told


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


def checked_point(wanted: Wanted, step: Any, value: Any) -> tuple[float, Any]:
    """A point of a curve: a number, or those of several objectives. A whole step becomes an int."""
    number = as_number(step, "A step")
    if not 0 <= number < math.inf:
        raise ValueError(f"A step must be finite, and 0 or more, but it is {number}.")
    step, objectives = int(number) if number.is_integer() else number, wanted.objectives
    if isinstance(value, list | tuple) and len(value) == len(objectives) > 1:
        value = dict(zip(objectives, value, strict=True))
    if not isinstance(value, Mapping):
        return step, as_number(value, "A reported value")
    others = [name for name in value if name not in objectives]
    if others or not value:
        hint = did_you_mean(others[0], objectives) if value else ""
        raise ValueError(f"A report is of the objectives {list(objectives)}, not {value!r}.{hint}")
    told = {n: as_number(value[n], f"The reported {n!r}") for n in objectives if n in value}
    return step, told if len(objectives) > 1 else told[objectives[0]]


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
