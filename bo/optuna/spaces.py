"""The space of the next trial. Optuna declares none, so it is inferred from the last ones."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from bayeszoo.bo.optuna.distributions import infer_space, parameter_from_distribution
from bayeszoo.bo.space import Choice, Float, Levels, Parameter, Space
from bayeszoo.bo.space.union import widest

# A range that depends on another parameter differs from trial to trial, so the last is no guide.
_RECENT = 4


def declared_space(search_space: Mapping[str, Any]) -> Space:
    """From our parameters, Optuna's distributions, or a mixture."""
    if isinstance(search_space, Mapping):
        search_space = {
            name: parameter_from_distribution(p) if isinstance(p, BaseDistribution) else p
            for name, p in search_space.items()
        }
    return Space(search_space)


def steady_distributions(trials: Sequence[FrozenTrial]) -> dict[str, BaseDistribution]:
    """Those that have not changed lately, and so are safe to answer before they are asked for."""
    return {
        name: last
        for name, (last, *earlier) in _recent_distributions(trials).items()
        if all(distribution == last for distribution in earlier)
    }


def current_space(
    trials: Sequence[FrozenTrial],
    declared: Mapping[str, Parameter],
    asked: Mapping[str, BaseDistribution],
    reached: Collection[str],
    learned: Collection[str],
    expected: Collection[str],
) -> Space:
    """The best guess at what the objective will suggest next.

    Args:
        declared: What is known before any trial. The objective's own ranges overrule it.
        asked: Distributions that are certain for this trial.
        reached: Parameters that this trial is known to have, whatever their conditions say.
        learned: The parameters of a model that needs them all.
        expected: Those that are declared only until a trial does without them.
    """
    recent = _recent_distributions(trials)
    inferred: Mapping[str, Parameter] = infer_space(trials) if recent else {}
    parameters = {**declared, **inferred}
    for name, distributions in (recent | {name: [d] for name, d in asked.items()}).items():
        ranges = map(parameter_from_distribution, distributions)
        stated = (known[name].when for known in (declared, inferred) if name in known)
        when = None if name in reached else next(filter(None, stated), None)
        parameter = _enriched(reduce(partial(widest, name), ranges), declared.get(name))
        parameters[name] = replace(parameter, when=when)

    space = _joined(parameters)
    unwanted = [name for name in _lacking(space, trials, 1) if name in expected]
    gone = [*_lacking(space, trials, _RECENT), *(name for name in unwanted if name not in recent)]
    gone = [name for name in gone if name not in reached]
    if learned:
        if unused := [name for name in gone if name in learned and name not in recent]:
            message = f"The model learned on {unused}, which the objective does not suggest."
            warnings.warn(message, stacklevel=2)
        constants = [name for name, parameter in space.items() if parameter.count == 1]
        gone = [name for name in gone + constants if name not in learned]
    return _joined({name: p for name, p in space.items() if name not in gone} or space)


def with_guesses(space: Space, default: Callable[[str, Parameter], Any]) -> Space:
    """With a guess for each parameter that has none, if `default` gives one."""
    guesses = {name: default(name, p) if p.guess is None else p.guess for name, p in space.items()}
    return Space({name: replace(p, guess=guesses[name]) for name, p in space.items()})


def still_serves(planned: Parameter, value: Any, asked: Parameter) -> bool:
    """Whether the best `value` of the planned range is also the best of the range asked for."""
    if isinstance(planned, Levels):
        return _enriched(asked, planned) is planned
    if isinstance(planned, Choice) != isinstance(asked, Choice) or not asked.contains(value):
        return False
    planned = replace(planned, when=None, guess=None)
    on_a_step = isinstance(asked, Choice) or asked.value(value) == value
    return on_a_step and widest("", planned, asked) == planned


def _enriched(asked: Parameter, declared: Parameter | None) -> Parameter:
    """With what Optuna has no way to say: levels, descriptors and a guess."""
    if declared is None:
        return asked
    if isinstance(declared, Levels) and isinstance(asked, Choice):
        is_same = asked.count == declared.count and all(map(asked.contains, declared.values))
        return declared if is_same else asked
    if isinstance(declared, Choice) and isinstance(asked, Choice):
        asked = replace(asked, descriptors=declared.descriptors)
    is_guessed = declared.guess is not None and asked.contains(declared.guess)
    return replace(asked, guess=declared.guess) if is_guessed else asked


def _recent_distributions(trials: Sequence[FrozenTrial]) -> dict[str, list[BaseDistribution]]:
    """For each parameter, the newest first."""
    recent: dict[str, list[BaseDistribution]] = {}
    for trial in reversed(trials):
        for name, distribution in trial.distributions.items():
            if len(recent.setdefault(name, [])) < _RECENT:
                recent[name].append(distribution)
    return recent


def _lacking(space: Space, trials: Sequence[FrozenTrial], count: int) -> list[str]:
    """Parameters that so many recent trials should have had by their conditions, and lack."""
    last = [trial.params for trial in trials if trial.state == TrialState.COMPLETE][-_RECENT:]
    lacking = [set(space.active(params)) - set(params) for params in last]
    return [name for name in space if sum(name in names for names in lacking) >= count]


def _joined(parameters: Mapping[str, Parameter]) -> Space:
    """A space without the conditions that have lost their parent, or all of its values."""

    def possible(parent: str, values: Sequence[Any]) -> list[Any]:
        if parent not in parameters or isinstance(parameters[parent], Float):
            return []
        return [value for value in values if parameters[parent].contains(value)]

    joined = {}
    for name, parameter in parameters.items():
        when = {
            parent: possible(parent, values) for parent, values in (parameter.when or {}).items()
        }
        joined[name] = replace(parameter, when={p: v for p, v in when.items() if v} or None)
    return Space(joined)
