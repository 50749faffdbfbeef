"""What deploying an edit would do, in words, and how to get round any harm. ``deployment`` works out the runs.

Another way to deploy is advised only once it has been tried out.
"""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import islice, pairwise
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, Window, local_date
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.tools.diff.deployment import (
    MOST_RUNS_COMPARED,
    Deployment,
    Effects,
    RunPair,
    windows_of,
    without,
)
from airflow_business_calendar.tools.plans import BranchDay, CalendarPlan, ListedRun, Plan, backfill_command, list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet, SavedPlan
from airflow_business_calendar.wording import counted, dated, listed, moment

_MOST_NAMED = 5
_MOST_HOLIDAYS = 40
_MOST_COMMANDS = 3
_MOST_TIMES_TRIED = 30
_LONGEST_DELAY = timedelta(days=35)
_LEAST_TIME_TO_DEPLOY = timedelta(minutes=10)

_Runs = Sequence[tuple[ListedRun | None, ListedRun | None]]


class Change(NamedTuple):
    dag_id: str
    kind: str
    message: str
    fix: str | None = None
    """None for a change that does no harm."""
    runs: _Runs = ()
    """Each run that it is about, under the old schedule and under the new one."""


class Diff(NamedTuple):
    changes: list[Change]
    notes: list[tuple[str, str]]
    """A DAG's id, and something that bears on its changes."""
    failures: list[tuple[str, str]]
    """A DAG's id, and why it could not be compared."""


def compare(old: PlanSet, new: PlanSet, now: datetime, last_day: date) -> Diff:
    """What deploying ``new`` over ``old`` at ``now`` would do to the runs up to ``last_day``."""
    diff = Diff([], [], [])
    for dag_id in sorted({*old.plans, *new.plans}):
        before, after = old.plans.get(dag_id), new.plans.get(dag_id)
        try:
            if before and after:
                _compare_edit(dag_id, before, after, now, last_day, diff)
            elif after:
                diff.changes.append(_new_dag(dag_id, after, now, last_day))
                if old.errors:
                    diff.notes.append((dag_id, "It may not be new, but be in a file of OLD that could not be read."))
            elif before and not new.errors:  # Otherwise it may just be in the file that fails.
                runs = _coming_runs(before, now, last_day)
                message = f"The DAG is gone, and with it {counted(len(runs), 'run')} up to {last_day}."
                diff.changes.append(Change(dag_id, "removed", message, runs=[(each, None) for each in runs]))
        except ValueError as error:
            diff.failures.append((dag_id, str(error)))
    return diff


def _compare_edit(dag_id: str, old: Plan, new: Plan, now: datetime, last_day: date, diff: Diff) -> None:
    if old.dag == new.dag and old.definition == new.definition:
        return
    deployment = Deployment.of(old, new, now, last_day)
    notes = list(_limits_of_comparison(deployment))
    effects = Effects(deployment)
    changes = [*_harmed_branches(deployment), *_harmed_runs(deployment, effects)]
    changes += _harmless_changes(deployment, effects)
    notes += [
        f"The new schedule plans {deployment.moment(pair.new.run.run_at)}, but that run is not made, "
        f"since the one of {deployment.moment(pair.old.run.run_at)} stands for it."
        for pair in effects.already_run[:_MOST_NAMED]
    ]
    if changes:
        notes += filter(None, dict.fromkeys([old.caveat, new.caveat]))
    if changes and isinstance(deployment.new.plan, SavedPlan) and new.has_calendar:
        notes.append("NEW was saved with other holiday data, so its next run is taken from its list of runs.")
    diff.changes.extend(changes)
    diff.notes.extend((dag_id, note) for note in notes)


def _harmless_changes(deployment: Deployment, effects: Effects) -> Iterator[Change]:
    moves = [_move(deployment, *pair) for pair in effects.moved]
    fewer, more = ([_time(deployment, each) for each in runs] for runs in (effects.removed, effects.added))
    for kind, verb, items, runs in (
        ("moved", "would change", moves, effects.moved),
        ("removed", "fewer", fewer, [(each, None) for each in effects.removed]),
        ("added", "more", more, [(None, each) for each in effects.added]),
    ):
        if items:
            message = f"{counted(len(items), 'run')} {verb}: {listed(items, _MOST_NAMED)}."
            yield _change(deployment, kind, message, None, runs)


def _move(deployment: Deployment, old: ListedRun, new: ListedRun) -> str:
    was = deployment.moment(old.run.run_at)
    if old.run.run_at != new.run.run_at:
        return f"{was} moves to {_time(deployment, new)}"
    if old.run.business_date != new.run.business_date:
        return f"{was} gets the business date {new.run.business_date}"
    if new.run.start == new.run.end:
        return f"{was} loses its data interval"
    return f"{was} covers {deployment.moment(new.run.start)} to {deployment.moment(new.run.end)}"


