"""Which row of a file is its header, and which column holds what the caller asked for."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple, get_args

from bayeszoo.bo.space import Space
from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.space.rules import Rules
from bayeszoo.bo.tables.cells import GUARD, LabelMap, bare, folded, is_blank, is_digits
from bayeszoo.bo.tables.report import listed
from bayeszoo.bo.trial import UNNAMED

STATE_NAMES = ("state", "status", "trial_status")
TIMES = ("started", "finished")
DICTIONARIES = ("config", "summary")  # W&B's columns of dictionaries
TASK = "task"  # the column that tells tasks apart, unless another is named
# The headers of info and of constraints. "Constraint violation" is too loose to be one.
_OWN = re.compile(r"(info)[_ ](.+)|(constraint)s?(?:[_.:/-]+ *| (?=\d+$))(.+)", re.I | re.DOTALL)
_CONSTRAINT = re.compile(r"constraints?", re.IGNORECASE)
_BUDGET_NAMES = ("n_resources", "training_iteration")
_NUMBERINGS = ("number", "candidate")  # of the trials in our own tables and in Optuna's
# What other tools put before a name, as in `params_rate` and `metrics.loss`.
_PREFIX = re.compile(
    r"(?:(?P<parameter>params?|parameters?|config|hparams?|hp)"
    r"|(?P<outcome>metrics?|values?|summary|user_attrs|tags|last_result))[_./:]",
    re.IGNORECASE,
)

Role = Literal["parameter", "objective", "task", "extra", "time", "curve", "state", "budget"]
Labels = Mapping[str, Mapping[Any, object]]  # a label may be of any type


@dataclass
class Request:
    """What the caller asked to read, checked once. The fields are the two readers' arguments.

    Attributes:
        objectives: The columns of results; if none is named, there may be one called "value".
        for_history: Whether past runs are read. Then a row needs a result, and a value that is
            foreign to the space costs only its cell.
        takes_value: Whether a column "value" may stand in for the one objective.
        takes_all: Whether every column is wanted, whatever its name.
        is_sheet: Whether results are still being filled in, so that a DataFrame's NaN is a blank.
        wanted: The names to look for, by role.
        aliases: For each of those names, the headers that `columns=` gives it; under None, the
            headers to ignore.
        labels: `values=`, for every name.
    """

    space: Space
    objectives: Sequence[str] = ()
    columns: Mapping[str, str | None] | None = None
    values: Labels | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    encoding: str | None = None
    task: str | Sequence[str] | None = None
    extra: Sequence[str] = ()
    info: Mapping[str, str] = field(default_factory=dict)
    for_history: bool = False
    takes_value: bool = False
    takes_all: bool = False
    rules: Rules | None = None

    def __post_init__(self) -> None:
        for name in self.objectives:
            if not isinstance(name, str):
                raise ValueError(
                    f"objective= must name one column, but it is {name!r}. For several, pass "
                    "objectives={name: direction, ...}."
                )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal= must be '.' or ',', but it is {self.decimal!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"{self.encoding!r} is no known encoding. Pass one such as encoding='cp1250'."
            ) from None
        self.is_sheet = "number" in self.extra
        self.results = list(self.objectives or [UNNAMED])
        tasks = [self.task] if isinstance(self.task, str) else list(map(str, self.task or ()))
        self.wanted: dict[Role, Sequence[str]] = {
            "parameter": list(self.space),
            "objective": self.results,
            "task": tasks,
            "extra": [*self.extra, *self.info],
            "time": TIMES if self.extra else (),
            "curve": ["curve"] if len(self.results) == 1 else [],
            "state": STATE_NAMES,
            "budget": _BUDGET_NAMES,
        }
        if self.extra:
            mapped = _newly_mapped(self.columns, list(chain(*self.wanted.values())))
            self.wanted["extra"] = [*self.wanted["extra"], *mapped]
        self.aliases = _aliases(self.columns or {}, list(chain(*self.wanted.values())))
        self.labels = _labels(self.values or {}, self.space, self.results)
        names = [*self.space, *self.results, *tasks, *self.wanted["extra"]]
        names += [alias for name, aliases in self.aliases.items() if name for alias in aliases]
        self._names, self._keys = set(names), set(map(_key, names))
        self._result_keys = self._keys_of([*self.results, UNNAMED])
        self._usable_keys = self._keys_of([*chain(*self.wanted.values()), UNNAMED, TASK])

    def is_named(self, header: str) -> bool:
        """Whether the header is exactly one of the wanted names, or is to be ignored."""
        return header in self._names or header in self.aliases.get(None, [])

    def count_names(self, row: Iterable[object]) -> int:
        """How many of the wanted names a row holds. The header is the row with the most."""
        texts = (text for text in set(map(str, row)) if text in self._names or not is_digits(text))
        keys = (Header.parse(text).keys() for text in texts)
        return len(self._keys.intersection(chain.from_iterable(keys)))

    def may_use(self, header: str) -> bool:
        """Whether the cells under that header may be needed. A file's other cells are not held."""
        return (
            self.takes_all
            or header in DICTIONARIES
            or bool(_CONSTRAINT.search(header) or _OWN.fullmatch(header.lstrip(GUARD).strip()))
            or not self._usable_keys.isdisjoint(Header.parse(header).keys())
        )

    def may_be_result(self, header: str) -> bool:
        """Whether the header may turn out to be that of an objective."""
        return not self._result_keys.isdisjoint(Header.parse(header).keys())

    def _keys_of(self, names: Sequence[str]) -> set[str]:
        """With those of their aliases. The alias `lr.1` may stand for a second column `lr`."""
        aliases = [alias for name in names for alias in self.aliases.get(name, [])]
        return set(map(_key, [*names, *aliases, *(re.sub(r"\.\d+$", "", a) for a in aliases)]))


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
        whole = _key(self.text)
        if not self.kind:
            return whole, whole, whole
        return whole, _key(self.stem), _key(re.split(r"__|[./]", self.stem)[-1])

    def distance(self, name: str, role: Role) -> int | None:
        """How loosely the header must be read to be `name`: 0 is the surest, and None no match."""
        is_parameter = role == "parameter"
        # `param_loss` is no result, and `params_state` no state, even if the space lacks them.
        suits = role in ("task", "budget") or self.kind == (
            "parameter" if is_parameter else "outcome"
        )
        whole, stem, last = (key == _key(name) for key in self.keys())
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


