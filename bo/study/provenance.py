"""Whether a sheet is this study's, to judge by the conditions beside its numbers.

People round conditions and change a few. Another study's conditions agree with ours only by chance.
Each cell gives the odds of the first over the second, and the sheet's odds are their product.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayeszoo.bo.space import Choice, Parameter, Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.trial import Trial

# In our own sheet, so many of the conditions stay within 1% of the range, and so many more in 10%.
_SHARES_WITHIN = {0.01: 0.6, 0.1: 0.3}
# The rest may be anywhere.
_SHARE_FAR = 0.1
# An edit with all the digits of a float is seldom a person's. A formula or an instrument gives many
# at once, so this counts only once in a sheet.
_ODDS_OF_COMPUTED_EDITS = 0.04
# A round value of a continuous parameter, such as its bound, is suggested this often by any study.
_CHANCE_OF_ROUND = 0.25
# Studies with one seed begin alike, so a row that agrees does not vouch for many that differ.
_MOST_ODDS_OF_A_ROW = 10
# One condition that is typed anew is never enough to refuse a sheet.
_LEAST_ODDS = 0.08


def is_foreign(space: Space, rows: Sequence[tuple[Params, Trial]], edits: Iterable[Any]) -> bool:
    """Whether the rows' conditions are too unlike those of the trials whose numbers they bear.

    `edits` are those of the rows' values that differ from the trials'.
    """
    counts = Counter((name, identity(value)) for used, _ in rows for name, value in used.items())

    def log_odds(used: Params, suggested: Params) -> float:
        total = 0.0
        for name, value in used.items():
            if name in suggested and space[name].count > 1:
                # A value that every row has, such as a plate's temperature, is one fact.
                weight = 1 / len(rows) if counts[name, identity(value)] == len(rows) else 1
                total += weight * math.log(_odds(space[name], suggested[name], value))
        return min(total, math.log(_MOST_ODDS_OF_A_ROW))

    evidence = sum(
        max(log_odds(used, point) for point in (trial.params, trial.planned or trial.params))
        for used, trial in rows
    )
    if not all(map(_is_round, edits)):
        evidence += math.log(_ODDS_OF_COMPUTED_EDITS)
    return evidence < math.log(_LEAST_ODDS)


def _odds(parameter: Parameter, suggested: Any, used: Any) -> float:
    codes = np.array([parameter.code(suggested), parameter.code(used)], float)
    if isinstance(parameter, Choice):
        gap = float(codes[0] != codes[1])
    else:
        gap = float(np.ptp(parameter.column(codes)))
    chance = 1 / parameter.count  # that another study has the very same value
    if math.isinf(parameter.count) and _is_round(suggested):
        chance = _CHANCE_OF_ROUND
    odds = _SHARE_FAR
    for reach, share in _SHARES_WITHIN.items():
        if gap <= reach:
            odds += share / max(chance, 2 * reach)
    return odds


def _is_round(value: Any) -> bool:
    return not isinstance(value, float) or float(f"{value:.8g}") == value
