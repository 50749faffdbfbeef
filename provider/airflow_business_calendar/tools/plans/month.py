"""The days of a month under a plan: how many runs each has, whether it is open, and what is special about it."""

from __future__ import annotations

from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.calendars.day_sets import WEEKDAYS
from airflow_business_calendar.clock import TICK, Window
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans.clock_changes import clock_changes
from airflow_business_calendar.tools.plans.plan import CalendarPlan, Plan


class MonthDay(NamedTuple):
    date: date
    runs: int
    open: bool | None
    """None under a timetable that has no calendar."""
    notes: list[str]


def last_of_month(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def days_of_month(plan: Plan, month: date, runs: Sequence[PlannedRun]) -> list[MonthDay]:
    window = Window.of_days(month, last_of_month(month), plan.timezone)
    calendar = plan.schedule.days.calendar if isinstance(plan, CalendarPlan) else None
    runs_on = Counter(map(plan.day_of, runs))
    changes = {
        change.before.date(): str(change) for change in clock_changes(plan.zone, window.start - TICK, window.end)
    }
    return [
        MonthDay(
            day,
            runs_on[day],
            calendar.is_working_day(day) if calendar else None,
            [note for note in (calendar and special_reason(calendar, day), changes.get(day)) if note],
        )
        for day in window.days
    ]


def special_reason(calendar: Calendar, day: date) -> str | None:
    """A holiday's name, or any reason but the weekend for which the day is closed."""
    plain = calendar.inverted() if calendar.is_inverted else calendar
    why = plain.why_closed(day)
    is_only_the_weekend = plain.is_weekend(day) and WEEKDAYS[day.weekday()] in (why or "")
    return plain.holiday_name(day) or (None if is_only_the_weekend else why)
