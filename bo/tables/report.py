"""What a reader did with each row, in words."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bayeszoo.bo.messages import Message

_EXAMPLES = 3
_LINES = 20


@dataclass(repr=False)
class Report:
    """The rows kept and dropped. Print it to read it.

    Attributes:
        kept: The number of rows in use.
        dropped: For each reason, the places of the rows that were left out.
        partial: For each way in which a row was used only in part, the places of those rows.
        notes: Remarks on whole columns, files and tasks.
        warnings: The remarks that were also raised as Python warnings.
    """

    kept: int = 0
    dropped: dict[str, list[str]] = field(default_factory=dict)
    partial: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def num_dropped(self) -> int:
        return sum(map(len, self.dropped.values()))

    def drop(self, reason: str, where: str) -> None:
        """Record that the row at `where` is left out, for that `reason`."""
        self.dropped.setdefault(reason, []).append(where)

    def __add__(self, other: "Report") -> "Report":
        return Report(
            self.kept + other.kept,
            _joined(self.dropped, other.dropped),
            _joined(self.partial, other.partial),
            self.notes + other.notes,
            self.warnings + other.warnings,
        )

    def __repr__(self) -> str:
        return Message("\n  ").join(self.lines())

    def lines(self) -> list[Message]:
        """The totals, and then the remarks, each with the arguments that it names."""
        lines = [f"Kept {counted(self.kept, 'row')}, dropped {self.num_dropped:,}."]
        for verb, groups in (("Dropped", self.dropped), ("Kept", self.partial)):
            lines += first_few(
                f"{verb} {counted(len(places), 'row')}: " + reason + f" ({_some(places)})."
                for reason, places in groups.items()
            )
        lines += first_few(self.notes)
        lines += first_few("Warning: " + warning for warning in self.warnings)
        return list(map(Message, lines))


def first_few(remarks: Iterable[str]) -> list[str]:
    """A thousand files with one fault should not fill a thousand lines."""
    lines = list(remarks)
    rest = len(lines) - _LINES
    return lines[:_LINES] + ([f"The report holds {rest:,} more like these."] if rest > 0 else [])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], empty: str = "none") -> str:
    """The first few names, quoted; or `empty` if there is none."""
    shown = [repr(name[:60]) for name in names if name]
    rest = len(shown) - _LINES
    return ", ".join(shown[:_LINES]) + (f" and {rest} more" if rest > 0 else "") or empty


def _some(places: list[str]) -> str:
    rest = len(places) - _EXAMPLES
    return "; ".join(places[:_EXAMPLES]) + (f"; and {rest:,} more" if rest > 0 else "")


def _joined(a: dict[str, list[str]], b: dict[str, list[str]]) -> dict[str, list[str]]:
    return {reason: a.get(reason, []) + b.get(reason, []) for reason in a | b}
