"""The flags that several commands share, and readers of one flag's text. ``--help`` loads this, so it stays light."""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from airflow_business_calendar.clock import as_date, as_instant
from airflow_business_calendar.validation import parse_duration

_When = TypeVar("_When", bound=date)

_YEARS = range(1900, 3000)


def add_day_range(group: _ArgumentGroup, noun: str) -> None:
    group.add_argument("--from", dest="first", type=day, metavar="DATE", help=f"from this {noun}")
    group.add_argument("--to", dest="last", type=day, metavar="DATE", help=f"up to and including this {noun}")


def add_dag_paths(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="DAG files, or folders of them")


def add_rule_flags(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--rule",
        "--rules",
        dest="rules",
        action="append",
        metavar="RULE",
        help="a preset, or a builder as in a DAG file: 'nth_business_day(5)'; repeat it for several",
    )
    group.add_argument("--base-day", type=int, metavar="N", help="the day on which a business month opens")


def refuse_flags(args: Namespace, names: Iterable[str], reason: str, way_out: str) -> None:
    """Raise if any of these flags was given."""
    if given := [name for name in names if getattr(args, name) is not None]:
        raise ValueError(f"{reason}, so --{given[0].replace('_', '-')} would have no effect. {way_out}")


def duration(text: str) -> timedelta:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def day(text: str) -> date:
    try:
        return _plausible(as_date(text, "it"))
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def month(text: str) -> date:
    """The first day of the month ``YYYY-MM``."""
    try:
        return _plausible(as_date(f"{text}-01", "it"))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a month. Write it as YYYY-MM, such as 2026-09.") from None


def instant(text: str) -> datetime:
    try:
        return _plausible(as_instant(text, "it"))
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} names no instant. Give a date, a time and an offset, as in 2026-04-03T09:00+02:00 or "
            "2026-04-03T07:00Z."
        ) from None


def _plausible(value: _When) -> _When:
    if value.year not in _YEARS:
        raise ArgumentTypeError(f"the year {value.year} is outside {_YEARS[0]} to {_YEARS[-1]}. Is it a typo?")
    return value


def number_up_to(most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most:,}.")
        return int(text)

    return number


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def hours(text: str) -> list[int]:
    """``0-5,23``. A range includes both ends, and may pass midnight."""
    found: list[int] = []
    for word in words(text):
        match = re.fullmatch(r"([01]?\d|2[0-3])(?:-([01]?\d|2[0-3]))?", word)
        if match is None:
            raise ArgumentTypeError(f"{word!r} is not an hour from 0 to 23, or a range of them. Write it like 0-5,23.")
        first, last = int(match[1]), int(match[2] or match[1])
        found += [(first + n) % 24 for n in range((last - first) % 24 + 1)]
    return found


def dimension(text: str) -> tuple[str, list[str] | range]:
    """``region=us,eu``, or ``shard=0..99``, which includes both ends."""
    name, _, listed = text.partition("=")
    if match := re.fullmatch(r"(0|[1-9][0-9]{0,8})\.\.([1-9][0-9]{0,8})", listed.strip()):
        return name.strip(), range(int(match[1]), int(match[2]) + 1)
    if not words(listed) or re.search(r"[0-9]\.\.[0-9]", listed):
        raise ArgumentTypeError(
            f"{text!r} is not a dimension. Write it like region=us,eu or shard=0..99. The pattern pads: {{shard:03}}."
        )
    return name.strip(), words(listed)


def setting(text: str) -> tuple[str, object]:
    """``region_name=eu-west-1``. A value such as ``2222``, ``true`` or ``{"a": 1}`` is read as JSON."""
    name, equals, value = text.partition("=")
    if not equals:  # The text may be a secret, so it is not repeated.
        raise ArgumentTypeError("give a name and a value, as in region_name=eu-west-1.")
    try:
        return name.strip(), json.loads(value)
    except ValueError:
        return name.strip(), value
