"""A whole optimisation in one call."""

from pathlib import Path
from typing import Any

from bayeszoo.bo.objective import directed, parse_objectives
from bayeszoo.bo.space_file import SpaceLike
from bayeszoo.bo.study.loop import Evaluation
from bayeszoo.bo.study.study import Study

_OF_THE_RUN = ("executor", "workers", "max_cost", "timeout", "callback", "catch", "tolerance")


def minimize(
    objective: Evaluation, space: SpaceLike, budget: int | None = 50, **options: Any
) -> Study:
    """Look for the lowest `objective(params)` in `budget` evaluations, and return the study.

    Args:
        objective: A function of the parameters, as for `Study.optimize`.
        space: The parameters by name, or a TOML file, as for `Study`.
        budget: The most evaluations; None leaves the end to `max_cost` or `timeout`.
        **options: Those of `Study` and of `Study.optimize`; `seed` is 0 unless given or stored.
    """
    return _optimize("minimize", objective, space, budget, options)


def maximize(
    objective: Evaluation, space: SpaceLike, budget: int | None = 50, **options: Any
) -> Study:
    """Look for the highest `objective(params)`. The arguments are those of `minimize`."""
    return _optimize("maximize", objective, space, budget, options)


def _optimize(
    direction: str,
    objective: Evaluation,
    space: SpaceLike,
    budget: int | None,
    options: dict[str, Any],
) -> Study:
    run = {name: options.pop(name) for name in _OF_THE_RUN if name in options}
    if options.get("path") is None or not Path(options["path"]).expanduser().exists():
        options.setdefault("seed", 0)
    if options.get("objectives") is None:
        study = Study(space, direction=direction, **options)
    else:
        wanted = parse_objectives(options.pop("objectives"))
        objectives = {name: directed(each, direction) for name, each in wanted.items()}
        study = Study(space, objectives=objectives, **options)
    try:
        return study.optimize(objective, budget, **run)
    except BaseException as error:  # the caller never gets the study otherwise
        error.study = study  # type: ignore[attr-defined]
        error.add_note("The trials so far are in this exception's `study` attribute.")
        raise
