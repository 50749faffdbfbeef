"""Which delay, buffer and run time a history speaks for, and what a gate with them would have done."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import chain
from typing import NamedTuple

from airflow_business_calendar.analysis.arrivals.history import History, Hour, percentile
from airflow_business_calendar.analysis.clock_changes import YEAR, clock_changes
from airflow_business_calendar.clock import DAY, HOUR, get_zone, local_date, to_instant
from airflow_business_calendar.partitions import PartitionSpec
from airflow_business_calendar.partitions.spec import ZERO

_MINUTE = timedelta(minutes=1)
_STEP = timedelta(minutes=15)
_LEAST_BUFFER = HOUR


class Advice(NamedTuple):
    arrival_delay: timedelta
    buffer: timedelta
    run_at: time
    """On the wall, in the source's ``timezone``."""
    days_back: int
    """A run loads the day this many days before its own."""
    next_run: datetime


class Replay(NamedTuple):
    """What a daily gate would have done. A day is in at most one of the first four lists."""

    days: int
    false_alarms: list[date]
    """All the data came, no later than it sometimes does."""
    unusually_late: list[date]
    """An outage alerts, and rightly. A file that was on time and later rewritten looks the same, but does not."""
    gaps: list[date]
    files_after_deadline: list[date]
    """The gate would have passed, and files came or were rewritten afterwards."""
    partial_if_started_early: list[date]
    """Other days on which a gate that was waiting when the delay ended could have passed before the last file."""


def advise(history: History, spec: PartitionSpec, now: datetime) -> Advice:
    """The run starts at the deadline, so that it loads as many stragglers as it can without waiting."""
    last = max(history.typical_lag)
    # An early hour may lag by many hours without holding up the day.
    typical = max(lag - (last - on_wall) * HOUR for on_wall, lag in history.typical_lag.items())
    excess = [history.excess[hour.start] for hour in history.usual]
    delay = _rounded_up(max(ZERO, typical + percentile(excess, 95)), _MINUTE)
    due_after = max(delay + _LEAST_BUFFER, typical + percentile(excess, 99) + _STEP)
    # A slowdown that will come again has to be covered, however few its hours are.
    days = history.days
    for hour in chain(history.lasting, *history.weekly):
        assert hour.finished_at is not None
        due_after = max(due_after, hour.finished_at - days[hour.day][-1].end + _STEP)

    zone = get_zone(spec.timezone)
    # Where keys and days are half an hour apart, a day's last hour ends after midnight.
    overhang = history.hours[-1].end.astimezone(zone).minute * _MINUTE
    after_midnight = _rounded_up(overhang + due_after, _STEP)
    changing = [change.walls for change in clock_changes(zone, now, now + YEAR)]
    while any((after_midnight - _since_midnight(first)) % DAY < end - first for first, end in changing):
        after_midnight += _STEP
    run_at = (datetime.min.replace(tzinfo=UTC) + after_midnight).time()
    return Advice(delay, after_midnight - overhang - delay, run_at, 1 + after_midnight.days, _next(run_at, zone, now))


def replay(history: History, spec: PartitionSpec, now: datetime) -> Replay:
    """Judge each day whose deadline has passed. ``settle`` extends it, but only for files that came before it."""
    due_after, allow_missing = spec.arrival_delay + spec.buffer, spec.allow_missing
    due = {day: hours for day, hours in history.days.items() if hours[-1].end + due_after <= now}
    result = Replay(len(due), [], [], [], [], [])
    for day, hours in due.items():
        deadline = hours[-1].end + due_after
        absent = [hour for hour in hours if not hour.optional and (hour.seen_at is None or hour.seen_at > deadline)]
        never = [hour for hour in absent if hour.seen_at is None]
        if len(never) > allow_missing:
            result.gaps.append(day)
        elif len(never) + sum(hour.start in history.unusual for hour in absent) > allow_missing:
            result.unusually_late.append(day)
        elif len(absent) > allow_missing:
            result.false_alarms.append(day)
        elif any(hour.finished_at and hour.finished_at > deadline for hour in hours):
            result.files_after_deadline.append(day)
        if day not in result.files_after_deadline and _can_pass_partial(hours, spec, deadline):
            result.partial_if_started_early.append(day)
    return result


def _can_pass_partial(hours: Sequence[Hour], spec: PartitionSpec, deadline: datetime) -> bool:
    counted = {hour: at for hour in hours if (at := hour.counts_from) and at <= deadline + spec.settle}
    if sum(not hour.optional and hour not in counted for hour in hours) > spec.allow_missing:
        return False
    passes_at = max([spec.ready_at(hours[-1].start), *counted.values()])
    return any(hour.finished_at and hour.finished_at > passes_at for hour in counted)


def _rounded_up(duration: timedelta, step: timedelta) -> timedelta:
    return -(-duration // step) * step


def _since_midnight(wall: datetime) -> timedelta:
    return timedelta(hours=wall.hour, minutes=wall.minute)


def _next(run_at: time, zone: tzinfo, now: datetime) -> datetime:
    today = local_date(now, zone)
    return min(at for day in (today, today + DAY) if (at := to_instant(datetime.combine(day, run_at), zone)) > now)
