"""A study's arguments, when a TOML file states some of them and the caller gives others."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from bayeszoo.bo import stored_model
from bayeszoo.bo.messages import argument
from bayeszoo.bo.objective import Objective, Objectives, parse_objectives, pick
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.labels import blaming
from bayeszoo.bo.space_file import SpaceLike, read_problem


def with_space(space: SpaceLike, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `open_study`, with the space and all else that its file states.

    What is given adds to the file, and never overrides it. None stands for nothing given.
    """
    if not isinstance(space, str | os.PathLike):
        return {**given, "space": Space(space)}
    problem, found = read_problem(space), dict(given)
    found["space"] = problem.space
    for key, stated in {"rule_texts": problem.rules, "constraints": problem.constraints}.items():
        if stated is not None:
            more = [found[key]] if isinstance(found.get(key), str) else found.get(key) or ()
            found[key] = [*stated, *(text for text in more if text not in stated)]
    found["cost"] = _either(problem.cost, found.get("cost"), "cost", "the cost")
    lines = {"rule_texts": problem.rules, "constraints": problem.constraints, "cost": problem.cost}
    found["from_file"] = [key for key, line in lines.items() if line]
    if problem.units is not None:
        more = dict(found.get("units") or {})
        found["units"] = {
            name: _either(problem.units.get(name), more.get(name), "units", repr(name))
            for name in (*problem.units, *more)
        }
    if problem.objectives:
        own = {n: _with_model(n, each, Path(space)) for n, each in problem.objectives.items()}
        more = found.get("objectives")
        found["objectives"] = joined(own, {} if more is None else parse_objectives(more))
    return found


def joined(stated: Objectives, given: Objectives) -> dict[str, Objective]:
    """A file's objectives and the caller's, who may add one, or add what the file leaves open."""
    found = dict(stated)
    for name, more in given.items():
        own, what = found.get(name, more), repr(name)
        if all(each.direction or each.target is not None for each in (own, more)):
            _either((own.direction, own.target), (more.direction, more.target), "objectives", what)
        for key, default in ((each.name, each.default) for each in fields(Objective)):
            if (value := getattr(more, key)) != default:
                if getattr(own, key) != default:
                    _either(getattr(own, key), value, "objectives", what)
                own = replace(own, **{key: value})
        found[name] = own
    return found


def _either(stated: Any, given: Any, name: str, what: str) -> Any:
    """The one that is not None. `name` is the argument's."""
    if stated is not None and given is not None and stated != given:
        raise ValueError(
            "The file and " + argument(name) + f" differ on {what}. State it in one place."
        )
    return given if stated is None else stated


def _with_model(name: str, objective: Objective, path: Path) -> Objective:
    """A model's file lies beside the TOML file, and may hold the models of several objectives."""
    if not isinstance(objective.model, str):
        return objective
    with blaming(f"{path}, objective {name!r}"):
        model = stored_model.named(objective.model, path.expanduser().parent)
        return replace(
            objective, model=model[pick(model, name)] if isinstance(model, Mapping) else model
        )