class Layout:
    """Names matched to columns. The surest matches go first, and a column serves one name.

    Args:
        origin: What messages call the table or study.
        headers: The names of its columns.
        column: The cells at a position, to see whether two columns of one name differ.
        request: The names to look for.
        roles: Which of those names.

    Attributes:
        positions: By role, the column of each name. A name that has none is absent.
        unused: The headers that serve no name, by position.
        spare: The headers that may be a parameter's under another name, by position.
    """

    def __init__(
        self,
        origin: str,
        headers: Sequence[Header],
        column: Callable[[int], list[object]],
        request: Request,
        roles: Sequence[Role] = get_args(Role),
    ) -> None:
        self._origin, self._headers, self.column = origin, headers, column
        # A header that is spelled exactly is the only one meant, so `X` can be ignored beside `x`.
        exact = {header.text for header in headers}.intersection(request.aliases.get(None, []))
        ignored = {_key(text) for text in request.aliases.get(None, []) if text not in exact}
        free = {
            position: header
            for position, header in enumerate(headers)
            if header.text and header.text not in exact and ignored.isdisjoint(header.keys())
        }
        found: dict[tuple[Role, str], int] = {}
        for role, name, matches in _matches(free, request, roles):
            if (role, name) in found or not (matches := [p for p in matches if p in free]):
                continue
            first, *rivals = matches
            for rival in [] if role in ("time", "curve", "state", "budget") else rivals:
                if list(map(bare, column(first))) != list(map(bare, column(rival))):
                    is_twin = headers[first].text == headers[rival].text
                    unwanted = headers[rival].text + ".1" * is_twin
                    raise ValueError(
                        f"{origin}: columns {first + 1} ({headers[first].text!r}) and {rival + 1} "
                        f"({headers[rival].text!r}) could both be {name!r}, and they differ. "
                        f"Rename one, or ignore it with columns={{{unwanted!r}: None}}."
                    )
            found[role, name] = first
            del free[first]
        for name in request.wanted["task"]:  # a parameter may also tell the tasks apart
            if ("parameter", name) in found:
                found.setdefault(("task", name), found["parameter", name])
        self.positions = {
            role: {n: found[role, n] for n in request.wanted[role] if (role, n) in found}
            for role in roles
        }
        self.unused = {p: header.text for p, header in free.items() if bare(header.text)}
        if request.extra and "extra" in roles:
            self._take_newcomers()
            self._check_no_constraint_is_left(request)
        budgets = self.positions.get("budget", {}).values()
        others = {p: text for p, text in self.unused.items() if text not in _NUMBERINGS}
        self.spare = {position: headers[position].text for position in budgets} | others

    def _take_newcomers(self) -> None:
        """The constraints and info that nobody has asked for by name."""
        taken = self.positions["extra"]
        constraints = {_key(name): taken[name] for name in taken if name.startswith("constraint_")}
        for position, text in list(self.unused.items()):
            if not (own := _OWN.fullmatch(text.strip())):
                continue
            name = f"info_{own[2]}" if own[1] else f"constraint_{own[4]}"
            if own[3] and (other := constraints.setdefault(_key(name), position)) != position:
                raise ValueError(
                    f"{self._origin}: columns {other + 1} ({self._headers[other].text!r}) and "
                    f"{position + 1} ({text!r}) could be one constraint. Rename or remove one."
                )
            if taken.setdefault(name, position) == position:
                del self.unused[position]

    def _check_no_constraint_is_left(self, request: Request) -> None:
        """Raise for a column that may be a constraint: to ignore it could make a bad row best."""
        doubtful = {
            text: "constraint_" + (_key(_CONSTRAINT.sub("", text)).strip("_()[]:") or "0")
            for position, text in self.unused.items()
            if _CONSTRAINT.search(text)
            and not self._headers[position].kind  # another tool's parameter or attribute
            and not all(map(is_blank, self.column(position)))
        }
        for name in request.wanted["extra"]:
            is_absent = name.startswith("constraint_") and name not in self.positions["extra"]
            if is_absent and (near := self.lookalike(name.removeprefix("constraint_"))):
                doubtful[near] = name
        for text, name in doubtful.items():
            raise ValueError(
                f"{self._origin}: column {text!r} may be a constraint. If it holds numbers that "
                f"are at most 0 where that is met, pass columns={{{text!r}: {name!r}}}. If it is "
                f"something else, pass columns={{{text!r}: None}}."
            )

    def lookalike(self, name: str) -> str | None:
        """An unused header that may be `name`: nested, with a unit, cut short or mistyped."""
        wanted, scores = _key(name), {}
        for position, text in self.unused.items():
            if _key(re.split(r"[./]", text)[-1]) == wanted:  # as W&B flattens a nested config
                return text
            key = re.split(r"_?[(\[/,%]", _key(self._headers[position].stem))[0]
            if re.findall(r"\d+", key) != re.findall(r"\d+", wanted):
                continue  # width_2 is no misspelling of width_3
            short, long = sorted((key, wanted), key=len)
            score = difflib.SequenceMatcher(None, key, wanted).ratio()
            if score >= 0.85 or (len(short) >= 3 and long.startswith(short)):
                scores[text] = score
        return max(scores, key=scores.__getitem__, default=None)

    def no_column(self, what: str, name: str) -> str:
        """The message for a name that matches no column. `what` says its role in words."""
        near = self.lookalike(name)
        hint = f" Did you mean {near!r}?" if near else did_you_mean(name, self.unused.values())
        return (
            f"{self._origin} has no column for {what} {name!r}.{hint} Its columns are "
            f"{listed(header.text for header in self._headers)}. "
            f"Map one with columns={{{near or 'its header'!r}: {name!r}}}."
        )

    def no_parameter(self, space: Space) -> str:
        """The message for a source that has none of the parameters."""
        near = filter(self.lookalike, space)
        return self.no_column("any parameter, such as", next(chain(near, space)))