def _time(deployment: Deployment, coming: ListedRun) -> str:
    run_at = coming.run.run_at
    return deployment.moment(run_at) + (" (which starts at once)" if run_at <= deployment.now else "")


def _change(deployment: Deployment, kind: str, message: str, fix: str | None, runs: _Runs) -> Change:
    plan = deployment.new.plan
    return Change(str(plan.dag.dag_id), kind, f"{message} Times are in {plan.timezone}.", fix, runs)


def _harmed_runs(deployment: Deployment, effects: Effects) -> Iterator[Change]:
    if effects.is_harmless:
        return
    setting = _harmless_setting(deployment, effects)
    later = None if setting else _harmless_time(deployment)
    for kind, harm, describe, runs in (
        ("repeated", effects.repeated, _repeated, effects.repeated),
        ("lost", effects.lost, _lost, effects.lost),
        ("uncovered", effects.uncovered, _uncovered, []),
    ):
        if harm:
            message, repair = describe(deployment, effects)
            fix = f"{later} If it cannot wait, {repair[0].lower()}{repair[1:]}" if later else setting or repair
            yield _change(deployment, kind, message, fix, runs)


def _harmless_setting(deployment: Deployment, effects: Effects) -> str | None:
    repeats = [pair.new for pair in effects.repeated]
    # A start_date would also drop any run that comes before the repeats.
    wanted = _run_after(deployment, repeats[-1]) if repeats and deployment.coming[: len(repeats)] == repeats else None
    if wanted and Effects(deployment.with_setting(start_date=wanted.run.start)).is_harmless:
        return f"In the same edit, {_set_start_date(deployment, wanted)}."
    if not deployment.new.plan.dag.catchup and Effects(deployment.with_setting(catchup=True)).is_harmless:
        return "In the same edit, set catchup=True. It can be turned off again once the DAG has caught up."
    return None


def _harmless_time(deployment: Deployment) -> str | None:
    """Between two run times of either schedule, one instant is as good to deploy at as another."""
    run_times = sorted({each.run.run_at for each in [*deployment.old.runs, *deployment.new.runs]})
    for since, until in islice(pairwise(at for at in run_times if at > deployment.now), _MOST_TIMES_TRIED):
        is_practical = since <= deployment.now + _LONGEST_DELAY and until - since >= _LEAST_TIME_TO_DEPLOY
        if is_practical and Effects(replace(deployment, now=since + TICK)).is_harmless:
            timezone = deployment.new.plan.timezone
            return f"Deploy between {deployment.moment(since)} and {deployment.moment(until)} ({timezone})."
    return None


def _repeated(deployment: Deployment, effects: Effects) -> tuple[str, str]:
    """The message, and how to leave the repeats out."""
    old, new = effects.repeated[0]
    again = deployment.moment(new.run.run_at)
    message = (
        f"{_subject(deployment, old, new)} has had its run, on {deployment.moment(old.run.run_at)}, and would run "
        f"again {'at once, for' if new.run.run_at <= deployment.now else 'on'} {again}."
    ) + _in_all(effects.repeated, "repeated")
    if (wanted := _run_after(deployment, effects.repeated[-1].new)) is None:
        return message, f"Pause the DAG before {again}."
    if deployment.coming[0] != new:
        return message, f"Shortly before {again}, {_set_start_date(deployment, wanted)}."
    repair = f"In the same edit, {_set_start_date(deployment, wanted)}."
    if gaps := Effects(deployment.with_setting(start_date=wanted.run.start)).uncovered:
        span = f"{deployment.moment(gaps[0][0])} to {deployment.moment(gaps[-1][1])}"
        repair += f" That leaves {span} in no run's window, and diff then says how to load it."
    return message, repair


def _lost(deployment: Deployment, effects: Effects) -> tuple[str, str]:
    """The message, and how to make the runs up."""
    old, new = effects.lost[0]
    was = deployment.moment(old.run.run_at)
    if old.run.run_at == new.run.run_at:
        message = f"Both schedules plan a run on {was}, but Airflow would pass over it."
    else:
        message = (
            f"{_subject(deployment, old, new)} would lose a run. The old schedule has it on {was}, "
            f"and the new one on {deployment.moment(new.run.run_at)}, which Airflow would pass over."
        )
    # If the new run's logical date is that of a run that has been made, the old one's day stands in.
    days = sorted({pair.old.run.business_date for pair in effects.lost})
    repair = _backfill(deployment, [pair.new for pair in effects.lost]) or (
        f"Start by hand what is lost, when it is due: {_triggers(deployment, 'business_date', days)} "
        "Another run has its logical date, so upstream_run waits for that one: clear any dependant afterwards."
    )
    return message + _in_all(effects.lost, "lost"), repair


