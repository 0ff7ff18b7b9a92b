"""A model with its declared facts: the only door from `bo` into `inference`."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayeszoo import inference
from bayeszoo.bo.driver import policy
from bayeszoo.bo.driver.facts import Facts, facts_of
from bayeszoo.bo.driver.scaling import Scaler, ranks, raw, standard
from bayeszoo.bo.driver.warping import warped
from bayeszoo.bo.settings import SCALINGS, Model, check_name
from bayeszoo.bo.space import Choice, Floats, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.inference.checks import checks
from bayeszoo.inference.checks.possible import can_yield
from bayeszoo.inference.checks.structure import at_true_size
from bayeszoo.inference.compiled.programs import release_other_sizes
from bayeszoo.inference.fits.comparison import rank
from bayeszoo.inference.fits.posterior import Fit
from bayeszoo.inference.fits.warm_start import Chain, Effort, FromChain, Subset, continue_chain
from bayeszoo.inference.predict.predictive import Predictive
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.samplers.adaptation import Adaptation, Rates
from bayeszoo.inference.samplers.population import Population
from bayeszoo.inference.samplers.sweep import Sweep
from bayeszoo.inference.target.data import Rows, as_data, bucket, take
from bayeszoo.inference.target.frames import Layout
from bayeszoo.inference.target.sites import Sites
from bayeszoo.inference.target.target import Target, named_arguments
from bayeszoo.models.multi_fidelity import MultiFidelity

__all__ = [
    "Chain",
    "Fit",
    "Info",
    "Predictive",
    "Surrogate",
    "Units",
    "is_stale",
    "numerics",
    "quick_fit",
    "rank",
]

Info = Mapping[str, np.ndarray]  # one column for each name

_SCALERS: dict[str, Scaler] = {f.__name__: f for f in (standard, warped, ranks, raw)}
_EXAMPLES = 8  # points on which a model is checked


class Units(NamedTuple):
    """How results reach a model."""

    scaler: Scaler  # from losses to scores
    keeps_sign: bool  # whether `y` has the user's sign, and not that of a score


@dataclass(frozen=True)
class Surrogate:
    """A model, with the way to turn points and losses into its arguments.

    Attributes:
        facts: What the model declares.
        encoding: From points to its columns.
        chosen: The units that the study or the model has asked for, if either has.
    """

    facts: Facts
    encoding: Encoding
    chosen: Units | None

    @classmethod
    def of(
        cls,
        model: Model | Facts,
        space: Space,
        scaling: str | None = None,
        covering: Space | None = None,
    ) -> "Surrogate":
        """`model` on `space`.

        Args:
            model: A NumPyro function, or what it declares.
            space: The space that is searched.
            scaling: The study's own, if it has one.
            covering: A wider space that holds all the results, if `space` does not.
        """
        facts, covering = model if isinstance(model, Facts) else facts_of(model), covering or space
        own_space = None if facts.space is None else Space(facts.space)
        if own_space is not None:
            _check_same_parameters(space, own_space)
        if facts.needs_scaling and scaling not in (None, facts.scaling):
            raise ValueError("This model carries its own scaling, so leave `scaling` out.")
        chosen, units = scaling or facts.scaling, None
        if callable(chosen):
            units = Units(chosen, False)
        elif chosen is not None:
            check_name("scaling", chosen, SCALINGS)
            units = Units(_SCALERS[chosen], chosen == "raw")

        def seeing(seen: Space) -> "Surrogate":
            known, own = facts, own_space
            if seen.fidelity_parameter and seen.fidelity not in (own or ()):
                known, own = _with_fidelity(facts, seen, own, chosen)
            return cls(known, Encoding(covering, own or seen, raw=chosen == "raw"), units)

        if covering is not space:
            with suppress(TypeError, ValueError, IndexError):  # a model may have a fixed width
                wide = seeing(_as_seen_by(facts.function, space, covering))
                wide.check()
                return wide
        return seeing(space)

    @property
    def sees_fidelity(self) -> bool:
        return self.encoding.space.fidelity in self.encoding.modelled

    @cached_property
    def own_encoding(self) -> Encoding:
        """The encoding, less a fidelity that only a model such as `MultiFidelity` sees."""
        if not self._outline[0].sites.fidelity_last:
            return self.encoding
        return Encoding(self.encoding.space, self.encoding.model_space.without_fidelity())

    @property
    def units(self) -> Units:
        """Unless they are chosen, those that the likelihood takes: the user's own, or standard."""
        return self.chosen or (Units(raw, True) if self.is_natural else Units(standard, False))

    @property
    def is_natural(self) -> bool:
        """Whether it takes `params` or `info`, or its results are counts or never negative."""
        return self._outline[0].sites.natural

    @property
    def has_objective_site(self) -> bool:
        """Whether what is optimised is the site "objective", and not the mean of the results."""
        return self._outline[0].sites.objective is not None

    @property
    def is_joint(self) -> bool:
        """Whether each draw gives the results one normal distribution together, as a GP does."""
        kind = self._outline[0].sites.observed
        return kind.joint and kind.gaussian

    @cached_property
    def sketch(self) -> Sites:
        """Its sites, unchecked. Nothing is compiled to find them."""
        if "info" in named_arguments(self.facts.function):  # its columns have to be made up
            return self._outline[0].sites
        with numerics():
            return checks.sketch(self.facts.function, self._examples(), self.encoding.owners).sites

    @property
    def is_cubic(self) -> bool:
        """Whether its cost is the cube of its rows, as that of a GP is."""
        sites = self._outline[0].sites
        return sites.observed.joint or bool(sites.processes)

    def can_see(self, params: Params, *, partial: bool = False) -> bool:
        """Whether the model can be told of that point without being told something false.

        It cannot if it has no place for an option. One that takes `params` also needs every value,
        and a column for it unless it is the constant's own. A `partial` point may lack parameters,
        which are then inactive.
        """
        if any(name in params and not p.contains(params[name]) for name, p in self._choices):
            return False
        if not self._takes_params:
            return True
        seen = self.encoding.model_space
        if any(name in params and not seen[name].admits(params[name]) for name in seen.constants):
            return False
        space = self.encoding.space
        return partial or all(name in params or name in space.top for name in space.active(params))

    @cached_property
    def _choices(self) -> list[tuple[str, Choice]]:
        """For each choice, the options that the model can tell from all others."""
        space, seen = self.encoding.space, self.encoding.model_space
        own = ((name, p) for name, p in seen.items() if isinstance(p, Choice))
        found = ((name, space[name] if p.descriptors else p) for name, p in own)
        return [(name, p) for name, p in found if isinstance(p, Choice)]

    @cached_property
    def _takes_params(self) -> bool:
        return "params" in named_arguments(self.facts.function)

    @property
    def takes_info(self) -> bool:
        return "info" in self._outline[0].takes

    @property
    def needed_info(self) -> list[str]:
        """The entries of `info` that the model cannot do without."""
        return list(self._outline[1].info)

    def scaled_like(self, other: "Surrogate") -> "Surrogate":
        """This model, seeing the results as the other does."""
        return replace(self, chosen=other.units)

    def rows(self, x: Floats, y: Floats | None = None, info: Info | None = None) -> Rows:
        """The model's arguments at the columns `x`."""
        params = self.encoding.values(x) if "params" in self._outline[0].takes else {}
        return self._outline[0].needed(Rows(x, y, params, dict(info or {})))

    def check(self) -> None:
        """Raise an error that explains the model's fault, before any evaluation is spent."""
        self._outline[0].check_any_order()

    @property
    def is_current(self) -> bool:
        """False if a variable that the model reads has changed since this object first used it."""
        return self._outline[0].version == replace(self)._outline[0].version  # noqa: SLF001

    def check_takes_noise(self) -> None:
        """Raise unless known noise can take the place of the model's."""
        self._outline[0].check_noise(np.zeros(1))

    @numerics()
    def is_padded(self, info: Info | None) -> bool:
        """Whether its compiled code serves many numbers of rows."""
        return checks.may_pad(*self._checked(info), bucket(1))

    @numerics()
    def can_yield(self, x: Floats, value: float, info: Info) -> bool:
        """False for a result that the model could not give at that one point, such as 7 of 5."""
        return can_yield(self._outline[0], self.rows(x, np.array([value]), info))

    @numerics()
    def condition(
        self,
        x: Floats,
        y: Floats,
        chain: Chain,
        rng: np.random.Generator,
        *,
        noise: Floats | None = None,
        info: Info | None = None,
        pending: Floats | None = None,
        num_draws: int | None = None,
        thorough: bool = False,
    ) -> tuple[Predictive, Chain]:
        """From data and a chain's state to a predictive and the chain's next state.

        Args:
            x: The model's columns, one row a result.
            y: The results, scaled.
            chain: What the last call returned; empty for a new chain.
            rng: The source of all random numbers.
            noise: Known standard deviations, scaled; NaN where not known.
            info: What was told beside the results.
            pending: Rows of columns that are being evaluated.
            num_draws: By default the policy's.
            thorough: Whether the draws are for a user to read, and not for one decision.
        """
        (target, examples), count = self._checked(info), len(y)
        target.check_any_order()
        rows = self.rows(x, y, info) if count else self._without_results()
        noise = noise if count else None
        waiting = self.rows(np.empty((0, x.shape[1])) if pending is None else pending)
        starts_small = target.sites.processes or self.facts.informed
        least = policy.LEAST_ROWS if target.sites.partitions and not starts_small else 0
        size = bucket(max(count + len(waiting.x), least))
        if checks.may_pad(target, examples, size):
            data = as_data(rows, noise, waiting, size, observed=count > 0)
        else:  # a pending row would be padding too
            data = as_data(rows, noise, observed=count > 0)
            target = at_true_size(target, rows)
            release_other_sizes(target, data)
        target.check_noise(data.noise)
        effort = self._effort(target, count, data.size, num_draws, thorough)
        return continue_chain(target, data, chain, effort, rng)

    @numerics()
    def condition_again(
        self, fitted: Predictive, draws: np.ndarray, x: Floats, y: Floats, noise: Floats
    ) -> Predictive:
        """Those draws of a GP's fit, conditioned on as many other results instead."""
        data = as_data(self.rows(x, y), noise, size=fitted.data.size)
        data = data._replace(guides=fitted.data.guides)
        return Predictive.of(fitted.target, data, take(fitted.draws, draws))

    def fit(self, rows: Rows, noise: Floats, chain: Chain, options: Mapping[str, Any]) -> Fit:
        """A full fit with the options of `inference.fit`, whose axes have the user's names."""
        names = {"parameter": self.own_encoding.inputs, "column": self.own_encoding.column_names}
        effort = policy.PARTITION_FIT if self._outline[0].sites.partitions else {}
        options = {**effort, **self.facts.sampler, **options}
        options |= {"coords": names | options.get("coords", {})}
        options |= {"noise": noise, "columns": self.encoding.owners}
        if chain and not is_stale(int(chain.get("results", 0)), len(rows.x)):
            options["init_strategy"] = options.get("init_strategy") or FromChain(chain)
        return inference.fit(self.facts.function, rows, rows.y, **options)

    @cached_property
    def _outline(self) -> tuple[Target, Rows]:
        """The model, checked."""
        with numerics():
            return checks.outline(self.facts.function, self._examples(), self.encoding.owners)

    def _examples(self) -> Rows:
        """Random points that rise in every column, as times often must."""
        unit = np.sort(np.random.default_rng(0).random((_EXAMPLES, len(self.encoding.space))), 0)
        x = self.encoding.columns(self.encoding.from_unit(unit))
        return Rows(x, None, self.encoding.values(x), {})

    def _checked(self, info: Info | None) -> tuple[Target, Rows]:
        """The outline, or for a model that takes `info`, the same with columns like the real."""
        target, examples = self._outline
        if not self.takes_info:
            return target, examples
        if info:
            examples = examples._replace(info={n: np.resize(c, _EXAMPLES) for n, c in info.items()})
        return checks.prepare(self.facts.function, examples, self.encoding.owners), examples

    def _without_results(self) -> Rows:
        """Rows that only give the shapes. The first is the middle of the space."""
        examples = self._outline[1]
        x = np.vstack([self.encoding.centre(), examples.x[1:]])
        return self.rows(x, np.zeros(len(x)), examples.info)

    def _effort(
        self, target: Target, results: int, rows: int, num_draws: int | None, thorough: bool
    ) -> Effort:
        """The policy's budget, which shrinks as a density gets dearer."""
        sites, tuning = target.sites, dict(self.facts.sampler)
        budgets = policy.PARTITION_BUDGETS if sites.partitions else policy.PLAIN_BUDGETS
        budget = next(budget for budget in budgets if rows <= budget.rows)
        depth, draws, warmup = budget.tree_depth, budget.draws, policy.WARM_UP_SWEEPS
        if results < policy.WIDE_BELOW:
            draws = policy.WIDE_DRAWS
        if not sites.partitions and results < policy.DEEPER_BELOW:
            depth += 1
        extra = policy.EXTRA_BURN_IN if sites.processes or not sites.observed.joint else 0
        if sites.processes:
            draws = max(draws, policy.LATENT_DRAWS)
        population, num_leapfrog = None, tuning.pop("num_leapfrog", None)
        if self.facts.has_modes and not (sites.discrete or sites.processes or num_leapfrog):
            size = max(policy.POPULATION, num_draws or 0)
            steps = policy.INSIGHT_POPULATION_MOVES if thorough else policy.POPULATION_MOVES
            population = Population(size, steps, policy.POPULATION_ROWS)
            draws = policy.POPULATION_DRAWS if 0 < results <= population.rows else draws
        moves = policy.INSIGHT_MOVES if thorough and budget.moves else budget.moves
        if thorough:
            draws = policy.INSIGHT_DRAWS if results else policy.PRIOR_INSIGHT_DRAWS
            is_cheap = not sites.processes or rows <= policy.THOROUGH_ROWS
            if not sites.observed.joint and is_cheap:  # then all of the doubt lies in the draws
                depth, warmup = policy.THOROUGH_DEPTH, policy.THOROUGH_WARM_UP
                draws = max(draws, policy.THOROUGH_DRAWS)
        return Effort(
            sweep=Sweep(num_moves=moves, max_tree_depth=depth, num_leapfrog=num_leapfrog),
            adaptation=Adaptation(**tuning),
            rates=Rates(policy.STEP_SIZE_RATE, policy.MASS_RATE),
            num_draws=num_draws or draws,
            num_warmup=warmup,
            subset=Subset(policy.MANY_RESULTS, policy.WARM_UP_ROWS, policy.LAST_WARM_UP_SWEEPS),
            burn_in=lambda seen: max(min(abs(results - seen), policy.MOST_BURN_IN) - 1 + extra, 0),
            is_stale=lambda seen: is_stale(seen, results),
            population=population,
        )