def noise_headers(objectives: Collection[str]) -> dict[str, str]:
    """The column of each objective's known noise, and that objective."""
    return {"noise" if len(objectives) == 1 else f"noise_{name}": name for name in objectives}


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


def _newly_mapped(columns: object, names: list[str]) -> list[str]:
    """The constraints and info that only `columns=` names."""
    mapped = map(str, columns.values() if isinstance(columns, Mapping) else ())
    return [
        name for name in mapped if name.startswith(("constraint_", "info_")) and name not in names
    ]


def _aliases(columns: Mapping[str, str | None], names: list[str]) -> dict[str | None, list[str]]:
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns= must look like {{'Temp (C)': 'temp'}}, but it is {columns!r}.")
    aliases: dict[str | None, list[str]] = {}
    for header, name in columns.items():
        if name is None or name in names:
            aliases.setdefault(name, []).append(str(header))
        else:
            turned = f" The header comes first: columns={{{name!r}: {header!r}}}."
            raise ValueError(
                f"columns= maps {header!r} to {name!r}, which is no parameter, nor the objective "
                f"or task.{turned if header in names else did_you_mean(name, names)}"
            )
    return aliases


def _labels(values: Labels, space: Space, objectives: list[str]) -> dict[str, LabelMap]:
    if not isinstance(values, Mapping) or not all(isinstance(v, Mapping) for v in values.values()):
        raise ValueError(
            f"values= must look like {{'solvent': {{'DMSO (4)': 'DMSO'}}}}, but it is {values!r}."
        )
    maps: dict[str, LabelMap] = defaultdict(lambda: LabelMap({}))
    for name, labels in values.items():
        if name in space:
            try:
                labels = {
                    label: space[name].clean(value, f"In values=, {label!r} of {name!r}")
                    for label, value in labels.items()
                }
            except TypeError as error:
                raise ValueError(str(error)) from None
        elif name not in objectives and not str(name).startswith("constraint_"):
            hint = did_you_mean(name, [*space, *objectives])
            raise ValueError(f"values= names {name!r}, which is no parameter.{hint}")
        maps[name] = LabelMap(labels)
    return maps


