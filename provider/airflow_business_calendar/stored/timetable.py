"""A scheduled run's id. It is a stored format: the only record of a run's business date that outlasts an edit."""

from __future__ import annotations

import re
from datetime import date, datetime

_ID = re.compile(r"scheduled__(\d{4}-\d\d-\d\d)__")


def scheduled_run_id(business_date: date, logical_date: datetime) -> str:
    # Two runs can share a run time after an edit, but never a logical date. A repeated id would stop the scheduler.
    return f"scheduled__{business_date}__{logical_date.isoformat()}"


def business_date_in(run_id: str) -> date | None:
    """None for an id that another timetable made."""
    match = _ID.match(run_id)
    return date.fromisoformat(match[1]) if match else None
