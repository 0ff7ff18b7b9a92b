"""Optuna's questions, which come one parameter at a time, answered from one plan for each trial."""

import secrets
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from time import perf_counter
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from bayeszoo import bo
from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.model_outcomes import by_outcome
from bayeszoo.bo.objective import pick
from bayeszoo.bo.optuna import claims, spaces
from bayeszoo.bo.optuna.claims import settled, snapshot, whole
from bayeszoo.bo.optuna.copies import copied_objective, read_original
from bayeszoo.bo.optuna.distributions import parameter_from_distribution
from bayeszoo.bo.optuna.evidence import sampler_trials
from bayeszoo.bo.optuna.exporting import shown_margins
from bayeszoo.bo.optuna.trials import Stated, last_stated, objectives_of, translate
from bayeszoo.bo.settings import Model, Settings, check_cost, whole_number
from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import did_you_mean, identity, shown
from bayeszoo.bo.storage.chains import Chains
from bayeszoo.bo.trial import Cost, Wanted, marked

# Threads take turns, so that each sees the others' claims. A lock on the sampler would not pickle.
_LOCK = threading.RLock()
_UNMATCHED = (
    "The pretrained model knows none of the parameters {}, so the default model chooses until a "
    "trial has one that it knows."
)


class _Plan(NamedTuple):
    space: Space
    params: Params
    promised: Params  # what Optuna holds from `sample_relative`, and will use without asking again


