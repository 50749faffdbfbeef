"""Where incidents are kept. A *scope* is one source and one destination, and has these records:

=======================  ============================================================================
``<scope>-incidents``    the open and the recently resolved incidents; only the lock's holder writes it
``<scope>-lock``         for a moment: the task that is changing the incidents and sending their events
``<scope>-inbox-<n>``    for a moment: observations that wait for the holder
=======================  ============================================================================

Thirty tasks cannot each hold the lock within ten seconds, so they leave their observations in the inbox, and the
holder handles them all. Two writers of one inbox record can overwrite each other, so each keeps checking its entry.

Keys cannot be listed before Airflow 3.3. So one more record, ``index``, names the scopes, for sweeping.
"""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from airflow_business_calendar.alerts.incident import KEEP_OPEN_FOR, Delivery, Incident, TaskRef, digest
from airflow_business_calendar.alerts.lock import Lock
from airflow_business_calendar.alerts.observation import Observation
from airflow_business_calendar.alerts.records import Records, decode

# Only letters, digits and dashes: Azure Key Vault and Google Secret Manager refuse to look up a name with a dot.
KEY_PREFIX = "business-calendar-alerts-"

_INDEX_KEY = f"{KEY_PREFIX}index"
_INBOXES = 8
_MAX_OPEN = 500
_MAX_RESOLVED = 100
_MAX_SWEPT_AT_ONCE = 5

log = logging.getLogger(__name__)


def scope_of(source: str, destination: str) -> str:
    # A source can fill a key's 250 characters, and Airflow masks the value of a key with a word such as "secret" in it.
    return digest(source, destination)


def read_incidents(variables: Mapping[str, str]) -> list[Incident]:
    """The incidents among these keys and texts. Any other record, and any that cannot be read, is passed over."""
    incidents: list[Incident] = []
    for key, text in variables.items():
        if key.startswith(KEY_PREFIX) and key.endswith("-incidents"):
            with suppress(ValueError, LookupError, TypeError):
                incidents += _parse_incidents(decode(text))
    return incidents


class IncidentStore:
    """The records of one scope."""

    def __init__(self, records: Records, scope: str) -> None:
        self.scope = scope
        self._records = records
        self._prefix = f"{KEY_PREFIX}{scope}"
        self._incidents: list[Incident] = []
        self.lock = Lock(records, f"{self._prefix}-lock")

    def incidents(self) -> list[Incident]:
        """Oldest first. If the store fails, they are as this task last knew them."""
        stored = self._records.read(f"{self._prefix}-incidents", _parse_incidents)
        if stored is not None:
            self._incidents = stored
        return self._incidents

    def save(self, incidents: Sequence[Incident]) -> None:
        too_many_open = [incident.key for incident in incidents if incident.is_open][:-_MAX_OPEN]
        if too_many_open:
            log.warning("Over %d incidents of this feed are open. The oldest will get no all-clear.", _MAX_OPEN)
        surplus = too_many_open + [incident.key for incident in incidents if _is_settled(incident)][:-_MAX_RESOLVED]
        self._incidents = [incident for incident in incidents if incident.key not in surplus]
        data = {"incidents": [incident.to_json() for incident in self._incidents]}
        self._records.write(f"{self._prefix}-incidents", data if self._incidents else None)

    def save_delivery(self, key: str, recipient: str, delivery: Delivery, pinged_at: datetime | None = None) -> None:
        """It reads afresh: during a slow delivery, another task may have taken over the lock and recorded more."""

        def changed(incident: Incident) -> Incident:
            return replace(incident.with_delivery(recipient, delivery), pinged_at=incident.pinged_at or pinged_at)

        self.save([changed(incident) if incident.key == key else incident for incident in self.incidents()])

    def submit(self, observation: Observation) -> None:
        """Put the observation into the inbox, unless it is there."""
        key = self._inbox_key(observation.id)
        entries = self._inbox_entries(key)
        if observation.id not in entries:
            self._records.write(key, {"observations": entries | {observation.id: observation.to_json()}})

    def inbox(self) -> list[Observation]:
        def parse(data: Mapping[str, Any]) -> list[Observation]:
            return [Observation.from_json(entry) for entry in data["observations"].values()]

        return [observation for key in self._inbox_keys() for observation in self._records.read(key, parse) or ()]

    def remove_from_inbox(self, ids: Collection[str]) -> None:
        for key in set(map(self._inbox_key, ids)):
            entries = self._inbox_entries(key)
            rest = {entry_id: entry for entry_id, entry in entries.items() if entry_id not in ids}
            if len(rest) < len(entries):
                self._records.write(key, {"observations": rest} if rest else None)

    def delete(self) -> None:
        for key in (f"{self._prefix}-incidents", f"{self._prefix}-lock", *self._inbox_keys()):
            self._records.write(key, None)

    def _inbox_keys(self) -> list[str]:
        return [f"{self._prefix}-inbox-{number}" for number in range(_INBOXES)]

    def _inbox_key(self, observation_id: str) -> str:
        return self._inbox_keys()[int(observation_id, 16) % _INBOXES]

    def _inbox_entries(self, key: str) -> dict[str, Any]:
        return self._records.read(key, lambda data: dict(data["observations"])) or {}


