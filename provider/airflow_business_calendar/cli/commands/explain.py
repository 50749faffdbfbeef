"""``explain``: why a day runs or does not."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date
from itertools import islice, takewhile

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.cli.clock_changes import clock_changes
from airflow_business_calendar.cli.flags.schedule import plan_from
from airflow_business_calendar.cli.plans.plan import CalendarPlan, Plan
from airflow_business_calendar.cli.run_table import plan_to_json, runs_to_json, show_heading, show_runs
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.words import clock, counted, moment
from airflow_business_calendar.clock import DAY, TICK, Window, local_date
from airflow_business_calendar.rules.words import dated, listed
from airflow_business_calendar.schedule import Slot

_FEW = 6


def run(args: Namespace, terminal: Terminal) -> int:
    plan, day = plan_from(args, terminal), args.date
    slots = sorted(plan.on_days(day, day))
    reason, steps = _account(plan, day, runs=bool(slots))
    notes = [*_clock_notes(plan, day), *_visitors(plan, day)]
    before = [] if slots else _if_known(lambda: plan.up_to_day(day - DAY, 1))
    after = [] if slots else _if_known(lambda: islice(plan.from_day(day + DAY), 1))

    if args.json:
        answer = {"date": day, "selected": bool(slots), "reason": reason, "steps": steps, "notes": notes}
        nearest = {
            name: next(iter(runs_to_json(plan, found)), None) for name, found in (("previous", before), ("next", after))
        }
        terminal.json(plan_to_json(plan) | answer | {"runs": runs_to_json(plan, slots)} | nearest)
        return 0
    show_heading(terminal, plan)
    if steps:
        terminal.line()
    indent = ""
    for stage, _, story in (step.partition(": ") for step in steps):
        starts_rule = stage.startswith("rule ")
        terminal.say(story, lead=(f"{'' if starts_rule else indent}{stage}: ".ljust(16), "cyan"))
        indent = "  " if starts_rule else indent
    terminal.line()
    if slots:
        terminal.say(f"{dated(day)} runs {_times(plan, day, slots)}.", "bold green")
    else:
        terminal.say(f"{dated(day)} does not run: {reason.replace(dated(day), 'it')}.", "bold red")
    for note in notes:
        terminal.say(note)
    if before or after:
        terminal.line()
        terminal.say("The nearest runs:" if before and after else "The nearest run:")
        show_runs(terminal, plan, before + after)
    return 0


def _account(plan: Plan, day: date, *, runs: bool) -> tuple[str, list[str]]:
    """The deciding reason, and the stages that led to it."""
    outside = None if runs else _outside_dates(plan, day)
    if not isinstance(plan, CalendarPlan):
        return outside or f"the timetable has {'a' if runs else 'no'} run that starts on this day", []
    schedule = plan.schedule
    explanation = schedule.days.explain(day)
    reason = explanation.reason
    if explanation.selected and not runs:
        reason = outside or f"it is selected, but no run {schedule.times.describe()} belongs to it"
    return reason, list(explanation.steps)


def _outside_dates(plan: Plan, day: date) -> str | None:
    start_date, end_date = plan.dag.start_date, plan.dag.end_date
    slot = next(plan.without_dates().on_days(day, day), None) if start_date or end_date else None
    if slot and start_date and slot.start < start_date:
        return f"its logical date would be before the DAG's start_date, {moment(start_date, plan.zone)}"
    if slot and end_date and slot.end > end_date:
        return f"its logical date would be after the DAG's end_date, {moment(end_date, plan.zone)}"
    return None


def _times(plan: Plan, day: date, slots: Sequence[Slot]) -> str:
    def when(slot: Slot) -> str:
        on = local_date(slot.run_at, plan.zone)
        return clock(slot.run_at, plan.zone) + ("" if on == day else f" on {dated(on)}")

    if len(slots) > _FEW:
        return f"{counted(len(slots), 'time')}, from {when(slots[0])} to {when(slots[-1])} ({plan.timezone})"
    in_utc = "" if plan.zone is UTC else f"; {listed([clock(slot.run_at) for slot in slots])} UTC"
    return f"at {listed([when(slot) for slot in slots])} ({plan.timezone}{in_utc})"


def _clock_notes(plan: Plan, day: date) -> list[str]:
    window = Window.of_days(day, day, plan.timezone)
    return [f"On this day {change}." for change in clock_changes(plan.zone, window.start - TICK, window.end - TICK)]


def _visitors(plan: Plan, day: date) -> list[str]:
    """Runs that start on this day by the wall clock, and so look like its own, but belong to another."""
    window = Window.of_days(day, day, plan.timezone)
    starting = _if_known(lambda: takewhile(lambda slot: slot.run_at < window.end, plan.after(window.start - TICK)))
    firsts = {plan.day_of(slot): slot for slot in reversed(starting) if plan.day_of(slot) != day}
    return [
        f"The run that starts on this day at {clock(slot.run_at, plan.zone)} belongs to {dated(owner)}."
        for owner, slot in sorted(firsts.items())
    ]


def _if_known(find: Callable[[], Iterable[Slot]]) -> list[Slot]:
    """The day itself has been explained, so a neighbour beyond the calendar's data is no reason to fail."""
    try:
        return list(find())
    except CalendarRangeError:
        return []
