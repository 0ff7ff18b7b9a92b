"""Whether chains can be believed, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeszoo.inference.diagnostics.arviz_calls import worst_rhat

_RHAT = 1.05
_DIVERGENT_SHARE = 0.01


class ConvergenceWarning(UserWarning):
    """A fit's chains disagree, diverge or never move."""


@dataclass(frozen=True)
class Health:
    """`problems` is empty if nothing is amiss. Printing it gives a sentence or two."""

    rhat: float  # the worst, over the log density and the latents
    divergent_share: float
    problems: tuple[str, ...]

    def __str__(self) -> str:
        figures = f"Worst R-hat {self.rhat:.2f}; {self.divergent_share:.1%} of draws diverged."
        return " ".join([*(self.problems or ["The chains look healthy."]), figures])


def diagnose(
    continuous: Mapping[str, np.ndarray],
    pairs: Mapping[str, np.ndarray],
    others: Mapping[str, np.ndarray],
    diverging: np.ndarray,
) -> Health:
    """All arrays are `(chains, draws, ...)`. Group labels mean nothing, so partitions come as
    `pairs`: whether two parameters share a group."""
    problems = []
    rhats = {name: worst_rhat(draws) for name, draws in {**others, **continuous}.items()}
    apart = [name for name, rhat in rhats.items() if rhat > _RHAT]
    apart += [name for name, same in pairs.items() if np.ptp(same.mean(axis=1), axis=0).max() > 0.6]
    if apart:
        problems.append(
            f"The chains disagree about {', '.join(apart)}: raise num_warmup and num_samples, or "
            "tighten the priors."
        )
    if diverging.mean() > _DIVERGENT_SHARE:
        problems.append(
            f"{diverging.sum()} of {diverging.size} draws diverged, so part of the posterior may "
            "be missing: raise target_accept_prob, or write hierarchical priors non-centred."
        )
    stuck = [
        name
        for name, draws in continuous.items()
        if draws.shape[1] > 3 and any(np.all(chain == chain[0]) for chain in draws)
    ]
    if stuck:
        problems.append(
            f"A chain never moved in {', '.join(stuck)}: look for a density that is NaN or very "
            "sharp there."
        )
    worst = max((rhat for rhat in rhats.values() if not np.isnan(rhat)), default=np.nan)
    return Health(worst, float(diverging.mean()), tuple(problems))