class ScopeIndex:
    """For each scope, when its last incident expires and which tasks wait in it.

    It has no lock. An entry that is overwritten is put back by the next task of its scope.
    """

    def __init__(self, records: Records, destination: str) -> None:
        self._records = records
        self._destination = destination
        self._entries = self._read()

    def scopes_awaiting(self, task: TaskRef) -> list[str]:
        return [scope for scope, entry in self._entries.items() if self._task_id(task) in entry["waiting"]]

    def add(self, scope: str, now: datetime) -> None:
        """Make sure that what is about to be written is swept, even if this task is killed."""
        if scope not in self._entries:
            self._set(scope, {"expires": str((now + KEEP_OPEN_FOR).date()), "waiting": []})

    def update(self, scope: str, incidents: Sequence[Incident]) -> None:
        entry = None
        if incidents:
            tasks = {waiter.task for incident in incidents if incident.is_open for waiter in incident.waiting}
            expires_at = max(incident.expires_at for incident in incidents)
            entry = {"expires": str(expires_at.date()), "waiting": sorted(map(self._task_id, tasks))}
        if entry != self._entries.get(scope):
            self._set(scope, entry)

    def sweep(self, now: datetime) -> None:
        """Delete the scopes that no task has touched for long, such as that of a pattern since changed."""
        expired = [scope for scope, entry in self._entries.items() if entry["expires"] < str(now.date())]
        for scope in expired[:_MAX_SWEPT_AT_ONCE]:
            store = IncidentStore(self._records, scope)
            current = [incident for incident in store.incidents() if incident.expires_at > now]
            if not current:
                log.info("Deleting the expired alert records %s%s-*", KEY_PREFIX, scope)
                store.delete()
            self.update(scope, current)

    def _task_id(self, task: TaskRef) -> str:
        return digest(self._destination, task.instance)[:12]

    def _set(self, scope: str, entry: dict[str, Any] | None) -> None:
        self._entries = {name: other for name, other in self._read().items() if name != scope}
        if entry:
            self._entries[scope] = entry
        self._records.write(_INDEX_KEY, {"scopes": self._entries} if self._entries else None)

    def _read(self) -> dict[str, dict[str, Any]]:
        def parse(data: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
            entries = data["scopes"].items()
            return {scope: {"expires": str(it["expires"]), "waiting": list(it["waiting"])} for scope, it in entries}

        return self._records.read(_INDEX_KEY, parse) or {}


def _parse_incidents(data: Mapping[str, Any]) -> list[Incident]:
    return [Incident.from_json(incident) for incident in data["incidents"]]


def _is_settled(incident: Incident) -> bool:
    """Whether it is kept only to recognise a late report, and is not known to owe anybody an all-clear."""
    deliveries = incident.deliveries.values()
    owes_all_clear = any(it.notified for it in deliveries) and not any(it.has_all_clear for it in deliveries)
    return not incident.is_open and not owes_all_clear
