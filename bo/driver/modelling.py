"""Which model each outcome gets, and which trials the models can be shown."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayeszoo.bo.driver.beliefs import OutcomeBelief
from bayeszoo.bo.driver.evidence import Evidence, gather
from bayeszoo.bo.driver.learned_space import check_tells_apart
from bayeszoo.bo.driver.surrogate import Surrogate
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Model
from bayeszoo.bo.space.covering import covering
from bayeszoo.bo.trial import Trial
from bayeszoo.models import NearlyAdditiveGP

_ENDED = ("complete", "stopped")


def modelled(
    models: Mapping[str, Model], region: Region, trials: Sequence[Trial]
) -> tuple[dict[str, Surrogate], Evidence]:
    """The models on a space that covers the results, and the trials that all of them can see."""
    settings = region.settings
    results = [trial.params for trial in trials if trial.state in _ENDED]
    space = covering(region.space, results)
    found = {n: Surrogate.of(m, region.space, settings.scaling, space) for n, m in models.items()}
    for surrogate in found.values():
        check_tells_apart(surrogate.facts, region.space)
        trials = [t for t in trials if surrogate.can_see(t.params, partial=region.partial)]
    left_out = len(results) - sum(trial.state in _ENDED for trial in trials)
    return found, gather(settings, trials, space)._replace(left_out=left_out)


def for_limits(evidence: Evidence) -> dict[str, Surrogate]:
    """The default model, for each limited outcome that has been measured."""
    names = [name for name in evidence.limits if not np.isnan(evidence.values[name]).all()]
    return dict.fromkeys(names, Surrogate.of(NearlyAdditiveGP(), evidence.space)) if names else {}


def remarks_on(evidence: Evidence, beliefs: Iterable[OutcomeBelief] = ()) -> dict[str, str]:
    """What the user should hear, once for each key."""
    found = {}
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