def _uncovered(deployment: Deployment, effects: Effects) -> tuple[str, str]:
    """The message, and how to load the data."""
    gaps = effects.uncovered
    spans = [f"{deployment.moment(start)} to {deployment.moment(end)}" for start, end in gaps]
    message = f"The data of {listed(spans, _MOST_NAMED)} would be in no run's window."
    runs = [each for each in deployment.new.runs if without(gaps, windows_of([each])) != gaps]
    if not without(gaps, windows_of(runs)) and (backfill := _backfill(deployment, runs)):
        overlap = " (It also covers time that another run does.)" if without(windows_of(runs), gaps) else ""
        return message, backfill + overlap
    days = sorted({day for gap in gaps for day in Window(*gap, deployment.new.plan.timezone).days})
    return message, f"Load each of those days in whole, once it has ended: {_triggers(deployment, 'data_day', days)}"


def _subject(deployment: Deployment, old: ListedRun, new: ListedRun) -> str:
    period = deployment.period_of(new) if deployment.period_of(new) == deployment.period_of(old) else None
    if period is None and deployment.rhythm and old.run.business_date != new.run.business_date:
        period = deployment.rhythm.period_of(new.day, deployment.period_of(new))
    if period:
        return f"The period from {period.start} to {period.end}"
    return f"The business date {dated(new.run.business_date)}"


def _in_all(pairs: Sequence[RunPair], fate: str) -> str:
    return f" In all, {len(pairs):,} runs would be {fate}." if len(pairs) > 1 else ""


def _backfill(deployment: Deployment, runs: Sequence[ListedRun]) -> str | None:
    """The advice to backfill ``runs``, unless Airflow would refuse one for a logical date that is taken."""
    taken = {each.run.start for each in [*deployment.done, *deployment.coming]}
    command = backfill_command(deployment.new.plan, [each.run for each in runs])
    if command is None or any(each.run.start in taken for each in runs):
        return None
    ready = max(runs[-1].run.run_at, runs[-1].run.end)
    wait = f" and {deployment.moment(ready)} has passed" if ready > deployment.now else ""
    return f"Once it is deployed{wait}, run: `{' '.join(command)}`"


def _triggers(deployment: Deployment, key: str, days: Sequence[date]) -> str:
    dag_id = str(deployment.new.plan.dag.dag_id)
    operand = shlex.join(["--", dag_id] if dag_id.startswith("-") else [dag_id])

    def command(day: date) -> str:
        return f"`airflow dags trigger --conf '{json.dumps({key: day.isoformat()})}' {operand}`"

    if len(days) > _MOST_COMMANDS:
        return f"{command(days[0])}, and the same for the other {len(days) - 1} days, up to {days[-1]}."
    return " and ".join(map(command, days))


def _run_after(deployment: Deployment, listed: ListedRun) -> ListedRun | None:
    return next((each for each in deployment.coming if each.run.run_at > listed.run.run_at), None)


def _set_start_date(deployment: Deployment, wanted: ListedRun) -> str:
    plan = deployment.new.plan
    code = f'pendulum.parse("{wanted.run.start.astimezone(plan.zone).isoformat()}")'
    # A cron string takes its zone from start_date, so a bare offset would shift its runs at the next clock change.
    if not plan.timezone.startswith(("+", "-")):
        code += f'.in_timezone("{plan.timezone}")'
    # With catchup, Airflow's trigger timetables go on from the last run, whatever the start_date.
    needs_no_catchup = plan.dag.catchup and not plan.has_calendar and wanted.run.start == wanted.run.end
    also = ", and set catchup=False" if needs_no_catchup else ""
    return f"set the start_date of the DAG, and any that its tasks have, to `{code}`{also}"