class Sampler(optuna.samplers.BaseSampler):
    """Bayesian optimisation with any model: `optuna.create_study(sampler=Sampler())`.

    An outcome is an objective, by its metric name, or a trial's user attribute. Without
    `constraints` or `cost`, those hold that the study last had, or that of which it is a copy.

    Args:
        model: A NumPyro function `(x, y=None)`, one with a site for each outcome, a learned model,
            or a pretrained one's name, such as "xgboost"; by default `models.NearlyAdditiveGP()`.
            It may be a dictionary by outcome. Objectives with no metric names go by their order.
        seed: With the same seed and results, the same points are suggested. Workers may share one.
        search_space: Our parameters or Optuna's distributions, by name. It makes parameters and
            their conditions known before a trial has shown them.
        constraints: Limits on outcomes, such as `["impurity <= 2"]`. Each trial gets its margins as
            Optuna's constraints, so `best_trial` keeps them too. Not measured is not met.
        cost: An outcome's name, a function of the parameters, or "duration" for a trial's time.
            The sampler then looks for the most improvement for its cost.
    """

    def __init__(
        self,
        model: Model | str | Mapping[str, Model | str] | None = None,
        seed: int | None = None,
        search_space: Mapping[str, Any] | None = None,
        *,
        constraints: Sequence[str] | None = None,
        cost: Cost | None = None,
    ) -> None:
        self._model: Model | Mapping[str, Model] | None = _with_pretrained(model)
        models: list[Model] = []
        if (own := self._model) is not None:
            models = list(own.values()) if isinstance(own, Mapping) else [own]
        if not all(map(callable, models)):
            raise TypeError(
                f"The model must be a NumPyro function (x, y=None), or one of {bo.pretrained()}, "
                f"not {model!r}.{did_you_mean(model, bo.pretrained())}"
            )
        self._constraints = [constraints] if isinstance(constraints, str) else constraints
        if self._constraints is not None:
            parse_constraints(self._constraints)
        check_cost(cost)
        self._cost = cost
        self._seed = secrets.randbits(32) if seed is None else whole_number(seed, "seed", 0)
        facts = [each for each in map(facts_of, models) if not each.default]
        self._is_pretrained = len(facts) < len(models)
        known = {n: p for each in facts for n, p in (each.space or {}).items()}
        self._learned = {name for each in facts if not each.adapts for name in each.space or ()}
        given = {} if search_space is None else spaces.declared_space(search_space)
        self._declared = {**known, **given}
        self._expected = known.keys() - self._learned - given.keys()
        self._plans: dict[tuple[str, int], _Plan] = {}
        self._chains: Chains = {}
        self._chains_belong_to: object = None
        self._said: set[str] = set()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return spaces.steady_distributions(snapshot(study))

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with _turn(study := whole(study), trial):
            trials = snapshot(study)
            # A wrapper such as PartialFixedSampler withholds the parameters that it sets itself.
            steady = {} if study.sampler is self else spaces.steady_distributions(trials)
            withheld = steady.keys() - search_space.keys()
            held = {name: t.params[name] for t in trials for name in withheld & t.params.keys()}
            plan = self._plan(study, trial, trials, search_space, held)
            promised = {name: plan.params[name] for name in search_space if name in plan.params}
            self._plans[study.study_name, trial.number] = plan._replace(promised=promised)
        return {name: _as_asked(value, search_space[name]) for name, value in promised.items()}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Despite the name, the model chooses here too, given the trial's other parameters."""
        study = whole(study)
        key = study.study_name, trial.number
        plan = self._plans.get(key)
        if plan is None or not _answers(plan, trial, param_name, param_distribution):
            promised = {} if plan is None else plan.promised
            promised = {name: value for name, value in promised.items() if name != param_name}
            with _turn(study, trial):
                asked = {param_name: param_distribution}
                plan = self._plan(study, trial, snapshot(study), asked, promised, param_name)
                self._plans[key] = plan._replace(promised=promised)
        return _as_asked(plan.params[param_name], param_distribution)

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self._plans.pop((study.study_name, trial.number), None)

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        """Record what was wanted of the trial, and show Optuna whether it keeps the limits."""
        self._plans.pop((study.study_name, trial.number), None)
        last = last_stated(study := whole(study), snapshot(study))
        if not any(stated := self._stated(last)) and not any(last):
            return
        claims.write(study, trial, claims.STATED_KEY, stated._asdict())
        if values is None or state != TrialState.COMPLETE:
            return
        wanted = stated.wanted(objectives_of(study))
        ours = translate(trial, wanted)
        outcomes = ours.outcomes | dict(zip(wanted.objectives, values, strict=True))
        now = datetime.now(UTC)
        ours = marked(replace(ours, state="complete", outcomes=outcomes, finished=now), wanted)
        margins = shown_margins(ours)
        claims.set_constraints(study, trial, {name: margins[name] for name in wanted.stated})
        for name in set(wanted.awaited) - outcomes.keys() - self._said:
            self._said.add(name)
            warnings.warn(_unmeasured(trial, name, wanted), stacklevel=2)

    def reseed_rng(self) -> None:
        """Nothing to do: every trial's random numbers come from the seed and its own number."""

    def posterior(
        self, study: optuna.Study, *, objective: str | None = None, **options: Any
    ) -> Any:
        """The ArviZ object of a full fit to the complete trials.

        Args:
            study: The Optuna study.
            objective: Which outcome; by default the one objective. Several objectives without
                metric names are "values_0" and so on.
            **options: Those of `inference.fit`.
        """
        from bayeszoo.bo.analysis.analysis import Analysis

        trials = snapshot(study)
        if not any(trial.state == TrialState.COMPLETE and trial.params for trial in trials):
            raise ValueError("There is no result to fit yet.")
        space = spaces.current_space(trials, self._declared, {}, (), self._learned, self._expected)
        settings = self._settings(study, trials, space)
        chains = self._chains if _layout(study, space) == self._chains_belong_to else {}
        models, ours = self._models(study, settings), sampler_trials(study, trials, settings)
        names = settings.wanted.among(ours).names
        name = objective if objective in names else pick(settings.objectives, objective)
        analysis = Analysis(settings, name, models, ours, chains, partial=True)
        return analysis.fit(options).to_arviz()

    def _plan(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        trials: Sequence[FrozenTrial],
        asked: Mapping[str, BaseDistribution],
        held: Params,
        needed: str | None = None,
    ) -> _Plan:
        """A whole point, which keeps `held` and what the trial already has, and has `needed`."""
        from bayeszoo.bo.driver.suggest import warn_once  # these load JAX
        from bayeszoo.bo.optuna.suggesting import suggest_and_claim
        from bayeszoo.models import NearlyAdditiveGP

        reached = {*trial.params, needed} if needed else set(trial.params)
        asked = {**trial.distributions, **asked}
        space = spaces.current_space(
            trials, self._declared, asked, reached, self._learned, self._expected
        )
        held = {name: value for name, value in (held | settled(trial)).items() if name != needed}
        settings = self._settings(study, trials, space)
        models = self._models(study, settings)
        defaults = {name: f for name, each in models.items() if (f := facts_of(each).default)}
        met = {name for t in trials if t.state.is_finished() for name in t.params}
        is_new = needed is not None and needed not in met | self._declared.keys()
        is_known = self._declared or any(t.state == TrialState.COMPLETE for t in trials)
        if is_new or (defaults and not is_known):
            # The model can say nothing about it yet, and would compile anew for each newcomer.
            settings = replace(settings, initial_trials=len(trials) + 1)
            for name, default in defaults.items():  # the design starts from the library's defaults
                settings = replace(settings, space=spaces.with_guesses(settings.space, default))
                models[name] = NearlyAdditiveGP()
        layout = _layout(study, space)
        chains = self._chains if layout == self._chains_belong_to else {}
        found = suggest_and_claim(study, trial, trials, settings, models, held, chains)
        self._chains, self._chains_belong_to = found.chains, layout
        warn_once(found.remarks, self._said)
        if is_known and self._is_pretrained and not defaults:
            warn_once({"unmatched": _UNMATCHED.format(list(space))}, self._said)
        return _Plan(space, found.params, {})

    def _stated(self, last: Stated) -> Stated:
        """Its own arguments, and for one that it was not given, what the study `last` had."""
        constraints = last.constraints if self._constraints is None else self._constraints
        cost = last.cost if self._cost is None else self._cost
        return Stated(list(constraints), cost if isinstance(cost, str) else None)

    def _settings(
        self, study: optuna.Study, trials: Sequence[FrozenTrial], space: Space
    ) -> Settings:
        objectives, stated = objectives_of(study), self._stated(last_stated(study, trials))
        if original := read_original(study, []):
            copied = map(copied_objective, original.objectives.values())
            objectives = dict(zip(objectives, copied, strict=True))
        return Settings(
            space=space,
            objectives=objectives,
            constraints=stated.constraints,
            cost=stated.cost or self._cost,
            seed=self._seed,
        )

    def _models(self, study: optuna.Study, settings: Settings) -> dict[str, Model]:
        """By outcome. Raises for a study that they cannot serve."""
        from bayeszoo.models import NearlyAdditiveGP  # this loads JAX

        objectives, model = settings.objectives, self._model
        others = settings.wanted.declared[len(objectives) :]
        if isinstance(model, Mapping) and not objectives.keys() & model.keys():
            # Objectives that have no names, or an only one, take their models in order.
            own = [name for name in model if name not in others]
            if len(own) == len(objectives) and (len(own) == 1 or study.metric_names is None):
                names = dict(zip(own, objectives, strict=True))
                model = {names.get(name, name): each for name, each in model.items()}
        given = by_outcome(model, objectives, others)
        for name, default in [(name, facts_of(each).default) for name, each in given.items()]:
            # So far, the objective may have taken only the branches of other libraries.
            if default and all(default(*pair) is None for pair in settings.space.items()):
                del given[name]
        for name in given.keys() & objectives.keys():
            facts_of(given[name]).check_direction(objectives[name].sense, "the study")
        return dict.fromkeys(objectives, NearlyAdditiveGP()) | given


