"""Refuse a space with points that a model, having learned on another, takes for one and the same.

Such a model has no column for what differs between them, so no new result could teach it.
"""

import numpy as np

from bayeszoo.bo.driver.facts import Facts
from bayeszoo.bo.space import Choice, Parameter, Space
from bayeszoo.bo.space.encoding import Encoding


def check_tells_apart(facts: Facts, space: Space) -> None:
    """Raise if the model cannot tell two values of some parameter apart.

    Args:
        facts: The model's. If it has a space of its own, that has the parameters of `space`.
        space: The space that is searched.
    """
    if facts.space is None:
        return
    encoding = Encoding(space, Space(facts.space))
    for name, learned in facts.space.items():
        if fault := _fault(name, learned, encoding):
            raise ValueError(
                f"The model cannot learn the effect of {name!r}: {fault}. Use "
                f"`model.for_space(space)`, or narrow {name!r} to what it learned on. "
                "A stored study keeps its results if it is reopened with another model."
            )


def _fault(name: str, learned: Parameter, encoding: Encoding) -> str | None:
    searched = encoding.space[name]
    if searched.count == 1:
        return None
    if learned.count == 1:
        only = learned.options[0] if isinstance(learned, Choice) else learned.low
        return f"it learned on a space in which that is always {only!r}"
    if isinstance(learned, Choice) and isinstance(searched, Choice):
        if all(map(learned.contains, searched.options)):
            return None
        columns = encoding.columns(encoding.codes([{name: each} for each in searched.options]))
        _, kinds, counts = np.unique(columns, axis=0, return_inverse=True, return_counts=True)
        places = np.flatnonzero(kinds == np.argmax(counts)).tolist()
        alike = [searched.options[place] for place in places]
        return f"it takes the options {alike[:5]} for one" if len(alike) > 1 else None
    assert not isinstance(learned, Choice) and not isinstance(searched, Choice)
    if learned.log and searched.low <= 0:
        return f"it learned on a logarithmic scale, which has no place for {searched.low!r}"
    return None
