"""Reads the records of format version 1, in which an incident belonged to one task and one window.

Their keys are ``business_calendar.alerts.<hash>.<record>``, where the hash stands for a task, its source and its Slack
channel. So only that task can find them. It hands them on as incidents of its feed, and then deletes them.

=====================  ===============================================================================
``incident.<window>``  an incident, and where its message is
``day.<date>``         the incidents that have had a gap on that day, each with the day's latest hours
``outbox``             the incidents with unsent news
``failed_checks``      the checks that could not run
``turn``               the lock
=====================  ===============================================================================
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

from airflow_business_calendar.alerts.incident import (
    KEEP_OPEN_FOR,
    Delivery,
    FeedRef,
    Incident,
    MessageRef,
    TaskRef,
    Waiter,
    digest,
    incident_key,
)
from airflow_business_calendar.alerts.observation import Observation
from airflow_business_calendar.alerts.periods import Period, State
from airflow_business_calendar.alerts.records import KeyValueStore, Records
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds.formats import window_from_json

KEY_PREFIX = "business_calendar.alerts."

_Json = Mapping[str, Any]
_LOST_REASON = "The cause is in the task's log."  # Version 1 kept only its digest.


class Version1Records:
    """What one task stored about the source of an observation. ``recipient`` is who inherits its messages."""

    def __init__(self, variables: KeyValueStore, seen: Observation, destination: str, recipient: str) -> None:
        self._records = Records(variables, version=1)
        self._seen = seen
        self._recipient = recipient
        task, feed = seen.task, seen.feed
        source = f"{feed.source} {feed.marker}" if feed.marker else feed.source
        self._prefix = KEY_PREFIX + digest(task.dag_id, task.task_id, destination, source)
        self._checks_key = f"{KEY_PREFIX}{digest(task.dag_id, task.task_id, destination, task.map_index)}.failed_checks"
        self._windows_read: dict[str, Window] = {}
        self._checks_left: list[_Json] | None = None

    def incidents(self) -> tuple[Incident, ...]:
        """Those that the observation may have news about, and those with unsent news."""
        return (*self._gaps(), *self._failed_checks())

    def delete(self) -> None:
        """Delete what ``incidents`` has read."""
        if self._checks_left is not None:
            self._records.write(self._checks_key, {"checks": self._checks_left} if self._checks_left else None)
        for window_id, window in self._windows_read.items():
            self._records.write(f"{self._prefix}.incident.{window_id}", None)
            for day in window.days:
                entries = self._day(day)
                if entries.pop(window_id, None):
                    self._records.write(f"{self._prefix}.day.{day}", {"incidents": entries} if entries else None)
        if self._windows_read:
            self._records.write(f"{self._prefix}.outbox", None)
            self._records.write(f"{self._prefix}.turn", None)

    def _gaps(self) -> Iterable[Incident]:
        if self._seen.is_failed_check or not self._seen.window:
            return
        outbox = self._records.read(f"{self._prefix}.outbox", lambda data: list(data["incidents"])) or []
        touched = [window_id for day in self._seen.window.days for window_id in self._day(day)]
        for window_id in dict.fromkeys([*touched, *outbox]):
            if incident := self._records.read(f"{self._prefix}.incident.{window_id}", self._gap):
                self._windows_read[window_id] = incident.windows[0]
                is_shown = window_id not in outbox
                delivery = replace(incident.deliveries[self._recipient], topics=incident.topics)
                yield incident.with_delivery(
                    self._recipient, replace(delivery, revision=incident.revision if is_shown else "")
                )

    def _gap(self, data: _Json) -> Incident:
        window = window_from_json(data["window"])
        window_id = f"{window.start:%Y%m%dT%H%M%S}-{window.end:%Y%m%dT%H%M%S}"
        checked_at, due_after = datetime.fromisoformat(data["checked_at"]), timedelta(seconds=data["due_after_seconds"])
        states = _states(data["hours"])
        for day in window.days:
            states |= _states(self._day(day).get(window_id, {}))
        periods = tuple(
            Period(
                start=start,
                end=start + HOUR,
                due_at=start + HOUR + due_after,
                state=state,
                absent=0 if state is State.PRESENT else 1,
                checked_at=checked_at,
            )
            for start, state in sorted(states.items())
        )
        return replace(
            self._incident(
                data, incident_key(self._prefix, window_id, data["checked_at"]), self._seen.feed, checked_at
            ),
            is_open=any(period.is_awaited for period in periods),
            windows=(window,),
            periods=periods,
            nearby_keys=tuple(data["nearby_keys"]),
        )

    def _failed_checks(self) -> list[Incident]:
        def parse(data: _Json) -> list[Incident]:
            seen = self._seen
            mine = [
                check
                for check in data["checks"]
                if check["source"] == seen.feed.source or check["gate"]["run_id"] == seen.task.run_id
            ]
            incidents = [self._failed_check(check) for check in mine]
            if mine:
                self._checks_left = [check for check in data["checks"] if check not in mine]
            return incidents

        return self._records.read(self._checks_key, parse) or []

    def _failed_check(self, data: _Json) -> Incident:
        feed = self._seen.feed._replace(source=data["source"])
        incident = self._incident(data, incident_key(self._checks_key, data), feed, self._seen.checked_at)
        # When it pinged was not stored, so it takes no news.
        incident = replace(incident, is_failed_check=True, reasons=(_LOST_REASON,))
        incident = replace(incident, pinged_at=incident.pinged_at and incident.pinged_at - KEEP_OPEN_FOR)
        delivery = replace(incident.deliveries[self._recipient], topics=incident.topics, revision=incident.revision)
        return incident.with_delivery(self._recipient, delivery)

    def _incident(self, data: _Json, key: str, feed: FeedRef, checked_at: datetime) -> Incident:
        message = data["post"] and MessageRef(data["post"]["channel_id"], data["post"]["ts"])
        return Incident(
            key=key,
            feed_ref=feed,
            opened_at=checked_at,
            pinged_at=checked_at if data["told"] else None,
            checked_at=checked_at,
            updated_at=checked_at,
            waiters=(Waiter(TaskRef(**data["gate"]), data["window"] and window_from_json(data["window"])),),
            deliveries={self._recipient: Delivery(notified=data["told"], message=message)},
        )

    def _day(self, day: date) -> dict[str, Any]:
        return self._records.read(f"{self._prefix}.day.{day}", lambda data: dict(data["incidents"])) or {}


def sweep(variables: KeyValueStore, keys: Collection[str], now: datetime) -> None:
    """Of these version 1 keys, delete those of each task whose incidents are all too old to be resolved any more."""
    records = Records(variables, version=1)

    def last_activity(data: _Json) -> datetime:
        # A failed check has no time of its own.
        times = (
            [data["checked_at"]] if "checked_at" in data else [(it["window"] or {}).get("end") for it in data["checks"]]
        )
        return max((datetime.fromisoformat(time) for time in times if time), default=now - KEEP_OPEN_FOR)

    by_hash: dict[str, list[str]] = defaultdict(list)
    for key in keys:
        by_hash[key.removeprefix(KEY_PREFIX).partition(".")[0]].append(key)
    for group in by_hash.values():
        dated = (key for key in group if ".incident." in key or key.endswith(".failed_checks"))
        if all((records.read(key, last_activity) or now) + KEEP_OPEN_FOR <= now for key in dated):
            for key in group:
                records.write(key, None)


def _states(ranges_by_state: Mapping[str, list[list[str]]]) -> dict[datetime, State]:
    states: dict[datetime, State] = {}
    for state, ranges in ranges_by_state.items():
        for start, end in (map(datetime.fromisoformat, pair) for pair in ranges):
            states |= {start + n * HOUR: State(state) for n in range((end - start) // HOUR)}
    return states
