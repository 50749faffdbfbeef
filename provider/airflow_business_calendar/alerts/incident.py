"""What an alert is about: a window with gaps, or a check that could not run. Their JSON is a stored format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple
from urllib.parse import quote

from airflow_business_calendar.clock import HOUR, Window, get_zone, local_date
from airflow_business_calendar.partitions import CompletenessReport, hour_ranges


class State(StrEnum):
    PRESENT = "present"
    PENDING = "pending"
    MISSING = "missing"
    UNFINISHED = "unfinished"
    """Missing, though it has files: they are too small, or still changing."""
    TOLERATED = "tolerated"
    """Absent, but the gate has passed without it."""


Hours = Mapping[datetime, State]

_AWAITED = (State.MISSING, State.UNFINISHED, State.PENDING)


class Gate(NamedTuple):
    """The task instance that made a check, and the address of its Airflow UI."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    base_url: str

    @property
    def url(self) -> str:
        dag, run, task = (quote(part, safe="") for part in (self.dag_id, self.run_id, self.task_id))
        mapped = f"/mapped/{self.map_index}" if self.map_index >= 0 else ""
        return f"{self.base_url.rstrip('/')}/dags/{dag}/runs/{run}/tasks/{task}{mapped}"


class Post(NamedTuple):
    """Where a message is, so that it can be edited and replied to."""

    channel_id: str
    ts: str


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A window that had too many missing hours, and the latest known state of each of its hours."""

    gate: Gate
    source: str
    marker: str | None = None
    window: Window
    hours: Hours
    checked_at: datetime
    due_after: timedelta
    nearby_keys: tuple[str, ...] = ()
    told: bool = False
    post: Post | None = None
    """None until it is told, and always with a webhook."""

    @classmethod
    def of(cls, gate: Gate, report: CompletenessReport) -> Incident:
        return cls(
            gate=gate,
            source=report.source,
            marker=report.marker,
            window=report.window,
            hours=_states(report),
            checked_at=report.checked_at,
            due_after=report.due_after,
            nearby_keys=report.nearby_keys,
        )

    @property
    def id(self) -> str:
        return window_id(self.window)

    @property
    def is_open(self) -> bool:
        return has_gaps(self.hours)

    def hours_in(self, *states: State) -> list[datetime]:
        return sorted(hour for hour, state in self.hours.items() if state in states)

    def by_day(self) -> dict[date, Hours]:
        """The hours, in order, under the day of the window on which each begins."""
        zone = get_zone(self.window.timezone)
        days: dict[date, dict[datetime, State]] = defaultdict(dict)
        for hour, state in sorted(self.hours.items()):
            days[local_date(max(hour, self.window.start), zone)][hour] = state
        return dict(days)

    def days_with_gaps(self) -> list[date]:
        return [day for day, hours in self.by_day().items() if has_gaps(hours)]

    def accounts_for(self, report: CompletenessReport) -> bool:
        """Whether the report is about this window, or about a part of it and shows no new gap."""
        if report.window == self.window:
            return True
        return covers(self.window, report.window) and all(self.hours.get(hour) in _AWAITED for hour in report.missing)

    def updated(self, report: CompletenessReport) -> Incident:
        """This incident with what a later check, of any window, found out about its hours."""
        found = _states(report)
        if report.window != self.window:
            found = {hour: state for hour, state in found.items() if hour in self.hours}
        no_longer_expected = {
            hour: State.TOLERATED
            for hour, state in self.hours.items()
            if state in _AWAITED and report.window.start < hour + HOUR and hour < report.window.end
        }
        if not (news := no_longer_expected | found):
            return self
        return replace(self, hours={**self.hours, **news}, checked_at=max(self.checked_at, report.checked_at))

    def to_json(self) -> dict[str, Any]:
        return {
            "gate": self.gate._asdict(),
            "source": self.source,
            "marker": self.marker,
            "window": _window_to_json(self.window),
            "hours": hours_to_json(self.hours),
            "checked_at": self.checked_at.isoformat(),
            "due_after_seconds": self.due_after.total_seconds(),
            "nearby_keys": list(self.nearby_keys),
            "told": self.told,
            "post": self.post and self.post._asdict(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Incident:
        return cls(
            gate=Gate(**data["gate"]),
            source=data["source"],
            marker=data["marker"],
            window=_window_from_json(data["window"]),
            hours=hours_from_json(data["hours"]),
            checked_at=datetime.fromisoformat(data["checked_at"]),
            due_after=timedelta(seconds=data["due_after_seconds"]),
            nearby_keys=tuple(data["nearby_keys"]),
            told=data["told"],
            post=data["post"] and Post(**data["post"]),
        )


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    """A check that could not run. Its reason is another system's text, so only a digest is kept."""

    gate: Gate
    source: str
    window: Window | None
    reason_digest: str
    told: bool = False
    post: Post | None = None

    def is_same_check(self, other: FailedCheck) -> bool:
        return (self.source, self.window) == (other.source, other.window)

    def is_left_unchecked_by(self, report: CompletenessReport, gate: Gate) -> bool:
        """Whether its data still needs a check after ``gate`` has made this report."""
        return not covers(report.window, self.window) if self.window else gate.run_id != self.gate.run_id

    def to_json(self) -> dict[str, Any]:
        return {
            "gate": self.gate._asdict(),
            "source": self.source,
            "window": self.window and _window_to_json(self.window),
            "reason_digest": self.reason_digest,
            "told": self.told,
            "post": self.post and self.post._asdict(),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> FailedCheck:
        return cls(
            gate=Gate(**data["gate"]),
            source=data["source"],
            window=data["window"] and _window_from_json(data["window"]),
            reason_digest=data["reason_digest"],
            told=data["told"],
            post=data["post"] and Post(**data["post"]),
        )


def has_gaps(hours: Hours) -> bool:
    return any(state in _AWAITED for state in hours.values())


def window_id(window: Window) -> str:
    return f"{window.start:%Y%m%dT%H%M%S}-{window.end:%Y%m%dT%H%M%S}"


def covers(outer: Window, inner: Window) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def hours_to_json(hours: Hours) -> dict[str, list[list[str]]]:
    """Ranges rather than single hours, so that a year stays small."""
    return {
        state.value: [[start.isoformat(), end.isoformat()] for start, end in ranges]
        for state in State
        if (ranges := hour_ranges(sorted(hour for hour in hours if hours[hour] is state), exact=True))
    }


def hours_from_json(data: Mapping[str, list[list[str]]]) -> Hours:
    hours: dict[datetime, State] = {}
    for state, ranges in data.items():
        for start, end in (map(datetime.fromisoformat, pair) for pair in ranges):
            hours |= {start + n * HOUR: State(state) for n in range((end - start) // HOUR)}
    return hours


def _states(report: CompletenessReport) -> dict[datetime, State]:
    states = dict.fromkeys(report.present, State.PRESENT) | dict.fromkeys(report.pending, State.PENDING)
    if report.complete:
        return states | dict.fromkeys(report.missing, State.TOLERATED)
    has_files = {*report.undersized, *dict(report.unsettled)}
    return states | {hour: State.UNFINISHED if hour in has_files else State.MISSING for hour in report.missing}


def _window_to_json(window: Window) -> dict[str, str]:
    return {"start": window.start.isoformat(), "end": window.end.isoformat(), "timezone": window.timezone}


def _window_from_json(data: Mapping[str, str]) -> Window:
    return Window(datetime.fromisoformat(data["start"]), datetime.fromisoformat(data["end"]), data["timezone"])
