"""What ``preview`` and ``explain`` share: the flags that give one schedule's plan, and the table of its runs."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from airflow_business_calendar.calendars import get_calendar
from airflow_business_calendar.calendars.source import NO_CALENDAR
from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.clock import DAY, ClockChange, clock_changes
from airflow_business_calendar.expressions import evaluate, is_expression
from airflow_business_calendar.rules.builders import NAMES_IN_TEXT
from airflow_business_calendar.schedule import PlannedRun, Schedule
from airflow_business_calendar.schedule.arguments import build_schedule, check_schedule, schedule_warnings
from airflow_business_calendar.times_of_day import market_close, market_open
from airflow_business_calendar.tools.loading import load_dag
from airflow_business_calendar.tools.plans import ASSUMED, CalendarPlan, DagDetails, Plan
from airflow_business_calendar.validation import parse_duration
from airflow_business_calendar.wording import clock, dated, moment

_CALENDAR_OPTIONS = ("weekend", "categories", "beyond_data")
_AS_GIVEN = ("hour", "minute", "timezone", "base_day", "run_on", "base_time", "every", "anchor", "data_interval")
_FLAGS = ("calendar", *_CALENDAR_OPTIONS, "exclude_dates", "include_dates", "rules", "at", "cron", *_AS_GIVEN)

_NEEDS_YEARS = timedelta(days=300)  # Longer intervals are shown with their years.
_MARKET_TIME = re.compile(r"(open|close)(?:([+-])(.*))?")


def add_schedule_flags(parser: ArgumentParser) -> None:
    """They are named after the timetable's arguments."""
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a DAG file, in place of the flags below")
    parser.add_argument("--dag-id", metavar="ID", help="which DAG of the file; without one, the id to show")

    days = parser.add_argument_group("days (default: Monday to Friday)")
    flag = days.add_argument
    flag("--calendar", "--calendar-id", metavar="ID", help="such as JP, 'USNY & TARGET' or company:BANK")
    flag("--weekend", type=flags.words, metavar="DAY,...", help="in place of the calendar's own, such as fri,sat")
    flag("--categories", type=flags.words, metavar="NAME,...", help="further kinds of holiday, such as bank")
    flag("--beyond-data", choices=("error", "forecast", "weekdays"), help="what to do in years that have no data")
    flag("--exclude-dates", action="append", metavar="DATES", help="days to close: DATE,... or \"read_dates('a.csv')\"")
    flag("--include-dates", action="append", metavar="DATES", help="days to open")
    flag("--run-on", choices=("open", "closed"), help="closed swaps open and closed days")
    flags.add_rule_flags(days)

    flag = parser.add_argument_group("times (default: 09:00)").add_argument
    flag("--hour", type=int, metavar="H", help="-47 to 47; 25 is 01:00 the next morning")
    flag("--minute", type=int, metavar="M", help="0 to 59")
    flag("--at", action="append", metavar="TIME,...", help="such as 09:00,25:30, or open-30m,close+15m on an exchange")
    flag("--cron", action="append", metavar="EXPRESSION", help="five fields, or such as @hourly; repeat it for several")
    flag("--every", type=flags.duration, metavar="DURATION", help="a cadence, such as 5h")
    flag("--anchor", type=flags.instant, metavar="INSTANT", help="the cadence's first instant")
    flag("--timezone", metavar="ZONE", help="default: the calendar's own")
    flag("--base-time", metavar="HH:MM", help="when the business date rolls over")
    flag("--data-interval", metavar="MODE", help="what a run covers, such as since_previous_run or business_day")


def plan_from(args: Namespace, terminal: Terminal) -> Plan:
    """The plan of the DAG file, or else of the flags, with the warnings that parsing such a DAG would give."""
    plan = _plan_in_file(args) if args.file else CalendarPlan(_schedule(args), DagDetails(args.dag_id))
    if isinstance(plan, CalendarPlan):
        with terminal.relaying_warnings():
            check_schedule(plan.schedule, args.now)
        for message in schedule_warnings(plan.schedule, args.now):
            terminal.complain("warning", message)
    return plan


