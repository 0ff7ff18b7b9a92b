"""The ways in which a header may spell a name, and the headers of our own tables."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from bayeszoo.bo.space.units import split_label
from bayeszoo.bo.tables.text import GUARD, folded
from bayeszoo.bo.trial import NOTES

STATE_NAMES = ("state", "status", "trial_status")
TIMES = ("started", "finished")
TASK = "task"  # the column that tells tasks apart, unless another is named
# What our own tables put before the name of a margin, a noise, an entry of info, and an outcome
# that is no longer wanted.
OWN_PREFIXES = ("constraint_", "noise_", "info_", "outcome_")
# The columns in which a sheet says what the models expect, and why it has each trial.
EXPECTED, INTERVAL = "expected {}", "95% interval of {}"
CHANCE, WHY = "chance of meeting the limits", "why"
_EXPLANATION = re.compile(
    r"(?s)expected_.+|95%_interval_of_.+|chance_of_meeting_the_limits.*|why\**"
)
# What other tools put before a name, as in `params_rate` and `metrics.loss`.
_PREFIX = re.compile(
    r"(?:(?P<parameter>params?|parameters?|config|hparams?|hp)"
    r"|(?P<outcome>outcome|metrics?|values?|summary|user_attrs|tags|last_result))[_./:]",
    re.IGNORECASE,
)

# What a column holds. Of two names that a header spells equally well, the earlier role gets it.
Role = Literal[
    "parameter",
    "objective",
    "outcome",  # any other, in the user's units
    "task",
    "number",
    "noise",
    "margin",
    "info",
    "notes",
    "time",
    "curve",
    "state",
    "budget",
]


class Header(NamedTuple):
    """One column's name: `params_rate` has the kind "parameter", and the stem `rate`."""

    text: str
    kind: str | None
    stem: str

    @classmethod
    def parse(cls, cell: str) -> "Header":
        text = cell.removeprefix(GUARD)
        if prefix := _PREFIX.match(text.strip()):
            return cls(text, prefix.lastgroup, text.strip()[prefix.end() :])
        return cls(text, None, text)

    def keys(self) -> tuple[str, str, str]:
        """The whole, the stem, and the stem's last part (`config/model/depth`, `param_svc__C`)."""
        whole = name_key(self.text)
        if not self.kind:
            return whole, whole, whole
        return whole, name_key(self.stem), name_key(re.split(r"__|[./]", self.stem)[-1])

    def split(self) -> "tuple[Header, str] | None":
        """The header without its unit, and that unit; if it may have one."""
        parts = split_label(self.text)
        return (Header.parse(parts[0]), parts[1]) if parts else None

    def all_keys(self) -> tuple[str, ...]:
        """Its `keys`, and those that it has without a unit."""
        parts = self.split()
        return (*self.keys(), *parts[0].keys()) if parts else self.keys()

    def distance(self, name: str, role: Role) -> int | None:
        """How loosely the header must be read to be `name`: 0 is the surest, and None no match."""
        is_parameter = role == "parameter"
        # `param_loss` is no result, and `params_state` no state, even if the space lacks them.
        suits = role in ("task", "budget") or self.kind == (
            "parameter" if is_parameter else "outcome"
        )
        whole, stem, last = (key == name_key(name) for key in self.keys())
        # For a parameter the prefix wins: Optuna exports its own `number` beside `params_number`.
        tests = [
            suits and is_parameter and self.stem == name,
            self.text == name,
            suits and self.stem == name,
            suits and is_parameter and stem,
            whole,
            suits and stem,
            suits and is_parameter and last,
        ]
        return tests.index(True) if any(tests) else None


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in what stands between their words."""
    # A commented header, as numpy.savetxt writes it, starts with "#".
    key = re.sub(r"[\s_.\-]+", "_", folded(name).lstrip("#' "))
    return re.sub(r"^constraints?[_:/]+", "constraint_", key)


def own_header(header: str, names: Collection[str]) -> str:
    """That of a column of ours, with a star after it if it is also one of the user's names."""
    taken = {key for name in names for key in Header(name, None, name).all_keys()}
    while name_key(header) in taken:
        header += "*"
    return header


def is_explanation(header: str) -> bool:
    """Whether it may head a sheet's predictions or reasons."""
    return bool(_EXPLANATION.fullmatch(name_key(header)))


def explanations(headers: Sequence[str]) -> list[str]:
    """Of the headers of a sheet that we have written, those of its predictions and reasons."""
    found = list(takewhile(is_explanation, reversed(headers)))[::-1]
    has_notes = len(found) < len(headers) and headers[-len(found) - 1].rstrip("*") == NOTES
    return found if has_notes else []


def predictions(headers: Collection[str]) -> set[str]:
    """The headers that are surely those of our expected values, as their intervals are there."""
    keys, prefix = set(map(name_key, headers)), name_key(EXPECTED.format("_"))
    found = set()
    for header in filter(is_explanation, headers):
        for text in (header, *(split_label(header) or ())[:1]):
            name = name_key(text).removeprefix(prefix)
            if name != name_key(text) and name_key(INTERVAL.format(name)) in keys:
                found.add(header)
    return found


def noise_header(outcome: str, objectives: Collection[str]) -> str:
    """That of an outcome's known noise. The only objective's needs no name."""
    return "noise" if list(objectives) == [outcome] else f"noise_{outcome}"


def parameter_header(name: str, taken: Collection[str], parameters: Collection[str]) -> str:
    """The header under which a parameter is read back as itself: its name, or `params_` and that.

    Args:
        name: The parameter's name.
        taken: The headers of the table's other columns, such as "value" and "state".
        parameters: The names of all the table's parameters. Beside `x`, a parameter called
            `config/x` needs the prefix, or it would be read as `x`.
    """
    header = Header.parse(name)
    is_mistaken = header.kind == "parameter" and header.stem in parameters
    return f"params_{name}" if name in taken or is_mistaken else name
