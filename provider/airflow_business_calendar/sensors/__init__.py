"""Airflow sensors, and the bounds that Airflow needs on their waits."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from airflow_business_calendar.triggers import SHORTEST_ABSENCE

# A sensor here knows when its wait is over, and Airflow's default of 7 days is shorter than a Chinese New Year closure.
NO_TIMEOUT = timedelta(days=36_500)


def given_timeout(seconds: float) -> timedelta | None:
    """A sensor's ``timeout`` attribute, unless that is only ``NO_TIMEOUT``."""
    return None if seconds == NO_TIMEOUT.total_seconds() else timedelta(seconds=seconds)


def safe_resume_time(instant: datetime) -> datetime:
    """``instant``, or later if Airflow could not safely resume a task so soon after it leaves its worker."""
    return max(instant, datetime.now(UTC) + SHORTEST_ABSENCE)
