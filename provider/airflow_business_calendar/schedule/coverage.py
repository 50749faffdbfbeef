"""What a run covers: one class for each ``data_interval`` mode. An interval's start is the run's logical date."""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, ClassVar

from airflow_business_calendar.clock import DAY, TICK
from airflow_business_calendar.rules import Period, period_for
from airflow_business_calendar.rules.periods import Span
from airflow_business_calendar.rules.reach import reach_of
from airflow_business_calendar.rules.working_days import working_days_of
from airflow_business_calendar.schedule.time_of_day import market_open
from airflow_business_calendar.schedule.times import sessions_around

if TYPE_CHECKING:
    from airflow_business_calendar.schedule.firings import Firing
    from airflow_business_calendar.schedule.slots import Schedule

Interval = tuple[datetime, datetime]


class Coverage(ABC):
    name: ClassVar[str]
    words: ClassVar[str]
    """Completes "Each run covers ..."."""
    chained: ClassVar[bool] = False
    """Each interval starts where the one before it ended."""
    lead: ClassVar[timedelta] = 3 * DAY
    """The longest that a run can come before the end of its interval."""

    @abstractmethod
    def interval(self, schedule: Schedule, firing: Firing) -> Interval | None:
        """The firing's interval, or None if it has nothing to cover and so makes no run."""

    def last_day(self, schedule: Schedule, latest: datetime) -> date | None:  # noqa: ARG002
        """No business date after this has a logical date up to ``latest``, so the calendar need not know it."""
        return None


class Instant(Coverage):
    name = "instant"
    words = "no interval"
    lead = timedelta()

    def interval(self, schedule: Schedule, firing: Firing) -> Interval:  # noqa: ARG002
        return firing.at, firing.at

    def last_day(self, schedule: Schedule, latest: datetime) -> date:
        return schedule.times.days_around(latest.timestamp())[1]


class SincePreviousRun(Coverage):
    name = "since_previous_run"
    words = "the time since the previous run"
    chained = True
    lead = timedelta()

    def interval(self, schedule: Schedule, firing: Firing) -> Interval | None:
        previous = schedule.firings.last_at_or_before(firing.at - TICK)
        start = previous.at if previous else schedule.times.origin or firing.at - DAY
        return (start, firing.at) if start < firing.at else None


class BusinessDay(Coverage):
    name = "business_day"
    words = "its business date"

    def interval(self, schedule: Schedule, firing: Firing) -> Interval:
        return schedule.clock.start_of(firing.day), schedule.clock.start_of(firing.day + DAY)

    def last_day(self, schedule: Schedule, latest: datetime) -> date:
        return schedule.clock.day_at(latest)


class DaysSincePreviousRun(Coverage):
    name = "days_since_previous_run"
    words = "the whole days since the previous run"
    chained = True

    def interval(self, schedule: Schedule, firing: Firing) -> Interval:
        previous = schedule.firings.last_day_on_or_before(firing.day - DAY) or firing.day - DAY
        return schedule.clock.start_of(previous), schedule.clock.start_of(firing.day)


class PreviousPeriod(Coverage):
    name = "previous_period"
    words = "the previous business month"

    def interval(self, schedule: Schedule, firing: Firing) -> Interval:
        return _bounds(schedule, period_for(firing.day, schedule.days.base_day).prev())

    def last_day(self, schedule: Schedule, latest: datetime) -> date:
        return period_for(schedule.clock.day_at(latest), schedule.days.base_day).next().end


class PeriodToDate(Coverage):
    name = "period_to_date"
    words = "its business month so far"
    lead = timedelta()

    def interval(self, schedule: Schedule, firing: Firing) -> Interval:
        start, end = _bounds(schedule, period_for(schedule.days.anchor_of(firing.day), schedule.days.base_day))
        return start, min(end, firing.at)

    def last_day(self, schedule: Schedule, latest: datetime) -> date:
        days = schedule.days
        period = period_for(schedule.clock.day_at(latest), days.base_day)
        anchors, calendar = Span(period.start, period.end), working_days_of(days.calendar)
        return max([period.end, *(reach_of(rule, anchors, calendar).end for rule in days.rules or ())])


class Session(Coverage):
    name = "session"
    words = "the exchange's session"

    def interval(self, schedule: Schedule, firing: Firing) -> Interval | None:
        return schedule.days.calendar.session(firing.day)

    def last_day(self, schedule: Schedule, latest: datetime) -> date:
        return sessions_around(schedule.days.calendar, market_open(), latest.timestamp())[1]


def _bounds(schedule: Schedule, period: Period) -> Interval:
    return schedule.clock.start_of(period.start), schedule.clock.start_of(period.end + DAY)


COVERAGES: dict[str, Coverage] = {
    coverage.name: coverage
    for coverage in (
        Instant(),
        SincePreviousRun(),
        BusinessDay(),
        DaysSincePreviousRun(),
        PreviousPeriod(),
        PeriodToDate(),
        Session(),
    )
}
