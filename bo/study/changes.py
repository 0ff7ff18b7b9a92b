"""In plain words: how a study's settings have changed, and what that means for its trials."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bayeszoo.bo.analysis.wording import in_series, trial_faults
from bayeszoo.bo.messages import argument
from bayeszoo.bo.search.region import Region
from bayeszoo.bo.settings import Settings
from bayeszoo.bo.space import Choice, Levels, Parameter
from bayeszoo.bo.space.labels import identity, shown
from bayeszoo.bo.space.units import label
from bayeszoo.bo.storage.settings import name_of
from bayeszoo.bo.stored_model import as_record
from bayeszoo.bo.trial import Trial
from bayeszoo.bo.view import Opened, StudyView

_MOST_NAMED = 12  # A sentence names so many trials or options, and counts the rest.
_FIELDS = {
    "bounds": "possible range",
    "low": "lower bound",
    "high": "upper bound",
    "log": "log scale",
    "when": "condition",
}


def changes(before: Opened, after: Opened) -> list[str]:
    """A sentence for each."""
    old, new = before.settings, after.settings
    found = list(_of_the_space(old, new))
    found += _of_texts("rule", old.rule_texts, new.rule_texts)
    found += _of_texts("constraint", old.constraints, new.constraints)
    for name, objective in new.objectives.items():
        found += _of_fields(name, vars(old.objectives[name]), vars(objective))
    for name, model in after.models.items():
        was = before.models.get(name)
        if was is not None and was != model and was != as_record(model):
            found.append(f"The model of {name!r} was {name_of(was)}, and is now {name_of(model)}.")
    for name in (*new.space, *new.wanted.declared):
        if name in old.space or name in old.wanted.declared:
            found += _replaced(f"The unit of {name!r}", old.units.get(name), new.units.get(name))
    found += _replaced("The cost", old.cost, new.cost)
    if old.pool != new.pool:
        were, are = (f"{len(pool):,}" if pool else "none" for pool in (old.pool, new.pool))
        found.append(f"The candidates are replaced: there were {were}, and there are now {are}.")
    pairs = zip(before.ledger.trials(), after.ledger.trials(), strict=False)
    filled = [(was, now) for was, now in pairs if was.params != now.params]
    for name in new.space:
        if got := [now for was, now in filled if name in now.params.keys() - was.params.keys()]:
            value = got[0].params[name]
            found.append(f"{name!r} is recorded as {value!r} for {_trials(got)}.")
    return found


def consequences(before: Opened, after: Opened) -> list[str]:
    """For the results, for the trials that are still to run, and for the pool."""
    old, new = StudyView(before), StudyView(after)
    were, are, space = old.ineligible, new.ineligible, new.space
    found = trial_faults({number: fault for number, fault in are.items() if number not in were})
    pairs = list(zip(old.trials, new.trials, strict=False))
    stray_before, stray = strays(before), strays(after)
    groups: dict[str, list[Trial]] = {}
    for was, now in pairs:
        remarks = []
        if now.number in were and now.number not in are:
            remarks.append("Can now be the best")
        if was.state != now.state:
            remarks.append("Now complete, with nothing left to wait for")
        if awaited := [name for name in now.awaited if name not in was.awaited]:
            remarks.append(f"Pending, and now also waiting for {_all(awaited)}")
        if (fault := stray.get(now.number)) not in (None, stray_before.get(now.number)):
            remarks.append(
                f"Still pending, and can be told or dropped, but cannot be the best, as {fault}"
                if now.state == "pending"
                else f"Queued, and will be dropped by the next ask, as {fault}"
            )
        for remark in remarks:
            groups.setdefault(remark, []).append(now)
    found += [f"{remark}: {_trials(trials)}." for remark, trials in groups.items()]
    begun = [trial.params for trial in new.trials if trial.state not in ("queued", "dropped")]
    for name in dict.fromkeys(n for p in begun for n in space.active(p) if n not in p):
        if name not in old.space:
            found.append(
                f"If the trials so far all had one value of {name!r}, update again with "
                + argument("earlier", {name: ...})
                + ", and they count in full."
            )
    return found + list(_unoffered(before.settings, after.settings))


def strays(opened: Opened) -> dict[int, str]:
    """Why the space or the rules exclude a pending or queued trial, by number."""
    regions = {
        "pending": Region(opened.settings),
        "queued": Region(opened.settings, partial=True),
    }
    waiting = (trial for trial in opened.ledger.trials() if trial.state in regions)
    faults = {t.number: regions[t.state].point_fault(t.params) for t in waiting}
    return {number: fault for number, fault in faults.items() if fault}


def check_no_renaming(before: Opened, after: Opened) -> None:
    """A parameter that goes as its very like comes would leave every result without its value."""
    old, new, trials = before.settings.space, after.settings.space, after.ledger.trials()
    for gone in (name for name in old if name not in new):
        for name in (name for name in new if name not in old and new[name] == old[gone]):
            if any(gone in trial.params and name not in trial.params for trial in trials):
                raise ValueError(
                    f"{name!r} looks like {gone!r} under a new name, and the trials hold their "
                    f"values under the old one. Keep the name {gone!r}. If they are different "
                    "things, remove one and add the other in two updates."
                )


def _of_the_space(old: Settings, new: Settings) -> Iterator[str]:
    was, now = old.space.to_json(), new.space.to_json()
    for name, parameter in new.space.items():
        if name not in was:
            named = label(repr(name), parameter.unit)
            yield f"The parameter {named} is new, and takes {_extent(parameter)}."
        elif was[name]["type"] != now[name]["type"]:
            yield (
                f"{name!r} was of the type {was[name]['type']}, and is now of the type "
                f"{now[name]['type']}, which takes {_extent(parameter)}."
            )
        else:
            yield from _of_options(name, old.space[name], parameter)
            yield from _of_fields(name, was[name], now[name])
    for name in (name for name in was if name not in now):
        yield (
            f"The parameter {name!r} is removed. The trials keep its values, but the model takes "
            "their effect for noise. To hold it constant instead, leave it with one value."
        )
    if [name for name in was if name in now] != [name for name in now if name in was]:
        yield "The parameters are in another order."


def _of_options(name: str, old: Parameter, new: Parameter) -> Iterator[str]:
    """Or of levels."""
    word = "option" if isinstance(new, Choice) else "level"
    was, now = ({identity(each, exact=True): each for each in _listing(p)} for p in (old, new))
    rows_before, rows = _descriptors(old), _descriptors(new)
    if gained := [option for key, option in now.items() if key not in was]:
        described = ", with descriptors" * all(identity(option) in rows for option in gained)
        yield f"{name!r} gains the {word}{'s' * (len(gained) > 1)} {_all(gained)}{described}."
    if lost := [option for key, option in was.items() if key not in now]:
        yield f"{name!r} loses the {word}{'s' * (len(lost) > 1)} {_all(lost)}."
    kept = [option for key, option in now.items() if key in was]
    if [key for key in was if key in now] != [key for key in now if key in was]:
        yield f"The options of {name!r} are in another order."
    if bool(rows) != bool(rows_before):
        yield f"{name!r} now has {'' if rows else 'no '}descriptors."
    elif other := [o for o in kept if rows.get(identity(o)) != rows_before.get(identity(o))]:
        yield f"The descriptors of {name!r} have changed for {_all(other)}."


def _listing(parameter: Parameter) -> Sequence[Any]:
    if isinstance(parameter, Choice):
        return parameter.options
    return parameter.values if isinstance(parameter, Levels) else ()


def _descriptors(parameter: Parameter) -> dict[str, object]:
    """The columns and the cells, by each described option's `identity`."""
    if not isinstance(parameter, Choice) or (table := parameter.descriptors) is None:
        return {}
    return {option: (table.columns, cells) for option, cells in table.rows}


