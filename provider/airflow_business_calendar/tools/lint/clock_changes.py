"""``clock-change``: run times that a clock change skips or repeats, and cadences that it moves on the wall."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from airflow_business_calendar.clock import DAY, TICK, to_instant
from airflow_business_calendar.rules.wording import dated
from airflow_business_calendar.time_wording import clock, moment
from airflow_business_calendar.tools.lint.facts import DagFacts
from airflow_business_calendar.tools.lint.finding import Finding
from airflow_business_calendar.tools.plans.clock_changes import YEAR, ClockChange, clock_changes
from airflow_business_calendar.tools.plans.plan import CalendarPlan, Plan

_SECOND = timedelta(seconds=1)


def skipped_or_repeated_times(facts: DagFacts) -> Iterator[Finding]:
    plan = facts.plan
    hits = [(change, wall) for change in _coming_changes(facts) if (wall := _run_time_within(plan, change))]
    if not hits:
        return
    effects = []
    for change, wall in hits[:2]:
        if change.skips:
            effect = f"does not exist, so that run starts at {clock(to_instant(wall, plan.zone), plan.zone)}"
        else:
            effect = "comes twice, and the run waits for the second"
        effects.append(f"On {dated(wall.date())}, {clock(wall)} in {plan.timezone} {effect}.")
    first, end = hits[0][0].walls
    fix = f"Run outside {first:%H:%M}-{end:%H:%M}, or schedule in UTC."
    yield Finding("clock-change", " ".join(effects), fix)


def drift(facts: DagFacts) -> Iterator[Finding]:
    plan = facts.plan
    step = _step_on_the_clock(plan)
    for change in _coming_changes(facts) if step else ():
        before, after = plan.until(change.at - TICK, 1), next(plan.after(change.at - TICK), None)
        if step and before and after and (change.after - change.before) % step:
            expected = clock(after.run_at + (before[0].run_at.astimezone(plan.zone).utcoffset() or timedelta()))
            yield Finding(
                "clock-change",
                f"A fixed step counts elapsed time, so it drifts off the clock in {plan.timezone}: after the change on "
                f"{dated(change.before.date())}, the run of {expected} starts at {moment(after.run_at, plan.zone)}.",
                "Use a clock time: cron, or CalendarTimetable with hour=, at= or cron=. "
                "If elapsed time is what you want, schedule in UTC.",
            )
            return


def _coming_changes(facts: DagFacts) -> Iterator[ClockChange]:
    until = facts.since + YEAR
    return clock_changes(facts.plan.zone, facts.since, min(until, facts.plan.dag.end_date or until))


def _step_on_the_clock(plan: Plan) -> timedelta | None:
    """The step of a schedule that looks as if it kept its times of day. Every 5 hours never did."""
    if isinstance(plan, CalendarPlan):
        # every= is the explicit choice of elapsed time, but whole days of it still read as "daily at nine".
        cadence = plan.schedule.times.cadence
        return DAY if cadence and not cadence % DAY else None
    if plan.delta is None:
        return DAY if plan.counts_from_start else None
    return plan.delta if not plan.delta % DAY or not DAY % plan.delta else None


def _run_time_within(plan: Plan, change: ClockChange) -> datetime | None:
    """The first naive run time that the change skips or repeats. A schedule that runs every hour takes no harm."""
    first, end = change.walls
    if not isinstance(plan, CalendarPlan):
        return _cron_time_within(plan.crons, first, end)
    run_times = plan.schedule.on_wall_clock()
    if run_times is None:
        return None
    start, stop = first.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
    _, last_day = run_times.times.days_around(stop.timestamp())
    run_time = run_times.first_after(start - TICK, last_day)
    return run_time.at.replace(tzinfo=None) if run_time and run_time.at < stop else None


def _cron_time_within(crons: Iterable[str], first: datetime, end: datetime) -> datetime | None:
    from croniter import croniter

    walls: list[datetime] = []
    for cron in crons:
        hours = croniter.expand(cron)[0][1]
        if "*" not in hours and len(hours) < 24:
            walls.append(croniter(cron, first - _SECOND).get_next(datetime))
    return min((wall for wall in walls if wall < end), default=None)
