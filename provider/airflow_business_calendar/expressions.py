"""Reads text such as ``nth_business_day(3)``. It is parsed, never evaluated: only the given names can be called."""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from datetime import date
from enum import EnumType
from typing import Any

MAX_LENGTH = 100_000
MAX_DEPTH = 50


def is_expression(text: str) -> bool:
    """Whether ``text`` holds a call or a dict, and so is more than a name."""
    return "(" in text or "{" in text


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    """The value of ``text``: plain values, lists, dicts, ``&``, ``|``, and the calls and enum members of ``names``."""
    tree = _parse(text)
    try:
        return _value(tree, names)
    except (TypeError, OverflowError) as error:
        raise ValueError(f"cannot read {_quoted(text)}: {error}.") from None


def call_text(name: str, /, *arguments: object, **keywords: object) -> str:
    """A call as a DAG file would have it, and as ``evaluate`` reads it. Keywords that are None are left out."""
    named = [f"{keyword}={as_text(value)}" for keyword, value in keywords.items() if value is not None]
    return f"{name}({', '.join([*map(as_text, arguments), *named])})"


def as_text(value: Any) -> str:
    """A value as a DAG file would have it."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_text, value))}]"
    if is_dataclass(value) and not isinstance(value, type):
        return call_text(type(value).__name__, **asdict(value))
    return json.dumps(str(value)) if isinstance(value, str | date) else repr(value)


def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression is over the limit of {MAX_LENGTH:,} characters. Use a DAG file instead.")
    too_deep = f"{_quoted(text)} is too deeply nested: the limit is {MAX_DEPTH} levels. Use a DAG file instead."
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (MemoryError, RecursionError):
        raise ValueError(too_deep) from None
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", str(error))
        if "too many nested" in reason:
            raise ValueError(too_deep) from None
        raise ValueError(f"cannot read {_quoted(text)}: {reason}. Write it as in a DAG file, inside quotes.") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise ValueError(too_deep)
    return tree


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, names)
        case ast.BinOp(left, ast.BitAnd(), right):
            return _value(left, names) & _value(right, names)
        case ast.BinOp(left, ast.BitOr(), right):
            return _value(left, names) | _value(right, names)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item, names) for item in items]
        case ast.Dict(keys, items):
            return _merged([(key and _value(key, names), item) for key, item in zip(keys, items, strict=True)], names)
        case ast.Attribute(ast.Name(name), member) if isinstance(enum := names.get(name), EnumType):
            if member not in enum.__members__:
                raise TypeError(f"{name} has only {', '.join(enum.__members__)}")
            return enum.__members__[member]
        case ast.Call(ast.Name(name), arguments, keywords):
            if name not in names:
                raise TypeError(f"there is no {name}(). There are {', '.join(sorted(filter(str.islower, names)))}")
            positional = [_value(argument, names) for argument in arguments]
            return names[name](*positional, **_merged([(each.arg, each.value) for each in keywords], names))
        case ast.Name("true" | "false" as name):
            raise TypeError(f"{name} needs a capital, as in {name.title()}")
        case ast.Name(name):
            raise TypeError(f"{name} needs quotes, as in {name!r}")
    raise TypeError(f"{_quoted(ast.unparse(node))} is neither a plain value nor a call of a builder")


def _merged(pairs: list[tuple[Any, ast.expr]], names: Mapping[str, Any]) -> dict[Any, Any]:
    """Keys and their values. A key of None stands for ``**``."""
    merged: dict[Any, Any] = {}
    written = set()
    for key, node in pairs:
        if key is None:
            merged |= _value(node, names)
        elif key in written:
            raise TypeError(f"{key} is given twice, and only one would count. Give it once")
        else:
            written.add(key)
            merged[key] = _value(node, names)
    return merged


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 200 else f"{text[:200]}...")
