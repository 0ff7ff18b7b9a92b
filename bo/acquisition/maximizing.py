"""A study's search, for a loop of one's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayeszoo.bo.search.optimiser import checked_scores, highest, neighbourhood
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Floats, Parameter, Params, Space, SpaceExhausted
from bayeszoo.bo.space.frames import as_points


def maximize(
    score: Callable[[Floats], Floats],
    space: Mapping[str, Parameter],
    rules: Sequence[str] = (),
    starts: Any = (),
    groups: Sequence[Sequence[str | int]] = (),
    seed: Any = 0,
    *,
    local: bool = False,
) -> Params:
    """The parameters that score highest, by the search of a study's asks.

    Args:
        score: From the columns that `bo.encode` gives to one number a point.
        space: The parameters, by name. A fidelity is held at its top.
        rules: Conditions that the point keeps, as for a study.
        starts: Good points to search near, best first: a DataFrame or a list of dictionaries.
        groups: Sets of parameters that may be searched apart, by name or position, such as a
            belief's `groups`.
        seed: A number, or a NumPy generator.
        local: Whether to stay near the first start, as every other ask of a study does. It has an
            effect only with four numbers or more.
    """
    region = Region(Settings(space=Space(space), rule_texts=rules))
    region.check_rules()
    encoding, names = region.encoding, list(region.space)
    codes = encoding.codes(as_points(region.space, starts, "of `starts`"))
    named = [region.space.known([names[n] if isinstance(n, int) else n for n in g]) for g in groups]

    def of_codes(codes: Floats) -> Floats:
        return checked_scores(score(encoding.columns(codes)), len(codes))

    near = neighbourhood(region, codes[0]) if local and len(codes) else None
    rng = np.random.default_rng(seed)
    for each in filter(None, [near, region]):
        if point := highest(of_codes, each, rng, codes, named):
            return point.params
    raise SpaceExhausted("The search met no point that keeps the rules.")
