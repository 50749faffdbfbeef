"""Whether a feed is in order now: complete, late, missing or could not check."""

from __future__ import annotations

from datetime import date, datetime
from typing import Literal, NamedTuple

from airflow_business_calendar.clock import DAY, Window, get_zone, local_date
from airflow_business_calendar.feeds import (
    CompletenessReport,
    Feed,
    Partition,
    PartitionCheckError,
    PartitionStatus,
    check_window,
    spec_of,
)
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.tools.feeds import one_of_each_period

State = Literal["could not check", "missing", "late", "pending", "complete"]
STATES: tuple[State, ...] = ("could not check", "missing", "late", "pending", "complete")
"""The worst first."""

_LOOKBACKS = (3 * DAY, 12 * DAY, 100 * DAY, 800 * DAY)


class FeedStatus(NamedTuple):
    state: State
    report: CompletenessReport | None = None
    """None if it could not be checked, or if nothing has been due yet."""
    culprits: tuple[PartitionStatus, ...] = ()
    """The partitions that are in that state."""
    error: str | None = None


def feed_status(store: Store, feed: Feed, now: datetime, window: Window | None = None) -> FeedStatus:
    """The state of ``window`` or else of the recent one, in which each day may miss what the feed allows."""
    try:
        checked = window or recent_window(feed, now)
        if checked is None:
            return FeedStatus("complete")
        report = check_window(store, feed, checked, now)
        if window is None and (outage := _outage_behind_allowance(store, feed, report, now)):
            return _missing(outage)
    except PartitionCheckError as error:
        return FeedStatus("could not check", error=error.reason)
    except ValueError as error:  # such as a calendar whose data has ended
        return FeedStatus("could not check", error=str(error))

    if any(part.has_gap for part in ([report] if window else report.days.values())):
        return _missing(report)
    pending = [each for each in report.partitions if each.state == "pending"]
    if late := [each for each in pending if _usually_counts_at(feed, each) <= now]:
        return FeedStatus("late", report, tuple(late))
    # The recent window asks only for what should be there by now. A window that was named is asked for whole.
    if window and pending:
        return FeedStatus("pending", report, tuple(pending))
    return FeedStatus("complete", report)


def _missing(report: CompletenessReport) -> FeedStatus:
    return FeedStatus("missing", report, tuple(each for each in report.partitions if each.state == "missing"))


def _outage_behind_allowance(
    store: Store, feed: Feed, recent: CompletenessReport, now: datetime
) -> CompletenessReport | None:
    """The report of a feed that has stopped, though ``allow_missing`` excuses each of its days by itself."""
    is_wholly_excused = recent.count("missing") and not recent.count("present") and not recent.has_gap
    if not is_wholly_excused:
        return None
    report = check_window(store, feed, recent_window(feed, now, days=feed.allow_missing + 1) or recent.window, now)
    return report if report.has_gap and not report.count("present") else None


def recent_window(feed: Feed, now: datetime, days: int = 1) -> Window | None:
    """From the latest ``days`` that are past their deadline, to the last period that has usually arrived by ``now``."""
    last_day = min(local_date(now, get_zone(feed.timezone)), feed.ends or date.max)
    if feed.starts and last_day < feed.starts:
        return None
    for lookback in _LOOKBACKS:
        since = max(last_day - lookback, feed.starts or date.min)
        periods = one_of_each_period(feed, Window.of_days(since, last_day, feed.timezone))
        last_of_day = {period.days(feed.timezone)[0]: period for period in periods}
        overdue_days = [day for day, period in last_of_day.items() if spec_of(feed).due_at(period) <= now][-days:]
        if len(overdue_days) == days:
            break
    arrived = [period for period in periods if _usually_counts_at(feed, period) <= now]
    if not arrived:
        return None
    first_day = overdue_days[0] if overdue_days else arrived[0].days(feed.timezone)[0]
    return Window(Window.of_days(first_day, first_day, feed.timezone).start, arrived[-1].end, feed.timezone)


def _usually_counts_at(feed: Feed, partition: Partition) -> datetime:
    """When a partition that comes at its usual time is present. With ``due``, or if optional, when it is due."""
    due_at = spec_of(feed).due_at(partition)
    return (
        due_at
        if spec_of(feed).is_optional(partition)
        else min(due_at, due_at - feed.buffer + spec_of(feed).usual_settle)
    )
