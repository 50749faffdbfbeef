"""What a history speaks for: a delay, a buffer and a run time or, for days and months, a due time."""

from __future__ import annotations

from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import chain
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, HOUR, YEAR, clock_changes, get_zone, local_date, to_instant
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed
from airflow_business_calendar.feeds.files import SETTLE_OF_SEVERAL_FILES
from airflow_business_calendar.feeds.options import ZERO
from airflow_business_calendar.feeds.spec import step_of
from airflow_business_calendar.tools.observe.history import History, percentile, time_of_day

_MINUTE = timedelta(minutes=1)
_QUARTER = timedelta(minutes=15)
_LEAST_BUFFER = HOUR
_SETTLE_STEP = timedelta(minutes=5)


class DelayAdvice(NamedTuple):
    """For a feed with several periods a day."""

    arrival_delay: timedelta
    buffer: timedelta
    run_at: time
    """On the wall, in the feed's ``timezone``."""
    days_back: int
    """A run loads the day this many days before its own."""
    next_run: datetime

    def applied_to(self, feed: Feed) -> Feed:
        return feed.replace(due=None, arrival_delay=self.arrival_delay, buffer=self.buffer)


class DueAdvice(NamedTuple):
    """For a daily or a monthly feed."""

    due: Due
    settle: timedelta | None
    """What a feed with neither a marker nor ``settle`` needs, if its files come further apart than the default."""

    def applied_to(self, feed: Feed) -> Feed:
        return feed.replace(due=self.due, arrival_delay=None, buffer=None, settle=self.settle or feed.settle)


Advice = DelayAdvice | DueAdvice


def advise(history: History, now: datetime) -> Advice:
    step = step_of(history.feed)
    return _advise_delay(history, step, now) if step else _advise_due(history, now)


def _advise_delay(history: History, step: timedelta, now: datetime) -> DelayAdvice:
    """The run starts at the deadline, so that it loads as many stragglers as it can without waiting."""
    last = max(history.typical_lag)
    # An early period may lag by many hours without holding up the day.
    typical = max(lag - (last - position) * step for position, lag in history.typical_lag.items())
    excess = [history.excess[period.start] for period in history.usual]
    delay = rounded_up(max(ZERO, typical + percentile(excess, 95)), _MINUTE)
    due_after = max(delay + _LEAST_BUFFER, typical + percentile(excess, 99) + _QUARTER)
    # A slowdown that will come again has to be covered, however few its periods are.
    for period in chain(history.lasting, *history.weekly):
        assert period.finished_at is not None
        due_after = max(due_after, period.finished_at - history.days[period.day][-1].end + _QUARTER)

    zone = get_zone(history.feed.timezone)
    # Where keys and days are out of step, a day's last period ends after midnight.
    overhang = time_of_day(history.periods[-1].end.astimezone(zone)) % step
    after_midnight = _next_safe_quarter(overhang + due_after, zone, now)
    run_at = _as_time(after_midnight)
    buffer = after_midnight - overhang - delay
    return DelayAdvice(delay, buffer, run_at, 1 + after_midnight.days, _next_instant(run_at, zone, now))


def _advise_due(history: History, now: datetime) -> DueAdvice:
    """There are few samples, so the due time covers every one that is not set aside."""
    feed, lateness = history.feed, [period.lateness for period in history.usual]
    latest = max(percentile(lateness, 95) + _LEAST_BUFFER, max(lateness) + _QUARTER)
    latest = _next_safe_quarter(latest, get_zone(feed.timezone), now)
    settle = _settle(history)
    needs_settle = (
        feed.settle is None and not (feed.marker_pattern or feed.manifest) and settle > SETTLE_OF_SEVERAL_FILES
    )
    return DueAdvice(Due(_as_time(latest), business_days=latest.days), settle if needs_settle else None)


def _settle(history: History) -> timedelta:
    """Longer than any pause between the files of a usual partition can have been."""
    all_stats = [survey.found.stats for period in history.usual for survey in history.surveys[period.start]]
    longest = max(stats.newest - stats.first for stats in all_stats if stats.first and stats.newest)
    return rounded_up(longest + _MINUTE, _SETTLE_STEP)


def rounded_up(duration: timedelta, step: timedelta) -> timedelta:
    return -(-duration // step) * step


def _next_safe_quarter(after_midnight: timedelta, zone: tzinfo, now: datetime) -> timedelta:
    """The next quarter of an hour that no clock change of the coming year skips or repeats."""
    after_midnight = rounded_up(after_midnight, _QUARTER)
    changing = [change.walls for change in clock_changes(zone, now, now + YEAR)]
    while any((after_midnight - time_of_day(first)) % DAY < end - first for first, end in changing):
        after_midnight += _QUARTER
    return after_midnight


def _as_time(after_midnight: timedelta) -> time:
    return (datetime.min.replace(tzinfo=UTC) + after_midnight).time()


def _next_instant(run_at: time, zone: tzinfo, now: datetime) -> datetime:
    today = local_date(now, zone)
    return min(at for day in (today, today + DAY) if (at := to_instant(datetime.combine(day, run_at), zone)) > now)
