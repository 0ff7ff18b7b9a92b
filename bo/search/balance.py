"""Which options and ingredients a design should take next, so that it covers them evenly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from bayeszoo.bo.search.region import Region
from bayeszoo.bo.space import Choice, Floats

# So many versions of a point are tried.
_VERSIONS = 256
# A point avoids the pairs of so many of the latest trials.
_MEMORY = 64


@dataclass(frozen=True, eq=False)
class Balance:
    """What the earlier trials have covered of a region.

    Attributes:
        region: Where the next point may lie.
        tried: The codes of those trials.
    """

    region: Region
    tried: Floats

    def rank(self, codes: Floats) -> Floats:
        """From 0 for the best of those points. Each of these decides the ties of the one before.

        1. It has as many ingredients as it may.
        2. Its options and ingredients were tried least.
        3. So were the pairs of them.
        4. Its options' descriptors are far from those of the tried ones.
        """
        recent, parameters = self.tried[-_MEMORY:], list(self.region.space.values())
        has, had = (each[:, self._ingredients] > 0 for each in (codes, recent))
        alone, apart = has @ had.sum(axis=0), np.zeros(len(codes))
        shared = has.astype(np.int16) @ had.T
        for place, uses in self._uses.items():
            options = np.nan_to_num(codes[:, place], nan=-1).astype(int)  # -1 if it is inactive
            alone += np.append(uses - uses.min(), 0)[options]
            shared += codes[:, place, None] == recent[:, place]
            if isinstance(p := parameters[place], Choice) and p.descriptors and uses.any():
                features = p.descriptors.features(p.options, None)
                apart += np.append(cdist(features, features[uses > 0]).min(axis=1), 0)[options]
        pairs = np.einsum("ij,ij->i", shared, shared - 1, dtype=float)  # a pool may be large
        keys = np.column_stack([-has.sum(axis=1), alone, pairs, -apart])
        return np.asarray(np.unique(keys, axis=0, return_inverse=True)[1].ravel(), float)

    def versions(self, uniform: Floats, rng: np.random.Generator) -> Floats:
        """The codes of a point with other options and ingredients, by rank.

        Later ones stray further from the least used options, which a rule may forbid.
        """
        if not len(self.tried) or not (self._uses or self._ingredients):
            return np.empty((0, len(uniform)))
        found, leeway = np.tile(uniform, (_VERSIONS, 1)), np.geomspace(0.1, 10, _VERSIONS)[:, None]
        found[:, self._ingredients] = rng.random((_VERSIONS, len(self._ingredients)))
        for place, uses in self._uses.items():
            options = np.argmin(uses + leeway * rng.random((_VERSIONS, len(uses))), axis=1)
            found[:, place] = (options + 0.5) / len(uses)
        codes = self.region.project(self.region.spread(found, rng))
        return np.asarray(codes[np.argsort(self.rank(codes), kind="stable")])

    @cached_property
    def _uses(self) -> dict[int, Floats]:
        """For each choice's place, how often each of its options was tried."""
        return {
            place: np.sum(self.tried[:, place, None] == p.every_code(), axis=0)
            for place, p in enumerate(self.region.space.values())
            if isinstance(p, Choice) and p.count > 1
        }

    @cached_property
    def _ingredients(self) -> list[int]:
        """The places of the numbers of a logic rule on several, if a trial had one of them at 0."""
        parameters, found = list(self.region.space.values()), set()
        for clause in self.region.rules.clauses:
            numbers = [k for k in clause.places if not isinstance(parameters[k], Choice)]
            if len(numbers) > 1 and np.any(self.tried[:, numbers] == 0):
                found.update(numbers)
        return sorted(found)