def _matches(
    headers: Mapping[int, Header], request: Request, roles: Sequence[Role]
) -> list[tuple[Role, str, list[int]]]:
    """Each name with columns that match it equally well: `columns=` first, then by distance."""
    by_key: dict[str, list[int]] = {}
    for position, header in headers.items():
        for key in set(header.keys()):
            by_key.setdefault(key, []).append(position)
    groups: dict[tuple[int, int, Role, str], set[int]] = {}
    for role in roles:
        for name in request.wanted[role]:
            aliases = request.aliases.get(name, [])
            is_sole = role == "objective" and len(request.results) == 1 and request.takes_value
            for spelling in (*aliases, name, *[UNNAMED] * is_sole):
                for position in by_key.get(_key(spelling), []):
                    if (distance := headers[position].distance(spelling, role)) is not None:
                        rank = (
                            (spelling not in aliases) + (spelling not in (*aliases, name)),
                            distance,
                        )
                        groups.setdefault((*rank, role, name), set()).add(position)
    ranked = sorted(groups, key=lambda group: group[:2])
    return [(group[2], group[3], sorted(groups[group])) for group in ranked]


def _key(name: str) -> str:
    """Equal for names that differ only in letter case, or in what stands between their words."""
    # A commented header, as numpy.savetxt writes it, starts with "#".
    key = re.sub(r"[\s_.\-]+", "_", folded(name).lstrip("#' "))
    return re.sub(r"^constraints?[_:/]+", "constraint_", key)
