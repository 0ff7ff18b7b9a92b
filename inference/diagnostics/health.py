"""Whether chains can be believed, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeszoo.inference.diagnostics.arviz_calls import rhat_and_ess

Draws = Mapping[str, np.ndarray]  # each `(chains, draws, ...)`

_RHAT = 1.05
_PAIR_GAP = 0.6  # between two chains' chances that two parameters share a group
_ESS = 100
_DIVERGENT_SHARE = 0.01
_SATURATED_SHARE = 0.5
_LEAST_DRAWS = 8  # in a chain, to split it twice


class ConvergenceWarning(UserWarning):
    """A fit's chains disagree, diverge, move too slowly or never move."""


@dataclass(frozen=True)
class Health:
    """Printing it gives a sentence or two.

    Attributes:
        rhat: The worst R-hat, over the log density and the latents.
        ess: The least effective sample size of a continuous latent, in the bulk.
        divergent_share: The share of draws that diverged; NaN if it is not known.
        findings: What is amiss.
        unchecked: What could not be looked at.
    """

    rhat: float
    ess: float
    divergent_share: float
    findings: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()

    @property
    def problems(self) -> tuple[str, ...]:
        """Empty only if every check was made, and passed."""
        return self.findings + self.unchecked

    def __str__(self) -> str:
        figures = {
            f"worst R-hat {self.rhat:.2f}": self.rhat,
            f"least effective sample size {self.ess:.0f}": self.ess,
            f"{self.divergent_share:.1%} of draws diverged": self.divergent_share,
        }
        known = "; ".join(text for text, figure in figures.items() if not np.isnan(figure))
        sentences = self.problems or ("The chains look healthy.",)
        return " ".join([*sentences, f"{known[0].upper()}{known[1:]}."] if known else sentences)


def diagnose(continuous: Draws, pairs: Draws, others: Draws, stats: Draws | None) -> Health:
    """The health of some chains.

    Args:
        continuous: The continuous sites.
        pairs: For each partition, whether two parameters share a group.
        others: The discrete sites, and the log density.
        stats: The sampler's statistics; None if the draws were made elsewhere.
    """
    watched, unchecked = {**others, **continuous}, []
    chains, length = next(iter(watched.values())).shape[:2]
    if length < _LEAST_DRAWS:
        watched = {}
        unchecked.append(f"Mixing was not checked: that takes {_LEAST_DRAWS} draws a chain.")
    elif chains == 1:
        unchecked.append("One chain cannot show what it has missed: run several to compare.")
    if stats is None:
        unchecked.append("The draws were made elsewhere, so how they were made was not checked.")
    figures = {name: rhat_and_ess(draws) for name, draws in watched.items()}
    diverging = (stats or {}).get("diverging")
    return Health(
        rhat=float(np.fmax.reduce([np.nan, *(rhat for rhat, _ in figures.values())])),
        ess=float(np.fmin.reduce([np.nan, *(figures[n][1] for n in figures.keys() & continuous)])),
        divergent_share=np.nan if diverging is None else float(diverging.mean()),
        findings=(*_mixing(figures, continuous, pairs, chains), *_sampling(stats or {})),
        unchecked=tuple(unchecked),
    )


def _mixing(
    figures: Mapping[str, tuple[float, float]], continuous: Draws, pairs: Draws, chains: int
) -> list[str]:
    found = []
    apart = [name for name, (rhat, _) in figures.items() if rhat > _RHAT]
    apart += [n for n, same in pairs.items() if np.ptp(same.mean(axis=1), axis=0).max() > _PAIR_GAP]
    if apart:
        found.append(
            f"The {'chains' if chains > 1 else 'parts of the chain'} disagree about "
            f"{', '.join(apart)}: raise num_warmup and num_samples, or tighten the priors."
        )
    if slow := [n for n in continuous if n in figures and figures[n][1] < _ESS and n not in apart]:
        found.append(
            f"The effective sample size of {', '.join(slow)} is below {_ESS}: raise num_samples, "
            "or try dense_mass=True."
        )
    stuck = [
        name
        for name, draws in continuous.items()
        if draws.shape[1] > 3 and any(np.all(chain == chain[0]) for chain in draws)
    ]
    if stuck:
        found.append(
            f"A chain never moved in {', '.join(stuck)}: look for a density that is NaN or very "
            "sharp there."
        )
    return found


def _sampling(stats: Draws) -> list[str]:
    found = []
    diverging, full = (stats.get(n, np.zeros(1)) for n in ("diverging", "reached_max_tree_depth"))
    if diverging.mean() > _DIVERGENT_SHARE:
        found.append(
            f"{diverging.sum()} of {diverging.size} draws diverged, so part of the posterior may "
            "be missing: raise target_accept_prob, or write hierarchical priors non-centred."
        )
    if full.mean() > _SATURATED_SHARE:
        found.append(
            f"{full.mean():.0%} of the trees reached their greatest depth, so the chains move "
            "slowly: raise max_tree_depth, or try dense_mass=True."
        )
    return found
