"""What to look for: a source's patterns and options, validated once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from airflow_business_calendar.clock import HOUR, get_zone, zone_name
from airflow_business_calendar.partitions.pattern import KeyPattern, is_data

if TYPE_CHECKING:
    from airflow_business_calendar.calendars import Calendar
    from airflow_business_calendar.rules import SelectedDays

ZERO = timedelta(0)
_LONGEST_DURATION = timedelta(days=366)
_MOST_LISTED_HOURS = 1000
_MARKER_EXAMPLE = "s3://exports/events/%Y/%m/%d/%H/_SUCCESS"
_DURATIONS = ("arrival_delay", "buffer", "settle")


@dataclass(frozen=True, kw_only=True)
class PartitionSpec:
    """An hourly source, and when one of its hours counts. Make one with ``PartitionSpec.of``."""

    pattern: KeyPattern
    marker: KeyPattern | None
    timezone: str
    key_timezone: str
    hour_label: str
    arrival_delay: timedelta
    buffer: timedelta
    settle: timedelta
    min_bytes: int
    optional_hours: frozenset[int]
    allow_missing: int
    delivery_days: SelectedDays[Calendar] | None

    @classmethod
    def of(
        cls,
        key_pattern: str,
        *,
        bucket_name: str | None = None,
        marker_pattern: str | None = None,
        timezone: str | tzinfo = "UTC",
        key_timezone: str | tzinfo | None = None,
        hour_label: Literal["start", "end"] = "start",
        arrival_delay: timedelta = ZERO,
        buffer: timedelta = HOUR,
        settle: timedelta | None = None,
        min_bytes: int | None = None,
        optional_hours: Iterable[int] | None = None,
        allow_missing: int = 0,
        expected_on: str | Calendar | None = None,
        rules: Any = None,
        base_day: int = 1,
    ) -> PartitionSpec:
        """The sensor's arguments of the same names, checked."""
        pattern = _data_pattern(key_pattern, bucket_name)
        return cls(
            pattern=pattern,
            marker=None if marker_pattern in (None, "") else _marker_pattern(marker_pattern, pattern),
            timezone=zone_name(timezone),
            key_timezone=_key_timezone(key_timezone, zone_name(timezone)),
            hour_label=as_choice(hour_label, ("start", "end"), "hour_label"),
            arrival_delay=as_duration(arrival_delay, "arrival_delay"),
            buffer=as_duration(buffer, "buffer"),
            settle=ZERO if settle is None else as_duration(settle, "settle"),
            min_bytes=0 if min_bytes is None else _as_count(min_bytes, "min_bytes"),
            optional_hours=frozenset() if optional_hours is None else _as_hours(optional_hours),
            allow_missing=_as_count(allow_missing, "allow_missing"),
            delivery_days=_delivery_days(expected_on, rules, base_day),
        )

    @property
    def source(self) -> str:
        return str(self.pattern)

    def key_time(self, hour: datetime) -> datetime:
        """The time that the keys of the hour starting at ``hour`` are named after."""
        return (hour + HOUR if self.hour_label == "end" else hour).astimezone(get_zone(self.key_timezone))

    def ready_at(self, hour: datetime) -> datetime:
        """The earliest that an hour can be present. Without a marker, more files may come until the delay is over."""
        return hour + HOUR + (ZERO if self.marker else self.arrival_delay)

    def is_optional(self, hour: datetime) -> bool:
        return bool(self.optional_hours) and hour.astimezone(get_zone(self.timezone)).hour in self.optional_hours

    def to_json(self) -> dict[str, Any]:
        """All that it takes to look again. The delivery days are left out: a report already lists their hours."""
        return {
            "bucket_name": self.pattern.bucket,
            "key_pattern": self.pattern.text,
            "marker": {"bucket_name": self.marker.bucket, "pattern": self.marker.text} if self.marker else None,
            "timezone": self.timezone,
            "key_timezone": self.key_timezone,
            "hour_label": self.hour_label,
            **{f"{name}_seconds": getattr(self, name).total_seconds() for name in _DURATIONS},
            "min_bytes": self.min_bytes,
            "optional_hours": sorted(self.optional_hours),
            "allow_missing": self.allow_missing,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PartitionSpec:
        arrival_delay, buffer, settle = (timedelta(seconds=data[f"{name}_seconds"]) for name in _DURATIONS)
        return cls(
            pattern=KeyPattern(data["bucket_name"], data["key_pattern"]),
            marker=KeyPattern(marker["bucket_name"], marker["pattern"]) if (marker := data["marker"]) else None,
            timezone=data["timezone"],
            key_timezone=data["key_timezone"],
            hour_label=data["hour_label"],
            arrival_delay=arrival_delay,
            buffer=buffer,
            settle=settle,
            min_bytes=data["min_bytes"],
            optional_hours=frozenset(data["optional_hours"]),
            allow_missing=data["allow_missing"],
            delivery_days=None,
        )


def as_duration(value: object, argument: str) -> timedelta:
    if not isinstance(value, timedelta):
        raise ValueError(f"{argument} is {value!r}, which has no unit. Give a timedelta, such as timedelta(hours=1).")
    if not 0 <= value.total_seconds() <= _LONGEST_DURATION.total_seconds():
        raise ValueError(f"{argument} is {value}. Give a duration from zero to {_LONGEST_DURATION.days} days.")
    return timedelta(seconds=value.total_seconds())  # pendulum's subclass stays out


def as_choice(value: object, choices: tuple[str, ...], argument: str) -> str:
    if value not in choices:
        raise ValueError(f"{argument} is {value!r}. Give one of {', '.join(map(repr, choices))}.")
    return str(value)


def _as_count(value: object, argument: str) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"{argument} is {value!r}. Give a whole number, 0 or more.")
    return value


