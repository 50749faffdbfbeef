"""Checks of one argument each. ``argument`` names the value in the error. Dates and zones are in ``clock``."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import TypeVar, cast

T = TypeVar("T")
_Choice = TypeVar("_Choice", bound=str)

_LONGEST_DURATION = timedelta(days=366)
_DURATION = re.compile(r"(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,7})m(?:in)?)?(?:(\d{1,9})s)?")


def as_choice(value: object, choices: Iterable[_Choice], argument: str) -> _Choice:
    """One of ``choices``, which may be an enum, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.strip().lower() == choice:
            return choice
    raise ValueError(f"{argument} is {value!r}. Give one of {', '.join(repr(str(choice)) for choice in choices)}.")


def as_flag(value: object, argument: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{argument} is {value!r}. Give True or False.")
    return value


def as_int(value: object, argument: str, lowest: int, highest: int, hint: str = "") -> int:
    """A whole number within inclusive limits. ``True`` and ``5.0`` are refused as likely mistakes."""
    if hasattr(value, "__index__") and not isinstance(value, bool):
        number = operator.index(value)
        if lowest <= number <= highest:
            return number
    raise ValueError(f"{argument} is {value!r}. Give a whole number from {lowest} to {highest}{hint}.")


def as_count(value: object, argument: str) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"{argument} is {value!r}. Give a whole number, 0 or more.")
    return value


def as_duration(value: object, argument: str) -> timedelta:
    if isinstance(value, str) or (type(value) is int and not value):  # Zero needs no unit.
        try:
            value = parse_duration(str(value))
        except ValueError as error:
            raise ValueError(f"{argument}: {error}") from None
    if not isinstance(value, timedelta):
        raise ValueError(f"{argument} is {value!r}, which has no unit. Give a timedelta, or text such as '1h48m'.")
    if not 0 <= value.total_seconds() <= _LONGEST_DURATION.total_seconds():
        raise ValueError(f"{argument} is {value}. Give a duration from zero to {_LONGEST_DURATION.days} days.")
    return timedelta(seconds=value.total_seconds())  # pendulum's subclass stays out


def parse_duration(text: str) -> timedelta:
    """``1h48m``, ``30s``, ``2d`` or ``0``."""
    compact = text.replace(" ", "").lower()
    if not compact or not (match := _DURATION.fullmatch("0s" if compact == "0" else compact)):
        raise ValueError(f"{text!r} is not a duration. Give units, as in 1h48m, 90m, 30s or 2d.")
    days, hours, minutes, seconds = (int(amount or 0) for amount in match.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


class _Rendered(str):
    """Text that only looks like a template."""


def is_template(value: object) -> bool:
    """Whether this is text that a task has yet to render."""
    return isinstance(value, str) and not isinstance(value, _Rendered) and ("{{" in value or "{%" in value)


def as_rendered(value: T) -> T:
    """Mark text as final, so that braces in it are those of the keys themselves."""
    return cast("T", _Rendered(value)) if is_template(value) else value
