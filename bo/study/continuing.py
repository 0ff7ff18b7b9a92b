"""What a stored study's trials allow of a change in its settings, and what they get from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayeszoo.bo.constraints import MARGIN
from bayeszoo.bo.messages import argument, call
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Params, Space
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.space.units import is_same_unit
from bayeszoo.bo.trial import Trial, Wanted, margin_names

# For each argument that a TOML file may leave out, the value that removes the stored one.
_REMOVING = {"rule_texts": (), "constraints": (), "cost": False}
START_ANEW = (
    "export the results, start a new study, and give it that table with " + call("add_table") + "."
)


def without_deleted(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those arguments, and ones that remove what a TOML file stated and now leaves out."""
    keys = stored.get("from_file", ()) if "from_file" in given else ()
    return {key: _REMOVING[key] for key in keys} | dict(given)


def check_margins(wanted: Wanted, trials: Sequence[Trial]) -> None:
    """A margin has lost the outcome's own units, so it must not pass for the outcome."""
    for name in margin_names(trials):
        if wanted.stated.get(name, MARGIN) != MARGIN or name == wanted.cost:
            raise ValueError(
                f"The study holds {name!r} as a margin, which is at most 0 if it is met. For that "
                "outcome in its own units, choose another name."
            )


def check_units(stored: Mapping[str, Any], settings: Settings, trials: Sequence[Trial]) -> None:
    """No number is converted, so one that is stored must keep its unit."""
    owners = {**stored["space"], **stored["objectives"]}
    before = stored["outcome_units"] | {n: each.unit for n, each in owners.items() if each.unit}
    for name, unit in settings.units.items():
        is_held = (name in trial.params or name in trial.outcomes for trial in trials)
        if not is_same_unit(before.get(name, unit), unit) and any(is_held):
            raise ValueError(
                f"The study holds {name!r} in {before[name]!r}, and those numbers would be read as "
                f"{unit!r}. If only the spelling differs, state no unit once, and then the new "
                "one. To go on with converted numbers, " + START_ANEW
            )


def checked_earlier(space: Space, given: object, trials: Sequence[Trial]) -> Params:
    """The argument `earlier`. It may be given again, but it cannot correct a value."""
    if not isinstance(given, Mapping):
        raise TypeError(f"`earlier` must look like {{'hours': 2}}, but it is {given!r}.")
    values = {n: space.clean({n: given[n]}, partial=True).get(n) for n in space.known(given)}
    for name, value in values.items():
        points = (carried_over(t, space, values).params for t in trials)
        held = {identity(point[name]) for point in points if name in point}
        if held and identity(value) not in held:
            raise ValueError(
                f"No trial lacks a value of {name!r}, so "
                + argument("earlier")
                + " has nothing to fill in. To change a trial's, tell it with "
                + argument("params")
                + " and "
                + argument("correct", True)
                + "."
            )
    return values


def carried_over(trial: Trial, space: Space, earlier: Params) -> Trial:
    """With the `earlier` value of each parameter that it lacks. A queued one's is still open."""

    def filled(point: Params) -> Params:
        active = space.active(earlier | point)
        return point | {n: value for n, value in earlier.items() if n in active and n not in point}

    if not earlier or trial.state == "queued":
        return trial
    planned = trial.planned and filled(trial.planned)
    return replace(trial, params=filled(trial.params), planned=planned)
