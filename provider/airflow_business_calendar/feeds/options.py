"""A feed's options: one declaration of each, and the checks of their values. ``Feed`` checks how they go together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import timedelta
from inspect import signature
from itertools import islice
from math import prod
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeVar, cast

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds.partition import Value
from airflow_business_calendar.validation import parse_duration

T = TypeVar("T")


class Option(NamedTuple):
    """One of ``Feed``'s arguments. The feed's identity, its stored form and the command line's flag follow from it."""

    topic: Literal["expected", "due", "counts", "store"]
    stored_as: Any
    """The type of its attribute. None if a deferred wait has it in its report or in its access to the store."""
    identifies: bool
    """Whether feeds that differ in it are two feeds. Those that differ only in their days or their patience are one."""
    flag: str | None = None
    """What its flag takes, such as ``DURATION``. None if it has no flag, or one that needs code of its own."""
    help: str = ""


OPTIONS = {
    "name": Option("expected", None, False),
    "key_pattern": Option("expected", str, True),  # or a Table, which is stored as an object
    "every": Option("expected", None, True, "PERIOD", "hour (default), day, week, month, or such as 15m"),
    "require": Option("expected", None, True),
    "expected_on": Option("expected", None, False, "ID", "the calendar on whose days the source delivers"),
    "rules": Option("expected", None, False),
    "base_day": Option("expected", None, False),
    "starts": Option("expected", None, False, "DATE", "the first day that has data"),
    "ends": Option("expected", None, False, "DATE", "the last day that has data"),
    "timezone": Option(
        "expected", str, True, "ZONE", "what a day is (default: UTC; for days or longer, --expected-on's)"
    ),
    "key_timezone": Option("expected", str, True, "ZONE", "the zone in which keys are named"),
    "hour_label": Option("expected", str, True, "{start,end}", "which end of its period a key is named after"),
    "dated_by": Option("expected", str, True, "{name,modified}", "what says which period a file belongs to"),
    "optional_hours": Option("expected", list[int], True, "HOURS", "hours that may be empty, such as 0-5,23"),
    "allow_missing": Option("expected", int, True, "N", "how many gaps are tolerated"),
    "arrival_delay": Option("due", timedelta, False, "DURATION", "the usual lag, such as 1h48m (default: 0)"),
    "buffer": Option("due", timedelta, False, "DURATION", "how much longer it may take (default: 1h)"),
    "due": Option("due", Due, False),
    "marker_pattern": Option("counts", str, True, "PATTERN", "once this marker exists"),
    "manifest": Option("counts", dict, True, "PATTERN", "once each file that this manifest lists is there"),
    "settle": Option("counts", timedelta, True, "DURATION", "once nothing has changed for so long (a folder: 10m)"),
    "min_files": Option("counts", int, True, "N", "once it has so many data files"),
    "min_bytes": Option("counts", int, True, "N", "once its files add up to this size (default: 1)"),
    "min_rows": Option("counts", int, True),
    "min_volume": Option("counts", float, True, "SHARE", "once it has this share of its usual bytes, such as 0.25"),
    "volume_calendar": Option("counts", Calendar, False, "ID", "whose holidays may be quiet (default: --expected-on)"),
    "track_changes": Option("counts", bool, False),
    "list_files": Option("counts", bool, False),
    "conn_id": Option("store", None, True, "ID", "an Airflow connection, in place of the machine's own credentials"),
    "store_options": Option("store", None, True),
}


class DefaultTimezone(str):
    """The keyword form's ``timezone`` when it is left out. It equals "UTC", and can be told from a chosen "UTC"."""


class _Rendered(str):
    """Text that only looks like a template."""


DEFAULT_TIMEZONE = DefaultTimezone("UTC")
ZERO = timedelta(0)

_LONGEST_DURATION = timedelta(days=366)
_MOST_LISTED_HOURS = 1000
_MOST_COMBINATIONS = 100_000
_LONGEST_TEXT = 200


