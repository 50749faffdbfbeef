"""Rules, calendars and times written as in a DAG file. They are read, never run: only the builders can be called."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from datetime import date, timedelta
from enum import EnumType
from typing import Any

import airflow_business_calendar
from airflow_business_calendar import rules
from airflow_business_calendar.calendars import get_calendar, read_dates
from airflow_business_calendar.schedule import market_close, market_open

_LONGEST = 100_000
_RULE_NAMES = set(rules.__all__) & set(airflow_business_calendar.__all__) - {"build_rules", "resolve_rules"}
_NAMES: dict[str, Any] = {
    **{name: value for name in _RULE_NAMES if callable(value := getattr(rules, name))},
    **{each.__name__: each for each in (get_calendar, read_dates, market_open, market_close, date, timedelta)},
}


def is_expression(text: str) -> bool:
    return "(" in text or "{" in text


def as_code(text: str) -> str:
    """A flag's text as Python: an expression as it is, and a preset's name or an id as a string."""
    return text.strip() if is_expression(text) else repr(text)


def calendar_code(text: str, **options: object) -> str:
    """``JP``, ``NYSE & XLON`` or a ``get_calendar`` call as Python. ``options`` go to each id."""
    arguments = "".join(f", {name}={value!r}" for name, value in options.items() if value is not None)
    if is_expression(text) and arguments:
        raise ValueError(f"{text!r} is a finished calendar. Give its weekend, categories and beyond_data in that call.")
    if is_expression(text) or not (arguments or re.search("[&|]", text)):
        return as_code(text)
    parts = re.split(r"\s*([&|])\s*", text)
    return " ".join(part if part in ("&", "|") else f"get_calendar({part!r}{arguments})" for part in parts)


def evaluate(code: str) -> Any:
    try:
        return _value(_parse(code))
    except (TypeError, RecursionError) as error:
        raise ValueError(f"cannot read {code!r}: {error}.") from None


def names_in(code: str) -> Iterator[str]:
    """The names that ``code`` needs imported."""
    return (node.id for node in ast.walk(_parse(code)) if isinstance(node, ast.Name))


def _parse(code: str) -> ast.expr:
    if len(code) > _LONGEST:
        raise ValueError(f"an expression is over the limit of {_LONGEST:,} characters. Use a DAG file instead.")
    try:
        return ast.parse(code, mode="eval").body
    except (SyntaxError, MemoryError) as error:
        reason = getattr(error, "msg", "too deeply nested")
        raise ValueError(f"cannot read {code!r}: {reason}. Write it as in a DAG file, inside quotes.") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.BinOp(left, ast.BitAnd(), right):
            return _value(left) & _value(right)
        case ast.BinOp(left, ast.BitOr(), right):
            return _value(left) | _value(right)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, items):
            return _merged([(key and _value(key), item) for key, item in zip(keys, items, strict=True)])
        case ast.Attribute(ast.Name(name), member) if isinstance(enum := _NAMES.get(name), EnumType):
            if member not in enum.__members__:
                raise TypeError(f"{name} has only {', '.join(enum.__members__)}")
            return enum.__members__[member]
        case ast.Call(ast.Name(name), arguments, keywords):
            if name not in _NAMES:
                raise TypeError(f"there is no {name}(). There are {', '.join(sorted(filter(str.islower, _NAMES)))}")
            return _NAMES[name](*map(_value, arguments), **_merged([(each.arg, each.value) for each in keywords]))
        case ast.Name(name):
            raise TypeError(f"{name} needs quotes, as in {name!r}")
    raise TypeError(f"{ast.unparse(node)} is neither a plain value nor a call of a builder")


def _merged(pairs: list[tuple[Any, ast.expr]]) -> dict[Any, Any]:
    """Keys and their values. A key of None stands for ``**``."""
    keys = [key for key, _ in pairs if key is not None]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise TypeError(f"{repeated[0]} is given twice, and only one would count. Give it once")
    merged: dict[Any, Any] = {}
    for key, node in pairs:
        merged |= _value(node) if key is None else {key: _value(node)}
    return merged
