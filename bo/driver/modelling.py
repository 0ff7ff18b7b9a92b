"""Which model each outcome gets, and which trials the models can be shown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.driver.evidence import Evidence, gather
from bayeszoo.bo.driver.learned_space import check_tells_apart
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Model, Settings
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.covering import covering
from bayeszoo.bo.trial import Trial, margin_names
from bayeszoo.models import NearlyAdditiveGP


def modelled(
    models: Mapping[str, Model], region: Region, trials: Sequence[Trial]
) -> tuple[dict[str, Surrogate], Evidence]:
    """Each outcome's model on a space that covers the results, and the trials that all can see."""
    settings = region.settings
    results = [trial.params for trial in trials if trial.has_result]
    space = covering(region.space, results)
    wanted = replace(settings.wanted, margins=margin_names(trials))
    found = surrogates_of(models, settings, wanted.names, space)
    for surrogate in found.values():
        check_tells_apart(surrogate.facts, region.space)
        trials = [t for t in trials if surrogate.can_see(t.params, partial=region.partial)]
    evidence = gather(settings, trials, space)
    if others := [name for name in evidence.values if name not in found]:
        found |= dict.fromkeys(others, Surrogate.of(NearlyAdditiveGP(), space))
    left_out = len(results) - sum(trial.has_result for trial in trials)
    return {name: found[name] for name in evidence.values}, evidence._replace(left_out=left_out)


def surrogates_of(
    models: Mapping[str, Model], settings: Settings, names: Sequence[str], covering: Space
) -> dict[str, Surrogate]:
    """For the outcomes that those models serve.

    A model with sites for several serves each that has no other model, in one chain. Where it has
    no site for an objective that it was given to, that one gets the default.
    """
    found: dict[str, Surrogate] = {}
    for name, model in models.items():
        if name in found:
            continue
        served = [n for n in names if models.get(n, model) is model]
        # A site "objective" stands for the first.
        asked = sorted(names, key=lambda n: (n not in settings.objectives, n not in served))
        surrogate = Surrogate.of(model, settings.space, settings.scaling, covering, asked)
        if not surrogate.outcomes:
            found[name] = surrogate
            continue
        views = {n: surrogate.about(n) for n in served if n in surrogate.outcomes}
        if len(views.keys() & settings.objectives.keys()) > 1 and surrogate.has_objective_site:
            raise ValueError(
                'The model serves several objectives, so its site "objective" could stand for any '
                "of them. Give that site another name."
            )
        found = views | found
    return found


def in_use(surrogates: Mapping[str, Surrogate], evidence: Evidence) -> dict[str, Surrogate]:
    """Those of the objectives, and of each other outcome that is measured, or follows from one."""
    return {
        name: surrogate
        for name, surrogate in surrogates.items()
        if name in evidence.objectives
        or not np.isnan(evidence.values[name]).all()
        or (surrogate.outcomes and surrogate.units.keeps_sign)
    }


def remarks_on(
    evidence: Evidence, surrogates: Mapping[str, Surrogate], beliefs: Iterable[OutcomeBelief] = ()
) -> dict[str, str]:
    """What the user should hear, once for each key."""
    found = {remark: remark for each in surrogates.values() for remark in each.facts.remarks}
    sites = dict.fromkeys(name for each in surrogates.values() for name in each.outcomes)
    spare = [name for name in sites if name not in surrogates]
    if spare and (lacking := [name for name in evidence.objectives if name not in sites]):
        found["no site"] = (
            f"The model has no site for the objective {lacking[0]!r}, and its site {spare[0]!r} is "
            "no outcome of the study. If the two are the same, give both one name."
        )
    if evidence.left_out:
        found["left out"] = (
            f"The model does not see {evidence.left_out} of the results. They have an option or a "
            "value that the space has lost, or lack a parameter that the model reads from `params`."
        )
    if not all(belief.model.is_padded(belief.seen.info) for belief in beliefs):
        found["unpadded"] = (
            "This model's answer could change with padding, since it has a factor, or reads the "
            "results or other rows. So it runs at its true size, and compiles again for each new "
            "result, which is slower."
        )
    return found
