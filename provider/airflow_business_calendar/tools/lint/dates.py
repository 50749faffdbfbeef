"""Runs that a DAG goes without: through its rules, its ``start_date`` or its ``end_date``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile
from math import gcd

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, get_zone, local_date, to_instant
from airflow_business_calendar.rules import select_days
from airflow_business_calendar.schedule.stops import Problem, never_runs, starts_before_data
from airflow_business_calendar.tools.lint.facts import DagFacts
from airflow_business_calendar.tools.plans import CalendarPlan, Plan
from airflow_business_calendar.wording import clock, listed, moment

_SECONDS_AN_HOUR = 3600
_COMING_YEARS = 3 * 365 * DAY


def periods_without_a_run(facts: DagFacts) -> Iterator[Problem]:
    plan, until = facts.plan, facts.since + _COMING_YEARS
    first, last = local_date(facts.since, plan.zone), local_date(min(until, plan.dag.end_date or until), plan.zone)
    ignore = f"If no run is meant, give --ignore dropped-period:{plan.dag.dag_id}."
    for user, days in facts.selections.items():
        for rule, lost in days.lost_runs(first, last).items():
            words = select_days(days.calendar, [rule], days.base_day).describe()
            is_chosen = all(each.is_chosen_by(rule.base) for each in lost)
            remedy = " ".join(dict.fromkeys(each.remedy for each in lost))
            yield Problem(
                "skipped-period" if is_chosen else "dropped-period",
                f"In {user}, the rule '{words}' leaves periods without a run. Up to {last} that loses "
                f"{listed([str(each) for each in lost])}.",
                remedy if is_chosen else f"{remedy} {ignore}",
            )


def naive_datetimes(facts: DagFacts) -> Iterator[Problem]:
    plan, default = facts.plan, facts.default_timezone
    for place, wall in facts.naive_dates.items():
        read_as = to_instant(datetime.combine(wall.date(), wall.time()), get_zone(default))
        effect = f", which is {moment(read_as, plan.zone)} in {plan.timezone}" if plan.timezone != default else ""
        fields = [wall.year, wall.month, wall.day]
        if wall.hour or wall.minute:
            fields += [wall.hour, wall.minute]
        yield Problem(
            "naive-datetime",
            f"The {place} is {wall:%Y-%m-%d %H:%M}, with no zone. Airflow reads it in core.default_timezone, "
            f"here {default}{effect}, so it moves with that setting.",
            f"Write pendulum.datetime({', '.join(map(str, fields))}, tz={plan.timezone!r}).",
        )


def odd_minute(facts: DagFacts) -> Iterator[Problem]:
    plan, start = facts.plan, facts.plan.dag.start_date
    if start is None or not plan.counts_from_start:
        return
    # Half past is a natural start for a step of 30 minutes, and so is a whole hour of either clock.
    grid = gcd(int((plan.delta or DAY).total_seconds()), _SECONDS_AN_HOUR)
    past_the_hour = [timedelta(minutes=at.minute, seconds=at.second) for at in (start.astimezone(plan.zone), start)]
    if not all(past % timedelta(seconds=grid) for past in past_the_hour):
        return
    edges = list(dict.fromkeys(clock(run.end, plan.zone) for run in islice(plan.after(start - TICK), 3)))
    message = (
        f"The schedule counts from start_date, {moment(start, plan.zone)}, so its windows end at "
        f"{', '.join(edges)} and so on, and cut through hourly data."
    )
    if not plan.dag.catchup:
        message += " Without catchup Airflow counts anew, so backfills do not even line up with scheduled runs."
    yield Problem("odd-minute", message, "Put start_date on a whole hour, or use cron, which keeps to the clock.")


def no_first_run(facts: DagFacts) -> Iterator[Problem]:
    if isinstance(facts.plan, CalendarPlan):
        schedule, restriction = facts.plan.schedule, facts.plan.dag.restriction
        if problem := starts_before_data(schedule, restriction) or never_runs(schedule, restriction):
            yield problem


def uncovered_start(facts: DagFacts) -> Iterator[Problem]:
    if finding := run_dropped_at_start(facts.plan, facts.now):
        yield finding


def run_dropped_at_start(plan: Plan, now: datetime) -> Problem | None:
    """Airflow makes no run whose interval begins before ``start_date``."""
    with suppress(CalendarRangeError):
        return next(chain(_run_for_earlier_time(plan, now), _cut_interval(plan)), None)
    return None


def _run_for_earlier_time(plan: Plan, now: datetime) -> Iterator[Problem]:
    """A run after ``start_date`` that looks back to before it, as January's does to December."""
    start = plan.dag.start_date
    if start is None or not isinstance(plan, CalendarPlan):
        return
    # In such a mode every start_date drops a run, so only one that is still to come is worth a finding.
    dropped = takewhile(lambda run: run.start < start, plan.without_dates().after(max(now, start)))
    lost = next((run for run in dropped if run.business_date >= plan.schedule.clock.day_at(start)), None)
    if lost is None or lost.end > start:
        return
    zone, first = plan.zone, next(plan.after(start), None)
    yield Problem(
        "uncovered-start",
        f"The run of {moment(lost.run_at, zone)} ({plan.timezone}) is dropped, because its logical date, "
        f"{moment(lost.start, zone)}, is before start_date, {moment(start, zone)}."
        + (f" The first run is that of {moment(first.run_at, zone)}." if first else ""),
        f"Set start_date to {lost.start.astimezone(zone).isoformat()} to keep that run. If it is not wanted, give "
        f"`check` the flag --ignore uncovered-start:{plan.dag.dag_id} until its time has passed.",
    )


def _cut_interval(plan: Plan) -> Iterator[Problem]:
    """The interval in the middle of which ``start_date`` falls."""
    start = plan.dag.start_date
    first = next(plan.after(start - TICK), None) if start else None
    if start is None or first is None or first.start == first.end or first.start <= start:
        return
    earlier = plan.without_dates().until(first.run_at - TICK, 1)
    if not earlier or not earlier[0].start < start < earlier[0].end:
        return
    cut, zone = earlier[0], plan.zone
    yield Problem(
        "uncovered-start",
        f"No run covers {moment(start, zone)}, the start_date, to {moment(cut.end, zone)} ({plan.timezone}). "
        f"The run of {moment(cut.run_at, zone)} is dropped, because its interval begins before start_date.",
        f"Set start_date to {cut.start.astimezone(zone).isoformat()} to keep that run, or to "
        f"{first.start.astimezone(zone).isoformat()} to begin after it.",
    )
