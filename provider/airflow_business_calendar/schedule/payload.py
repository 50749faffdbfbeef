"""The stored form of a schedule. Every later release must read every version written here.

Version 2 allows a list under ``"cron"``, and rules with steps. A schedule is stored in the lowest version that can
hold it, so an upgrade makes no new DAG versions, and can be rolled back.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from airflow_business_calendar.clock import clock_text, parse_clock, times_from_payload
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule.business_clock import BusinessClock
from airflow_business_calendar.schedule.cron import cron_times
from airflow_business_calendar.schedule.intervals import INTERVAL_MODES
from airflow_business_calendar.schedule.schedule import Schedule
from airflow_business_calendar.schedule.time_of_day import TimesOfDay
from airflow_business_calendar.schedule.times import Cadence, Times

VERSION = 2


def schedule_to_payload(schedule: Schedule) -> dict[str, Any]:
    return {
        "version": max(schedule.days.payload_version, 2 if len(schedule.times.crons) > 1 else 1),
        **schedule.days.to_payload(),
        "timezone": schedule.clock.timezone,
        "base_time": clock_text(schedule.clock.roll_over),
        **schedule.times.to_payload(),
        "data_interval": schedule.interval_mode.name,
    }


def schedule_from_payload(payload: Mapping[str, Any]) -> Schedule:
    """Checks nothing again and loads no holiday data: a scheduler that fails here starves its other DAGs."""
    if payload["version"] > VERSION:
        raise ValueError(
            f"this timetable was stored in format {payload['version']}, and this release reads up to {VERSION}. "
            "Install the same release of airflow-provider-business-calendar on every Airflow component."
        )
    days = SelectedDays.from_payload(payload)
    clock = BusinessClock(payload["timezone"], parse_clock(payload["base_time"], "base_time"))
    times: Times
    if "cron" in payload:
        times = cron_times([cron] if isinstance(cron := payload["cron"], str) else cron, clock)
    elif "every" in payload:
        times = Cadence(payload["every"], datetime.fromisoformat(payload["anchor"]), clock)
    else:
        times = TimesOfDay(times_from_payload(payload["at"]), clock, days.calendar)
    return Schedule(days, times, clock, INTERVAL_MODES[payload["data_interval"]])
