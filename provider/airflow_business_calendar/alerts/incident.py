"""An incident: a feed's gaps or failed checks, the tasks that met them, and who has been notified.

Its JSON is a stored format.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote

from airflow_business_calendar.alerts.periods import Period, periods_from_json, periods_to_json
from airflow_business_calendar.clock import Window, get_zone, local_date
from airflow_business_calendar.feeds.formats import window_from_json

KEEP_OPEN_FOR = timedelta(days=90)
# Long enough for a monthly DAG to send the all-clear that it owes.
KEEP_RESOLVED_FOR = timedelta(days=35)


class TaskRef(NamedTuple):
    """The task instance that made a check, and the address of its Airflow UI."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    base_url: str
    try_number: int | None = None

    @property
    def gate(self) -> tuple[str, str, int]:
        """What is the same in every run."""
        return self.dag_id, self.task_id, self.map_index

    @property
    def instance(self) -> tuple[str, str, int, str]:
        """What is the same in every try."""
        return *self.gate, self.run_id

    @property
    def url(self) -> str:
        dag, run, task = (quote(part, safe="") for part in (self.dag_id, self.run_id, self.task_id))
        mapped = f"/mapped/{self.map_index}" if self.map_index >= 0 else ""
        return f"{self.base_url.rstrip('/')}/dags/{dag}/runs/{run}/tasks/{task}{mapped}"


class MessageRef(NamedTuple):
    """Where a message is, so that it can be edited and replied to."""

    channel_id: str
    message_id: str


class FeedRef(NamedTuple):
    """As much of a feed as it takes to recognise it and to speak of it."""

    id: str | None
    """``Feed.identity``. None where a check failed before the feed was known."""
    name: str | None
    source: str
    marker: str | None = None
    every: str = "hour"
    """``hour``, ``day``, ``month``, or ``interval`` for any other part of a day."""
    unit: str = "hours"
    combinations: int = 1


@dataclass(frozen=True)
class Waiter:
    """A task instance that met the incident."""

    task: TaskRef
    window: Window | None
    has_passed: bool = False
    has_other_feed: bool = False
    """Its gate has been changed since, and the changed one can check."""


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """How much one recipient has been told."""

    notified: bool = False
    message: MessageRef | None = None
    """None until it is notified, and always where messages cannot be edited."""
    revision: str = ""
    """The incident's ``revision`` as of the latest event."""
    topics: tuple[str, ...] = ()
    """The incident's ``topics`` that it has heard of."""
    unconfirmed_copies: int = 0
    """How many copies of the event now due may have arrived, with no answer to say so."""
    may_have_pinged: bool = False
    given_up_at: datetime | None = None
    """When the last unconfirmed copy of the opening was sent."""
    has_all_clear: bool = False


@dataclass(frozen=True, kw_only=True)
class WorkingCheck:
    """The check that ended an incident of failed checks."""

    window: Window
    present: int
    expected: int
    complete: bool


