"""What has been found and told. Keys cannot be listed, so each is computed from what a later check knows.

=====================  ===============================================================================
``incident.<window>``  an incident, and where its message is
``day.<date>``         the incidents that have had a gap on that day, each with the day's latest hours
``outbox``             the incidents whose message is behind, for the next run of any window to send
``failed_checks``      the checks that could not run
``turn``               for a moment: the run that is at work on all these
=====================  ===============================================================================

Runs for different days write different ``day`` records, so none loses another's news even if they miss their turns.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from hashlib import sha256
from typing import Any

from airflow_business_calendar.alerts.incident import (
    FailedCheck,
    Gate,
    Hours,
    Incident,
    has_gaps,
    hours_from_json,
    hours_to_json,
    window_id,
)
from airflow_business_calendar.alerts.records import Records, Store
from airflow_business_calendar.clock import Window

_MAX_OUTBOX = 100
_MAX_FAILED_CHECKS = 20


class Ledger:
    """The records of one task, source and destination."""

    def __init__(self, store: Store, gate: Gate, source: str, destination: str) -> None:
        self._records = Records(store)
        self._prefix = _prefix(gate.dag_id, gate.task_id, destination, source)
        # The cure for a failed check is often to correct the source, so this key leaves that out.
        self._failed_checks_key = f"{_prefix(gate.dag_id, gate.task_id, destination, gate.map_index)}.failed_checks"

    def turn(self) -> AbstractContextManager[None]:
        return self._records.turn(f"{self._prefix}.turn")

    def incident(self, incident_id: str) -> Incident | None:
        if not (incident := self._records.read(self._incident_key(incident_id), Incident.from_json)):
            return None
        hours = dict(incident.hours)
        for day in incident.days_with_gaps():
            hours.update(self._day(day).get(incident_id, {}))
        return replace(incident, hours=hours)

    def incidents_touching(self, window: Window) -> list[Incident]:
        """The incident of this very window, and those that have had a gap on one of its days."""
        ids = dict.fromkeys([window_id(window), *(found for day in window.days for found in self._day(day))])
        return [incident for incident_id in ids if (incident := self.incident(incident_id))]

    def save(self, incident: Incident, was: Incident | None = None) -> None:
        """Store the incident, and those of its days that differ from what it ``was``."""
        self._records.write(self._incident_key(incident.id), incident.to_json())
        earlier = was.by_day() if was else {}
        for day, hours in incident.by_day().items():
            before = earlier.get(day, {})
            if hours != before and (has_gaps(hours) or has_gaps(before)):
                self._write_day(day, self._day(day) | {incident.id: hours})

    def delete(self, incident: Incident) -> None:
        self._records.write(self._incident_key(incident.id), None)
        for day in incident.window.days:
            entries = self._day(day)
            if entries.pop(incident.id, None):
                self._write_day(day, entries)

    def outbox(self) -> list[str]:
        """Incident ids, oldest first."""
        return self._records.read(f"{self._prefix}.outbox", lambda data: list(map(str, data["incidents"]))) or []

    def change_outbox(self, *, add: Iterable[str] = (), remove: str | None = None) -> None:
        before = self.outbox()
        after = [incident_id for incident_id in dict.fromkeys([*before, *add]) if incident_id != remove]
        if after != before:
            self._records.write(f"{self._prefix}.outbox", {"incidents": after[-_MAX_OUTBOX:]} if after else None)

    def failed_checks(self) -> list[FailedCheck]:
        """Oldest first."""
        key = self._failed_checks_key
        return self._records.read(key, lambda data: list(map(FailedCheck.from_json, data["checks"]))) or []

    def save_failed_checks(self, checks: Sequence[FailedCheck]) -> None:
        latest = [check.to_json() for check in checks[-_MAX_FAILED_CHECKS:]]
        self._records.write(self._failed_checks_key, {"checks": latest} if latest else None)

    def _incident_key(self, incident_id: str) -> str:
        return f"{self._prefix}.incident.{incident_id}"

    def _day(self, day: date) -> dict[str, Hours]:
        def parse(data: Mapping[str, Any]) -> dict[str, Hours]:
            return {incident_id: hours_from_json(hours) for incident_id, hours in data["incidents"].items()}

        return self._records.read(f"{self._prefix}.day.{day}", parse) or {}

    def _write_day(self, day: date, entries: Mapping[str, Hours]) -> None:
        incidents = {incident_id: hours_to_json(hours) for incident_id, hours in entries.items()}
        self._records.write(f"{self._prefix}.day.{day}", {"incidents": incidents} if incidents else None)


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:20]


def _prefix(*parts: object) -> str:
    # Ids can fill a key's 250 characters, and Airflow masks the value of any key with a word such as "secret" in it.
    return f"business_calendar.alerts.{digest(*parts)}"