def is_template(value: object) -> bool:
    """Whether this is text that a task has yet to render."""
    return isinstance(value, str) and not isinstance(value, _Rendered) and ("{{" in value or "{%" in value)


def as_rendered(value: T) -> T:
    """Mark text as final, so that braces in it are those of the keys themselves."""
    return cast("T", _Rendered(value)) if is_template(value) else value


def require_rendered(argument: str, text: str) -> None:
    if is_template(text):
        raise ValueError(
            f"{argument} {text!r} is a template, which only a task can render. "
            f"Outside one, give the text itself with feed.replace({argument}=...)."
        )


def as_name(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > _LONGEST_TEXT or not value.isprintable():
        raise ValueError(f"name is {value!r}. Give one line of up to {_LONGEST_TEXT} characters, such as 'web_logs'.")
    if "://" in value:
        raise ValueError(f"name is {value!r}, which looks like a pattern. Give the name first: Feed('logs', pattern).")
    return value.strip()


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


def as_record(value: object, kind: type[T], argument: str, example: str) -> T:
    """A ``kind``, or its arguments as YAML can hold them: a dict of them, or the first alone as text."""
    if isinstance(value, kind):
        return value
    make: Any = kind
    with suppress(TypeError):
        if isinstance(value, str | Mapping):
            return cast("T", make(value) if isinstance(value, str) else make(**value))
    raise ValueError(
        f"{argument} is {value!r}. Give a {kind.__name__}, such as {example}, or a dict of its arguments: "
        f"{', '.join(signature(kind).parameters)}."
    )


def as_share(value: object, argument: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{argument} is {value!r}. Give a share between 0 and 1, such as 0.25 for a quarter.")
    return float(value)


def as_hours(value: Iterable[int]) -> frozenset[int]:
    if isinstance(value, Iterable):
        hours = list(islice(value, _MOST_LISTED_HOURS + 1))
        if len(hours) <= _MOST_LISTED_HOURS and all(type(hour) is int and 0 <= hour <= 23 for hour in hours):
            return frozenset(hours)
    raise ValueError(f"optional_hours is {value!r}. Give a list of hours from 0 to 23, such as [2, 3] or range(6).")


def as_dimensions(require: object) -> dict[str, tuple[Value, ...]]:
    if not isinstance(require, Mapping):
        raise ValueError(f"require is {require!r}. Give each name its values, such as {{'region': ['us', 'eu']}}.")
    dimensions = {name: _as_values(name, values) for name, values in require.items()}
    if prod(map(len, dimensions.values())) > _MOST_COMBINATIONS:
        raise ValueError(f"require has more than the limit of {_MOST_COMBINATIONS:,} combinations. Split the feed.")
    return dimensions


def _as_values(name: object, given: object) -> tuple[Value, ...]:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"require has the name {name!r}. Give a word without braces, such as 'region'.")
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise ValueError(f"require[{name!r}] is {given!r}. Give a list of values, such as ['us', 'eu'] or range(16).")
    values = [_as_value(name, value) for value in islice(given, _MOST_COMBINATIONS + 1)]
    if not values:
        raise ValueError(f"require[{name!r}] is empty, so nothing would ever be checked. Give at least one value.")
    text, times = Counter(map(str, values)).most_common(1)[0]
    if times > 1:
        raise ValueError(f"require[{name!r}] has {text!r} {times} times. Give each value once.")
    # A set's order differs between processes.
    return tuple(sorted(values, key=lambda value: (len(str(value)), str(value))) if isinstance(given, Set) else values)


def _as_value(name: str, value: object) -> Value:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if is_template(value):
        raise ValueError(f"require[{name!r}] has {value!r}, but its values are not templated. Give the value itself.")
    if isinstance(value, str) and 0 < len(value) <= _LONGEST_TEXT:
        return str.__str__(value)  # an enum's member, as its plain text
    raise ValueError(
        f"require[{name!r}] has {value!r}. Give whole numbers, or text of 1 to {_LONGEST_TEXT} characters. "
        "In YAML, put text such as 'NO' in quotes."
    )
