"""A study's objectives and their models, from its arguments, its file and the models themselves."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayeszoo.bo.constraints import parse_constraints
from bayeszoo.bo.learning.pretrained import pretrained
from bayeszoo.bo.model_outcomes import by_outcome
from bayeszoo.bo.objective import Objective, Objectives, directed, in_words, parse_objectives
from bayeszoo.bo.settings import DEFAULT_MODEL
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.storage.settings import BuiltInRecord, ModelRecord
from bayeszoo.bo.stored_model import built_in
from bayeszoo.bo.study.continuing import START_ANEW
from bayeszoo.bo.trial import UNNAMED, parse_direction


def resolve(
    given: Mapping[str, Any], stored: Mapping[str, Any]
) -> tuple[dict[str, Objective], dict[str, ModelRecord]]:
    """An objective whose direction nobody has stated is left open, for its model to say."""
    model, before = given.get("model"), stored.get("objectives", {})
    wanted = given.get("objectives", before or getattr(model, "objectives", None))
    objectives = parse_objectives({UNNAMED: Objective()} if wanted is None else wanted)
    if before:
        objectives = _continued(objectives, before)
    if "direction" in given:
        direction = parse_direction(given["direction"])
        objectives = {name: directed(each, direction) for name, each in objectives.items()}
        source = "the stored study" if before else "`objectives`"
        for objective in objectives.values():
            _check_direction(direction, objective.sense, source)

    texts, cost = (given.get(name, stored.get(name)) for name in ("constraints", "cost"))
    limited = parse_constraints([texts] if isinstance(texts, str) else texts or ())
    others = [name for name in (*limited, cost) if isinstance(name, str) and name not in objectives]
    named = by_outcome(_record(model) if isinstance(model, str) else model, objectives, others)
    models = {}
    for name, objective in objectives.items():
        sources = (objective.model, named.get(name), stored.get("models", {}).get(name))
        models[name] = _record(next((m for m in sources if m is not None), DEFAULT_MODEL))
    for name in others:  # only a model that is given by its name
        if (own := named.get(name, stored.get("models", {}).get(name))) is not None:
            models[name] = _record(own)
    return {name: replace(each, model=None) for name, each in objectives.items()}, models


def _continued(objectives: Objectives, before: Objectives) -> dict[str, Objective]:
    """All of an objective may change, but its name and its direction."""
    if objectives.keys() != before.keys():
        raise ValueError(
            f"The stored study has the objectives {list(before)}, not {list(objectives)}. To go on "
            "with others, " + START_ANEW
        )
    found = {name: objectives[name] for name in before}
    for name, objective in found.items():
        if objective.direction is None and objective.target is None:
            found[name] = replace(
                objective, direction=before[name].direction, target=before[name].target
            )
        if objective.direction and before[name].direction not in (None, objective.direction):
            raise ValueError(
                f"The directions conflict: the stored study is to {in_words({name: before[name]})}"
                f", not to {objective.direction}. To turn it round, " + START_ANEW
            )
    return found


def _check_direction(given: str, other: str, source: str) -> None:
    if given != other:
        raise ValueError(
            f"The directions conflict: the argument says {given}, but {source} says {other}."
        )


def _record(model: Any) -> ModelRecord:
    """Any name but the default's is looked up, which imports JAX."""
    if isinstance(model, str) and model in pretrained():
        return pretrained(model)
    if isinstance(model, str) and model != DEFAULT_MODEL and model not in built_in():
        known = [*built_in(), *pretrained()]
        raise TypeError(
            f"A model is a function `model(x, y=None)`, or one of {known}, but got "
            f"{model!r}.{did_you_mean(model, known)}"
        )
    return BuiltInRecord(model) if isinstance(model, str) else model
