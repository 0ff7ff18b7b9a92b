"""Choose a point that no other worker has, with no lock between the processes.

Each worker writes its claim first and reads the others' afterwards. Of two that chose the same
point, at least one therefore sees the other, and whoever sees a clash chooses again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import optuna
from optuna.trial import FrozenTrial

from bayeszoo.bo.driver.beliefs import Chains
from bayeszoo.bo.driver.suggest import Suggestion, suggest
from bayeszoo.bo.optuna.claims import claim, snapshot
from bayeszoo.bo.optuna.evidence import sampler_trials
from bayeszoo.bo.search.region import RETRIES, Region
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Params, SpaceExhausted
from bayeszoo.bo.trial import Trial


def suggest_and_claim(
    study: optuna.Study,
    trial: FrozenTrial,
    trials: Sequence[FrozenTrial],
    settings: Settings,
    models: Mapping[str, Model],
    held: Params,
    chains: Chains,
) -> Suggestion:
    """The driver's suggestion, claimed for `trial`. It is a repeat only if nothing else is left."""

    def others(among: Sequence[FrozenTrial]) -> list[Trial]:
        return sampler_trials(study, [t for t in among if t.number != trial.number], settings)

    # As in Optuna, a trial may be the best though it lacks a parameter.
    region, known, attempt = Region(settings, held, partial=True), others(trials), 0
    while True:
        try:
            found = suggest(models, region, known, chains, trial.number)
        except SpaceExhausted:
            if region.repeats:
                raise
            region = Region(replace(settings, repeats=True), held, partial=True)
            continue
        point = {name: held.get(name, value) for name, value in found.params.items()}
        claim(study, trial, settings.space, point, found.note)
        before, known = known, others(snapshot(study))
        news, (codes,) = _news(before, known), region.encoding.codes([found.params])
        crowded = attempt < RETRIES and not region.is_apart(found.params, news)
        if region.repeats or (not crowded and region.without(news).allows(codes)):
            return found._replace(params=point)
        chains, attempt = found.chains, attempt + 1


def _news(before: Sequence[Trial], after: Sequence[Trial]) -> list[Trial]:
    """The trials whose point has appeared or moved."""
    points = {trial.number: trial.params for trial in before}
    return [trial for trial in after if points.get(trial.number) != trial.params]
