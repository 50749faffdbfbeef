"""Reports made by hand, a clock that only waiting moves, and an alerter on a dictionary and a list."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from airflow_business_calendar.alerts import Alerter, MessageRef, Observation, TaskRef, lock, read_incidents
from airflow_business_calendar.alerts.grouping import add_observation
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from tests.feeds.support import hourly_partitions

SOURCE = "s3://exports/%Y-%m-%d/%H/"
TASK = TaskRef("etl", "gate", "run_1", -1, "https://airflow.example.com")
FRIDAY, SATURDAY, SUNDAY, MONDAY = (date(2026, 3, day) for day in (6, 7, 8, 9))
NOW = datetime(2026, 3, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each pause."""
    taken = []
    monkeypatch.setattr(lock, "sleep", taken.append)
    monkeypatch.setattr(lock, "monotonic", lambda: sum(taken))
    return taken


def report(first=FRIDAY, days=1, *, missing=(), pending=(), timezone="UTC", **fields):
    """A report at its deadline. ``missing`` and ``pending`` count hours from the window's start."""
    window = fields.pop("window", None) or Window.of_days(first, first + timedelta(days - 1), timezone)
    hours = [window.start + n * HOUR for n in range((window.end - window.start) // HOUR)]
    defaults = {
        "source": SOURCE,
        "checked_at": window.end + HOUR,
        "deadline": window.end + HOUR,
        "due_after": HOUR,
        "partitions": hourly_partitions(hours, missing, pending, fields.get("due_after", HOUR)),
    }
    return CompletenessReport(window=window, **defaults | fields)


def closed_day(day=FRIDAY):
    return report(day, partitions=())


def check_error(day=FRIDAY, reason="access denied", source=SOURCE):
    return PartitionCheckError(source, day and Window.of_days(day, day), reason)


def at(day, hour):
    return datetime(day.year, day.month, day.day, hour, tzinfo=UTC)


def observation(outcome, task=TASK, now=NOW):
    if isinstance(outcome, Exception):
        return Observation.of_error(task, outcome, now)
    return Observation.of_report(task, outcome)


def incident_of(*outcomes, task=TASK):
    """The one incident that these make."""
    incidents = []
    for outcome in outcomes:
        incidents = add_observation(incidents, replace(observation(outcome, task), recipients=("all",)), NOW)
    [incident] = incidents
    return incident


def open_incidents(variables):
    return [incident for incident in read_incidents(variables) if incident.is_open]


def record_names(variables):
    return sorted(key.rpartition("-")[2] for key in variables)


class DictStore(dict):
    def set(self, key, value):
        json.loads(value)
        self[key] = value

    def delete(self, key):
        self.pop(key, None)


class ListChannel(list):
    """Keeps every event that it is given."""

    destination, wants_report, is_self_contained = "list", False, True

    def subscribers(self, opening):
        return ["all"]

    def recipients(self, kind, subscribed):
        return list(subscribed)

    def prepare(self):
        pass

    def deliver(self, event, recipient, message):
        self.append(event)
        return message or MessageRef("C1", str(len(self)))

    @property
    def kinds(self):
        return [event.kind for event in self]


def notify(variables, channel, outcome, task=TASK, now=NOW):
    return Alerter(variables=variables, channel=channel, now=now).notify(observation(outcome, task, now))
