"""Where the next point may lie. This loads no JAX, since `Study.best` asks it too."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeszoo.bo.driver import policy
from bayeszoo.bo.limits import MAX_TRIALS
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Floats, Params, Space, SpaceExhausted
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.trial import Trial


class Point(NamedTuple):
    """A point that may be suggested."""

    params: Params
    candidate: int | None = None  # its row in the pool


class Listing(NamedTuple):
    """Every point of a finite region, taken or not."""

    codes: Floats
    keys: list[bytes]


class Region:
    """The space, less all that limits the next point. It can project, sample and list.

    Args:
        settings: They give the space, the pool, the feasibility function and whether to repeat.
        held: Values that every point must have, or the nearest that the space allows. They stay
            in the space, so a model keeps its columns, its compiled code and its chain.
        partial: Whether a past result counts as inside though it lacks a parameter.
    """

    def __init__(self, settings: Settings, held: Params | None = None, partial: bool = False):
        self.space, self.pool, self.feasible = settings.space, settings.pool, settings.feasible
        self.repeats, self.partial = settings.repeats, partial
        self.encoding, self.taken = Encoding(self.space), frozenset[bytes]()
        codes = self.encoding.codes([held or {}])
        unknown = [isinstance(p, Choice) for p in self.space.values()] & (codes < 0)
        # Unit positions; NaN for a parameter that is free.
        self.held = np.clip(self.encoding.to_unit(np.where(unknown, np.nan, codes))[0], 0, 1)

    def without(self, trials: Sequence[Trial]) -> "Region":
        """The region less the points of those trials, unless they are dropped or may repeat."""
        _ = self.listing  # computed once, for every copy
        region = copy.copy(self)
        if not self.repeats:
            tried = self.encoding.codes([t.params for t in trials if t.state != "dropped"])
            region.taken = self.taken.union(self.encoding.keys(tried))
        return region

    def admits(self, trial: Trial) -> bool:
        """Whether a trial may count as the best: complete, feasible, and inside today's space."""
        if trial.state != "complete" or not trial.feasible:
            return False
        if self.partial:
            inside = all(self.space[name].contains(value) for name, value in trial.params.items())
        else:
            inside = self.space.contains(trial.params)
        return inside and (self.feasible is None or bool(self.feasible(dict(trial.params))))

    def allows(self, codes: Floats) -> bool:
        """Whether one projected point is feasible, and not taken."""
        return self.encoding.keys(codes[None])[0] not in self.taken and self._is_feasible(codes)

    def project(self, unit: Floats, *, rounded: bool = True) -> Floats:
        """Codes for unit positions: with the held values, on the steps, and with conditions met."""
        unit = np.where(np.isnan(self.held), unit, self.held)
        return self.encoding.from_unit(unit, rounded=rounded)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Uniform unit positions, for `project`."""
        return rng.random((count, len(self.space)))

    def point(self, codes: Floats) -> Point:
        """The point with those codes, in the user's units."""
        return Point(self.encoding.params(codes))

    @cached_property
    def listing(self) -> Listing | None:
        """The pool's rows, or every point if few enough are left to choose from."""
        codes = self._grid() if self.pool is None else self.encoding.codes(self.pool)
        return None if codes is None else Listing(codes, self.encoding.keys(codes))

    def best_listed(self, score: Callable[[Floats], Floats]) -> Point:
        """The allowed point of the listing whose codes score highest."""
        assert self.listing is not None
        codes, keys = self.listing
        rows = np.flatnonzero([key not in self.taken for key in keys])
        scores = score(codes[rows]) if len(rows) else np.zeros(0)
        for row in rows[np.argsort(-scores, kind="stable")].tolist():
            if self.pool is None:
                if self._is_feasible(codes[row]):
                    return self.point(codes[row])
            elif self.space.contains(self.pool[row]) and self._is_feasible(codes[row]):
                return Point(dict(self.pool[row]), row)
        what = "point of the space" if self.pool is None else "row of the pool"
        raise SpaceExhausted(
            f"Every feasible {what} has been suggested. Pass repeats=True to allow repeats."
        )

    def row_of(self, params: Params) -> int | None:
        """The pool's row with those values, if there is one."""
        if self.pool is None or self.listing is None:
            return None
        (key,), keys = self.encoding.keys(self.encoding.codes([params])), self.listing.keys
        return keys.index(key) if key in keys else None

    def is_apart(self, params: Params, others: Sequence[Trial]) -> bool:
        """Workers that ask at the same moment see the same results, so nearly the same point."""
        x = self.encoding.columns(self.encoding.codes([params, *(t.params for t in others)]))
        return bool(np.all(np.linalg.norm(x[1:] - x[0], axis=1) > policy.LEAST_DISTANCE))

    def _is_feasible(self, codes: Floats) -> bool:
        return self.feasible is None or bool(self.feasible(self.encoding.params(codes)))

    def _grid(self) -> Floats | None:
        """What is left to choose may be finite, even where the whole space is not."""
        parameters, held = dict(self.space), {}
        parents = {parent for conditions in self.space.conditions.values() for parent in conditions}
        for (name, p), unit in zip(self.space.items(), self.held, strict=True):
            if math.isnan(unit):
                continue
            held[name] = value = p.value(float(p.from_unit(unit)))
            if name not in parents:  # a parent must keep the values that conditions name
                parameters[name] = Choice([value], when=p.when)
        points = Space(parameters).grid(MAX_TRIALS)
        if points is None:
            return None
        codes, wanted = self.encoding.codes(points), self.encoding.codes([held])
        return codes[np.all((codes == wanted) | np.isnan(codes + wanted), axis=1)]
