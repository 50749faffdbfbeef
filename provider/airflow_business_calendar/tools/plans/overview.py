"""A plan at a glance: a month's days with their runs and closures, the next runs, and what will soon stop it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.stops import Problem, coming_stop
from airflow_business_calendar.tools.plans.month import last_of_month, special_reason
from airflow_business_calendar.tools.plans.plan import CalendarPlan, ListedRun, Plan

MOST_RUNS_COUNTED = 99


class OverviewDay(NamedTuple):
    date: date
    runs: list[PlannedRun]
    """At most one more than :data:`MOST_RUNS_COUNTED`."""
    is_closed: bool = False
    holiday: str | None = None
    """Its name, or any reason but the weekend for which the day is closed."""
    why_moved: str | None = None
    is_known: bool = True
    """False beyond the calendar's data."""


def month_overview(plan: Plan, month: date) -> list[OverviewDay]:
    return [_day(plan, month + n * DAY) for n in range(last_of_month(month).day)]


def _day(plan: Plan, day: date) -> OverviewDay:
    try:
        runs = list(islice(plan.on_days(day, day), MOST_RUNS_COUNTED + 1))
        if not isinstance(plan, CalendarPlan):
            return OverviewDay(day, runs)
        days = plan.schedule.days
        why_moved = days.origin_of(day).why_moved if runs else None
        is_closed = not days.calendar.is_working_day(day)
        return OverviewDay(day, runs, is_closed, special_reason(days.calendar, day), why_moved)
    except CalendarRangeError:
        return OverviewDay(day, [], is_known=False)


def next_runs(plan: Plan, now: datetime, count: int) -> list[ListedRun]:
    """Fewer than ``count`` if the calendar's data or the DAG ends first."""
    runs = []
    with suppress(CalendarRangeError):
        for run in islice(plan.after(now), count):
            runs.append(plan.describe(run))
    return runs


def coming_stops(schedules: Mapping[str, Schedule], now: datetime) -> dict[Problem, list[str]]:
    """The calendars whose data ends soon, the soonest first, each with the ids of the DAGs that it will stop."""
    stopped = defaultdict(list)
    for dag_id, schedule in sorted(schedules.items()):
        with suppress(ValueError):  # such as an exchange whose library the API server lacks
            if problem := coming_stop(schedule, now):
                stopped[problem].append(dag_id)
    return dict(sorted(stopped.items(), key=lambda item: item[0].day or date.max))
