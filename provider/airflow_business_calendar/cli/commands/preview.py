"""``preview``: which runs a schedule makes."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import islice

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.schedules import add_schedule_flags, plan_from, plan_to_json, show_heading, show_runs
from airflow_business_calendar.cli.terminal import Styled, Terminal
from airflow_business_calendar.clock import DAY, last_of_month, local_date
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import ASSUMED, Plan, backfill_command
from airflow_business_calendar.tools.plans.overview import (
    MonthDay,
    clock_changes_on,
    month_overview,
    run_dropped_at_start,
)
from airflow_business_calendar.tools.plans.saved import run_to_json
from airflow_business_calendar.wording import MONTH_NAMES, WEEKDAYS, counted, moment

_DEFAULT_COUNT = 10
_MOST_IN_A_MONTH = 50_000  # a run every minute
_MOST_RUNS = 10_000
_MOST_LISTED_IN_A_MONTH = 5  # A month with more has only its grid.
_CELL_WIDTH = 6
_THIS_MONTH = object()


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("which runs (default: the next 10)")
    flag = group.add_argument
    flag("-n", "--count", type=flags.number_up_to(_MOST_RUNS), metavar="N", help="this many")
    flag("--past", action="store_true", help="those up to now")
    flags.add_day_range(group, "business date")
    flag("--month", nargs="?", const=_THIS_MONTH, type=flags.month, metavar="YYYY-MM", help="a month, as a grid")
    add_schedule_flags(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    _refuse_mixed_ranges(args)
    plan = plan_from(args, terminal)
    month = local_date(args.now, plan.zone).replace(day=1) if args.month is _THIS_MONTH else args.month
    if month:
        runs = _at_most(plan.on_days(month, last_of_month(month)), _MOST_IN_A_MONTH)
    else:
        runs = _runs(plan, args, terminal)
    command = backfill_command(plan, runs)
    overdue = plan.overdue(args.now) if args.file else None

    if args.json:
        answer = plan_to_json(plan) | {"runs": [run_to_json(plan, run) for run in runs]}
        answer["backfill"] = command and " ".join(command)
        terminal.json(answer | {"first_run_at_once": overdue and run_to_json(plan, overdue)})
        return 0
    show_heading(terminal, plan)
    for warning in filter(None, [overdue and _starts_at_once(plan, overdue), run_dropped_at_start(plan, args.now)]):
        terminal.say(str(warning), "yellow")
    if month:
        _show_month(terminal, plan, month)
    terminal.line()
    if runs and (not month or len(runs) <= _MOST_LISTED_IN_A_MONTH):
        show_runs(terminal, plan, runs)
        terminal.line()
    if runs:
        _show_backfill(terminal, command, runs, is_past=runs[-1].end < args.now)
    else:
        terminal.say("No runs. A DAG has none outside its start_date and end_date." if args.file else "No runs.")
    return 0


def _refuse_mixed_ranges(args: Namespace) -> None:
    if args.month and (args.count or args.past or args.first or args.last):
        raise ValueError("--month shows a whole month. Leave out --count, --past, --from and --to.")
    if args.first and args.last and args.first > args.last:
        raise ValueError(f"--from {args.first} is after --to {args.last}. Swap them.")
    has_start = bool(args.first) or not args.past
    has_end = bool(args.last) or args.past
    if args.count and has_start and has_end:
        raise ValueError("these runs have a start and an end already, so --count would have no effect. Leave one out.")
    if args.past and args.first and args.last:
        raise ValueError("--from and --to name the runs already. Leave out --past.")


def _runs(plan: Plan, args: Namespace, terminal: Terminal) -> list[PlannedRun]:
    count, now = args.count or _DEFAULT_COUNT, args.now
    if args.first and args.last:
        return _at_most(plan.on_days(args.first, args.last), _MOST_RUNS)
    # A run can start up to two days before its business date, and two after.
    today = local_date(now, plan.zone)
    if args.past and args.first:
        return _at_most((run for run in plan.on_days(args.first, today + 2 * DAY) if run.run_at <= now), _MOST_RUNS)
    if args.past:
        latest = plan.until(now, count)
        is_too_late = args.last and any(plan.day_of(run) > args.last for run in latest)
        return plan.up_to_day(args.last, count) if is_too_late else latest
    if args.last:
        if args.last < today:
            raise ValueError(f"--to {args.last} is in the past. Add --from, or --past for the last runs up to it.")
        return _at_most((run for run in plan.on_days(today - 3 * DAY, args.last) if run.run_at > now), _MOST_RUNS)
    return _while_known(islice(plan.from_day(args.first) if args.first else plan.after(now), count), terminal)


def _at_most(runs: Iterable[PlannedRun], most: int) -> list[PlannedRun]:
    found = sorted(islice(runs, most + 1))
    if len(found) > most:
        raise ValueError(f"that is more than the limit of {most:,} runs. Ask for fewer days.")
    return found


def _while_known(runs: Iterable[PlannedRun], terminal: Terminal) -> list[PlannedRun]:
    found = []
    try:
        for run in runs:
            found.append(run)
    except CalendarRangeError as error:
        if not found:
            raise
        terminal.complain("warning", f"the list stops after {counted(len(found), 'run')}: {error}")
    return found


def _starts_at_once(plan: Plan, run: PlannedRun) -> str:
    when = moment(run.run_at, plan.zone)
    if plan.dag.catchup:
        return f"With catchup, a new DAG starts all its runs from {when} at once."
    return (
        f"If this DAG has never run, unpausing it now starts the run of {when} at once. "
        f"A start_date after {run.start.astimezone(plan.zone).isoformat()} leaves that run out."
    )


def _show_backfill(terminal: Terminal, command: list[str] | None, runs: Sequence[PlannedRun], *, is_past: bool) -> None:
    these, lie = ("this run", "it lies") if len(runs) == 1 else (f"these {len(runs):,} runs", "they lie")
    if command is None:
        terminal.say(f"No backfill by date gives exactly {these}.")
        return
    # Airflow leaves out of a backfill every run whose interval has not ended.
    terminal.say(f"To backfill {these}:" if is_past else f"To backfill {these}, once {lie} in the past:")
    terminal.command(command)


def _show_month(terminal: Terminal, plan: Plan, month: date) -> None:
    days = month_overview(plan, month)
    notes = ["; ".join(filter(None, [day.holiday, *clock_changes_on(plan, day.date)])) for day in days]
    cells = [*[" " * _CELL_WIDTH] * month.weekday(), *map(_cell, days, notes)]
    terminal.line()
    terminal.line((f"{MONTH_NAMES[month.month - 1]} {month.year}".center(7 * _CELL_WIDTH - 2), "bold"))
    terminal.line("".join(name[:3].ljust(_CELL_WIDTH) for name in WEEKDAYS))
    for start in range(0, len(cells), 7):
        terminal.line(*cells[start : start + 7])
    terminal.line(("[ ] runs   ( ) closed", "dim"))
    if any(day.is_assumed for day in days):
        terminal.say(ASSUMED, "yellow")
    for day, note in zip(days, notes, strict=True):
        terminal.say(note, lead=f"{day.date.day:>3}* ")


def _cell(day: MonthDay, note: str) -> Styled:
    if day.runs:
        shape, style = "[{:>2}]", "bold green"
    elif day.is_closed:
        shape, style = "({:>2})", "red" if note else "dim"
    else:
        shape, style = " {:>2}", ""
    return (shape.format(day.date.day) + ("*" if note else "")).ljust(_CELL_WIDTH), style