@dataclass(frozen=True, kw_only=True)
class Incident:
    key: str
    feed_ref: FeedRef
    backfill: str | None = None
    """The backfill to which it belongs, if any."""
    opened_at: datetime
    pinged_at: datetime | None = None
    checked_at: datetime
    updated_at: datetime = field(compare=False)
    """By the wall clock, for sweeping. The other times are those of checks."""
    is_open: bool = True
    waiters: tuple[Waiter, ...] = ()
    deliveries: Mapping[str, Delivery] = field(default_factory=dict)

    # For a gap:
    windows: tuple[Window, ...] = ()
    periods: tuple[Period, ...] = ()
    nearby_keys: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    report: Mapping[str, Any] | None = field(default=None, compare=False)
    """The latest report's JSON, for a channel that passes it on, until that has been sent."""

    # For failed checks:
    is_failed_check: bool = False
    reasons: tuple[str, ...] = ()
    failed_at: datetime | None = None
    """The time of the latest failure, where it is known."""
    working_check: WorkingCheck | None = None
    ends_quietly: bool = False
    """Its end is worth an edit but no message, since another message says it all."""

    @property
    def feed(self) -> str | None:
        return self.feed_ref.name

    @property
    def feed_id(self) -> str | None:
        return self.feed_ref.id

    @property
    def source(self) -> str:
        return self.feed_ref.source

    @property
    def waiting(self) -> tuple[Waiter, ...]:
        return tuple(waiter for waiter in self.waiters if not waiter.has_passed)

    @property
    def expires_at(self) -> datetime:
        return self.updated_at + (KEEP_OPEN_FOR if self.is_open else KEEP_RESOLVED_FOR)

    @cached_property
    def periods_by_day(self) -> dict[date, list[Period]]:
        """The periods, in order, under the day of the window on which each begins."""
        days: dict[date, list[Period]] = defaultdict(list)
        if self.windows:
            first, zone = self.windows[0].start, get_zone(self.windows[0].timezone)
            for period in self.periods:
                days[local_date(max(period.start, first), zone)].append(period)
        return dict(days)

    @property
    def days(self) -> tuple[date, ...]:
        """The days that have a gap, or could not be checked. Once it is resolved, all days that it was about."""
        if self.is_failed_check:
            return tuple(sorted({day for waiter in self.waiters if waiter.window for day in waiter.window.days}))
        if not self.is_open:
            return tuple(self.periods_by_day)
        return tuple(day for day, periods in self.periods_by_day.items() if any(it.is_awaited for it in periods))

    @property
    def topics(self) -> tuple[str, ...]:
        """The days and reasons of which everyone must hear, even where a message cannot be edited."""
        return (*map(str, self.days), *self.reasons)

    @cached_property
    def revision(self) -> str:
        """Changes whenever the incident's message would say something else."""
        periods = [(period.start.timestamp(), period.state, period.absent, period.values) for period in self.periods]
        gates = sorted({waiter.task.gate for waiter in self.waiting})
        return digest(periods, gates, self.topics)

    def with_delivery(self, recipient: str, delivery: Delivery) -> Incident:
        return replace(self, deliveries={**self.deliveries, recipient: delivery})

    def to_json(self) -> dict[str, Any]:
        check = self.working_check
        return {
            "key": self.key,
            "feed": self.feed_ref._asdict(),
            "backfill": self.backfill,
            "opened_at": self.opened_at.isoformat(),
            "pinged_at": instant_to_json(self.pinged_at),
            "checked_at": self.checked_at.isoformat(),
            "updated_at": self.updated_at.isoformat(),
            "is_open": self.is_open,
            "waiters": [_waiter_to_json(waiter) for waiter in self.waiters],
            "deliveries": {name: _delivery_to_json(delivery) for name, delivery in self.deliveries.items()},
            "windows": [window_to_json(window) for window in self.windows],
            "periods": periods_to_json(self.periods),
            "nearby_keys": list(self.nearby_keys),
            "warnings": list(self.warnings),
            "report": self.report,
            "is_failed_check": self.is_failed_check,
            "reasons": list(self.reasons),
            "failed_at": instant_to_json(self.failed_at),
            "working_check": check and vars(check) | {"window": window_to_json(check.window)},
            "ends_quietly": self.ends_quietly,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Incident:
        check = data["working_check"]
        return cls(
            key=data["key"],
            feed_ref=FeedRef(**data["feed"]),
            backfill=data["backfill"],
            opened_at=datetime.fromisoformat(data["opened_at"]),
            pinged_at=instant_from_json(data["pinged_at"]),
            checked_at=datetime.fromisoformat(data["checked_at"]),
            updated_at=datetime.fromisoformat(data["updated_at"]),
            is_open=data["is_open"],
            waiters=tuple(map(_waiter_from_json, data["waiters"])),
            deliveries={name: _delivery_from_json(delivery) for name, delivery in data["deliveries"].items()},
            windows=tuple(map(window_from_json, data["windows"])),
            periods=periods_from_json(data["periods"]),
            nearby_keys=tuple(data["nearby_keys"]),
            warnings=tuple(data["warnings"]),
            report=data["report"],
            is_failed_check=data["is_failed_check"],
            reasons=tuple(data["reasons"]),
            failed_at=instant_from_json(data["failed_at"]),
            working_check=check and WorkingCheck(**check | {"window": window_from_json(check["window"])}),
            ends_quietly=data["ends_quietly"],
        )


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:20]


def incident_key(*parts: object) -> str:
    # The prefix keeps a template that renders to native types from reading the digits as a number.
    return f"gap-{digest(*parts)}"


def covers(outer: Window, inner: Window) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def outermost(windows: Iterable[Window]) -> tuple[Window, ...]:
    """The windows that lie within no other, in order."""
    kept: list[Window] = []
    for window in sorted(windows, key=lambda window: (window.start, window.start - window.end)):
        if not kept or not covers(kept[-1], window):
            kept.append(window)
    return tuple(kept)


def window_to_json(window: Window) -> dict[str, str]:
    """As in a report, but without the list of its days, since every waiting task has a window."""
    return {"start": window.start.isoformat(), "end": window.end.isoformat(), "timezone": window.timezone}


def instant_to_json(instant: datetime | None) -> str | None:
    return instant.isoformat() if instant else None


def instant_from_json(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _waiter_to_json(waiter: Waiter) -> dict[str, Any]:
    return vars(waiter) | {"task": waiter.task._asdict(), "window": waiter.window and window_to_json(waiter.window)}


def _waiter_from_json(data: Mapping[str, Any]) -> Waiter:
    window = data["window"] and window_from_json(data["window"])
    return Waiter(TaskRef(**data["task"]), window, data["has_passed"], data["has_other_feed"])


def _delivery_to_json(delivery: Delivery) -> dict[str, Any]:
    message = delivery.message and delivery.message._asdict()
    return vars(delivery) | {
        "message": message,
        "topics": list(delivery.topics),
        "given_up_at": instant_to_json(delivery.given_up_at),
    }


def _delivery_from_json(data: dict[str, Any]) -> Delivery:
    typed: dict[str, Any] = {
        "message": data["message"] and MessageRef(**data["message"]),
        "topics": tuple(data["topics"]),
        "given_up_at": instant_from_json(data["given_up_at"]),
    }
    return Delivery(**data | typed)