def _extent(parameter: Parameter) -> str:
    if isinstance(parameter, Choice | Levels):
        return _all(_listing(parameter))
    return f"{_shown(parameter.low)} to {_shown(parameter.high)}"


def _of_fields(name: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Of a parameter or an objective, but for those that have sentences of their own."""
    for key in {**old, **new}:
        if key not in ("options", "values", "descriptors", "unit"):
            what = f"The {_FIELDS.get(key, key)} of {name!r}"
            yield from _replaced(what, old.get(key), new.get(key))


def _of_texts(kind: str, old: Sequence[str], new: Sequence[str]) -> list[str]:
    found = [f"The {kind} {text!r} is removed." for text in old if text not in new]
    return found + [f"The {kind} {text!r} is new." for text in new if text not in old]


def _replaced(what: str, old: object, new: object) -> list[str]:
    return [] if old == new else [f"{what} changes from {_shown(old)} to {_shown(new)}."]


def _shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "none", True: "on", False: "off"}[value]
    if callable(value):
        return f"the function {name_of(value)}"
    return f"{value:.15g}" if isinstance(value, float) else repr(value)


def _unoffered(old: Settings, new: Settings) -> Iterator[str]:
    """Only a pool's rows are suggested, so it must grow with the space."""
    for name, parameter in new.space.items():
        if not new.pool or name not in old.space:
            continue
        known = set(map(identity, _listing(old.space[name])))
        known |= {identity(row[name]) for row in new.pool if name in row}
        if lacking := [each for each in _listing(parameter) if identity(each) not in known]:
            yield (
                f"No candidate has {name} = {_all(lacking)}, so it will not be suggested. Give "
                "a table that has it with " + argument("candidates") + "."
            )


def _trials(trials: Sequence[Trial]) -> str:
    return f"trial{'s' * (len(trials) > 1)} {_all([trial.number for trial in trials])}"


def _all(items: Sequence[object]) -> str:
    """Such as "1, 2 and 4"."""
    words = [shown(item) for item in items[:_MOST_NAMED]]
    if len(items) > _MOST_NAMED:
        words.append(f"{len(items) - _MOST_NAMED:,} more")
    return in_series(words)
