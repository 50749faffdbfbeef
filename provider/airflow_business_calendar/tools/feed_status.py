"""How a feed is doing now, by one look at its store, in the ledger's words."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import partial
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, TICK, ZERO, Window, get_zone, local_date, merged
from airflow_business_calendar.feeds import (
    CompletenessReport,
    Feed,
    Partition,
    PartitionCheckError,
    PartitionStatus,
    Reason,
    check_window,
    spec_of,
)
from airflow_business_calendar.feeds.ledger import DataState, FeedRef, Finding, Ledger, worst
from airflow_business_calendar.feeds.poll import check_recent_past
from airflow_business_calendar.feeds.spec import one_of_each_period
from airflow_business_calendar.feeds.stores import Store

ALL_TIME = Window(datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))

_LOOKBACKS = (3 * DAY, 12 * DAY, 100 * DAY, 800 * DAY)


class FeedStatus(NamedTuple):
    state: DataState
    report: CompletenessReport | None = None
    """None if it could not be checked, or if nothing has been due yet."""
    lacking: tuple[PartitionStatus, ...] = ()
    """The partitions that are missing or, with none, pending."""
    error: str | None = None
    is_behind: bool = False
    """A pending partition has usually arrived by now."""

    @property
    def is_in_order(self) -> bool:
        return self.state.is_present or self.state is DataState.ACCEPTED

    @property
    def json_state(self) -> str:
        """The state as ``status --json`` has it."""
        return "complete" if self.is_in_order else "late" if self.is_behind else self.state.value


def feed_status(
    store: Store, feed: Feed, now: datetime, window: Window | None = None, spans: Sequence[Window] = (ALL_TIME,)
) -> FeedStatus:
    """The state of ``window`` or else of the recent one, in which each day may miss what the feed allows.

    :param spans: The time that each of its gates checks in all its runs. The recent window lies within that.
    """
    try:
        for span in reversed(merged(spans)):
            if checked := window or recent_window(feed, now, within=span):
                break
        else:
            return FeedStatus(DataState.ON_TIME)
        check = partial(check_window, store, feed, now=now)
        report = check(checked) if window else check_recent_past(check, feed, checked)
        if window is None and (outage := _outage_behind_allowance(store, feed, report, now, span)):
            report = outage
        judged = report.days.values() if window is None and not outage else [report]
    except PartitionCheckError as error:
        return FeedStatus(DataState.COULD_NOT_CHECK, error=error.reason)
    except ValueError as error:  # such as a calendar whose data has ended
        return FeedStatus(DataState.COULD_NOT_CHECK, error=str(error))

    ledger = Ledger(FeedRef.of(report)).add(Finding.of(part, now=now) for part in judged)
    if ledger.gaps:
        return FeedStatus(DataState.MISSING, report, tuple(it for it in report.partitions if it.state == "missing"))
    pending = [each for each in report.partitions if each.state == "pending"]
    # One look at a table cannot show that its rows are all in, which does not make them late.
    behind = [each for each in pending if each.reason is not Reason.LOADING and _usually_counts_at(feed, each) <= now]
    # The recent window asks only for what should be there by now. A window that was named is asked for whole.
    if behind or (window and pending):
        return FeedStatus(DataState.PENDING, report, tuple(behind or pending), is_behind=bool(behind))
    return FeedStatus(worst(ledger.state_of(it) for it in ledger.periods if it.state is not DataState.PENDING), report)


def _outage_behind_allowance(
    store: Store, feed: Feed, recent: CompletenessReport, now: datetime, span: Window
) -> CompletenessReport | None:
    """The report of a feed that has stopped, though ``allow_missing`` excuses each of its days by itself."""
    is_wholly_excused = recent.count("missing") and not recent.count("present") and not recent.has_gap
    if not is_wholly_excused or spec_of(feed).source.is_overwritten:
        return None
    report = check_window(store, feed, recent_window(feed, now, feed.allow_missing + 1, span) or recent.window, now)
    return report if report.has_gap and not report.count("present") else None


def recent_window(feed: Feed, now: datetime, days: int = 1, within: Window = ALL_TIME) -> Window | None:
    """From the latest ``days`` that are past their deadline, to the last period that has usually arrived by ``now``."""
    last_day = min(local_date(min(now, within.end - TICK), get_zone(feed.timezone)), feed.ends or date.max)
    if feed.starts and last_day < feed.starts:
        return None
    for lookback in _LOOKBACKS:
        since = max(last_day - lookback, feed.starts or date.min)
        on_those_days = one_of_each_period(feed, Window.of_days(since, last_day, feed.timezone))
        periods = [period for period in on_those_days if within.start < period.end and period.start < within.end]
        last_of_day = {period.days(feed.timezone)[0]: period for period in periods}
        overdue_days = [day for day, period in last_of_day.items() if spec_of(feed).due_at(period) <= now][-days:]
        if len(overdue_days) == days:
            break
    arrived = [period for period in periods if _usually_counts_at(feed, period) <= now]
    if not arrived:
        return None
    first_day = overdue_days[0] if overdue_days else arrived[0].days(feed.timezone)[0]
    start = max(Window.of_days(first_day, first_day, feed.timezone).start, min(within.start, arrived[0].start))
    return Window(start, arrived[-1].end, feed.timezone)


def _usually_counts_at(feed: Feed, partition: Partition) -> datetime:
    """When a partition that comes at its usual time is present. With ``due``, or if optional, when it is due."""
    spec = spec_of(feed)
    time_to_spare = ZERO if spec.is_optional(partition) else max(ZERO, feed.buffer - spec.usual_settle)
    return spec.due_at(partition) - time_to_spare
