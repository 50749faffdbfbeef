"""``explain``: why a day runs or does not."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from datetime import UTC, date

from airflow_business_calendar.cli import flags
from airflow_business_calendar.cli.schedules import add_schedule_flags, plan_from, plan_to_json, show_heading, show_runs
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.clock import local_date
from airflow_business_calendar.schedule import PlannedRun
from airflow_business_calendar.tools.plans import Plan, backfill_command
from airflow_business_calendar.tools.plans.overview import DayExplanation, explain_day
from airflow_business_calendar.tools.plans.saved import run_to_json
from airflow_business_calendar.wording import clock, counted, dated, listed

_MOST_TIMES_LISTED = 6


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("date", type=flags.day, metavar="DATE", help="a business date, as YYYY-MM-DD")
    add_schedule_flags(parser)


def run(args: Namespace, terminal: Terminal) -> int:
    plan = plan_from(args, terminal)
    explanation = explain_day(plan, args.date)
    is_past = all(max(run.run_at, run.end) <= args.now for run in explanation.runs)
    # Unlike a run that is triggered with conf, a backfill has the logical date that upstream_run waits for.
    command = backfill_command(plan, explanation.runs, again=True) if is_past else None
    if args.json:
        answer = plan_to_json(plan) | explanation._asdict()
        answer |= {"date": args.date, "selected": bool(explanation.runs), "assumed": plan.is_assumed(args.date)}
        answer |= {name: answer[name] and run_to_json(plan, answer[name]) for name in ("previous", "next")}
        answer["runs"] = [run_to_json(plan, run) for run in explanation.runs]
        terminal.json(answer | {"run_again": command and " ".join(command)})
        return 0
    _show(terminal, plan, args.date, explanation)
    if command:
        terminal.line()
        terminal.say("To run this date again, so that DAGs that wait for it see the run:")
        terminal.command(command)
    return 0


def _show(terminal: Terminal, plan: Plan, day: date, explanation: DayExplanation) -> None:
    show_heading(terminal, plan)
    if explanation.steps:
        terminal.line()
    indent = ""
    for stage, _, story in (step.partition(": ") for step in explanation.steps):
        starts_rule = stage.startswith("rule ")
        terminal.say(story, lead=(f"{'' if starts_rule else indent}{stage}: ".ljust(16), "cyan"))
        indent = "  " if starts_rule else indent
    terminal.line()
    if explanation.runs:
        terminal.say(f"{dated(day)} runs {_times(plan, day, explanation.runs)}.", "bold green")
    else:
        terminal.say(f"{dated(day)} does not run: {explanation.reason.replace(dated(day), 'it')}.", "bold red")
    for note in explanation.notes:
        terminal.say(note)
    if nearest := [run for run in (explanation.previous, explanation.next) if run]:
        terminal.line()
        terminal.say("The nearest runs:" if len(nearest) > 1 else "The nearest run:")
        show_runs(terminal, plan, nearest)


def _times(plan: Plan, day: date, runs: Sequence[PlannedRun]) -> str:
    def when(run: PlannedRun) -> str:
        on = local_date(run.run_at, plan.zone)
        return clock(run.run_at, plan.zone) + ("" if on == day else f" on {dated(on)}")

    if len(runs) > _MOST_TIMES_LISTED:
        return f"{counted(len(runs), 'time')}, from {when(runs[0])} to {when(runs[-1])} ({plan.timezone})"
    in_utc = "" if plan.zone is UTC else f"; {listed([clock(run.run_at) for run in runs])} UTC"
    return f"at {listed([when(run) for run in runs])} ({plan.timezone}{in_utc})"
