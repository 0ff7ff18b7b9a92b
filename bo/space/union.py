"""The smallest space that covers several others."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import or_

from bayeszoo.bo.space import (
    Choice,
    Conditions,
    Fidelity,
    Float,
    Int,
    Levels,
    Number,
    Parameter,
    Space,
)
from bayeszoo.bo.space.labels import distinct


def union(spaces: Iterable[Space]) -> Space:
    """Every parameter of any of the spaces, with the widest range and all the options."""
    merged: dict[str, Parameter] = {}
    for space in spaces:
        for name, parameter in space.items():
            before = merged.get(name, parameter)
            unit = before.unit or parameter.unit
            merged[name] = replace(widest(name, before, parameter), unit=unit)
    return Space(merged)


def widest(name: str, a: Parameter, b: Parameter) -> Parameter:
    """A parameter that has the values of both, and exists wherever either does.

    Args:
        name: The parameter's name, for the error if a range cannot cover the other's options.
        a: The parameter as one run has it.
        b: The parameter as another has it.
    """
    when = _either(a.when, b.when)
    if isinstance(a, Choice) and isinstance(b, Choice):
        tables = [p.descriptors for p in (a, b) if p.descriptors]
        described = reduce(or_, tables) if tables else None
        return Choice(_all_options(a, b), when=when, descriptors=described)
    if a == b:
        return a
    if isinstance(a, Fidelity) and isinstance(b, Fidelity):
        return replace(b, low=min(a.low, b.low), high=max(a.high, b.high), levels=None)
    if isinstance(a, Levels) and isinstance(b, Levels):
        return Levels(sorted({*a.values, *b.values}), log=a.log and b.log, when=when)
    return _covering(_as_range(name, a, b), _as_range(name, b, a), when)


def _covering(a: Number, b: Number, when: Conditions | None) -> Float | Int:
    low, high = min(a.low, b.low), max(a.high, b.high)
    log = (a.log or b.log) and low > 0
    if isinstance(a, Int) and isinstance(b, Int):
        step = 1 if log else math.gcd(a.step, b.step, int(a.low - b.low))
        return Int(low, high, log=log, step=step, when=when)
    if a.step is not None and a.step == b.step and not log:
        offset = (a.low - b.low) / a.step
        if math.isclose(offset, round(offset), abs_tol=1e-9):
            return Float(low, high, step=a.step, when=when)
    return Float(low, high, log=log, when=when)


def _all_options(a: Choice, b: Choice) -> list[object]:
    """One run's 1.0 is another's 1, unless a run has both."""
    owners = [a.code(option) for option in b.options]
    counts = Counter(owners)
    is_new = (owner < 0 or counts[owner] > 1 for owner in owners)
    return distinct([*a.options, *compress(b.options, is_new)])


def _as_range(name: str, parameter: Parameter, other: Parameter) -> Number:
    if not isinstance(parameter, Choice):
        return parameter
    kinds = {type(option) for option in parameter.options}
    if not kinds <= {int, float}:
        raise ValueError(
            f"Parameter {name!r} is {replace(parameter, when=None)} in one run and {other} in "
            "another. Read both with one space."
        )
    return (Int if kinds == {int} else Float)(min(parameter.options), max(parameter.options))


def _either(a: Conditions | None, b: Conditions | None) -> Conditions | None:
    if not a or not b:
        return None
    return {parent: distinct([*a[parent], *b[parent]]) for parent in a if parent in b} or None
