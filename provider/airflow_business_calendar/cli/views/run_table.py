"""Runs as a table and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from airflow_business_calendar.analysis.clock_changes import ClockChange, clock_changes
from airflow_business_calendar.analysis.plan import Plan
from airflow_business_calendar.analysis.words import clock, moment
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.words import dated
from airflow_business_calendar.schedule import Slot

_NEEDS_YEARS = timedelta(days=300)


def show_heading(terminal: Terminal, plan: Plan) -> None:
    terminal.say(f"{plan.dag.dag_id}: {plan.summary}" if plan.dag.dag_id else plan.summary, "bold")
    if plan.caveat:
        terminal.say(plan.caveat, "yellow")


def show_runs(terminal: Terminal, plan: Plan, slots: Sequence[Slot]) -> None:
    zone, changes = plan.zone, _changes_before(plan, slots)
    longest = max(slot.end - slot.start for slot in slots)
    rows = []
    for slot, change in zip(slots, changes, strict=True):
        # With intervals, 80 columns have no room for every year.
        row = [moment(slot.run_at, zone) + " *" * bool(change), _stamp(slot.run_at, UTC, year=not longest)]
        row.append(dated(slot.business_date))
        if longest:
            row.append(" to ".join(_stamp(at, zone, year=longest > _NEEDS_YEARS) for at in (slot.start, slot.end)))
        rows.append(row)
    headers = ["Local time", "UTC", "Business date", *["Interval, local"] * bool(longest)]
    terminal.table(headers, rows, wrap=headers[3:])
    for change in dict.fromkeys(filter(None, changes)):
        terminal.say(f"On {dated(change.before.date())} {change}.", "yellow", lead="* ")


def plan_to_json(plan: Plan) -> dict[str, Any]:
    return {"dag_id": plan.dag.dag_id, "schedule": plan.summary, "timezone": plan.timezone, "caveat": plan.caveat}


def runs_to_json(plan: Plan, slots: Sequence[Slot]) -> list[dict[str, Any]]:
    return [
        {
            "local": slot.run_at.astimezone(plan.zone),
            "utc": slot.run_at,
            "business_date": slot.business_date,
            "logical_date": slot.start,
            "interval": {"start": slot.start, "end": slot.end} if slot.start < slot.end else None,
            "clock_change": change and {"at": change.at, "description": str(change)},
        }
        for slot, change in zip(slots, _changes_before(plan, slots), strict=True)
    ]


def _changes_before(plan: Plan, slots: Sequence[Slot]) -> list[ClockChange | None]:
    """For each run, the clock change that gives it another offset than the run before it."""
    zone = plan.zone
    earlier = [min(slot.start, slot.run_at - DAY) for slot in slots[:1]] + [slot.run_at for slot in slots[:-1]]
    return [
        [*clock_changes(zone, since, slot.run_at)][-1]
        if since.astimezone(zone).utcoffset() != slot.run_at.astimezone(zone).utcoffset()
        else None
        for since, slot in zip(earlier, slots, strict=True)
    ]


def _stamp(instant: datetime, zone: tzinfo, *, year: bool) -> str:
    return f"{instant.astimezone(zone):{'%Y-%m-%d' if year else '%m-%d'}} {clock(instant, zone)}"
