"""The points that keep all of a study's rules, logic too: moving onto them, and among them.

They are a union of polytopes, which may be too many to list. So each point chooses its own.
Methods take and give unit positions of the whole space.
"""

import zlib
from functools import cached_property

import numpy as np

from bayeszoo.bo.search.branches import Bound, Branches, bounds_of
from bayeszoo.bo.search.conflicts import Program
from bayeszoo.bo.search.polytope import Cells, Places, Polytope
from bayeszoo.bo.space import Choice, Floats
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.logic import Mask
from bayeszoo.bo.space.rules import Rules

# Of the random points that break only plain rules, this share is left on the nearest face.
_FACE_SHARE = 0.5
# A point whose branches exclude each other tries so many others, ever further away.
_ATTEMPTS = 4
# So many random points are mended to see that the logic can be kept, before a solver is asked.
_PROBES = 8
# So many values are tried, to draw one parameter anew across the branches.
_REDRAWS = 4


class Allowed:
    """The rules and the bounds, within a box.

    Args:
        rules: At least one.
        encoding: That of their space.
        ends: The lowest and the highest unit position of each parameter.
        insists: Whether to ask a solver for a point, if no other way leads to one.
    """

    def __init__(self, rules: Rules, encoding: Encoding, ends: Floats, *, insists: bool) -> None:
        self.rules, self.encoding, self.insists = rules, encoding, insists
        self.polytope, self._ends = Polytope(rules, ends), ends
        self._code_ends = encoding.from_unit(ends, switch_off=False)
        self._is_choice = np.array([isinstance(p, Choice) for p in rules.space.values()])

    def project(self, unit: Floats, rounded: Mask) -> Floats:
        """Near points that keep the rules, with the `rounded` parameters on their steps.

        The result can still break a rule, so check it.
        """
        return self._project(unit, rounded, evenly=False)

    def spread(self, unit: Floats, rng: np.random.Generator, faces: bool) -> Floats:
        """Random points, of which those that break a rule are moved to a random place inside.

        With `faces`, some stay on the nearest face of the plain rules.
        """
        rounded = np.zeros(unit.shape[1], bool)
        settled = self._project(unit, rounded, evenly=True)
        is_moved = (np.abs(settled - unit) > 1e-9) & ~self._is_choice
        may_stay = self.rules.keeps_clauses(self._codes(unit, rounded), self.rules.clauses) & faces
        walking = is_moved.any(axis=1) & (rng.random(len(unit)) > may_stay * _FACE_SHARE)
        settled[walking] = self._walk(settled[walking], rng)
        return settled

    def redrawn(self, unit: Floats, place: int, rng: np.random.Generator) -> Floats | None:
        """With one parameter drawn anew, as far as the rules let it move; None if none names it."""
        order = np.flatnonzero(self.polytope.places == place)
        if not self.rules.in_logic[place]:
            return self._walk(unit, rng, order) if len(order) else None
        found, left = unit.copy(), np.arange(len(unit))
        for _ in range(_REDRAWS):
            proposed = unit[left]
            proposed[:, place] = self._random(len(left), rng)[:, place]
            is_kept = self._keeps(proposed, np.arange(unit.shape[1]) == place)
            found[left[is_kept]], left = proposed[is_kept], left[~is_kept]
        found[left] = self._walk(unit[left], rng, order)
        return found

    def conflict(self) -> list[str]:
        """Rules that no point keeps together, none of them needlessly named; or an empty list."""
        if self.rules.clauses:
            rounded = np.ones(len(self.rules.space), bool)
            probes = self._random(_PROBES, np.random.default_rng(0))
            if self._keeps(self.project(probes, rounded), rounded).any():
                return []
        return self._program.conflict()

    def _project(self, unit: Floats, rounded: Mask, evenly: bool) -> Floats:
        """Onto the plain rules, and then into the branches of a guide, which is first itself."""
        unit = self.polytope.project(unit, rounded)
        if not self.rules.clauses:
            return unit
        rng = np.random.default_rng(zlib.crc32(unit.tobytes()))  # the same points, the same result
        branches, found = self._branches(unit, rounded, rng), unit.copy()
        left = np.flatnonzero(branches.mend(evenly=evenly))
        found[left] = self._into(branches, left, unit[left], rounded)
        left = np.arange(len(unit))
        for attempt in range(1, _ATTEMPTS + 2):
            if not len(left := left[~self._keeps(found[left], rounded)]):
                break
            if attempt <= _ATTEMPTS:
                is_new = rng.random(unit[left].shape) < (attempt / _ATTEMPTS) ** 2
                guides = np.where(is_new, self._random(len(left), rng), unit[left])
            elif len(known := self._known(np.delete(found, left, axis=0))):
                guides = rng.choice(known, len(left))
            else:
                break
            branches = self._branches(guides, rounded, rng)
            branches.mend(evenly=attempt <= _ATTEMPTS)
            found[left] = self._into(branches, np.arange(len(left)), unit[left], rounded)
        return found

    def _random(self, count: int, rng: np.random.Generator) -> Floats:
        low, high = self._ends
        return np.asarray(low + (high - low) * rng.random((count, len(low))))

    def _known(self, kept: Floats) -> Floats:
        """Points that keep the logic: those, or else the solver's."""
        if len(kept) or not self.insists or (codes := self._program.point()) is None:
            return kept
        codes = np.where(self._is_choice, codes.round(), codes).clip(*self._code_ends)
        return self.encoding.to_unit(codes[None])

    def _into(self, branches: Branches, points: Places, unit: Floats, rounded: Mask) -> Floats:
        """Those positions, moved into the branches of those points."""
        branches.complete(points)
        chosen = self.encoding.to_unit(branches.codes[points])
        unit = np.where(self._is_choice & self.rules.in_logic, chosen, unit)
        return self.polytope.project(unit, rounded, self._cells(branches).at(points))

    def _walk(self, unit: Floats, rng: np.random.Generator, order: Places | None = None) -> Floats:
        """Each point stays in the branches that it is in."""
        if not self.rules.clauses:
            return self.polytope.walk(unit, rng, order)
        branches = self._branches(unit, np.zeros(unit.shape[1], bool), rng)
        branches.complete(np.arange(len(unit)))
        return self.polytope.walk(unit, rng, order, self._cells(branches))

    def _branches(self, unit: Floats, rounded: Mask, rng: np.random.Generator) -> Branches:
        return Branches(self.rules, self._bounds, self._codes(unit, rounded), self._code_ends, rng)

    def _cells(self, branches: Branches) -> Cells:
        places, rows = self.polytope.places, self.polytope.rows
        low, high = branches.low[:, places], branches.high[:, places]
        return Cells(low, high, branches.is_binding[:, rows])

    def _codes(self, unit: Floats, rounded: Mask) -> Floats:
        return self.encoding.from_unit(unit, ~rounded, switch_off=False)

    def _keeps(self, unit: Floats, rounded: Mask) -> Mask:
        return self.rules.keeps(self._codes(unit, rounded))

    @cached_property
    def _bounds(self) -> dict[int, Bound]:
        return bounds_of(self.rules)

    @cached_property
    def _program(self) -> Program:
        return Program(self.rules, *self._code_ends)
