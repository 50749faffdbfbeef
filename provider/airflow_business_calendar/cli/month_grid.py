"""A month as a grid that marks runs and names holidays."""

from __future__ import annotations

from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.calendars.derived import Inverted
from airflow_business_calendar.calendars.table import WEEKDAYS
from airflow_business_calendar.cli.clock_changes import clock_changes
from airflow_business_calendar.cli.plans.plan import CalendarPlan, Plan
from airflow_business_calendar.cli.terminal import Styled, Terminal
from airflow_business_calendar.clock import TICK, Window
from airflow_business_calendar.rules.words import MONTH_NAMES
from airflow_business_calendar.schedule import Slot

_CELL = 6


class GridDay(NamedTuple):
    date: date
    runs: int
    open: bool | None
    """None under a timetable that has no calendar."""
    notes: list[str]


def last_of_month(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def days_of_month(plan: Plan, month: date, slots: Sequence[Slot]) -> list[GridDay]:
    window = Window.of_days(month, last_of_month(month), plan.timezone)
    calendar = plan.schedule.days.calendar if isinstance(plan, CalendarPlan) else None
    runs = Counter(map(plan.day_of, slots))
    changes = {
        change.before.date(): str(change) for change in clock_changes(plan.zone, window.start - TICK, window.end)
    }
    return [
        GridDay(
            day,
            runs[day],
            calendar.is_working_day(day) if calendar else None,
            [note for note in (calendar and _special(calendar, day), changes.get(day)) if note],
        )
        for day in window.days
    ]


def _special(calendar: Calendar, day: date) -> str | None:
    """A holiday's name, or any reason but the weekend for which the day is closed."""
    plain = calendar.base if isinstance(calendar, Inverted) else calendar
    why = plain.why_closed(day)
    return plain.holiday_name(day) or (why if why and WEEKDAYS[day.weekday()] not in why else None)


def show_month(terminal: Terminal, days: Sequence[GridDay]) -> None:
    first = days[0].date
    cells: list[Styled] = [*[" " * _CELL] * first.weekday(), *map(_cell, days)]
    legend = ["[ ] runs", *["( ) closed"] * any(day.open is False and not day.runs for day in days)]
    terminal.line()
    terminal.line((f"{MONTH_NAMES[first.month - 1]} {first.year}".center(7 * _CELL - 2), "bold"))
    terminal.line("".join(name[:3].ljust(_CELL) for name in WEEKDAYS))
    for start in range(0, len(cells), 7):
        terminal.line(*cells[start : start + 7])
    terminal.line(("   ".join(legend), "dim"))
    for day in days:
        if day.notes:
            terminal.say("; ".join(day.notes), lead=f"{day.date.day:>3}* ")


def _cell(day: GridDay) -> Styled:
    if day.runs:
        shape, style = "[{:>2}]", "bold green"
    elif day.open is False:
        shape, style = "({:>2})", "red" if day.notes else "dim"
    else:
        shape, style = " {:>2}", ""
    return (shape.format(day.date.day) + "*" * bool(day.notes)).ljust(_CELL), style
