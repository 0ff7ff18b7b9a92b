"""Choose a point that no other worker has, with no lock between the processes.

Each worker writes its claim first and reads the others' afterwards. Of two that chose the same
point, at least one therefore sees the other, and whoever sees a clash chooses again.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from bayeszoo.bo.driver.region import Openings, is_apart
from bayeszoo.bo.driver.scoring import Chains
from bayeszoo.bo.driver.suggest import Suggestion, suggest
from bayeszoo.bo.optuna.pinning import PinnedSetup
from bayeszoo.bo.optuna.trials import claim, snapshot, translate
from bayeszoo.bo.space import SpaceExhausted
from bayeszoo.bo.trial import Trial

_RETRIES_IF_NEAR = 2  # then a point that is close to another, but not the same, is kept


def suggest_and_claim(
    study: optuna.Study,
    trial: FrozenTrial,
    trials: Sequence[FrozenTrial],
    setup: PinnedSetup,
    model: Any,
    chains: Chains,
) -> Suggestion:
    """The driver's suggestion, claimed for `trial`. It is a repeat only if nothing else is left."""

    def others(among: Sequence[FrozenTrial]) -> list[Trial]:
        return translate([t for t in among if t.number != trial.number], setup.space)

    known, attempt = others(trials), 0
    while True:
        try:
            found = suggest(setup, known, model, chains, trial.number)
        except SpaceExhausted:
            if setup.repeats:
                raise
            setup = replace(setup, repeats=True)
            continue
        point = {name: setup.pins.get(name, value) for name, value in found.params.items()}
        claim(study, trial, setup.space, point, found.note)
        before, known = known, others(snapshot(study))
        news = _news(before, known)
        crowded = attempt < _RETRIES_IF_NEAR and not is_apart(setup, found.params, news)
        if setup.repeats or (not crowded and Openings(setup, news).has(found.params)):
            return found._replace(params=point)
        chains, attempt = found.chains, attempt + 1


def _news(before: Sequence[Trial], after: Sequence[Trial]) -> list[Trial]:
    """The trials whose point has appeared or moved."""
    points = {trial.number: trial.params for trial in before}
    return [trial for trial in after if points.get(trial.number) != trial.params]
