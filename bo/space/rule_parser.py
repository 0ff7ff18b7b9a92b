"""From the text of a rule to its tree. The text is parsed, and never evaluated."""

import ast
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from bayeszoo.bo.limits import MAX_COMPARISONS, MAX_RULE_DEPTH
from bayeszoo.bo.messages import argument
from bayeszoo.bo.space import logic
from bayeszoo.bo.space.labels import did_you_mean, listed, shown
from bayeszoo.bo.space.logic import Among, AtLeast, Comparison, Node, all_of, any_of, at_least
from bayeszoo.bo.space.parameters import Choice, Floats, Number
from bayeszoo.bo.space.space import Space

_WORD = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\u2018[^\u2019]*\u2019|“[^”]*”)"""
    r"|`(?P<quoted>[^`]+)`|\b(?P<count>(?i:nonzero))(?=\s*\()"
    r"|[\d.]+(?:[eE][-+]?\d+)?|(?P<name>[^\W\d][\w.]*)"
)
_KEYWORDS = {word.lower(): word for word in ("and", "or", "not", "in", "True", "False", "None")}
_SIGNS = str.maketrans(
    {"≤": "<=", "≥": ">=", "≠": "!=", "\N{MINUS SIGN}": "-", "\N{MULTIPLICATION SIGN}": "*"}
)
_SYMBOLS = {ast.LtE: "<=", ast.Lt: "<", ast.GtE: ">=", ast.Gt: ">", ast.Eq: "==", ast.NotEq: "!="}
_NEGATED = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "==": "!=", "!=": "=="}
_TURNED = str.maketrans("<>", "><")
_FORM = (
    "Write it like 'a + 2 * b <= 1', \"kind != 'hot' or a <= 1\" or 'nonzero(a, b, c) <= 2', and "
    "put an odd name in backticks."
)


class RuleParser:
    """Reads one rule. A *form* holds a coefficient for each parameter, and then a constant."""

    def __init__(self, space: Space, text: str, outcomes: Sequence[str]) -> None:
        self.space, self.text, self.names, self.outcomes = space, text, list(space), outcomes
        self._quoted: list[str] = []
        self._size = 0

    def tree(self) -> Node:
        """The rule, as it is where all of its parameters exist."""
        source = _WORD.sub(self._placeholder, self.text).translate(_SIGNS)
        source = re.sub(r"(?<![<>=!])=(?![<>=])", "==", " ".join(source.split()))
        if re.search(r"[&|~]|!(?!=)", source):
            raise self._error("has &, |, ~ or !. Write the words and, or and not.")
        try:
            with np.errstate(all="ignore"):
                return self._statement(ast.parse(source, mode="eval").body, True, 0)
        except (SyntaxError, RecursionError, MemoryError, OverflowError):
            raise self._error(f"cannot be read. {_FORM}") from None

    def where_it_applies(self, node: Node) -> Node:
        """That tree, with each leaf true wherever its parameters do not exist."""
        if isinstance(node, AtLeast):
            return at_least(node.count, map(self.where_it_applies, node.parts))
        return any_of([self._exists(node, False), node])

    def _placeholder(self, word: re.Match[str]) -> str:
        """Python's parser then meets no name or text of the user's, so `lambda` can be a name."""
        if word["text"]:
            self._quoted.append(word["text"])
            return f" '{len(self._quoted) - 1}' "
        if word["count"]:
            return " nonzero"
        if (name := word["quoted"] or word["name"]) is None:
            return word[0]
        if name == self.space.fidelity:
            raise self._error(f"names the Fidelity {name!r}, which an ask chooses by its cost.")
        if name in self.space:
            return f" _{self.names.index(name)} "
        if word["name"] and name.lower() in _KEYWORDS:
            return f" {_KEYWORDS[name.lower()]} "
        raise self._unknown(name)

    def _unknown(self, name: str) -> ValueError:
        if name in self.outcomes:
            return self._error(
                f"names the outcome {name!r}, and a rule is on parameters. Limit an outcome in "
                + argument("constraints")
                + "."
            )
        for owner, parameter in self.space.items():
            if isinstance(parameter, Choice) and parameter.contains(name):
                return self._error(
                    f"names {name!r}, an option of {owner!r}, and not a parameter. Put an option "
                    f"in quotes, as in {owner} != {name!r}."
                )
        if name.lower() in ("if", "then", "implies"):
            return self._error(f"has the word {name!r}. Write 'if A then B' as 'not (A) or B'.")
        hint = did_you_mean(name, self.names) or f" {_FORM}"
        return self._error(f"names {shown(name)}, which is no parameter.{hint}")

    def _statement(self, node: ast.expr, truth: bool, depth: int) -> Node:
        """The tree which says that the expression has that truth."""
        if depth > MAX_RULE_DEPTH:
            raise self._error(f"nests and, or and not deeper than the limit of {MAX_RULE_DEPTH}.")
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self._statement(inner, not truth, depth + 1)
            case ast.BoolOp(word, parts):
                join = all_of if isinstance(word, ast.And) == truth else any_of
                return join(self._statement(part, truth, depth + 1) for part in parts)
            case ast.Compare(first, signs, others):
                links = zip(signs, pairwise([first, *others]), strict=True)
                join = all_of if truth else any_of
                return join(self._link(left, sign, right, truth) for sign, (left, right) in links)
        if (name := self._choice(node)) and self.space[name].contains(True):
            return self._is_among(name, [self.space[name].code(True)], truth)
        raise self._error(f"needs <=, >=, == or the like in each of its parts. {_FORM}")

    def _link(self, left: ast.expr, sign: ast.cmpop, right: ast.expr, truth: bool) -> Node:
        """One comparison of a chain."""
        if isinstance(sign, ast.In | ast.NotIn):
            truth = truth == isinstance(sign, ast.In)
            # Parentheses around one value make no tuple.
            items = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            if name := self._choice(left):
                return self._is_among(name, [self._option(name, item) for item in items], truth)
            each = (self._link(left, ast.Eq(), item, truth) for item in items)
            return any_of(each) if truth else all_of(each)
        symbol = _SYMBOLS[type(sign)] if truth else _NEGATED[_SYMBOLS[type(sign)]]
        if isinstance(right, ast.Call) or (self._choice(right) and not self._choice(left)):
            left, symbol, right = right, symbol.translate(_TURNED), left
        if (name := self._choice(left)) and symbol in ("==", "!="):
            if other := self._choice(right):
                return self._are_alike(name, other, symbol == "==")
            return self._is_among(name, [self._option(name, right)], symbol == "==")
        if isinstance(left, ast.Call):
            return self._counted(left, symbol, self._form(right))
        return self._compared(self._form(left) - self._form(right), symbol)

    def _choice(self, node: ast.expr) -> str | None:
        """The name of the choice that the expression is, if it is one."""
        name = self.names[int(node.id[1:])] if isinstance(node, ast.Name) else None
        return name if name and isinstance(self.space[name], Choice) else None

    def _option(self, name: str, node: ast.expr) -> float:
        """The code of the option that is written there. A backslash is first taken as it stands."""
        choice, value = self.space[name], self._literal(node, name)
        assert isinstance(choice, Choice)
        if isinstance(value, str) and not choice.contains(value):
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(self._quoted[int(ast.literal_eval(node))])
        if not choice.contains(value):
            raise self._error(
                f"names {shown(value)}, which is no option of {name!r}."
                + did_you_mean(value, choice.options)
                + f" The options are {listed(choice.options)}."
            )
        return choice.code(value)

    def _literal(self, node: ast.expr, name: str) -> Any:
        match node:
            case ast.Constant(str() as number):
                return self._quoted[int(number)][1:-1]
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as size)):
                return -size
            case ast.List(items) | ast.Tuple(items):
                return [self._literal(item, name) for item in items]
        raise self._error(f"compares the Choice {name!r} with what is not an option. {_FORM}")

    def _is_among(self, name: str, codes: Iterable[float], truth: bool) -> Node:
        parameter, place = self.space[name], self.names.index(name)
        if isinstance(parameter, Choice):
            self._grow()
            return Among(place, np.isin(parameter.every_code(), list(codes)) == truth)
        each, weights = [], np.eye(len(self.names))[place]
        for first, last in _runs(parameter, sorted(codes)):
            above = self._compared(np.append(weights, -first), ">=" if truth else "<")
            below = self._compared(np.append(weights, -last), "<=" if truth else ">")
            each.append((all_of if truth else any_of)([above, below]))
        return any_of(each) if truth else all_of(each)

    def _are_alike(self, name: str, other: str, truth: bool) -> Node:
        """Whether two choices have the same option."""
        first, second = self.space[name], self.space[other]
        assert isinstance(first, Choice)
        return all_of(
            any_of([self._is_among(name, [k], False), self._is_among(other, [same], truth)])
            for k, same in enumerate(map(second.code, first.options))
        )

    def _counted(self, call: ast.Call, symbol: str, limit: Floats) -> Node:
        """A comparison of `nonzero(...)`. A parameter that does not exist counts as zero."""
        items = call.args
        if len(items) == 1 and isinstance(items[0], ast.List | ast.Tuple):
            items = items[0].elts
        is_count = isinstance(call.func, ast.Name) and call.func.id == "nonzero"
        if not (is_count and items and not limit[:-1].any() and np.isfinite(limit[-1])):
            raise self._error(f"may only compare nonzero(...) with a number. {_FORM}")
        forms, number = [self._form(item) for item in items], float(limit[-1])

        def at_most(count: int) -> Node:
            return at_least(len(forms) - count, (self._compared(form, "==") for form in forms))

        def more_than(count: int) -> Node:
            used = [self._compared(form, "!=") for form in forms]
            enough = at_least(count + 1, (all_of([self._exists(u, True), u]) for u in used))
            return any_of([all_of(self._exists(each, False) for each in used), enough])

        def side(sign: str) -> Node:
            count = math.floor(number) if sign in ("<=", ">") else math.ceil(number) - 1
            return at_most(count) if "<" in sign else more_than(count)

        if symbol == "==":
            return all_of([side("<="), side(">=")])
        return any_of([side("<"), side(">")]) if symbol == "!=" else side(symbol)

    def _compared(self, form: Floats, symbol: str) -> Node:
        """The form, compared with 0."""
        if symbol == "!=":
            return any_of([self._compared(form, "<"), self._compared(form, ">")])
        terms = self._terms(form)
        self._grow()
        if symbol == "==":
            return all_of(Comparison(side * form, is_equality=True) for side in (1, -1))
        sliver = 0.0 if "=" in symbol else min(abs(weight) * _sliver(p) for weight, p in terms)
        return Comparison(form if "<" in symbol else -form, sliver=sliver)

    def _exists(self, node: Node, truth: bool) -> Node:
        """Whether the parameters of one comparison exist. They all have the same `when`."""
        names, each = [self.names[logic.places(node)[0]]], []
        for name in names:  # it grows by their parents
            for parent, codes in self.space.conditions[name].items():
                each.append(self._is_among(parent, codes, truth))
                names += [parent] if parent not in names else []
        return all_of(each) if truth else any_of(each)

    def _form(self, node: ast.expr) -> Floats:
        form = np.zeros(len(self.names) + 1)
        if name := self._choice(node):
            raise self._error(
                f"takes the Choice {name!r} for a number. Compare it by ==, != or in. For a list "
                "of numbers, use Levels."
            )
        match node:
            case ast.Constant(int() | float() as number):
                form[-1] = number
            case ast.Constant(str() as number):
                raise self._error(
                    f"takes the text {self._quoted[int(number)]} for a number. Quotes are for an "
                    "option of a Choice, and an odd name goes in backticks."
                )
            case ast.Name(placeholder):
                form[int(placeholder[1:])] = 1
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, inner):
                form = self._form(inner) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                form = self._form(left) + self._form(right) * (-1 if type(sign) is ast.Sub else 1)
            case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
                first, second = self._form(left), self._form(right)
                if isinstance(sign, ast.Mult) and second[:-1].any():
                    first, second = second, first
                if second[:-1].any():
                    raise self._error(
                        "is not linear. For such a condition, pass `feasible=` in Python."
                    )
                form = first * second[-1] if isinstance(sign, ast.Mult) else first / second[-1]
            case ast.Call(ast.Name("nonzero")):
                raise self._error(f"may only compare nonzero(...) with a number. {_FORM}")
            case _:
                raise self._error(f"is not linear: it may only add, and scale by numbers. {_FORM}")
        return form

    def _terms(self, form: Floats) -> list[tuple[float, Number]]:
        if not np.isfinite(form).all():
            raise self._error("has a number that is not finite.")
        weights = {self.names[place]: form[place] for place in np.flatnonzero(form[:-1])}
        if not weights:
            raise self._error("depends on no parameter.")
        first, *others = weights
        for other in others:
            if self.space.conditions[other] != self.space.conditions[first]:
                raise self._error(
                    f"joins {first!r} and {other!r}, of which one may exist without the other. "
                    "Give them the same `when`, or pass `feasible=` in Python."
                )
        return [(w, p) for n, w in weights.items() if isinstance(p := self.space[n], Number)]

    def _grow(self) -> None:
        """Count one more comparison, since a short text can stand for very many."""
        self._size += 1
        if self._size > MAX_COMPARISONS:
            raise self._error(f"makes more comparisons than the limit of {MAX_COMPARISONS:,}.")

    def _error(self, fault: str) -> ValueError:
        return ValueError(f"The rule {shown(self.text)} " + fault)


def _runs(parameter: Number, values: Sequence[float]) -> list[tuple[float, float]]:
    """The ends of each run of neighbouring steps among those sorted values."""
    found: list[tuple[float, float]] = []
    for value in values:
        if found and parameter.shifted(np.array(found[-1][1]), 1) == value:
            found[-1] = found[-1][0], value
        else:
            found.append((value, value))
    return found


def _sliver(parameter: Number) -> float:
    """What keeps a value off the edge of a strict inequality, and excludes no other step."""
    if 1 < parameter.count < math.inf:
        second = parameter.shifted(np.array(float(parameter.low)), 1)
        return 1e-3 * float(second - parameter.low)
    return 1e-5 * (parameter.low if parameter.log else parameter.high - parameter.low or 1.0)
