"""What a check found, or why it could not run. Both have a versioned JSON form, which is a stored format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

from airflow_business_calendar.clock import DAY, HOUR, TICK, Window, get_zone, local_date, start_of_day, to_utc

FORMAT_VERSION = 1

_HOUR_FIELDS = ("expected", "present", "pending", "missing")


@dataclass(frozen=True, kw_only=True)
class CompletenessReport:
    """The state of every expected hour of ``window`` at ``checked_at``.

    Hours are their starts, in UTC and in order. Each expected hour is exactly one of present, pending and missing.
    """

    source: str
    marker: str | None = None
    window: Window
    checked_at: datetime
    deadline: datetime
    expected: tuple[datetime, ...]
    present: tuple[datetime, ...]
    pending: tuple[datetime, ...]
    missing: tuple[datetime, ...]
    nearby_keys: tuple[str, ...] = ()
    """When nothing matched the pattern: a few keys that do exist close to it."""
    due_after: timedelta = timedelta(0)
    """How long after its end an hour turns missing: the arrival delay plus the buffer."""
    allow_missing: int = 0
    unsettled: tuple[tuple[datetime, datetime], ...] = ()
    """The hours whose files are too new to count, each with the time at which they will have settled."""
    undersized: tuple[datetime, ...] = ()
    """The hours whose files are too small to count."""

    @property
    def complete(self) -> bool:
        """Whether the gate would pass: nothing is pending, and no more is missing than is allowed."""
        return not self.pending and len(self.missing) <= self.allow_missing

    def due_at(self, hour: datetime) -> datetime:
        """When the hour that starts at ``hour`` turns from pending to missing."""
        return to_utc(hour) + HOUR + self.due_after

    @cached_property
    def days(self) -> dict[date, CompletenessReport]:
        """A report for each day of the window. An hour that straddles midnight counts for both of its days."""
        zone = get_zone(self.window.timezone)
        hours: dict[date, dict[str, list[datetime]]] = defaultdict(lambda: defaultdict(list))
        for name in (*_HOUR_FIELDS, "undersized"):
            for hour in getattr(self, name):
                for day in {local_date(hour, zone), local_date(hour + HOUR - TICK, zone)}:
                    hours[day][name].append(hour)
        settles_at = dict(self.unsettled)
        return {day: self._of_day(day, hours[day], settles_at) for day in self.window.days}

    def _of_day(
        self, day: date, hours: Mapping[str, list[datetime]], settles_at: Mapping[datetime, datetime]
    ) -> CompletenessReport:
        zone = get_zone(self.window.timezone)
        start = max(self.window.start, start_of_day(day, zone))
        end = min(self.window.end, start_of_day(day + DAY, zone))
        expected, present, pending, missing = (tuple(hours[name]) for name in _HOUR_FIELDS)
        unsettled = tuple((hour, settles_at[hour]) for hour in expected if hour in settles_at)
        if not expected:
            deadline = end
        elif unsettled or expected[-1] == self.expected[-1]:
            deadline = self.deadline
        else:
            deadline = self.due_at(expected[-1])
        return replace(
            self,
            window=Window(start, end, self.window.timezone),
            deadline=deadline,
            expected=expected,
            present=present,
            pending=pending,
            missing=missing,
            unsettled=unsettled,
            undersized=tuple(hours["undersized"]),
        )

    def __str__(self) -> str:
        days = self.window.days
        span = str(days[0]) if len(days) == 1 else f"{days[0]} to {days[-1]}"
        parts = [f"{len(self.present)} of {len(self.expected)} hours present for {span} in {self.source}"]
        states = {
            "missing": self.missing,
            "pending": self.pending,
            "files still changing for": tuple(dict(self.unsettled)),
            "files too small for": self.undersized,
        }
        parts += [f"{state} {_describe(hours)}" for state, hours in states.items() if hours]
        if self.nearby_keys:
            pattern = f"the marker pattern {self.marker}" if self.marker else "the pattern"
            keys = ", ".join(map(repr, self.nearby_keys))
            parts.append(f"nothing matched, so compare {pattern} with these keys: {keys}")
        return "; ".join(parts)

    def to_json(self) -> dict[str, Any]:
        """The report as plain JSON values."""
        return {
            "version": FORMAT_VERSION,
            "complete": self.complete,
            "source": self.source,
            "marker": self.marker,
            "window": window_to_json(self.window),
            "checked_at": self.checked_at.isoformat(),
            "deadline": self.deadline.isoformat(),
            **{name: [hour.isoformat() for hour in getattr(self, name)] for name in _HOUR_FIELDS},
            "days": {
                day.isoformat(): {"complete": part.complete} | {name: len(getattr(part, name)) for name in _HOUR_FIELDS}
                for day, part in self.days.items()
            },
            "nearby_keys": list(self.nearby_keys),
            "due_after_seconds": self.due_after.total_seconds(),
            "allow_missing": self.allow_missing,
            "unsettled": [[hour.isoformat(), settles_at.isoformat()] for hour, settles_at in self.unsettled],
            "undersized": [hour.isoformat() for hour in self.undersized],
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> CompletenessReport:
        """The report that ``to_json`` wrote. The record of a check that could not run raises its error."""
        require_known_version(data, "completeness report")
        if "error" in data:
            raise PartitionCheckError.from_json(data)
        expected, present, pending, missing = (tuple(map(datetime.fromisoformat, data[name])) for name in _HOUR_FIELDS)
        return cls(
            source=data["source"],
            marker=data["marker"],
            window=window_from_json(data["window"]),
            checked_at=datetime.fromisoformat(data["checked_at"]),
            deadline=datetime.fromisoformat(data["deadline"]),
            expected=expected,
            present=present,
            pending=pending,
            missing=missing,
            nearby_keys=tuple(data["nearby_keys"]),
            due_after=timedelta(seconds=data["due_after_seconds"]),
            allow_missing=data["allow_missing"],
            unsettled=tuple(
                (datetime.fromisoformat(hour), datetime.fromisoformat(at)) for hour, at in data["unsettled"]
            ),
            undersized=tuple(map(datetime.fromisoformat, data["undersized"])),
        )


class PartitionCheckError(Exception):
    """The check could not run, so nothing is known about the data. ``transient`` says that asking again may help."""

    def __init__(self, source: str, window: Window | None, reason: str, transient: bool = False) -> None:
        super().__init__(source, window, reason, transient)
        self.source = source
        self.window = window
        self.reason = reason
        self.transient = transient

    def __str__(self) -> str:
        return f"could not check {self.source}: {self.reason}"

    def to_json(self) -> dict[str, Any]:
        """What is stored in place of a report."""
        return {
            "version": FORMAT_VERSION,
            "complete": False,
            "error": self.reason,
            "source": self.source,
            "window": window_to_json(self.window) if self.window else None,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PartitionCheckError:
        """The error that ``to_json`` wrote."""
        require_known_version(data, "record of a failed check")
        return cls(data["source"], window_from_json(data["window"]) if data["window"] else None, data["error"])


def window_to_json(window: Window) -> dict[str, Any]:
    return {
        "start": window.start.isoformat(),
        "end": window.end.isoformat(),
        "timezone": window.timezone,
        "days": [day.isoformat() for day in window.days],
    }


def window_from_json(data: Mapping[str, Any]) -> Window:
    return Window(datetime.fromisoformat(data["start"]), datetime.fromisoformat(data["end"]), data["timezone"])


def require_known_version(data: Mapping[str, Any], what: str) -> None:
    if data.get("version") != FORMAT_VERSION:
        raise ValueError(
            f"this {what} has format version {data.get('version')!r}, and this release reads {FORMAT_VERSION}. "
            "Install the same release of airflow-provider-business-calendar in every Airflow component."
        )


def hour_ranges(hours: Iterable[datetime], *, exact: bool = False) -> list[tuple[datetime, datetime]]:
    """Hour starts, in order, merged into ``(start, end)`` ranges of consecutive hours.

    A clock change of half an hour makes two hours overlap. ``exact`` keeps those apart, so the starts can be rebuilt.
    """
    ranges: list[tuple[datetime, datetime]] = []
    for hour in hours:
        joins = ranges and (ranges[-1][1] == hour if exact else ranges[-1][1] >= hour)
        start = ranges.pop()[0] if joins else hour
        ranges.append((start, hour + HOUR))
    return ranges


def _describe(hours: Iterable[datetime], limit: int = 6) -> str:
    ranges = hour_ranges(hours)
    shown = [
        f"{start:%Y-%m-%d %H:%M} to {end:{'%H:%M' if end.date() == start.date() else '%Y-%m-%d %H:%M'}}"
        for start, end in ranges[:limit]
    ]
    return ", ".join(shown) + " UTC" + (f" and {len(ranges) - limit} more ranges" if len(ranges) > limit else "")
