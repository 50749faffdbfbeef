"""A plan at a glance: why a day runs or does not, the days of a month, the next runs, and a dropped first run."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, datetime
from itertools import islice, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, Window, clock_changes, days_from, last_of_month
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.schedule.stops import Problem
from airflow_business_calendar.tools.plans import ASSUMED, CalendarPlan, ListedRun, Plan
from airflow_business_calendar.wording import WEEKDAYS, moment

MOST_RUNS_COUNTED = 99


class DayExplanation(NamedTuple):
    runs: list[PlannedRun]
    reason: str
    """What decides, such as "Tue 2026-09-22 is closed (National Holiday)"."""
    steps: list[str]
    """How the rules came to it, each as "stage: what happened"."""
    notes: list[str]
    previous: PlannedRun | None
    next: PlannedRun | None
    """The nearest runs, for a day that has none."""


def explain_day(plan: Plan, day: date) -> DayExplanation:
    runs, previous, following = sorted(plan.on_days(day, day)), None, None
    reason, steps = _reason_and_steps(plan, day, runs=bool(runs))
    notes = [f"On this day {change}." for change in clock_changes_on(plan, day)]
    if plan.is_assumed(day):
        notes.append(ASSUMED)
    if not runs:  # A neighbour beyond the calendar's data is no reason to fail.
        with suppress(CalendarRangeError):
            previous = max(plan.up_to_day(day - DAY, 1), default=None)
        with suppress(CalendarRangeError):
            following = next(plan.from_day(day + DAY), None)
    return DayExplanation(runs, reason, steps, notes, previous, following)


def _reason_and_steps(plan: Plan, day: date, *, runs: bool) -> tuple[str, list[str]]:
    outside = None if runs else _outside_dates(plan, day)
    if not isinstance(plan, CalendarPlan):
        return outside or f"the timetable has {'a' if runs else 'no'} run that starts on this day", []
    schedule = plan.schedule
    explanation = schedule.days.explain(day)
    reason = explanation.reason
    if explanation.selected and not runs:
        reason = outside or f"it is selected, but no run {schedule.own_times.describe()} belongs to it"
    return reason, list(explanation.steps)


def _outside_dates(plan: Plan, day: date) -> str | None:
    start_date, end_date = plan.dag.start_date, plan.dag.end_date
    run = next(plan.without_dates().on_days(day, day), None) if start_date or end_date else None
    if run and start_date and run.start < start_date:
        return f"its logical date would be before the DAG's start_date, {moment(start_date, plan.zone)}"
    if run and end_date and run.end > end_date:
        return f"its logical date would be after the DAG's end_date, {moment(end_date, plan.zone)}"
    return None


def clock_changes_on(plan: Plan, day: date) -> list[str]:
    window = Window.of_days(day, day, plan.timezone)
    return list(map(str, clock_changes(plan.zone, window.start - TICK, window.end - TICK)))


class MonthDay(NamedTuple):
    date: date
    runs: list[PlannedRun]
    is_closed: bool = False
    holiday: str | None = None
    """Its name, or any reason but the weekend for which the day is closed."""
    why_moved: str | None = None
    is_known: bool = True
    """False beyond the calendar's data."""
    is_assumed: bool = False


def month_overview(plan: Plan, month: date) -> list[MonthDay]:
    """Each day of the month that starts on ``month``, with at most one run more than are counted."""
    return [_month_day(plan, day) for day in days_from(month, last_of_month(month))]


def _month_day(plan: Plan, day: date) -> MonthDay:
    try:
        runs = list(islice(plan.on_days(day, day), MOST_RUNS_COUNTED + 1))
        if not isinstance(plan, CalendarPlan):
            return MonthDay(day, runs)
        days = plan.schedule.days
        why_moved = days.origin_of(day).why_moved if runs else None
        is_closed = not days.calendar.is_working_day(day)
        return MonthDay(day, runs, is_closed, _holiday(days.calendar, day), why_moved, is_assumed=plan.is_assumed(day))
    except CalendarRangeError:
        return MonthDay(day, [], is_known=False)


def _holiday(calendar: Calendar, day: date) -> str | None:
    plain = calendar.inverted() if calendar.is_inverted else calendar
    why = plain.why_closed(day)
    is_only_the_weekend = plain.is_weekend(day) and WEEKDAYS[day.weekday()] in (why or "")
    return plain.holiday_name(day) or (None if is_only_the_weekend else why)


def next_runs(plan: Plan, now: datetime, count: int) -> list[ListedRun]:
    """Fewer than ``count`` if the calendar's data or the DAG ends first."""
    runs = []
    with suppress(CalendarRangeError):
        for run in islice(plan.after(now), count):
            runs.append(plan.describe(run))
    return runs


def run_dropped_at_start(plan: Plan, now: datetime) -> Problem | None:
    """Airflow makes no run whose interval begins before ``start_date``."""
    start, zone = plan.dag.start_date, plan.zone
    with suppress(CalendarRangeError):
        first = next(plan.after(start - TICK), None) if start else None
        if start and (lost := _run_looking_back(plan, start, now) or _run_cut_in_two(plan, start, first)):
            message = (
                f"The run of {moment(lost.run_at, zone)} is dropped, because its logical date, "
                f"{moment(lost.start, zone)}, is before start_date, {moment(start, zone)} ({plan.timezone})."
            )
            fix = f"Set start_date to {lost.start.astimezone(zone).isoformat()} to keep that run"
            if first and lost.end > start:
                message += f" No run covers {moment(start, zone)}, the start_date, to {moment(lost.end, zone)}."
                fix += f", or to {first.start.astimezone(zone).isoformat()} to begin after it"
            return Problem("uncovered-start", message, f"{fix}.")
    return None


def _run_looking_back(plan: Plan, start: datetime, now: datetime) -> PlannedRun | None:
    """A run after ``start`` whose interval is all before it, as January's run is for December."""
    if not isinstance(plan, CalendarPlan):
        return None
    # In such a mode every start_date drops a run, so only one that is still to come is worth telling.
    dropped = takewhile(lambda run: run.start < start, plan.without_dates().after(max(now, start)))
    lost = next((run for run in dropped if run.business_date >= plan.schedule.clock.day_at(start)), None)
    return lost if lost and lost.end <= start else None


def _run_cut_in_two(plan: Plan, start: datetime, first: PlannedRun | None) -> PlannedRun | None:
    """The run before the ``first``, if ``start`` falls in the middle of its interval."""
    if first is None or first.start == first.end or first.start <= start:
        return None
    before = plan.without_dates().until(first.run_at - TICK, 1)
    return next((run for run in before if run.start < start < run.end), None)
