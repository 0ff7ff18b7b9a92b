"""Which row of a file is its header, and which column holds what."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bayeszoo.bo.space.labels import did_you_mean
from bayeszoo.bo.tables.cells import GUARD, bare, folded
from bayeszoo.bo.tables.grid import Grid
from bayeszoo.bo.tables.request import BUDGET_NAMES, STATE_NAMES, Request

HEADER_SEARCH_ROWS = 100
_PARAMETER_PREFIX = re.compile(r"(?:params?|parameters?|config|hparams?|hp)[_./:]", re.I)
_OTHER_PREFIX = re.compile(r"(?:metrics?|values?|summary|user_attrs|tags|last_result)[_./:]", re.I)
_ANY_PREFIX = re.compile(f"{_OTHER_PREFIX.pattern}|{_PARAMETER_PREFIX.pattern}", re.I)


@dataclass
class Layout:
    """The positions of a table's columns. A name that the table lacks is absent."""

    params: dict[str, int]
    objective: int | None
    task: dict[str, int]
    extra: dict[str, int]
    states: list[int]
    budgets: list[int]
    unused: list[int]


def header_score(cells: Sequence[Any], request: Request) -> int:
    """How many of the wanted names a row holds. The header is the row with the most."""
    names = [*request.space, request.objective, *request.task, *request.extra]
    names += [alias for aliases in request.aliases.values() for alias in aliases]
    found = {form for cell in cells for form in _forms(str(cell), _ANY_PREFIX)}
    return len({_key(name) for name in names} & found)


def lay_out(grid: Grid, request: Request) -> Layout:
    """Match names to columns. The surest matches go first, and a column serves one name."""
    free = dict(enumerate(grid.header))
    for header in request.ignored:
        for position in [p for p in free if _key(header) in _forms(free[p], _ANY_PREFIX)]:
            del free[position]
    # A study has columns of its own for all but the parameters.
    wanted = [("param", name) for name in request.space]
    wanted += [("objective", "value" if grid.is_study else request.objective)]
    wanted += [("task", name) for name in request.task if not grid.is_study]
    wanted += [("extra", name) for name in request.extra]
    wanted += [("state", name) for name in STATE_NAMES] + [("budget", n) for n in BUDGET_NAMES]
    forms = {
        "param": {p: _forms(header, _PARAMETER_PREFIX) for p, header in free.items()},
        "label": {p: _forms(header, _ANY_PREFIX) for p, header in free.items()},
        # `param_loss` is no result, and `params_state` no state, even if the space lacks them.
        "outcome": {p: _forms(header, _OTHER_PREFIX) for p, header in free.items()},
    }
    if grid.is_study:
        forms["param"] = {p: f for p, f in forms["param"].items() if f[_REST] is not None}
    found: dict[tuple[str, str], int] = {}
    for use_aliases in (True, False):
        for rank in range(len(_RANKS["param"])):
            for role, name in wanted:
                kind = _KINDS.get(role, "outcome")
                form = _RANKS["param" if role == "param" else "other"][rank]
                if (role, name) in found or form is None:
                    continue
                names = request.aliases.get(name, []) if use_aliases else [name]
                keys = {n if form in (_REST, _WHOLE) else _key(n) for n in names}
                matches = [p for p, f in forms[kind].items() if f[form] in keys and p in free]
                if matches:
                    if role not in ("state", "budget"):
                        _refuse_rivals(grid, name, matches)
                    found[role, name] = matches[0]
                    del free[matches[0]]

    def of(role: str) -> dict[str, int]:
        return {name: found[r, name] for r, name in wanted if r == role and (r, name) in found}

    params = of("param")
    return Layout(
        params=params,
        objective=next(iter(of("objective").values()), None),
        task={n: params[n] for n in request.task if n in params and not grid.is_study} | of("task"),
        extra=of("extra"),
        states=list(of("state").values()),
        budgets=list(of("budget").values()),
        unused=[position for position, header in free.items() if bare(header)],
    )


def lookalike(name: str, grid: Grid, layout: Layout) -> str | None:
    """An unused header that is probably `name`, with a unit, cut short or mistyped."""
    wanted, scores = _key(name), {}
    for position in layout.unused:
        whole, rest = (
            _forms(grid.header[position], _ANY_PREFIX)[i] for i in (_WHOLE_LOOSE, _REST_LOOSE)
        )
        key = rest or whole or ""
        stem = re.split(r"_?[(\[/,%]", key)[0]
        if re.findall(r"\d+", stem) != re.findall(r"\d+", wanted):
            continue  # width_2 is no misspelling of width_3
        short, long = sorted((stem, wanted), key=len)
        score = difflib.SequenceMatcher(None, stem, wanted).ratio()
        if score >= 0.85 or (len(short) >= 3 and long.startswith(short)):
            scores[grid.header[position]] = score
    return max(scores, key=lambda header: scores[header], default=None)


def no_column(grid: Grid, layout: Layout, what: str, name: str) -> str:
    """The message for a name that matches no column."""
    unused = [grid.header[position] for position in layout.unused]
    near = lookalike(name, grid, layout)
    hint = f" Did you mean {near!r}?" if near else did_you_mean(name, unused)
    return (
        f"{grid.origin} has no column for {what} {name!r}.{hint} Its columns are "
        f"{listed(grid.header)}. Map one with columns={{{near or 'its header'!r}: {name!r}}}."
    )


def listed(names: Iterable[str], limit: int = 20) -> str:
    shown = [repr(name[:60]) for name in names if name]
    rest = len(shown) - limit
    return ", ".join(shown[:limit]) + (f" and {rest} more" if rest > 0 else "") or "none"


# The forms of a header, and the order in which they count. For a parameter the prefixed one is
# the surer: an export may have both its own `number` and the user's `params_number`.
_REST, _WHOLE, _REST_LOOSE, _WHOLE_LOOSE, _LAST_PART = range(5)
_KINDS = {"param": "param", "task": "label", "budget": "label"}
_RANKS = {
    "param": (_REST, _WHOLE, None, _REST_LOOSE, _WHOLE_LOOSE, None, _LAST_PART),
    "other": (None, _WHOLE, _REST, None, _WHOLE_LOOSE, _REST_LOOSE, None),
}


def _forms(header: str, prefixes: re.Pattern[str]) -> tuple[str | None, ...]:
    whole = header[1:] if header.startswith(GUARD) else header
    prefix = prefixes.match(whole.strip())
    if prefix is None:
        return None, whole, None, _key(header), None
    rest = whole.strip()[prefix.end() :]
    # Nested settings and pipelines lengthen a name: config/model/depth, param_svc__C.
    return rest, whole, _key(rest), _key(header), _key(re.split(r"__|[./]", rest)[-1])


def _key(name: str) -> str:
    # A commented header, as numpy.savetxt writes it, starts with "#".
    return re.sub(r"[\s_.\-]+", "_", folded(name).removeprefix("#").strip())


def _refuse_rivals(grid: Grid, name: str, matches: list[int]) -> None:
    first, *others = matches
    for other in others:
        if list(map(bare, grid.column(first))) != list(map(bare, grid.column(other))):
            raise ValueError(
                f"{grid.origin}: columns {first + 1} ({grid.header[first]!r}) and {other + 1} "
                f"({grid.header[other]!r}) could both be {name!r}, and they differ. Rename one."
            )