def _with_pretrained(model: object) -> Any:
    """The argument `model`, with the pretrained models in place of their names."""
    if isinstance(model, Mapping) and any(isinstance(each, str) for each in model.values()):
        return {name: _with_pretrained(each) for name, each in model.items()}
    return bo.pretrained(model) if isinstance(model, str) and model in bo.pretrained() else model


@contextmanager
def _turn(study: optuna.Study, trial: FrozenTrial) -> Iterator[None]:
    """This thread's turn to choose, for that trial."""
    began = perf_counter()
    with _LOCK:
        yield
    claims.count_choosing(study, trial, perf_counter() - began)


def _unmeasured(trial: FrozenTrial, name: str, wanted: Wanted) -> str:
    """The warning for a complete trial that lacks that outcome."""
    effect = "does not meet its limit" if name in wanted.stated else "has no known cost"
    if name in trial.user_attrs:
        return f"Trial {trial.number} {effect}: its {name!r} is {shown(trial.user_attrs[name])}."
    return (
        f"Trial {trial.number} {effect}: {name!r} is no metric name of the study, and no user "
        f"attribute of the trial. Call trial.set_user_attr({name!r}, ...) in the objective."
        + did_you_mean(name, [*wanted.objectives, *trial.user_attrs])
    )


def _answers(plan: _Plan, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> bool:
    """Whether the trial has gone as planned so far, and the plan's value suits the question."""
    shared = plan.params.keys() & trial.params.keys()
    if name not in plan.params or any(
        identity(plan.params[other]) != identity(trial.params[other]) for other in shared
    ):
        return False
    asked = parameter_from_distribution(distribution)
    return spaces.still_serves(plan.space[name], plan.params[name], asked)


def _as_asked(value: Any, distribution: BaseDistribution) -> Any:
    """The objective's own option object, or a number of the right type inside the bounds."""
    parameter = parameter_from_distribution(distribution)
    is_foreign = isinstance(parameter, Choice) and not parameter.contains(value)
    return value if is_foreign else parameter.value(parameter.code(value))


def _layout(study: optuna.Study, space: Space) -> object:
    """What must stay the same for a chain to be carried on."""
    encoding = Encoding(space)
    return study.study_name, encoding.inputs, encoding.owners
