"""What Airflow stores for a schedule: the timetable, its rules, its deadline references, and the ids of its runs.

Version 1 of a rule is a ``ScheduleRule``'s fields, without those that have their default value, and with no ``version``
key. Version 2 wraps one of those with its steps.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from msgspec import Struct

from airflow_business_calendar.stored.codec import Format, Json, to_json

# Version 2 only allows more: a list under "cron", and rules with steps.
TIMETABLE = Format("timetable", upgrades=(dict,))
RULE = Format("rule", upgrades=(lambda fields: {"rule": fields, "steps": []},))
DEADLINE = Format("deadline")

_ID = re.compile(r"scheduled__(\d{4}-\d\d-\d\d)__")


class StoredTimetable(Struct, omit_defaults=True):
    """It has ``at``, or ``cron``, or ``every`` in seconds with its ``anchor``."""

    calendar: dict[str, Any]
    rules: list[Any] | None
    base_day: int
    timezone: str
    base_time: str
    data_interval: str
    at: tuple[Any, ...] = ()
    cron: str | list[str] = ""
    every: int = 0
    anchor: str = ""


class StoredDeadline(Struct):
    reference_type: str
    at: str
    business_days: int
    calendar: dict[str, Any] | None
    timezone: str | None


def dump_rule(fields: Mapping[str, object], steps: list[Json]) -> Json:
    """A rule in the lowest version that holds it, so that an upgrade makes no new DAG versions and can be undone."""
    if not steps:
        return dict(to_json(fields))
    # Release 0.1.0 passes over keys that it does not know, and would run on the wrong days. An unknown kind stops it.
    return RULE.dump({"kind": "stepped", "rule": fields, "steps": steps})


def scheduled_run_id(business_date: date, logical_date: datetime) -> str:
    """The only record of a run's business date that outlasts an edit of the schedule."""
    # Two runs can share a run time after an edit, but never a logical date. A repeated id would stop the scheduler.
    return f"scheduled__{business_date}__{logical_date.isoformat()}"


def business_date_in(run_id: str) -> date | None:
    """None for an id that another timetable made."""
    match = _ID.match(run_id)
    return date.fromisoformat(match[1]) if match else None
