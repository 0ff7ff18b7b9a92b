"""A model that has been checked on a space's columns, and is ready to be conditioned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayeszoo.inference.beliefs.effort import effort_for, harder, is_stale
from bayeszoo.inference.beliefs.observations import Columns, Encoding, Measured, Observations
from bayeszoo.inference.checks import checks
from bayeszoo.inference.checks.possible import can_yield
from bayeszoo.inference.checks.structure import at_true_size
from bayeszoo.inference.compiled.programs import release_other_sizes
from bayeszoo.inference.fits.fitting import fit
from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.fits.warm_start import Chain, Effort, FromChain, continue_chain
from bayeszoo.inference.predict.predictive import POINTS_AT_ONCE, Predictive
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.samplers.density import Density
from bayeszoo.inference.samplers.mixing import is_precise
from bayeszoo.inference.samplers.starts import guided, prior_draws
from bayeszoo.inference.target.data import Data, Rows, as_data, bucket, filled_in, take
from bayeszoo.inference.target.outcomes import Focus
from bayeszoo.inference.target.sites import Sites
from bayeszoo.inference.target.target import Model, Target, named_arguments

__all__ = ["Chain", "CheckedModel", "focused", "named_arguments"]

# A model is checked on so many points.
_EXAMPLES = 8
# A model with a partition and a design is padded to at least this, which saves a compilation.
LEAST_ROWS = 64
# Its partition moves slowly, so in a full fit it gets more draws, for a shorter warm-up.
_PARTITION_FIT = {"num_warmup": 100, "num_samples": 500}


@numerics()
def focused(model: Model, encoding: Encoding, names: Sequence[str]) -> Model | None:
    """As the model of the first of those outcomes that it has a site for; None if it has "y"."""
    asked = model, _examples(encoding), encoding.owners, names
    return checks.focused(*asked) if checks.names_outcomes(*asked) else None


def _examples(encoding: Encoding) -> Rows:
    x = encoding.scattered(_EXAMPLES, rising=True)
    return Rows(x, None, encoding.values(x), {})


@dataclass(frozen=True, eq=False)
class CheckedModel:
    """The checks run at the first use, and hold for the version that the model has then.

    Attributes:
        function: The NumPyro function.
        encoding: Its columns.
        sampler: Its own `num_leapfrog`, `step_size` and `target_accept_prob`.
        has_modes: Whether its posterior has many modes. Its thorough draws then come from a
            population, unless its `sampler` asks for plain HMC.
        informed: Whether it is used from the first result on.
    """

    function: Model
    encoding: Encoding
    sampler: Mapping[str, Any] = field(default_factory=dict)
    has_modes: bool = False
    informed: bool = False

    @property
    def sites(self) -> Sites:
        """What the checks have found."""
        return self._outline[0].sites

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The names of its sites, if the model serves outcomes by name."""
        return self.function.names if isinstance(self.function, Focus) else ()

    @property
    def outcome(self) -> str:
        """Which of them it predicts."""
        return self.function.name if isinstance(self.function, Focus) else "y"

    def about(self, name: str) -> "CheckedModel":
        """The same model, as that of another of its outcomes."""
        return self if name == self.outcome else self._views[name]

    @property
    def views(self) -> list["CheckedModel"]:
        """It, as the model of each of its outcomes."""
        return [self.about(name) for name in self.outcomes] or [self]

    def shares_draws(self, other: "CheckedModel") -> bool:
        """Whether the two are one model with several outcomes."""
        own, its = self.function, other.function
        return isinstance(own, Focus) and isinstance(its, Focus) and own.model is its.model

    @cached_property
    def sketch(self) -> Sites:
        """Its sites, unchecked. Nothing is compiled to find them."""
        if "info" in self.takes:  # its columns have to be made up
            return self.sites
        with numerics():
            return checks.sketch(self.function, self._examples, self.encoding.owners).sites

    @cached_property
    def takes(self) -> tuple[str, ...]:
        """Which of the arguments `params` and `info` it has."""
        return named_arguments(self.function)

    @property
    def needed_info(self) -> list[str]:
        """The entries of `info` that the model cannot do without."""
        return list(self._outline[1].info)

    @property
    def is_current(self) -> bool:
        """False if a variable that the model reads has changed since this object first used it."""
        return self._outline[0].version == replace(self)._outline[0].version  # noqa: SLF001

    def rows(self, x: np.ndarray, y: np.ndarray | None = None, info: Columns | None = None) -> Rows:
        """The model's arguments at the columns `x`."""
        params = self.encoding.values(x) if "params" in self.takes else {}
        return self._outline[0].needed(Rows(x, y, params, dict(info or {})))

    def check(self) -> None:
        """Raise an error that explains the model's fault, before any evaluation is spent."""
        for view in self.views:
            view._outline[0].check_any_order()  # noqa: SLF001

    def check_takes_noise(self) -> None:
        """Raise unless known noise can take the place of the model's."""
        self._outline[0].check_noise(np.zeros(1))

    @numerics()
    def is_padded(self, info: Columns | None, size: int | None = None) -> bool:
        """Whether its compiled code serves many numbers of rows. It is tried at that `size`."""
        outlines = (view._with_info(info) for view in self.views)  # noqa: SLF001
        return all(checks.may_pad(*outline, size or bucket(1)) for outline in outlines)

    @numerics()
    def can_yield(self, x: np.ndarray, value: float, info: Columns) -> bool:
        """False for a result that the model could not give at that one point, such as 7 of 5."""
        return can_yield(self._outline[0], self.rows(x, np.array([value]), info))

    @numerics()
    def prepared(self, seen: Observations) -> tuple[Target, Data]:
        """The model and the data as compiled code takes them: padded, if that changes nothing."""
        target, _ = self._with_info(seen.info)
        target.check_any_order()
        size = self._padded_size(len(seen.y) + (0 if seen.pending is None else len(seen.pending)))
        is_padded = self.is_padded(seen.info, size)
        target, data = self._data(seen, size if is_padded else None)
        for name in seen.others:
            view, own = self.about(name), seen.about(name, self.outcome)
            data.others[name] = view._data(own, size if is_padded else None)[1].results  # noqa: SLF001
        if not is_padded:
            release_other_sizes(target, data)
        return target, data

    @numerics()
    def sample(
        self,
        seen: Observations,
        chain: Chain,
        rng: np.random.Generator,
        *,
        num_draws: int | None = None,
        thorough: bool = False,
    ) -> tuple[Predictive, Chain]:
        """From data and a chain's state, which may be empty, to a predictive and the next state.

        One chain serves all the outcomes. An outcome that is no GP needs the most of it, and leads.
        `thorough` draws are for a user to read: they are more, and are checked for convergence.
        """
        if (lead := self._lead(seen)) is not self:
            found, chain = lead.sample(
                seen.about(lead.outcome, self.outcome),
                chain,
                rng,
                num_draws=num_draws,
                thorough=thorough,
            )
            return self.under(found, seen), chain
        target, data = self.prepared(seen)
        effort = self._effort(target, len(seen.y), data.size, num_draws, thorough)
        found, chain = continue_chain(target, data, chain, effort, rng)
        # Draws that leave no chain behind are independent.
        if not (thorough and chain) or self._is_settled(found):
            return found, chain
        if more := harder(effort, target.sites, data.size, has_diverged=not found.has_converged):
            found, chain = continue_chain(target, data, chain, more, rng)
        return replace(found, has_converged=self._is_settled(found)), chain

    def _is_settled(self, found: Predictive) -> bool:
        points = self.rows(self.encoding.scattered(POINTS_AT_ONCE))
        return found.has_converged and is_precise(*found.moments(points)[:2])

    @numerics()
    def rehearse(
        self, seen: Observations, counts: Sequence[int], num_draws: int | None, *, is_due: bool
    ) -> None:
        """Compile the next programs that `sample` and a search will need, as results are added.

        Args:
            seen: The results so far.
            counts: How many there will be, at each of the next asks.
            num_draws: As for `sample`.
            is_due: Whether even those of the present size have yet to be compiled.
        """

        def shape(count: int) -> tuple[int, int]:
            rows = self._padded_size(count) if self.is_padded(seen.info) else count
            return rows, self._effort(self._outline[0], count, rows, num_draws).num_draws

        if not len(seen.y) and (self.outcomes or "info" in self.takes):
            return  # only results can say which columns there will be
        if not is_due:  # which also spares `is_padded` a size that no ask has
            counts = [count for count in counts if shape(count) != shape(counts[0] - 1)]
        if not counts:
            return
        seen = seen.made_up(self.encoding.scattered(counts[0]))
        target, data = self.prepared(seen)
        count = self._effort(target, counts[0], data.size, num_draws).num_draws
        draws = prior_draws(target, data, count, np.random.default_rng(0))
        if self._lead(seen) is self:
            data = guided(target, data, take(draws, 0))
            Density(target, data).value(take(draws, 0), 1.0)
        Predictive.of(target, data, draws).rehearse(self.rows(seen.x))

    @numerics()
    def under(self, other: Predictive, seen: Observations) -> Predictive:
        """Its predictive under the draws of another outcome's."""
        target, data = self.prepared(seen)
        found = Predictive.of(target, data._replace(guides=other.data.guides), other.draws)
        return replace(found, has_converged=other.has_converged)

    def fit(self, seen: Observations, chain: Chain, options: Mapping[str, Any]) -> Fit:
        """A full fit with the options of `inference.fit`, which starts where the chain stands."""
        effort = _PARTITION_FIT if self.sites.partitions else {}
        options = {**effort, **self.sampler, **options}
        options |= {"noise": seen.noise, "columns": self.encoding.owners}
        if chain and not is_stale(int(chain.get("results", 0)), len(seen.y)):
            options["init_strategy"] = options.get("init_strategy") or FromChain(chain)
        if not isinstance(self.function, Focus):
            rows = self.rows(seen.x, seen.y, seen.info)
            return fit(self.function, rows, rows.y, **options)
        told = {self.outcome: Measured(seen.y, seen.noise), **seen.others}
        told = {name: told[name] for name in self.outcomes if name in told}
        options["noise"] = {name: each.noise for name, each in told.items()}
        y = {name: each.y for name, each in told.items()}
        return fit(self.function.model, self.rows(seen.x, None, seen.info), y, **options)

    @cached_property
    def _outline(self) -> tuple[Target, Rows]:
        with numerics():
            return checks.outline(self.function, self._examples, self.encoding.owners)

    @cached_property
    def _examples(self) -> Rows:
        return _examples(self.encoding)

    @cached_property
    def _views(self) -> dict[str, "CheckedModel"]:
        focus = self.function
        assert isinstance(focus, Focus)
        return {name: replace(self, function=focus.on(name)) for name in focus.names}

    def _padded_size(self, rows: int) -> int:
        starts_small = self.sites.processes or self.informed
        return bucket(max(rows, LEAST_ROWS if self.sites.partitions and not starts_small else 0))

    def _effort(
        self, target: Target, results: int, rows: int, draws: int | None = None, more: bool = False
    ) -> Effort:
        options: dict[str, Any] = {"has_modes": self.has_modes, "num_draws": draws}
        return effort_for(target.sites, self.sampler, results, rows, thorough=more, **options)

    def _lead(self, seen: Observations) -> "CheckedModel":
        told = (view for view in self.views if view.outcome in (self.outcome, *seen.others))
        return min(told, key=lambda view: view.sites.observed.joint)

    def _data(self, seen: Observations, size: int | None) -> tuple[Target, Data]:
        """Of its own outcome alone. With no `size`, a pending row would be padding too."""
        (target, _), count = self._with_info(seen.info), len(seen.y)
        target.check_any_order()
        y, measured = filled_in(seen.y) if count else (seen.y, None)
        rows = self.rows(seen.x, y, seen.info) if count else self._without_results()
        noise = seen.noise if count else None
        if size:
            waiting = self.rows(seen.x[:0] if seen.pending is None else seen.pending)
            data = as_data(rows, noise, waiting, size, count > 0, measured)
        else:
            data = as_data(rows, noise, observed=count > 0, measured=measured)
            target = at_true_size(target, rows)
        target.check_noise(data.noise)
        return target, data

    def _with_info(self, info: Columns | None) -> tuple[Target, Rows]:
        """The outline, or for a model that takes `info`, the same with columns like the real."""
        target, examples = self._outline
        if "info" not in self.takes:
            return target, examples
        if info:
            examples = examples._replace(info={n: np.resize(c, _EXAMPLES) for n, c in info.items()})
        return checks.prepare(self.function, examples, self.encoding.owners), examples

    def _without_results(self) -> Rows:
        """Rows that only give the shapes. The first is the middle of the space."""
        examples = self._outline[1]
        x = np.vstack([self.encoding.centre(), examples.x[1:]])
        return self.rows(x, np.zeros(len(x)), examples.info)
