"""``hour=`` and ``at=``: clock readings, and moments of the exchange's session."""

from __future__ import annotations

from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import (
    DAY,
    SECONDS_A_DAY,
    MarketTime,
    ParsedTimes,
    describe_times,
    get_zone,
    times_to_payload,
    whole_seconds,
)
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.presets import usable_in_text
from airflow_business_calendar.schedule.business_clock import BusinessClock, Instants
from airflow_business_calendar.schedule.times import Times, widest


@usable_in_text
def market_open(offset: timedelta = timedelta()) -> MarketTime:
    """A time of day that follows the exchange's open, late opens included. It needs an ``exchange:`` calendar.

    :param offset: How long after the open, or before it if negative. At most 48 hours.

    >>> CalendarTimetable("exchange:NYSE", at=market_open(-timedelta(minutes=30))).summary
    'At 30 minutes before the open (America/New_York) on every working day, calendar ...'
    """
    return MarketTime("open", _market_offset(offset))


@usable_in_text
def market_close(offset: timedelta = timedelta()) -> MarketTime:
    """A time of day that follows the exchange's close, early closes included. It needs an ``exchange:`` calendar.

    :param offset: How long after the close, or before it if negative. At most 48 hours.

    >>> CalendarTimetable("exchange:NYSE", at=market_close(timedelta(minutes=15))).summary
    'At 15 minutes after the close (America/New_York) on every working day, calendar ...'
    """
    return MarketTime("close", _market_offset(offset))


def _market_offset(offset: timedelta) -> int:
    seconds = whole_seconds(offset, "the offset from the market's open or close")
    if abs(seconds) > 2 * SECONDS_A_DAY:
        raise ValueError(f"the offset {offset} is more than 48 hours from the session. Move whole days with a rule.")
    return seconds


class TimesOfDay(Times):
    """Clock readings and moments of the session: ``hour`` and ``minute``, or ``at``."""

    def __init__(self, times: ParsedTimes, clock: BusinessClock, calendar: Calendar) -> None:
        self.readings = sorted({clock.within_day(time) for time in times if isinstance(time, int)})
        self.market_times = [time for time in times if isinstance(time, MarketTime)]
        self._clock = clock
        self._calendar = calendar
        self._hourly = len({reading // 3600 % 24 for reading in self.readings}) == 24

    def __or__(self, other: TimesOfDay) -> TimesOfDay:
        both: ParsedTimes = (*self.readings, *other.readings, *self.market_times, *other.market_times)
        return TimesOfDay(both, self._clock, self._calendar)

    def on(self, day: date) -> Instants:
        placed = self._clock.place(day, self.readings, both_passes=self._hourly)
        if not self.market_times or (session := self._calendar.session(day)) is None:
            return placed
        instants = {int(getattr(session, event).timestamp()) + seconds for event, seconds in self.market_times}
        return Instants(0, sorted(instants.union(placed.base + offset for offset in placed.offsets)))

    def days_around(self, timestamp: float) -> tuple[date, date]:
        if not self.market_times:
            return self._clock.days_around(timestamp, self.readings[0], self.readings[-1])
        spans = [sessions_around(self._calendar, time, timestamp) for time in self.market_times]
        if self.readings:
            spans.append(self._clock.days_around(timestamp, self.readings[0], self.readings[-1]))
        return widest(spans)

    def on_clock(self, clock: BusinessClock) -> Times | None:
        return TimesOfDay(tuple(self.readings), clock, self._calendar) if self.readings and not self._hourly else None

    def describe(self) -> str:
        return describe_times((*self.readings, *self.market_times))

    def to_payload(self) -> dict[str, Any]:
        return {"at": times_to_payload((*self.readings, *self.market_times))}


def sessions_around(calendar: Calendar, time: MarketTime, timestamp: float) -> tuple[date, date]:
    """:meth:`Times.days_around` for one moment of the session."""
    if calendar.timezone is None:
        day = datetime.fromtimestamp(timestamp - time.seconds, UTC).date()
        return day - 2 * DAY, day + 2 * DAY
    day = datetime.fromtimestamp(timestamp - time.seconds, get_zone(calendar.timezone)).date()
    # A session may open the evening before its date and close after midnight. That is no reason to ask about a day
    # outside the data, which would refuse the first or last run that is known.
    if time.event == "open":
        return day, day if day == calendar.last_day else day + DAY
    return day if day == calendar.first_day else day - DAY, day


class Opening(NamedTuple):
    """The day that is waited for, and the instant at which the wait ends."""

    day: date
    at: datetime


def first_opening(day: date, at: ParsedTimes | None, selected: SelectedDays[Calendar], clock: BusinessClock) -> Opening:
    """The first selected day on or after ``day``, at its rule's first ``run_at`` time, or ``at``, or its start."""
    found = selected.first_on_or_after(day)
    if found is None:
        raise ValueError(f"the rules select no day on or after {day}, so the wait would never end. Extend the rules.")
    times = selected.times_on(found) or at
    if times is None:
        return Opening(found, clock.start_of(found))
    base, offsets = TimesOfDay(times, clock, selected.calendar).on(found)
    if not offsets:
        raise ValueError(
            f"{selected.calendar.label} has no session on {found}, so there is no moment {describe_times(times)}. "
            "Select trading days only, or give a clock time."
        )
    return Opening(found, datetime.fromtimestamp(base + offsets[0], UTC))
