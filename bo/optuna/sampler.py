"""Optuna's questions, which come one parameter at a time, answered from one plan for each trial."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.driver.facts import facts_of
from bayeszoo.bo.objective import Objective, pick
from bayeszoo.bo.optuna import spaces
from bayeszoo.bo.optuna.claims import settled, snapshot, whole
from bayeszoo.bo.optuna.distributions import parameter_from_distribution
from bayeszoo.bo.optuna.evidence import sampler_trials
from bayeszoo.bo.optuna.trials import objectives_of
from bayeszoo.bo.settings import Model, Settings, whole_number
from bayeszoo.bo.space import Choice, Params, Space
from bayeszoo.bo.space.encoding import Encoding
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.storage.chains import Chains

# Threads take turns, so that each sees the others' claims. A lock on the sampler would not pickle.
_LOCK = threading.RLock()


class _Plan(NamedTuple):
    space: Space
    params: Params
    promised: Params  # what Optuna holds from `sample_relative`, and will use without asking again


class Sampler(optuna.samplers.BaseSampler):
    """Bayesian optimisation with any model: `optuna.create_study(sampler=Sampler())`.

    Args:
        model: A NumPyro function `(x, y=None)` or a learned model; by default
            `models.NearlyAdditiveGP()`. For several objectives it may be a dictionary, by the
            study's metric names or else in their order.
        seed: With the same seed and results, the same points are suggested. Workers may share one.
        search_space: Our parameters or Optuna's distributions, by name. It makes parameters and
            their conditions known before a trial has shown them.
    """

    def __init__(
        self,
        model: Model | Mapping[str, Model] | None = None,
        seed: int | None = None,
        search_space: Mapping[str, Any] | None = None,
    ) -> None:
        models: list[Model] = []
        if model is not None:
            models = list(model.values()) if isinstance(model, Mapping) else [model]
        if not all(map(callable, models)):
            raise TypeError(f"The model must be a NumPyro function (x, y=None), not {model!r}.")
        self._model = model
        self._seed = secrets.randbits(32) if seed is None else whole_number(seed, "seed", 0)
        self._learned = {n: p for each in models for n, p in (facts_of(each).space or {}).items()}
        given = {} if search_space is None else spaces.declared_space(search_space)
        self._declared = {**self._learned, **given}
        self._plans: dict[tuple[str, int], _Plan] = {}
        self._chains: Chains = {}
        self._chains_belong_to: object = None
        self._said: set[str] = set()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._objectives(whole(study))
        return spaces.steady_distributions(snapshot(study))

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._objectives(study := whole(study))
        if not search_space:
            return {}
        with _LOCK:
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
        self._objectives(study := whole(study))
        key = study.study_name, trial.number
        plan = self._plans.get(key)
        if plan is None or not _answers(plan, trial, param_name, param_distribution):
            promised = {} if plan is None else plan.promised
            promised = {name: value for name, value in promised.items() if name != param_name}
            with _LOCK:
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
        self._plans.pop((study.study_name, trial.number), None)

    def reseed_rng(self) -> None:
        """Nothing to do: every trial's random numbers come from the seed and its own number."""

    def posterior(
        self, study: optuna.Study, *, objective: str | None = None, **options: Any
    ) -> Any:
        """The ArviZ object of a full fit to the complete trials.

        Args:
            study: The Optuna study.
            objective: Of several: a metric's name, or else "values_0" and so on.
            **options: Those of `inference.fit`.
        """
        from bayeszoo.bo.analysis.analysis import Analysis

        objectives, trials = self._objectives(study), snapshot(study)
        if not any(trial.state == TrialState.COMPLETE and trial.params for trial in trials):
            raise ValueError("There is no result to fit yet.")
        space = spaces.current_space(trials, self._declared, {}, (), self._learned)
        settings = Settings(space=space, objectives=objectives, seed=self._seed)
        chains = self._chains if _layout(study, space) == self._chains_belong_to else {}
        name = pick(objectives, objective)
        models, ours = self._models(study), sampler_trials(study, trials, settings)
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

        reached = {*trial.params, needed} if needed else set(trial.params)
        asked = {**trial.distributions, **asked}
        space = spaces.current_space(trials, self._declared, asked, reached, self._learned)
        held = {name: value for name, value in (held | settled(trial)).items() if name != needed}
        settings = Settings(space=space, objectives=self._objectives(study), seed=self._seed)
        finished = (t for t in trials if t.state.is_finished())
        if (
            needed
            and needed not in self._declared
            and all(needed not in t.params for t in finished)
        ):
            # The model can say nothing about it yet, and would compile anew for each newcomer.
            settings = replace(settings, initial_trials=len(trials) + 1)
        layout = _layout(study, space)
        chains = self._chains if layout == self._chains_belong_to else {}
        found = suggest_and_claim(study, trial, trials, settings, self._models(study), held, chains)
        self._chains, self._chains_belong_to = found.chains, layout
        warn_once(found.remarks, self._said)
        return _Plan(space, found.params, {})

    def _models(self, study: optuna.Study) -> dict[str, Model]:
        from bayeszoo.models import NearlyAdditiveGP

        return {name: model or NearlyAdditiveGP() for name, model in self._given(study).items()}

    def _given(self, study: optuna.Study) -> dict[str, Model | None]:
        """By objective. Models by name go by position if the study's objectives have no names."""
        objectives, model = objectives_of(study), self._model
        if not isinstance(model, Mapping):
            return dict.fromkeys(objectives, model)
        if len(model) == len(objectives) and (len(model) == 1 or study.metric_names is None):
            return dict(zip(objectives, model.values(), strict=True))
        return dict.fromkeys(objectives) | {pick(objectives, n): each for n, each in model.items()}

    def _objectives(self, study: optuna.Study) -> dict[str, Objective]:
        """Raises for a study that the models cannot serve."""
        objectives = objectives_of(study)
        for name, model in self._given(study).items():
            if model is not None:
                facts_of(model).check_direction(objectives[name].sense, "the study")
        return objectives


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
