"""Rules, calendars and times written as in a DAG file. They are read, never run: only the builders can be called."""

from __future__ import annotations

import re
from typing import Any

from airflow_business_calendar import expressions
from airflow_business_calendar.expressions import is_expression, names_in
from airflow_business_calendar.rules.presets import NAMES_IN_TEXT
from airflow_business_calendar.schedule import market_close, market_open

__all__ = ["as_code", "calendar_code", "evaluate", "is_expression", "names_in"]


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
    return expressions.evaluate(code, NAMES_IN_TEXT | {"market_open": market_open, "market_close": market_close})