def is_stale(seen: int, results: int) -> bool:
    """Whether a chain that has seen so many results is no start for this many."""
    return results > policy.RESTART_FACTOR * seen + policy.RESTART_MARGIN


def quick_fit(predictive: Predictive) -> Fit:
    """A short chain's draws, with the methods of a fit."""
    return Fit(
        predictive.target, predictive.data, predictive.draws, Layout.of(predictive.data.rows)
    )


def _as_seen_by(model: Model, space: Space, covering: Space) -> Space:
    """The model's columns: those of `space` in their places, and then any widened constant.

    Only a model that goes by `columns` can take more options than the space has.
    """
    takes = inspect.signature(model).parameters
    is_adaptable = "columns" in takes and "params" not in takes
    seen = {
        name: covering[name] if is_adaptable or not isinstance(p, Choice) else p
        for name, p in space.items()
    }
    widened = {name: seen.pop(name) for name in space.constants if seen[name].count > 1}
    return Space(seen | widened)


def _with_fidelity(
    facts: Facts, space: Space, own_space: Space | None, scaling: str | Scaler | None
) -> tuple[Facts, Space]:
    """The model and its space, for one that has not learned on the study's fidelity.

    A model that takes `params` always sees the fidelity. Otherwise an incremental one is hidden,
    since curves are extrapolated for the model. A `Process.noisy` gets any other through
    `MultiFidelity`, whose priors need scaled results.
    """
    assert space.fidelity and space.fidelity_parameter
    own, takes = own_space or space.without_fidelity(), named_arguments(facts.function)
    if space.fidelity_parameter.incremental and "params" not in takes:
        return facts, own
    both = Space({**own, space.fidelity: space.fidelity_parameter})
    is_scaled = scaling != "raw" if scaling else not takes
    if is_scaled and "params" not in takes:
        if _is_one_process(Surrogate(facts, Encoding(space, own), None)):
            return replace(facts, function=MultiFidelity(facts.function)), both
        with suppress(TypeError, ValueError, IndexError):  # it may count on another order
            if Surrogate(facts, Encoding(space, both), None).sketch.fidelity_last:
                return facts, both
    return facts, both if own_space else space


def _is_one_process(surrogate: Surrogate) -> bool:
    """Whether the model is a `Process.noisy` of the columns alone, when it sees no fidelity."""
    if not surrogate.encoding.modelled:
        return False
    with suppress(TypeError, ValueError, IndexError):  # it may count on the fidelity's column
        sites = surrogate.sketch
        return sites.noisy_process and sites.y == "y" and not sites.fidelity_last
    return False


def _check_same_parameters(space: Space, learned: Space) -> None:
    shared = [name for name in space if name in learned]
    differences = {
        "the model has not seen": [n for n in space if n not in learned and n != space.fidelity],
        "the space lacks": [name for name in learned if name not in space],
        "a Choice in one is a number in the other for": [
            n for n in shared if isinstance(space[n], Choice) != isinstance(learned[n], Choice)
        ],
    }
    found = "; ".join(f"{what} {names}" for what, names in differences.items() if names)
    if found:
        raise ValueError(f"The space does not match the one that the model learned on: {found}.")