def _plan_in_file(args: Namespace) -> Plan:
    flags.refuse_flags(args, _FLAGS, f"{str(args.file)!r} is taken as a DAG file", "Give only one.")
    from airflow_business_calendar.tools.loading.timetables import plan_of

    return plan_of(load_dag(args.file, args.dag_id), args.now)


def _schedule(args: Namespace) -> Schedule:
    arguments = {name: value for name in _AS_GIVEN if (value := getattr(args, name)) is not None}
    options = {name: value for name in _CALENDAR_OPTIONS if (value := getattr(args, name)) is not None}
    if args.calendar is not None or options:
        arguments["calendar_id"] = get_calendar(NO_CALENDAR if args.calendar is None else args.calendar, **options)
    return build_schedule(
        exclude_dates=_items(args.exclude_dates),
        include_dates=_items(args.include_dates),
        rules=args.rules,
        cron=args.cron,
        at=args.at and [_time_of_day(item) for item in _items(args.at)],
        **arguments,
    )


def _items(texts: list[str] | None) -> list[Any]:
    """The values of a repeated flag, each a list with commas or an expression."""
    found = [evaluate(text, NAMES_IN_TEXT) if is_expression(text) else flags.words(text) for text in texts or ()]
    return [item for each in found for item in (each if isinstance(each, list) else [each])]


def _time_of_day(item: Any) -> Any:
    """``close+15m`` as a market time. Anything else is left to the schedule."""
    if not isinstance(item, str) or not (match := _MARKET_TIME.fullmatch(item.lower())):
        return item
    event, sign, amount = match.groups()
    offset = parse_duration(amount) if sign else timedelta()
    return (market_open if event == "open" else market_close)(-offset if sign == "-" else offset)


def plan_to_json(plan: Plan) -> dict[str, Any]:
    return {"dag_id": plan.dag.dag_id, "schedule": plan.summary, "timezone": plan.timezone, "caveat": plan.caveat}


def show_heading(terminal: Terminal, plan: Plan) -> None:
    terminal.say(f"{plan.dag.dag_id}: {plan.summary}" if plan.dag.dag_id else plan.summary, "bold")
    if plan.caveat:
        terminal.say(plan.caveat, "yellow")


def show_runs(terminal: Terminal, plan: Plan, runs: Sequence[PlannedRun]) -> None:
    zone, longest = plan.zone, max(run.end - run.start for run in runs)
    rows, changes = [], []
    previous = min(runs[0].start, runs[0].run_at - DAY)
    for run in runs:
        changes.append(change := _change_between(previous, run.run_at, zone))
        previous = run.run_at
        # With intervals, 80 columns have no room for every year.
        row = [moment(run.run_at, zone) + (" *" if change else ""), _stamp(run.run_at, UTC, year=not longest)]
        row.append(dated(run.business_date) + (" ?" if plan.is_assumed(run.business_date) else ""))
        if longest:
            row.append(" to ".join(_stamp(at, zone, year=longest > _NEEDS_YEARS) for at in (run.start, run.end)))
        rows.append(row)
    interval = ["Interval, local"] if longest else []
    terminal.table(["Local time", "UTC", "Business date", *interval], rows, wrap=interval)
    for change in filter(None, changes):
        terminal.say(f"On {dated(change.before.date())} {change}.", "yellow", lead="* ")
    if any(plan.is_assumed(run.business_date) for run in runs):
        terminal.say(ASSUMED, "yellow", lead="? ")


def _change_between(first: datetime, last: datetime, zone: tzinfo) -> ClockChange | None:
    """The clock change that gives ``last`` another offset than ``first``."""
    is_same_offset = first.astimezone(zone).utcoffset() == last.astimezone(zone).utcoffset()
    return None if is_same_offset else max(clock_changes(zone, first, last))


def _stamp(instant: datetime, zone: tzinfo, *, year: bool) -> str:
    return f"{instant.astimezone(zone):{'%Y-%m-%d' if year else '%m-%d'}} {clock(instant, zone)}"
