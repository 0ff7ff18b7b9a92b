"""Lists and dictionaries that Python or JSON has printed into a cell. Nothing is evaluated."""

import ast
import math
import warnings

_NAMES = {"nan": math.nan, "inf": math.inf, "infinity": math.inf}
_NAMES_OF_JSON = {"true": True, "false": False, "null": None}
_LONGEST = 2_000_000  # characters


def container(cell: object) -> object:
    """The list, tuple or dictionary that the text spells out; any other cell as it is."""
    if isinstance(cell, str) and cell.startswith(tuple("[({")) and len(cell) <= _LONGEST:
        try:
            with warnings.catch_warnings(action="ignore"):  # of odd escapes
                tree = ast.parse(cell, mode="eval").body
            return _value(tree) if isinstance(tree, ast.List | ast.Tuple | ast.Dict) else cell
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            pass
    return cell


def _value(node: ast.expr | None) -> object:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.Name(name) if name.lower() in (known := _NAMES | _NAMES_OF_JSON):
            return known[name.lower()]
        case ast.UnaryOp(ast.USub(), inner) if isinstance(number := _value(inner), int | float):
            return -number
        case ast.List(items):
            return list(map(_value, items))
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Dict(keys, items):
            return dict(zip(map(_value, keys), map(_value, items), strict=True))
        case ast.Call(ast.Attribute(ast.Name("np")), [inner]):  # as NumPy prints its numbers
            return _value(inner)
    return ast.unparse(node) if node else None  # such as a set, which is kept as text
