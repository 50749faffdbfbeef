"""``preview``: which runs a schedule makes."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from itertools import islice

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.schedule_flags import add_schedule_flags, plan_from
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.runs import (
    month_to_json,
    plan_to_json,
    runs_to_json,
    show_heading,
    show_month,
    show_runs,
)
from airflow_business_calendar.clock import DAY, last_of_month, local_date
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.lint import run_dropped_at_start
from airflow_business_calendar.tools.plans import Plan
from airflow_business_calendar.tools.plans.listing import backfill_command
from airflow_business_calendar.tools.plans.overview import month_overview
from airflow_business_calendar.wording import counted, moment

_DEFAULT_COUNT = 10
_MOST_IN_A_MONTH = 50_000  # a run every minute
_MOST_RUNS = 10_000
_FEW = 5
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
    runs = (
        _at_most(plan.on_days(month, last_of_month(month)), _MOST_IN_A_MONTH) if month else _runs(plan, args, terminal)
    )
    days = month_overview(plan, month, most=None) if month else []
    command = backfill_command(plan, runs)
    overdue = plan.overdue(args.now) if args.file else None

    if args.json:
        answer = plan_to_json(plan) | {"runs": runs_to_json(plan, runs), "backfill": command and " ".join(command)}
        answer["first_run_at_once"] = overdue and runs_to_json(plan, [overdue])[0]
        terminal.json(answer | ({"days": month_to_json(plan, days)} if month else {}))
        return 0
    show_heading(terminal, plan)
    if overdue:
        _show_overdue(terminal, plan, overdue)
    if dropped := run_dropped_at_start(plan, args.now):
        terminal.say(str(dropped), "yellow")
    if month:
        show_month(terminal, plan, days)
    terminal.line()
    if runs and (not month or len(runs) <= _FEW):
        show_runs(terminal, plan, runs)
        terminal.line()
    if runs:
        _show_backfill(terminal, command, runs, sum(run.end >= args.now for run in runs))
    else:
        terminal.say("No runs." + _dates_of(plan))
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


def _dates_of(plan: Plan) -> str:
    dates = {"start_date": plan.dag.start_date, "end_date": plan.dag.end_date}
    return "".join(f" The DAG's {name} is {at.astimezone(plan.zone).isoformat()}." for name, at in dates.items() if at)


def _show_overdue(terminal: Terminal, plan: Plan, run: PlannedRun) -> None:
    when = moment(run.run_at, plan.zone)
    if plan.dag.catchup:
        terminal.say(f"With catchup, a new DAG starts all its runs from {when} at once.", "yellow")
        return
    terminal.say(
        f"If this DAG has never run, unpausing it now starts the run of {when} at once. "
        f"A start_date after {run.start.astimezone(plan.zone).isoformat()} leaves that run out.",
        "yellow",
    )


def _show_backfill(terminal: Terminal, command: list[str] | None, runs: Sequence[PlannedRun], unfinished: int) -> None:
    these = "this run" if len(runs) == 1 else f"these {len(runs):,} runs"
    if command is None:
        terminal.say(f"No backfill by date gives exactly {these}.")
        return
    # Airflow leaves out of a backfill every run whose interval has not ended.
    when = f", once {'it lies' if len(runs) == 1 else 'they lie'} in the past" if unfinished else ""
    terminal.say(f"To backfill {these}{when}:")
    terminal.command(command)
