"""Compiling what the next asks will need, while the user's objective runs."""

from collections.abc import Mapping

from bayeszoo.bo.driver.evidence import Evidence
from bayeszoo.bo.driver.modelling import in_use
from bayeszoo.bo.driver.outcomes import Outcome
from bayeszoo.bo.driver.subsets import MOST_RESULTS
from bayeszoo.bo.driver.surrogate import Surrogate

_LEAD = 6  # trials
_LEAST_DESIGN = 3  # results


def rehearse(
    surrogates: Mapping[str, Surrogate],
    evidence: Evidence,
    num_draws: int | None,
    is_designing: bool,
) -> None:
    """It uses none of the study's random numbers, and calls no code of the user's but a model."""
    count = len(evidence.results) + len(evidence.pending) + 1
    count = max(count, _LEAST_DESIGN) if is_designing else count
    for name, surrogate in in_use(surrogates, evidence).items():
        if surrogate.encoding.modelled and not (surrogate.is_cubic and count > MOST_RESULTS):
            most = min(count + _LEAD, MOST_RESULTS + 1) if surrogate.is_cubic else count + _LEAD
            seen = Outcome.of(name, surrogate, evidence).observations()
            surrogate.checked.rehearse(seen, range(count, most), num_draws, is_due=is_designing)
