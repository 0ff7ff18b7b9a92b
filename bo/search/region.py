"""Where the next point may lie. This loads no JAX, since `Study.best` asks it too."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayeszoo.bo.messages import argument
from bayeszoo.bo.search.eligibility import impossible_result, outside_space, unmet_constraint
from bayeszoo.bo.search.listing import Listing, best_shared, list_points
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Floats, Params, SpaceExhausted
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import listed, shown
from bayeszoo.bo.trial import Trial

if TYPE_CHECKING:
    from bayeszoo.bo.search.allowed import Allowed

# A trial that was moved less than this far, in the unit cube, has used up its planned point too.
_SAME_EXPERIMENT = 0.2
# Two simultaneous suggestions that are nearer than this count as one.
_LEAST_DISTANCE = 0.02
# A suggestion is made again so many times because another worker was quicker.
RETRIES = 2
# To see whether a batch fits, so many random points are tried for each one that it needs.
_TRIES_FOR_ROOM = 8


class Point(NamedTuple):
    """A point that may be suggested."""

    params: Params
    candidate: int | None = None  # its row in the pool


class Region:
    """The space, less all that limits the next point. It can project, sample and list.

    Args:
        settings: They give the space, the rules, the pool, the feasibility function and whether
            to repeat.
        held: Values that every point must have if it has that parameter, or the nearest that the
            space allows. They stay in the space, so a model keeps its columns, its compiled code
            and its chain.
        partial: Whether a past result counts as inside though it lacks a parameter.

    Attributes:
        level: The fidelity's name and the value that every point has; by default the top one.
        fixed: The held values that every point must have exactly.
        box: The lowest and the highest unit positions to look at first. It is only a preference.
        batch: The places of the parameters that so many points, this one included, will share.
    """

    def __init__(self, settings: Settings, held: Params | None = None, partial: bool = False):
        self.settings, self.partial = settings, partial
        self.space, self.rules, self.pool = settings.space, settings.rules, settings.pool
        self.feasible, self.repeats = settings.feasible, settings.repeats
        self.encoding, self.taken = Encoding(self.space), frozenset[bytes]()
        held = self._given = self.space.top | (held or {})
        self.level = {name: held[name] for name in self.space.top}
        codes = self.encoding.codes([held])
        unknown = np.array([isinstance(p, Choice) for p in self.space.values()]) & (codes < 0)
        # Unit positions; NaN for a parameter that is free.
        self.held = np.clip(self.encoding.to_unit(np.where(unknown, np.nan, codes))[0], 0, 1)
        self.fixed: Params = {}
        self.box = self._whole = np.outer([0.0, 1.0], np.ones(len(self.space)))
        self._boxed: Allowed | None = None
        self.batch: tuple[list[int], int] | None = None

    def holding(self, values: Mapping[str, Any] | None) -> "Region":
        """The points that have those values too, whether or not any could be suggested."""
        if values is None or (isinstance(values, Mapping) and not values):
            return self
        fixed = self.space.required_by(values)
        for name in fixed.keys() & self.fixed.keys():
            if self.space[name].code(fixed[name]) != self.space[name].code(self.fixed[name]):
                raise ValueError(f"Parameter {name!r} cannot be fixed at two values.")
        return self._anew(fixed, self.fixed | fixed)

    def fixing(self, values: Mapping[str, Any] | None) -> "Region":
        """As `holding`, but it raises a ValueError if there is no such point."""
        if (region := self.holding(values)) is self:
            return self
        if self.pool is None:
            self.space.check_on_steps(region.fixed)
            region.check_rules()
        else:
            if region.level == self.level:
                region.listing = self.listing
            if region.listing and not region.has_fixed(region.listing.codes).any():
                raise ValueError(f"No row of the pool has {region.fixed}.")
        return region

    def at(self, level: float) -> "Region":
        """The region at that fidelity. Results at it or above count as eligible there."""
        fixed = {name: value for name, value in self.fixed.items() if name not in self.level}
        return self._anew(dict.fromkeys(self.level, level), fixed).within(self.box)

    def _anew(self, held: Params, fixed: Params) -> "Region":
        region = Region(self.settings, self._given | held, self.partial)
        region.fixed, region.batch, region.taken = fixed, self.batch, self.taken
        return region

    def sharing(self, names: Sequence[str], count: int) -> "Region":
        """For the first of `count` points, which will all have its values of those parameters."""
        region = self._copy()
        region.batch = ([self.encoding.position[name] for name in names], count) if names else None
        return region

    def without(self, trials: Sequence[Trial]) -> "Region":
        """The region less the points of those trials, unless they are dropped or may repeat."""
        region = self._copy()
        if not self.repeats:
            tried = [trial for trial in trials if trial.state != "dropped"]
            codes = np.vstack([self.encoding.codes([t.params for t in tried]), self._spent(tried)])
            region.taken = self.taken.union(self.encoding.keys(codes))
        return region

    def _spent(self, trials: Sequence[Trial]) -> Floats:
        """The planned points of the trials that ran just beside them, and not on another."""
        if not (moved := [trial for trial in trials if trial.planned]):
            return np.empty((0, len(self.space)))
        planned = self.encoding.codes([trial.planned or {} for trial in moved])
        used = self.encoding.codes([trial.params for trial in moved])
        gaps = np.linalg.norm(self.encoding.columns(planned) - self.encoding.columns(used), axis=1)
        keys = set(self.listing.keys if self.listing else ())
        is_beside = np.array([key not in keys for key in self.encoding.keys(used)], bool)
        return np.asarray(planned[is_beside & (gaps < _SAME_EXPERIMENT)])

    def within(self, box: Floats) -> "Region":
        """The region, with a box to look at first."""
        region = self._copy()
        region.box, region._boxed = box, None  # noqa: SLF001
        if self.rules and region.is_narrowed:
            region._boxed = self._allowed_in(box)  # noqa: SLF001
        return region

    @property
    def is_narrowed(self) -> bool:
        """Whether it has a box to look at first."""
        return bool(np.any(self.box != self._whole))

    def check_rules(self) -> None:
        """Raise if no point, or no row of the pool, keeps the rules. Name those at fault."""
        if self.pool is not None:
            if self.rules and self.listing and not self.listing.is_kept.any():
                broken = listed(self.broken_rules(self.pool[0]))
                raise ValueError(f"No row of the pool keeps the rules. The first breaks {broken}.")
        elif self._allowed and (culprits := self._allowed.conflict()):
            what = (
                f"the rule {culprits[0]!r}" if len(culprits) == 1 else f"all the rules {culprits}"
            )
            given = f" with {self.fixed}" if self.fixed else ""
            raise ValueError(f"No point{given} keeps {what}, within the space's bounds and steps.")

    def broken_rules(self, params: Params) -> list[str]:
        """The rules that a point which was told or queued breaks."""
        return self.rules.broken_by(self.encoding.codes([params])[0]) if self.rules else []

    def admits(self, trial: Trial) -> bool:
        """Whether a trial may count as the best: complete, feasible, and inside the region."""
        return trial.state == "complete" and self.fault(trial) is None

    def fault(self, trial: Trial) -> str | None:
        """Why a trial cannot be the best, as a clause that can follow "because"; or None.

        A value may pass a bound or a rule by as much as weighing or rounding explains.
        Trials with one fault get the same words, so that they can be counted.
        """
        if trial.state != "complete":
            return f"it is {trial.state}"
        if not self.space.reaches(trial.params, self.level):
            ((name, level),) = self.level.items()
            return f"its fidelity {name!r} is below {level!r}"
        if fault := self.point_fault(trial.params):
            return fault
        if fault := unmet_constraint(trial) or impossible_result(trial, self.settings.objectives):
            return fault
        if self.feasible is not None and not self.feasible(dict(trial.params)):
            return "the `feasible` function rejects it"
        return None

    def point_fault(self, params: Params) -> str | None:
        """As `fault`, for what the space and the rules say of a point."""
        if fault := outside_space(self.space, params, self.partial):
            return fault
        if broken := self.broken_rules(params):
            return f"it breaks the rule {shown(broken[0])}"
        return None

    def allows(self, codes: Floats) -> bool:
        """Whether one projected point keeps every condition, and is not taken.

        The first point of a batch must also leave room for the others, which a corner may not.
        """
        if self.rules and not self.rules.keeps(codes[None])[0]:
            return False
        is_new = self.encoding.keys(codes[None])[0] not in self.taken
        if not (is_new and self.has_fixed(codes[None])[0] and self._is_feasible(codes)):
            return False
        return self.batch is None or self._room(codes) >= self._usual_room

    def _room(self, codes: Floats) -> int:
        """How many of the batch's points can be found that have this one's shared values."""
        assert self.batch is not None
        places, count = self.batch
        if (key := codes[places].tobytes()) not in self._rooms:
            point = self.encoding.params(codes)
            shared = {n: value for n, value in point.items() if self.encoding.position[n] in places}
            rest = self._anew(shared, self.fixed)
            rest.batch = None
            sample = rest.sample(_TRIES_FOR_ROOM * count)
            distinct = dict(zip(self.encoding.keys(sample), sample, strict=True)).values()
            self._rooms[key] = len(list(islice(filter(rest.allows, distinct), count)))
        return self._rooms[key]

    @cached_property
    def _rooms(self) -> dict[bytes, int]:
        """The answers of `_room` so far."""
        return {}

    @cached_property
    def _usual_room(self) -> int:
        """The most room that some random shared values leave, which may be less than a batch."""
        return max(map(self._room, self.sample(_TRIES_FOR_ROOM)))

    def sample(self, count: int) -> Floats:
        """The codes of scattered points, the same each time."""
        rng = np.random.default_rng(0)
        return self.project(self.spread(rng.random((count, len(self.space))), rng, faces=False))

    def has_fixed(self, codes: Floats) -> NDArray[np.bool_]:
        """Which of the points have the fixed values."""
        if not self.fixed:
            return np.ones(len(codes), bool)
        gaps = np.abs(self.encoding.to_unit(codes) - self.held)
        return np.asarray(np.all(gaps[:, [n in self.fixed for n in self.space]] < 1e-9, axis=1))

    def under_fixed(self, results: Floats, pending: Floats) -> Floats:
        """The points to improve on: those with the fixed values.

        If no result has them, as with today's humidity, all are moved to those values.
        """
        codes = np.vstack([results, pending])
        if not self.fixed or not len(codes) or self.has_fixed(results).any():
            return codes[self.has_fixed(codes)]
        return self.nearest(codes)

    def nearest(self, codes: Floats) -> Floats:
        """The region's points that are nearest to those."""
        return self.project(np.nan_to_num(self.encoding.to_unit(codes), nan=0.5).clip(0, 1))

    def settle(self, unit: Floats, relaxed: NDArray[np.bool_] | None = None) -> Floats:
        """The nearest unit positions that have the held values and keep the rules.

        Args:
            unit: Any unit positions.
            relaxed: The parameters that may stay between their steps.
        """
        unit = np.where(np.isnan(self.held), unit, self.held)
        rounded = np.ones(len(self.space), bool) if relaxed is None else ~relaxed
        for allowed in filter(None, [self._boxed, self._allowed]):
            unit = allowed.project(unit, rounded)
        return unit

    def project(self, unit: Floats, relaxed: NDArray[np.bool_] | None = None) -> Floats:
        """Codes for the settled positions: on the steps, and with conditions met."""
        return self.encoding.from_unit(self.settle(unit, relaxed), relaxed)

    def spread(self, uniform: Floats, rng: np.random.Generator, faces: bool = True) -> Floats:
        """Uniform numbers as unit positions in the box. Under rules, some stay on the `faces`."""
        unit = self.box[0] + (self.box[1] - self.box[0]) * uniform
        if self._allowed is None or self._boxed:
            return np.asarray(unit)
        return self._allowed.spread(np.where(np.isnan(self.held), unit, self.held), rng, faces)

    def redrawn(self, unit: Floats, place: int, rng: np.random.Generator) -> Floats | None:
        """With one parameter drawn anew, as far as the rules let it move; None if none names it."""
        return self._allowed.redrawn(unit, place, rng) if self._allowed else None

    def point(self, codes: Floats) -> Point:
        """The point with those codes, in the user's units."""
        params = self.encoding.params(self.rules.rows.snapped(codes) if self.rules else codes)
        return Point({n: self.fixed.get(n, value) for n, value in params.items()} | self.level)

    @cached_property
    def listing(self) -> Listing | None:
        """The pool's rows, or every point if few enough are left to choose from."""
        if self.pool is not None:
            codes = self.encoding.codes([row | self.level for row in self.pool])
            return Listing(codes, self.encoding.keys(codes), self.rules.keeps(codes, told=True))
        polytope = self._allowed.polytope if self._allowed else None
        return list_points(self.encoding, self.held, polytope)

    def best_listed(self, score: Callable[[Floats], Floats]) -> Point:
        """The allowed point of the listing whose codes score highest."""
        assert self.listing is not None
        codes, keys, is_kept = self.listing
        is_open = np.array([key not in self.taken for key in keys], bool) & self.has_fixed(codes)
        rows = np.flatnonzero(is_open & is_kept)
        if self.batch:
            rows = rows[[self.is_candidate(row) for row in rows.tolist()]]
        scores = score(codes[rows]) if len(rows) else np.zeros(0)
        if self.batch and len(rows):
            places, count = self.batch
            kept = best_shared(codes[rows][:, places], scores, count)
            rows, scores = rows[kept], scores[kept]
        ends = self.encoding.from_unit(self.box, switch_off=False)
        low, high = np.where(self.box == self._whole, [[-np.inf], [np.inf]], ends)
        is_outside = np.any((codes[rows] < low) | (codes[rows] > high), axis=1)
        for row in rows[np.lexsort([-scores, is_outside])].tolist():
            if self.is_candidate(row):
                if self.pool is None:
                    return self.point(codes[row])
                own = {name: self.pool[row][name] for name in self.space if name in self.pool[row]}
                return Point(own | self.level, row)
        what = "point of the space" if self.pool is None else "row of the pool"
        given = f" with {self.fixed}" if self.fixed else ""
        raise SpaceExhausted(
            f"Every feasible {what}{given} has been suggested. To allow repeats, "
            "create the study with " + argument("repeats", True) + "."
        )

    def row_of(self, params: Params) -> int | None:
        """The pool's row with those values, if there is one."""
        if self.pool is None or self.listing is None:
            return None
        (key,), keys = (
            self.encoding.keys(self.encoding.codes([params | self.level])),
            self.listing.keys,
        )
        return keys.index(key) if key in keys else None

    def is_apart(self, params: Params, others: Sequence[Trial]) -> bool:
        """Workers that ask at the same moment see the same results, so nearly the same point."""
        x = self.encoding.columns(self.encoding.codes([params, *(t.params for t in others)]))
        return bool(np.all(np.linalg.norm(x[1:] - x[0], axis=1) > _LEAST_DISTANCE))

    @cached_property
    def _allowed(self) -> "Allowed | None":
        return self._allowed_in(self._whole) if self.rules else None

    def _allowed_in(self, box: Floats) -> "Allowed":
        from bayeszoo.bo.search.allowed import Allowed  # SciPy's solvers are slow to import

        ends = np.where(np.isnan(self.held), box, self.held)
        return Allowed(self.rules, self.encoding, ends, insists=box is self._whole)

    def _copy(self) -> "Region":
        _ = self.listing  # computed once, for every copy
        return copy.copy(self)

    def is_candidate(self, row: int) -> bool:
        """Whether that row of the listing is inside the space, keeps the rules and is feasible."""
        assert self.listing is not None
        if not self.listing.is_kept[row]:
            return False
        is_inside = self.pool is None or self.space.contains(self.pool[row] | self.level)
        return is_inside and self._is_feasible(self.listing.codes[row])

    def _is_feasible(self, codes: Floats) -> bool:
        return self.feasible is None or bool(self.feasible(self.point(codes).params))