def _as_hours(value: Iterable[int]) -> frozenset[int]:
    if isinstance(value, Iterable):
        hours = list(islice(value, _MOST_LISTED_HOURS + 1))
        if len(hours) <= _MOST_LISTED_HOURS and all(type(hour) is int and 0 <= hour <= 23 for hour in hours):
            return frozenset(hours)
    raise ValueError(f"optional_hours is {value!r}. Give a list of hours from 0 to 23, such as [2, 3] or range(6).")


def _data_pattern(key_pattern: str, bucket_name: str | None) -> KeyPattern:
    pattern = KeyPattern.parse(key_pattern, bucket_name or None, "key_pattern")
    if bucket_name and bucket_name != pattern.bucket:
        raise ValueError(f"bucket_name is {bucket_name!r}, but key_pattern names {pattern.bucket!r}. Give only one.")
    if not is_data(pattern.example()):
        raise ValueError(
            f"key_pattern {key_pattern!r} matches only markers or staging files, which are never data. "
            "Point it at the data files, and give a completion marker such as _SUCCESS as marker_pattern=."
        )
    return pattern


def _marker_pattern(marker_pattern: object, data: KeyPattern) -> KeyPattern:
    marker = KeyPattern.parse(marker_pattern, data.bucket, "marker_pattern", example=_MARKER_EXAMPLE)
    if marker.label_of(marker.example()) is None:
        problem = "matches only folder markers or staging files, which never count"
    elif marker.bucket == data.bucket and marker.label_of(data.example()):
        problem = "matches the data files too, so an hour would count as finished at its first file"
    else:
        return marker
    raise ValueError(f"marker_pattern {marker_pattern!r} {problem}. Name the marker itself, like {_MARKER_EXAMPLE!r}.")


def _key_timezone(key_timezone: str | tzinfo | None, timezone: str) -> str:
    if key_timezone is not None:
        return zone_name(key_timezone)
    if timezone not in ("UTC", "Etc/UTC"):
        raise ValueError(
            f"timezone is {timezone!r}, which says what a day is, but not how the keys are named. "
            f"Add key_timezone='UTC' or key_timezone={timezone!r}."
        )
    return "UTC"


def _delivery_days(expected_on: str | Calendar | None, rules: Any, base_day: int) -> SelectedDays[Calendar] | None:
    if expected_on is None:
        if rules is not None or base_day != 1:
            raise ValueError("rules and base_day select days of a calendar. Name it with expected_on=, such as 'US'.")
        return None
    from airflow_business_calendar.calendars import as_calendar
    from airflow_business_calendar.rules import select_days

    days = select_days(as_calendar(expected_on), rules, base_day)
    days.validate()
    return days
