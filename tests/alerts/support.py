"""Reports made by hand, a clock that only waiting moves, and an alerter on a dictionary and a list."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from airflow_business_calendar.alerts import Alerter, Observation, read_incidents, shared_record, wording
from airflow_business_calendar.alerts.grouping import add_observation
from airflow_business_calendar.alerts.incident import MessageRef
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import Finding, TaskRef
from tests.feeds.support import hourly_partitions

SOURCE = "s3://exports/%Y-%m-%d/%H/"
TASK = TaskRef("etl", "gate", "run_1")
STYLE = wording.Style("https://airflow.example.com")
FRIDAY, SATURDAY, SUNDAY, MONDAY = (date(2026, 3, day) for day in (6, 7, 8, 9))
NOW = datetime(2026, 3, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each pause."""
    taken = []
    monkeypatch.setattr(shared_record, "sleep", taken.append)
    monkeypatch.setattr(shared_record, "monotonic", lambda: sum(taken))
    return taken


def report(first=FRIDAY, days=1, *, missing=(), pending=(), timezone="UTC", **fields):
    """A report at its deadline. ``missing``, ``pending`` and ``reasons`` count hours from the window's start."""
    window = fields.pop("window", None) or Window.of_days(first, first + timedelta(days - 1), timezone)
    hours = [window.start + n * HOUR for n in range((window.end - window.start) // HOUR)]
    defaults = {
        "source": SOURCE,
        "checked_at": window.end + HOUR,
        "deadline": window.end + HOUR,
        "due_after": HOUR,
        "partitions": hourly_partitions(hours, missing, pending, fields.get("due_after", HOUR)),
    }
    reasons = fields.pop("reasons", {})
    defaults["partitions"] = tuple(
        replace(status, reason=reasons[n], file=f"{n}.gz") if n in reasons else status
        for n, status in enumerate(defaults["partitions"])
    )
    return CompletenessReport(window=window, **defaults | fields)


def closed_day(day=FRIDAY):
    return report(day, partitions=())


def check_error(day=FRIDAY, reason="access denied", source=SOURCE):
    return PartitionCheckError(source, day and Window.of_days(day, day), reason)


def at(day, hour):
    return datetime(day.year, day.month, day.day, hour, tzinfo=UTC)


def observation(outcome, task=TASK, now=NOW, state=None):
    return Observation.of(outcome, Finding.of(outcome, task, state, now=now))


def incident_of(*outcomes, task=TASK):
    """The one incident that these make. Each comes from a run of its own."""
    incidents = []
    for number, outcome in enumerate(outcomes):
        seen = observation(outcome, task._replace(run_id=str(number)) if number else task)
        incidents = add_observation(incidents, replace(seen, audience={"all": timedelta(0)}))
    [incident] = incidents
    return incident


def summary(incident):
    return wording.status(incident, STYLE, incident.checked_at).title


def open_incidents(variables):
    return [incident for incident in read_incidents(variables) if incident.is_open]


class DictStore(dict):
    def set(self, key, value):
        json.loads(value)
        self[key] = value

    def delete(self, key):
        self.pop(key, None)


class ListChannel(list):
    """Keeps every event that it is given."""

    destination = "list"

    def subscribers(self, failed_check):
        return ["all"]

    def recipients(self, kind, subscribed):
        return list(subscribed)

    def deliver(self, event, recipient):
        self.append(event)
        return event.message or MessageRef("C1", str(len(self)))

    @property
    def kinds(self):
        return [event.kind for event in self]


def notify(variables, channel, outcome, task=TASK, now=None, state=None, lookups=None, **arguments):
    """Returns when there is next something to send."""
    now = now or outcome.checked_at or NOW
    alerter = Alerter(variables=variables, channel=channel, style=STYLE, **arguments)
    return alerter.notify(observation(outcome, task, now, state), now, lookups=lookups)
