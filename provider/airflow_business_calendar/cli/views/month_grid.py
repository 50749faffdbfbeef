"""A month as a grid that marks runs and names holidays."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_business_calendar.calendars.day_sets import WEEKDAYS
from airflow_business_calendar.cli.terminal import Styled, Terminal
from airflow_business_calendar.rules.wording import MONTH_NAMES
from airflow_business_calendar.tools.plans.month import MonthDay

_CELL = 6


def show_month(terminal: Terminal, days: Sequence[MonthDay]) -> None:
    first = days[0].date
    cells: list[Styled] = [*[" " * _CELL] * first.weekday(), *map(_cell, days)]
    legend = "[ ] runs"
    if any(day.open is False and not day.runs for day in days):
        legend += "   ( ) closed"
    terminal.line()
    terminal.line((f"{MONTH_NAMES[first.month - 1]} {first.year}".center(7 * _CELL - 2), "bold"))
    terminal.line("".join(name[:3].ljust(_CELL) for name in WEEKDAYS))
    for start in range(0, len(cells), 7):
        terminal.line(*cells[start : start + 7])
    terminal.line((legend, "dim"))
    for day in days:
        if day.notes:
            terminal.say("; ".join(day.notes), lead=f"{day.date.day:>3}* ")


def _cell(day: MonthDay) -> Styled:
    if day.runs:
        shape, style = "[{:>2}]", "bold green"
    elif day.open is False:
        shape, style = "({:>2})", "red" if day.notes else "dim"
    else:
        shape, style = " {:>2}", ""
    footnote = "*" if day.notes else ""
    return (shape.format(day.date.day) + footnote).ljust(_CELL), style
