"""One schedule's runs as a table, as a month's grid and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from airflow_business_calendar.cli.terminal import Styled, Terminal
from airflow_business_calendar.clock import DAY, ClockChange, clock_changes
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import ASSUMED, Plan
from airflow_business_calendar.tools.plans.overview import MonthDay, clock_changes_on
from airflow_business_calendar.tools.plans.saved import run_to_json
from airflow_business_calendar.wording import MONTH_NAMES, WEEKDAYS, clock, dated, moment

_NEEDS_YEARS = timedelta(days=300)
_CELL = 6


def show_heading(terminal: Terminal, plan: Plan) -> None:
    terminal.say(f"{plan.dag.dag_id}: {plan.summary}" if plan.dag.dag_id else plan.summary, "bold")
    if plan.caveat:
        terminal.say(plan.caveat, "yellow")


def show_runs(terminal: Terminal, plan: Plan, runs: Sequence[PlannedRun]) -> None:
    zone, changes = plan.zone, _changes_before(plan, runs)
    longest = max(run.end - run.start for run in runs)
    rows = []
    for run, change in zip(runs, changes, strict=True):
        footnote = " *" if change else ""
        # With intervals, 80 columns have no room for every year.
        row = [moment(run.run_at, zone) + footnote, _stamp(run.run_at, UTC, year=not longest)]
        row.append(dated(run.business_date) + (" ?" if plan.is_assumed(run.business_date) else ""))
        if longest:
            row.append(" to ".join(_stamp(at, zone, year=longest > _NEEDS_YEARS) for at in (run.start, run.end)))
        rows.append(row)
    headers = ["Local time", "UTC", "Business date"]
    if longest:
        headers.append("Interval, local")
    terminal.table(headers, rows, wrap=headers[3:])
    for change in dict.fromkeys(filter(None, changes)):
        terminal.say(f"On {dated(change.before.date())} {change}.", "yellow", lead="* ")
    if any(plan.is_assumed(run.business_date) for run in runs):
        terminal.say(ASSUMED, "yellow", lead="? ")


def plan_to_json(plan: Plan) -> dict[str, Any]:
    return {"dag_id": plan.dag.dag_id, "schedule": plan.summary, "timezone": plan.timezone, "caveat": plan.caveat}


def runs_to_json(plan: Plan, runs: Sequence[PlannedRun]) -> list[dict[str, Any]]:
    return [
        {
            **run_to_json(run, plan.zone),
            "assumed": plan.is_assumed(run.business_date),
            "clock_change": change and {"at": change.at, "description": str(change)},
        }
        for run, change in zip(runs, _changes_before(plan, runs), strict=True)
    ]


def _changes_before(plan: Plan, runs: Sequence[PlannedRun]) -> list[ClockChange | None]:
    """For each run, the clock change that gives it another offset than the run before it."""
    zone = plan.zone
    earlier = [min(run.start, run.run_at - DAY) for run in runs[:1]] + [run.run_at for run in runs[:-1]]
    return [
        [*clock_changes(zone, since, run.run_at)][-1]
        if since.astimezone(zone).utcoffset() != run.run_at.astimezone(zone).utcoffset()
        else None
        for since, run in zip(earlier, runs, strict=True)
    ]


def _stamp(instant: datetime, zone: tzinfo, *, year: bool) -> str:
    return f"{instant.astimezone(zone):{'%Y-%m-%d' if year else '%m-%d'}} {clock(instant, zone)}"


def month_to_json(plan: Plan, days: Sequence[MonthDay]) -> list[dict[str, Any]]:
    return [
        {
            "date": day.date,
            "runs": len(day.runs),
            "open": not day.is_closed if plan.has_calendar else None,
            "notes": _notes(plan, day),
            "assumed": day.is_assumed,
        }
        for day in days
    ]


def _notes(plan: Plan, day: MonthDay) -> list[str]:
    return [*filter(None, [day.holiday]), *clock_changes_on(plan, day.date)]


def show_month(terminal: Terminal, plan: Plan, days: Sequence[MonthDay]) -> None:
    first = days[0].date
    cells: list[Styled] = [
        *[" " * _CELL] * first.weekday(),
        *(_cell(day, has_note=bool(_notes(plan, day))) for day in days),
    ]
    legend = "[ ] runs"
    if any(day.is_closed and not day.runs for day in days):
        legend += "   ( ) closed"
    terminal.line()
    terminal.line((f"{MONTH_NAMES[first.month - 1]} {first.year}".center(7 * _CELL - 2), "bold"))
    terminal.line("".join(name[:3].ljust(_CELL) for name in WEEKDAYS))
    for start in range(0, len(cells), 7):
        terminal.line(*cells[start : start + 7])
    terminal.line((legend, "dim"))
    if any(day.is_assumed for day in days):
        terminal.say(ASSUMED, "yellow")
    for day in days:
        if notes := _notes(plan, day):
            terminal.say("; ".join(notes), lead=f"{day.date.day:>3}* ")


def _cell(day: MonthDay, *, has_note: bool) -> Styled:
    if day.runs:
        shape, style = "[{:>2}]", "bold green"
    elif day.is_closed:
        shape, style = "({:>2})", "red" if has_note else "dim"
    else:
        shape, style = " {:>2}", ""
    footnote = "*" if has_note else ""
    return (shape.format(day.date.day) + footnote).ljust(_CELL), style
