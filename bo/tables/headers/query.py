"""The names to look for, by which a file's header row and its useful columns are found."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import get_args

from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.space.units import label
from bayeszoo.bo.tables.headers.names import STATE_NAMES, TASK, Header, Role, name_key
from bayeszoo.bo.tables.options import Options
from bayeszoo.bo.tables.text import LabelMap, is_digits
from bayeszoo.bo.trial import UNNAMED

DICTIONARIES = ("config", "summary")  # W&B's columns of dictionaries
_BUDGET_NAMES = ("n_resources", "training_iteration")
# The headers of columns that may be taken although nobody has named them.
_UNASKED = re.compile(r"constraint|^['\s]*(info|noise|outcome)[_ ./:-]", re.IGNORECASE)


class Query:
    """The names, with the user's own for them.

    Args:
        space: The parameters.
        options: What the user says about the file.
        rules: As for `Study`. An empty cell is 0 where one of them leaves no other value.
        wanted: By role, the names to look for beside the parameters, and what a row calls the cell
            of each, such as "lot" for "info_lot".
        units: Those of the outcomes, by what a row calls them.

    Attributes:
        wanted: All the names to look for, by role.
        aliases: For each of those names, the headers that `columns=` gives it; under None, the
            headers to ignore.
        labels: `values=`, for every name.
        meanings: By role and name, what a row calls the cell.
        objectives: What a row calls each of them.
        units: Of the wanted names that have one.
        vouched: The headers that `columns=` maps to a name with its unit, whatever they say.
        stand_ins: For a name, the header that serves if no other does.
    """

    def __init__(
        self,
        space: Space,
        options: Options,
        rules: Sequence[str] = (),
        wanted: Mapping[Role, Mapping[str, str]] = {},
        units: Mapping[str, str | None] = {},
    ) -> None:
        self.space, self.options, self.rules = space, options, Rules(space, rules)
        self.wanted: dict[Role, Sequence[str]] = dict.fromkeys(get_args(Role), ())
        self.wanted |= {"parameter": list(space), "state": STATE_NAMES, "budget": _BUDGET_NAMES}
        self.wanted |= {role: list(names) for role, names in wanted.items()}
        self.meanings = {(role, n): names[n] for role, names in wanted.items() for n in names}
        self.objectives = list(wanted.get("objective", {}).values())
        results = [*self.wanted["objective"], *self.wanted["outcome"]]
        everything = list(chain(*self.wanted.values()))
        stated = {name: parameter.unit for name, parameter in space.items()} | {
            name: units.get(meaning)
            for (role, name), meaning in self.meanings.items()
            if role in ("objective", "outcome")
        }
        self.units = {name: unit for name, unit in stated.items() if unit}
        labelled = {label(name, unit): name for name, unit in self.units.items()}
        self.aliases = _aliases(options, everything, labelled)
        self.vouched = {
            name_key(str(h)) for h, n in (options.columns or {}).items() if str(n) in labelled
        }
        self.labels = _labels(options, space, results)
        self.stand_ins: dict[str, str] = {}
        common = ("notes", "time", "curve", "state", "budget")  # these words do not show a header
        names = [name for role, own in self.wanted.items() if role not in common for name in own]
        names += [alias for name, aliases in self.aliases.items() if name for alias in aliases]
        self._names, self._keys = set(names), set(map(name_key, names))
        self._result_keys = self._keys_of([*results, UNNAMED])
        self._usable_keys = self._keys_of([*everything, UNNAMED, TASK])

    def is_named(self, header: str) -> bool:
        """Whether the header is exactly one of the wanted names, or is to be ignored."""
        return header in self._names or header in self.aliases.get(None, [])

    def count_names(self, row: Iterable[object]) -> int:
        """How many of the wanted names a row holds. The header is the row with the most."""
        texts = (text for text in set(map(str, row)) if text in self._names or not is_digits(text))
        keys = (Header.parse(text).all_keys() for text in texts)
        return len(self._keys.intersection(chain.from_iterable(keys)))

    def may_use(self, header: str) -> bool:
        """Whether the cells under that header may be needed. A file's other cells are not held."""
        is_wanted = not self._usable_keys.isdisjoint(Header.parse(header).all_keys())
        return is_wanted or header in DICTIONARIES or bool(_UNASKED.search(header))

    def may_be_result(self, header: str) -> bool:
        """Whether the header may turn out to be that of an outcome."""
        return not self._result_keys.isdisjoint(Header.parse(header).all_keys())

    def _keys_of(self, names: Sequence[str]) -> set[str]:
        """With those of their aliases. The alias `lr.1` may stand for a second column `lr`."""
        aliases = [alias for name in names for alias in self.aliases.get(name, [])]
        return set(map(name_key, [*names, *aliases, *(re.sub(r"\.\d+$", "", a) for a in aliases)]))


def _aliases(
    options: Options, names: list[str], labelled: Mapping[str, str]
) -> dict[str | None, list[str]]:
    aliases: dict[str | None, list[str]] = {}
    for header, given in (options.columns or {}).items():
        name = given if given is None or given in names else labelled.get(str(given), given)
        if name is not None and name not in names:
            turned = " The header comes first: " + argument("columns", {name: header}) + "."
            raise ValueError(
                argument("columns")
                + f" maps {header!r} to {name!r}, which is no parameter, nor an outcome or task."
                + (turned if header in names else did_you_mean(name, names))
            )
        aliases.setdefault(name, []).append(str(header))
    return aliases


def _labels(options: Options, space: Space, outcomes: list[str]) -> dict[str, LabelMap]:
    maps: dict[str, LabelMap] = defaultdict(lambda: LabelMap({}))
    for name, labels in (options.values or {}).items():
        if name in space:
            try:
                labels = {
                    label: space[name].clean(value, f"{label!r} of {name!r}")
                    for label, value in labels.items()
                }
            except (TypeError, ValueError) as error:
                raise ValueError("In " + argument("values") + f", {error}") from None
        elif name not in outcomes and not str(name).startswith("constraint_"):
            hint = did_you_mean(name, [*space, *outcomes])
            raise ValueError(argument("values") + f" names {name!r}, which is no parameter.{hint}")
        maps[name] = LabelMap(labels)
    return maps
