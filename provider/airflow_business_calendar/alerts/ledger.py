"""What has been told, kept in a key-value store that can neither list its keys nor lock them.

Each key is computed from what a later check knows, and runs that work on different days write different keys.

==========================  ==========================================================================================
``incident.<window>``       an incident as it was opened, and where its message is
``day.<date>``              for each incident with a gap on that day, the latest state of the day's hours
``failed_check.<window>``   a check that could not run
``follow_up``               the keys that the next working check attends to, whatever its window
``turn.<window>``           for a moment: which run sends the all-clear
==========================  ==========================================================================================
"""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from hashlib import sha256
from typing import Any, Protocol, TypeVar
from uuid import uuid4

from airflow_business_calendar.alerts.incident import (
    FailedCheck,
    Gate,
    Hours,
    Incident,
    has_gaps,
    hours_from_json,
    hours_to_json,
)
from airflow_business_calendar.clock import Window

FORMAT_VERSION = 1
MAX_FOLLOW_UPS = 100

log = logging.getLogger(__name__)

T = TypeVar("T")


class Store(Protocol):
    def get(self, key: str) -> str | None: ...

    def set(self, key: str, value: str) -> None: ...

    def delete(self, key: str) -> None: ...


class Ledger:
    """The records of one task, source and destination. A record that cannot be read counts as absent."""

    def __init__(self, store: Store, gate: Gate, source: str, destination: str) -> None:
        self._store = store
        # Keys hold no DAG or task id: those can fill a key's 250 characters, and Airflow masks the value of
        # any key with a word such as "secret" in it.
        self._prefix = _prefix(gate.dag_id, gate.task_id, destination, source)
        # The cure for a failed check is often to correct the source, so its key leaves that out.
        self._task_prefix = _prefix(gate.dag_id, gate.task_id, destination, gate.map_index)
        self._token = uuid4().hex

    def incident_key(self, window: Window) -> str:
        return f"{self._prefix}.incident.{_window_id(window)}"

    def incident(self, key: str) -> Incident | None:
        """The incident under ``key``, with all that has been noted about its days since."""
        if not (incident := self._read(key, Incident.from_json)):
            return None
        hours = dict(incident.hours)
        for day in incident.window.days:
            hours.update(self._notes(day).get(key, {}))
        return replace(incident, hours=hours)

    def incidents_touching(self, window: Window) -> list[Incident]:
        """The incident of this very window, and those with a gap on one of its days."""
        keys = dict.fromkeys([self.incident_key(window), *(key for day in window.days for key in self._notes(day))])
        return [incident for key in keys if (incident := self.incident(key))]

    def save_incident(self, incident: Incident) -> None:
        self._write(self.incident_key(incident.window), incident.to_json())

    def note_days(self, incident: Incident, days: Mapping[date, Hours]) -> None:
        key = self.incident_key(incident.window)
        for day, hours in days.items():
            notes = self._notes(day)
            if notes.get(key) != hours:
                self._write_notes(day, notes | {key: hours})

    def index_gaps(self, incident: Incident) -> None:
        """Make the incident known under each day on which it has a gap, where it is not yet."""
        key = self.incident_key(incident.window)
        for day, hours in incident.by_day().items():
            if has_gaps(hours) and key not in (notes := self._notes(day)):
                self._write_notes(day, notes | {key: hours})

    def drop_notes(self, incident: Incident) -> None:
        key = self.incident_key(incident.window)
        for day in incident.window.days:
            notes = self._notes(day)
            if notes.pop(key, None):
                self._write_notes(day, notes)

    def delete_incident(self, incident: Incident) -> None:
        self.delete(self.incident_key(incident.window))
        self.drop_notes(incident)

    def failed_check_key(self, window: Window | None) -> str:
        return f"{self._task_prefix}.failed_check.{_window_id(window) if window else 'unknown'}"

    def failed_check(self, key: str) -> FailedCheck | None:
        return self._read(key, FailedCheck.from_json)

    def save_failed_check(self, check: FailedCheck) -> None:
        self._write(self.failed_check_key(check.window), check.to_json())

    def follow_ups(self, kind: str) -> list[str]:
        """The keys of this kind, ``incident`` or ``failed_check``, that are left to attend to. Oldest first."""
        return [key for key in self._follow_ups() if f".{kind}." in key]

    def change_follow_ups(self, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        before, removed = self._follow_ups(), set(remove)
        after = [key for key in dict.fromkeys([*before, *add]) if key not in removed][-MAX_FOLLOW_UPS:]
        if after != before:
            self._write(f"{self._prefix}.follow_up", {"keys": after} if after else None)

    def ask_for_turn(self, incident: Incident) -> None:
        self._write(self._turn_key(incident), {"holder": self._token})

    def has_lost_turn(self, incident: Incident) -> bool:
        """Whether another run asked later, or has closed the incident already."""
        holder = self._read(self._turn_key(incident), lambda data: str(data["holder"]))
        return holder not in (None, self._token) or self.is_deleted(incident)

    def end_turn(self, incident: Incident) -> None:
        if self._read(self._turn_key(incident), lambda data: str(data["holder"])) == self._token:
            self.delete(self._turn_key(incident))

    def is_deleted(self, incident: Incident) -> bool:
        """Whether the record is truly gone. Airflow also answers "not found" when its API server is failing."""
        if self._read(self.incident_key(incident.window), bool):
            return False
        probe = f"{self._prefix}.probe.{self._token}"
        self._write(probe, {})
        readable = self._read(probe, bool)
        self.delete(probe)
        return bool(readable) and not self._read(self.incident_key(incident.window), bool)

    def delete(self, key: str) -> None:
        self._write(key, None)

    def _turn_key(self, incident: Incident) -> str:
        return f"{self._prefix}.turn.{_window_id(incident.window)}"

    def _follow_ups(self) -> list[str]:
        return self._read(f"{self._prefix}.follow_up", lambda data: list(map(str, data["keys"]))) or []

    def _notes(self, day: date) -> dict[str, Hours]:
        def parse(data: Mapping[str, Any]) -> dict[str, Hours]:
            return {key: hours_from_json(hours) for key, hours in data["incidents"].items()}

        return self._read(f"{self._prefix}.day.{day}", parse) or {}

    def _write_notes(self, day: date, notes: Mapping[str, Hours]) -> None:
        incidents = {key: hours_to_json(hours) for key, hours in notes.items()}
        self._write(f"{self._prefix}.day.{day}", {"incidents": incidents} if incidents else None)

    def _read(self, key: str, parse: Callable[[Mapping[str, Any]], T]) -> T | None:
        try:
            if (text := self._store.get(key)) is None:
                return None
            data = json.loads(text)
            if data["version"] != FORMAT_VERSION:
                raise ValueError(f"it has format version {data['version']!r}, and this release reads {FORMAT_VERSION}")
            return parse(data)
        except Exception as error:
            log.warning("Could not read %s, so an alert may be repeated: %r", key, error)
            return None

    def _write(self, key: str, data: Mapping[str, Any] | None) -> None:
        try:
            if data is None:
                self._store.delete(key)
            else:
                self._store.set(key, json.dumps({"version": FORMAT_VERSION, **data}))
        except Exception as error:
            log.warning("Could not write %s, so an alert may be repeated: %r", key, error)


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:20]


def _prefix(*parts: object) -> str:
    return f"business_calendar.alerts.{digest(*parts)}"


def _window_id(window: Window) -> str:
    return f"{window.start:%Y%m%dT%H%M%S}-{window.end:%Y%m%dT%H%M%S}"
