"""Which of a study's outcomes each given model serves."""

from collections.abc import Collection, Mapping
from typing import Any

from bayeszoo.bo.objective import Objectives, pick
from bayeszoo.bo.trial import UNNAMED


def learned_for(model: Any) -> str | None:
    """What a learned model's history called its results; None for any other model."""
    if not hasattr(model, "for_space"):
        return None
    return str(model.objective or model.report.outcome or UNNAMED)


def by_outcome(model: Any, objectives: Objectives, others: Collection[str]) -> dict[str, Any]:
    """The models by name. An outcome that is left out has the default.

    A learned model serves the outcome that it was learned for, if the study has it, and else the
    only objective. Any other single model serves every objective.

    Args:
        model: One model, several by name, or None.
        objectives: The study's.
        others: The outcomes that it limits or pays.
    """
    outcomes = {*objectives, *others}
    if not isinstance(model, Mapping):
        name = learned_for(model)
        if name is not None and name in outcomes:
            return {name: model}
        if name is not None and len(objectives) > 1:
            raise ValueError(
                f"A learned model knows one outcome, and the study has {list(objectives)}. Say "
                f"which it is for, as in model={{{next(iter(objectives))!r}: model}}, or in TOML "
                "with that objective's key `model`."
            )
        return {} if model is None else dict.fromkeys(objectives, model)
    # What was learned for other objectives goes unused, but a name that was typed must exist.
    if hasattr(model, "objectives") and outcomes & model.keys():
        return {name: each for name, each in model.items() if name in outcomes}
    return {n if n in others else pick(objectives, n): each for n, each in model.items()}
