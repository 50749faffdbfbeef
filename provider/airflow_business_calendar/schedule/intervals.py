"""What a run covers: one class for each ``data_interval`` mode. An interval's start is the run's logical date."""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import date, datetime, timedelta
from typing import ClassVar

from airflow_business_calendar.clock import DAY, TICK
from airflow_business_calendar.rules import Period, period_for
from airflow_business_calendar.schedule.run_times import RunTime, RunTimes
from airflow_business_calendar.schedule.times import market_open, sessions_around

Interval = tuple[datetime, datetime]

_NO_LEAD, _LONGEST_LEAD = timedelta(), 3 * DAY


class IntervalMode(ABC):
    name: ClassVar[str]
    words: ClassVar[str]
    """Completes "Each run covers ..."."""
    contiguous: ClassVar[bool] = False
    """Each interval starts where the one before it ended."""
    ends_at_run: ClassVar[bool] = False
    """No interval reaches past its run time."""

    @property
    def lead(self) -> timedelta:
        """The longest that a run can come before the end of its interval."""
        return _NO_LEAD if self.ends_at_run else _LONGEST_LEAD

    @abstractmethod
    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval | None:
        """The run time's interval, or None if it has nothing to cover and so makes no run."""

    def last_day(self, run_times: RunTimes, latest: datetime) -> date | None:  # noqa: ARG002
        """No business date after this has a logical date up to ``latest``, so the calendar need not know it."""
        return None


class Instant(IntervalMode):
    name = "instant"
    words = "no interval"
    ends_at_run = True

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval:  # noqa: ARG002
        return run_time.at, run_time.at

    def last_day(self, run_times: RunTimes, latest: datetime) -> date:
        return run_times.times.days_around(latest.timestamp())[1]


class SincePreviousRun(IntervalMode):
    name = "since_previous_run"
    words = "the time since the previous run"
    contiguous = True
    ends_at_run = True

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval | None:
        previous = run_times.last_at_or_before(run_time.at - TICK)
        start = previous.at if previous else run_times.times.origin or run_time.at - DAY
        return (start, run_time.at) if start < run_time.at else None


class BusinessDay(IntervalMode):
    name = "business_day"
    words = "its business date"

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval:
        return run_times.clock.start_of(run_time.day), run_times.clock.start_of(run_time.day + DAY)

    def last_day(self, run_times: RunTimes, latest: datetime) -> date:
        return run_times.clock.day_at(latest)


class DaysSincePreviousRun(IntervalMode):
    name = "days_since_previous_run"
    words = "the whole days since the previous run"
    contiguous = True

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval:
        previous = run_times.last_day_on_or_before(run_time.day - DAY) or run_time.day - DAY
        return run_times.clock.start_of(previous), run_times.clock.start_of(run_time.day)


class PreviousPeriod(IntervalMode):
    name = "previous_period"
    words = "the previous business month"

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval:
        return _bounds(run_times, period_for(run_time.day, run_times.days.base_day).prev())

    def last_day(self, run_times: RunTimes, latest: datetime) -> date:
        return period_for(run_times.clock.day_at(latest), run_times.days.base_day).next().end


class PeriodToDate(IntervalMode):
    name = "period_to_date"
    words = "its business month so far"
    ends_at_run = True

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval:
        start, end = _bounds(run_times, period_for(run_times.days.anchor_of(run_time.day), run_times.days.base_day))
        return start, min(end, run_time.at)

    def last_day(self, run_times: RunTimes, latest: datetime) -> date:
        days = run_times.days
        period = period_for(run_times.clock.day_at(latest), days.base_day)
        return days.last_day_reached_from(period.start, period.end)


class TradingSession(IntervalMode):
    name = "session"
    words = "the exchange's session"

    def interval(self, run_times: RunTimes, run_time: RunTime) -> Interval | None:
        return run_times.days.calendar.session(run_time.day)

    def last_day(self, run_times: RunTimes, latest: datetime) -> date:
        return sessions_around(run_times.days.calendar, market_open(), latest.timestamp())[1]


def _bounds(run_times: RunTimes, period: Period) -> Interval:
    return run_times.clock.start_of(period.start), run_times.clock.start_of(period.end + DAY)


INTERVAL_MODES: dict[str, IntervalMode] = {
    mode.name: mode
    for mode in (
        Instant(),
        SincePreviousRun(),
        BusinessDay(),
        DaysSincePreviousRun(),
        PreviousPeriod(),
        PeriodToDate(),
        TradingSession(),
    )
}