def _harmed_branches(deployment: Deployment) -> Iterator[Change]:
    """The first period in which each branch's work, such as a month's close, is lost or repeated. No run need move."""
    old, new = _by_period(deployment.old_branch_days), _by_period(deployment.new_branch_days)
    done, planned, coming = (
        {each.run.business_date for each in runs} for runs in (deployment.done, deployment.old.runs, deployment.coming)
    )
    horizon = min(deployment.last_day, max(coming, default=date.min))
    reported = set()
    for task_id, period in filter(new.__contains__, old):
        old_days, new_days = old[task_id, period], new[task_id, period]
        if task_id in reported or min(new_days) > horizon:
            continue
        had, to_come = old_days & done, new_days & (coming - (old_days & done))
        subject = f"The work after the task {task_id!r}, for {period.start} to {period.end},"
        if len(had) + len(to_come) < min(len(old_days & planned), len(new_days)):
            day = max(new_days - had - to_come)
            fate = f"would never run: its day is {dated(day)}, which {'has had its' if day in done else 'gets no'} run"
            kind, fix = "lost", _make_up_branch(deployment, task_id, day)
        elif had and len(had) + len(to_come) > max(len(old_days), len(new_days)):
            fate = f"ran for {listed(list(map(dated, sorted(had))))}, and would run again for {dated(min(to_come))}"
            # Once the old schedule has got past that day, the new one does not go back to it.
            safe = min((day for day in planned if day >= max(to_come)), default=max(to_come))
            kind, fix = "repeated", f"Deploy after the run for {dated(safe)}."
        else:
            continue
        reported.add(task_id)
        yield Change(str(deployment.new.plan.dag.dag_id), kind, f"{subject} {fate}.", fix)


def _by_period(branch_days: Sequence[BranchDay]) -> dict[tuple[str, Span], set[date]]:
    days = defaultdict(set)
    for task_id, day, period in branch_days:
        days[task_id, period].add(day)
    return days


def _make_up_branch(deployment: Deployment, task_id: str, day: date) -> str:
    """Clearing keeps the run's logical date, by which other DAGs wait for it, and repeats no task before the branch."""
    run = next((each.run for each in reversed(deployment.done) if each.run.business_date == day), None)
    if run is None:
        return "Give the task the calendar of the DAG, and rules that select only days on which the DAG runs."
    instant = run.start.isoformat()
    flags = [f"--task-regex={task_id}", "--downstream", "--start-date", instant, "--end-date", instant]
    arguments = shlex.join([*flags, str(deployment.new.plan.dag.dag_id)])
    return (
        f"Once it is deployed, clear that task: `airflow tasks clear {arguments}` "
        "If the DAG's bundle keeps versions, clear it in Airflow's UI instead, and choose the latest version."
    )


def _limits_of_comparison(deployment: Deployment) -> Iterator[str]:
    """What could not be compared. If that is everything, it raises, since "no change" would mislead."""
    today = local_date(deployment.now, deployment.new.plan.zone)
    for side, listing in (("OLD", deployment.old), ("NEW", deployment.new)):
        for days in listing.unknown:
            first, last = max(days.first, today), min(days.last, deployment.last_day)
            if first <= last and side == "OLD" and days in deployment.entered:
                yield f"OLD has no data for the runs from {first} to {last}.{_holidays(deployment, first.year, last)}"
            elif (first, last) == (today, deployment.last_day):
                raise ValueError(f"in {side}, {days.cause}")
            elif first <= last:
                yield f"The runs from {first} to {last} are not compared. In {side}, {days.cause}"
            if first == today <= last:
                yield "So a run that is repeated or lost on deployment may go unseen."


def _holidays(deployment: Deployment, year: int, last: date) -> str:
    """Those of the new calendar from the start of ``year``, to hold against the circular."""
    if not isinstance(plan := deployment.new.plan, CalendarPlan):
        return ""
    calendar = plan.schedule.days.calendar
    closed = calendar.inverted().working_days(date(year, 1, 1), min(date(last.year, 12, 31), calendar.last_day or last))
    holidays = [dated(day) for day in closed if not calendar.is_weekend(day)]
    return f" In NEW, {calendar.label} is closed on {listed(holidays, _MOST_HOLIDAYS)}." if holidays else ""


def _new_dag(dag_id: str, plan: Plan, now: datetime, last_day: date) -> Change:
    runs = _coming_runs(plan, now, last_day)
    message = f"A new DAG, with {counted(len(runs), 'run')} up to {last_day}."
    with suppress(CalendarRangeError):
        if (first := plan.next_run(None, now)) and first.run_at <= now:
            which = "every run from that of" if plan.dag.catchup else "the run of"
            message += (
                f" Unpausing it starts {which} {moment(first.run_at, plan.zone)} ({plan.timezone}) at once. If it "
                "takes over from another DAG, which has made that run, give it a later start_date."
            )
    return Change(dag_id, "added", message, runs=[(None, each) for each in runs])


def _coming_runs(plan: Plan, now: datetime, last_day: date) -> list[ListedRun]:
    first_day = local_date(now, plan.zone) - 2 * DAY  # A run can start two days after its business date.
    return [each for each in list_runs(plan, first_day, last_day, MOST_RUNS_COMPARED).runs if each.run.run_at > now]
