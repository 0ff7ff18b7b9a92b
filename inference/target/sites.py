"""What a model's sites are, and which sampler each gets."""

from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpyro.distributions import Distribution, biject_to

from bayeszoo.inference.target.moments import is_unbounded
from bayeszoo.inference.target.observed import Observed, Pointwise
from bayeszoo.inference.target.outcomes import is_called
from bayeszoo.inference.target.recognition import name_of, observe, unwrap
from bayeszoo.models.latent import Whitened
from bayeszoo.models.observing import UNIT_CUBE
from bayeszoo.models.partitions import PartitionPrior
from bayeszoo.models.process import NoisyProcess

Site = dict[str, Any]
Trace = dict[str, Site]


class Coupling(Enum):
    """How a model's answer at one row depends on the other rows."""

    NONE = "not at all"
    SUMMARIES = "through summaries, such as their mean"
    ORDER = "in another way, such as through their order"


class Sites(NamedTuple):
    """All that is known of a model before it is sampled."""

    continuous: tuple[tuple[str, tuple[int, ...]], ...] = ()  # with unconstrained shapes
    processes: tuple[str, ...] = ()  # the white sites of latent GPs, with one entry a row
    partitions: tuple[str, ...] = ()
    enumerable: tuple[tuple[str, tuple[int, ...]], ...] = ()  # with the values of an element
    y: str = "y"  # the observed site's name, which a scope may have changed
    observed: type[Observed] = Pointwise  # its kind
    family: str = ""  # what to call its distribution
    noisy_process: bool = False  # whether it is a `Process.noisy`
    fidelity_last: bool = False  # whether it says that it reads the last column as the fidelity
    counts: bool = False  # whether its values are whole numbers
    unbounded: bool = False  # whether it surely allows any real number
    wants_raw: bool = False  # whether it wants results in the user's units and sign
    unit_cube: bool = False  # whether it says that its priors are for scaled data
    objective: str | None = None  # the site to predict, in the place of y's mean
    row_terms: tuple[str, ...] = ()  # factors and other observed sites with one term a row
    other_terms: tuple[str, ...] = ()  # and those with any other shape
    coupling: Coupling = Coupling.NONE
    proper: bool = True  # whether every latent can be drawn from its prior

    @property
    def discrete(self) -> tuple[str, ...]:
        return self.partitions + tuple(name for name, _ in self.enumerable)

    @property
    def hidden(self) -> int:
        """How many variables a joint draw at new points must fix, for the rest to be normal.

        They are the latent GPs, and then one for a joint "y" that is not normal itself.
        """
        return len(self.processes) + (self.observed.joint and not self.observed.gaussian)

    @property
    def smooth(self) -> tuple[str, ...]:
        """The sites that NUTS samples."""
        return tuple(name for name, _ in self.continuous) + self.processes

    @property
    def latent(self) -> tuple[str, ...]:
        return self.smooth + self.discrete


def is_latent(site: Site) -> bool:
    return bool(site["type"] == "sample" and not site["is_observed"])


def find(trace: Trace, name: str) -> str | None:
    """The site of that name; or the only one that `handlers.scope` has given a prefix."""
    if name in trace:
        return name
    scoped = [other for other in trace if is_called(other, name)]
    return scoped[0] if len(scoped) == 1 else None


def sort_sites(trace: Trace, y: str, rows: int) -> Sites:
    """Choose a sampler for each latent site."""
    continuous, processes, partitions, enumerable = [], [], [], []
    for name, site in trace.items():
        if not is_latent(site):
            continue
        fn = site["fn"]
        if isinstance(fn, Whitened) and fn.event_shape == (rows,):
            processes.append(name)
        elif isinstance(fn, PartitionPrior):
            partitions.append(name)
        elif not fn.support.is_discrete:
            shape = biject_to(fn.support).inverse_shape(np.shape(site["value"]))
            continuous.append((name, tuple(shape)))
        elif unwrap(fn).has_enumerate_support:
            support = unwrap(fn).enumerate_support(expand=False)
            enumerable.append((name, tuple(np.ravel(support).tolist())))
        else:
            raise ValueError(
                f"Site {name!r} is discrete, but its values cannot be listed, so it has no "
                "sampler. Use a Categorical or a DiscreteUniform, or one site for each partition."
            )
    observed = observe(trace[y]["fn"])
    latent = (site["fn"] for site in trace.values() if is_latent(site))
    return Sites(
        continuous=tuple(continuous),
        processes=tuple(processes),
        partitions=tuple(partitions),
        enumerable=tuple(enumerable),
        y=y,
        observed=type(observed),
        family=name_of(trace[y]["fn"]),
        noisy_process=isinstance(unwrap(trace[y]["fn"]), NoisyProcess),
        fidelity_last=bool(trace[y]["infer"].get("fidelity_last")),
        counts=bool(observed.fn.support.is_discrete),
        unbounded=is_unbounded(observed.fn),
        unit_cube=UNIT_CUBE in trace[y]["infer"],
        proper=all(type(unwrap(fn)).sample is not Distribution.sample for fn in latent),
    )
