"""At which instants a business date runs: times of day, a cadence, or what ``run_at`` says. See also ``cron``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from math import ceil, floor
from typing import Any, NamedTuple, cast

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import (
    DAY,
    SECONDS_A_DAY,
    MarketTime,
    ParsedTimes,
    days_from,
    describe_times,
    duration_text,
    get_zone,
    offsets_near,
    times_to_payload,
    to_instant,
)
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.builders import usable_in_text
from airflow_business_calendar.validation import whole_seconds

_EPOCH = date(1970, 1, 1).toordinal()

MarketTimeOn = tuple[Calendar, MarketTime]
"""A moment of the session, and the calendar that has the sessions."""


class Instants(NamedTuple):
    """Ascending POSIX times, as ``base + offset``, so that ordinary days share one table however long it is."""

    base: int
    offsets: Sequence[int]


NO_INSTANTS = Instants(0, ())


def merged(parts: Iterable[Instants]) -> Instants:
    """The instants of all ``parts``, each once."""
    return Instants(0, sorted({base + offset for base, offsets in parts for offset in offsets}))


class BusinessClock:
    """A zone, and when its business date rolls over. A *reading* is a wall-clock time, in seconds from midnight."""

    __slots__ = ("roll_over", "timezone", "zone")

    def __init__(self, timezone: str, roll_over: int = 0) -> None:
        self.timezone = timezone
        self.zone = get_zone(timezone)
        self.roll_over = roll_over

    def start_of(self, day: date) -> datetime:
        """The instant at which the business date ``day`` begins."""
        return datetime.fromtimestamp(self.first_second_of(day), UTC)

    def first_second_of(self, day: date) -> int:
        """The same as a POSIX time."""
        return _timestamp(self.zone, day, self.roll_over, True)

    def day_at(self, instant: datetime) -> date:
        """The business date that is under way at ``instant``."""
        return self.day_at_second(instant.timestamp())

    def day_at_second(self, timestamp: float) -> date:
        """The same for a POSIX time."""
        # The date on the wall can be a day behind: St John's put its clocks back from 00:01 to 23:01 until 2010.
        day = datetime.fromtimestamp(timestamp, self.zone).date() + DAY
        while self.first_second_of(day) > timestamp:
            day -= DAY
        return day

    def within_day(self, reading: int) -> int:
        """A reading before the roll-over belongs to the next morning."""
        return reading + SECONDS_A_DAY if 0 <= reading < self.roll_over else reading

    def place(self, day: date, readings: Sequence[int], *, both_passes: bool) -> Instants:
        """The instants of ascending ``readings`` on ``day``. Those that a clock change brings together merge."""
        if not readings:
            return NO_INSTANTS
        first = _timestamp(self.zone, day, readings[0], True)
        if _timestamp(self.zone, day, readings[-1], False) - first == readings[-1] - readings[0]:
            return Instants(first - readings[0], readings)
        passes = (True, False) if both_passes else (False,)
        return Instants(0, sorted({_timestamp(self.zone, day, r, p) for r in readings for p in passes}))

    def days_around(self, timestamp: float, earliest: int, latest: int) -> tuple[date, date]:
        """The first and last day on which ``timestamp`` could lie between the readings ``earliest`` and ``latest``."""
        least, greatest = offsets_near(timestamp, self.zone)
        return (
            date.fromordinal(_EPOCH + ceil((timestamp + least - latest) / SECONDS_A_DAY)),
            date.fromordinal(_EPOCH + floor((timestamp + greatest - earliest) / SECONDS_A_DAY)),
        )


@lru_cache(maxsize=16_384)
def _timestamp(zone: tzinfo, day: date, reading: int, first_pass: bool) -> int:
    """A scheduler asks about the same few days over and over, with a new timetable each time."""
    as_utc = (day.toordinal() - _EPOCH) * SECONDS_A_DAY + reading
    least, greatest = offsets_near(as_utc, zone)
    if least == greatest:  # No clock change is near.
        return as_utc - int(least)
    wall = datetime.combine(day, time.min) + timedelta(seconds=reading)
    return int(to_instant(wall, zone, first_pass=first_pass).timestamp())


class Times(ABC):
    """The instants of each business date, whether or not the rules select it."""

    origin: datetime | None = None
    """Nothing runs before this instant."""
    crons: tuple[str, ...] = ()
    """The expressions of ``cron=``."""
    step: timedelta | None = None
    """The step of ``every=``."""

    def __init__(
        self, clock: BusinessClock, readings: Sequence[int], market_times: Sequence[MarketTimeOn] = ()
    ) -> None:
        self.clock = clock
        self.span = (min(readings), max(readings)) if readings else ()
        """The earliest and the latest clock reading that a day can have."""
        self.market_times = market_times

    @abstractmethod
    def on(self, day: date) -> Instants:
        """The instants that belong to the business date ``day``."""

    def days_around(self, timestamp: float) -> tuple[date, date]:
        """The first and last business date that could have an instant at ``timestamp``."""
        days = self.span and self.clock.days_around(timestamp, *self.span)
        for calendar, moment in self.market_times:
            first, last = sessions_around(calendar, moment, timestamp)
            days = (min(days[0], first), max(days[1], last)) if days else (first, last)
        return cast("tuple[date, date]", days)

    def nearest_day(self, day: date, step: int) -> date | None:  # noqa: ARG002
        """Skip from ``day``, forward (1) or back (-1), over days that surely have no instant. None if all do."""
        return day

    def leaves_out(self, day: date) -> bool:  # noqa: ARG002
        """Whether the selected ``day`` has no instant, for a reason that :meth:`nearest_day` cannot see."""
        return False

    def includes(self, instant: datetime) -> bool:
        timestamp = instant.timestamp()
        days = map(self.on, days_from(*self.days_around(timestamp)))
        return any(timestamp - base in offsets for base, offsets in days)

    def on_clock(self, clock: BusinessClock) -> Times | None:  # noqa: ARG002
        """The same wall-clock times on another clock. None for times that a clock change never skips or repeats."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """The times in plain English, such as "at 09:00"."""

    @abstractmethod
    def to_payload(self) -> dict[str, Any]:
        """The times' part of the stored timetable."""


class FixedStep(Times):
    """Every so many seconds of elapsed time from an anchor, whatever the wall clock does."""

    origin: datetime

    def __init__(self, seconds: int, anchor: datetime, clock: BusinessClock) -> None:
        super().__init__(clock, (clock.roll_over, clock.roll_over + SECONDS_A_DAY - 1))
        self._seconds = seconds
        self.step = timedelta(seconds=seconds)
        self.origin = anchor
        self._anchor = int(anchor.timestamp())

    def on(self, day: date) -> Instants:
        start, end = self.clock.first_second_of(day), self.clock.first_second_of(day + DAY)
        return Instants(0, range(self._tick_from(start), end, self._seconds))

    def nearest_day(self, day: date, step: int) -> date | None:
        if step > 0:
            return self.clock.day_at_second(self._tick_from(self.clock.first_second_of(day)))
        tick = self._tick_from(self.clock.first_second_of(day + DAY)) - self._seconds
        return self.clock.day_at_second(tick) if tick >= self._anchor else None

    def describe(self) -> str:
        anchor = self.origin.astimezone(self.clock.zone)
        return f"every {duration_text(self._seconds)} from {anchor:%Y-%m-%d %H:%M}"

    def to_payload(self) -> dict[str, Any]:
        return {"every": self._seconds, "anchor": self.origin.isoformat()}

    def _tick_from(self, timestamp: int) -> int:
        return max(self._anchor, timestamp + (self._anchor - timestamp) % self._seconds)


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
        self._moments = [time for time in times if isinstance(time, MarketTime)]
        super().__init__(clock, self.readings, [(calendar, moment) for moment in self._moments])
        self._calendar = calendar
        self._hourly = len({reading // 3600 % 24 for reading in self.readings}) == 24

    def on(self, day: date) -> Instants:
        placed = self.clock.place(day, self.readings, both_passes=self._hourly)
        if not self._moments or (session := self._calendar.session(day)) is None:
            return placed
        instants = {int(getattr(session, event).timestamp()) + seconds for event, seconds in self._moments}
        return merged([placed, Instants(0, list(instants))])

    def on_clock(self, clock: BusinessClock) -> Times | None:
        return TimesOfDay(tuple(self.readings), clock, self._calendar) if self.readings and not self._hourly else None

    def describe(self) -> str:
        return describe_times((*self.readings, *self._moments))

    def to_payload(self) -> dict[str, Any]:
        return {"at": times_to_payload((*self.readings, *self._moments))}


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


def first_opening(day: date, at: ParsedTimes | None, selected: SelectedDays, clock: BusinessClock) -> Opening:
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


def with_rule_times(own: Times, days: SelectedDays, clock: BusinessClock) -> Times:
    """The timetable's ``own`` times, replaced on the days that a ``run_at`` rule decides."""
    if not days.rule_times:
        return own
    choices: dict[ParsedTimes | None, Times] = {
        times: TimesOfDay(times, clock, days.calendar) for times in days.rule_times
    }
    if days.uses_own_times:
        choices[None] = own
    return RuleTimes(own, days, choices, clock)


class RuleTimes(Times):
    """Looks a day's times up in ``choices``, by the deciding rule's ``run_at``, or by None if it has none."""

    def __init__(
        self, own: Times, days: SelectedDays, choices: Mapping[ParsedTimes | None, Times], clock: BusinessClock
    ) -> None:
        readings = [reading for times in choices.values() for reading in times.span]
        market_times = [each for times in choices.values() for each in times.market_times]
        super().__init__(clock, readings, market_times)
        self.crons, self.step = own.crons, own.step
        self._own = own
        self._days = days
        self._choices = choices

    def on(self, day: date) -> Instants:
        times = self._choices.get(self._days.times_on(day))
        return times.on(day) if times else NO_INSTANTS

    def leaves_out(self, day: date) -> bool:
        return not isinstance(self._own, TimesOfDay) and not self.on(day).offsets

    def on_clock(self, clock: BusinessClock) -> Times | None:
        choices = {key: moved for key, times in self._choices.items() if (moved := times.on_clock(clock))}
        return RuleTimes(self._own, self._days, choices, clock) if choices else None

    def describe(self) -> str:
        return self._own.describe()  # The rules describe theirs.

    def to_payload(self) -> dict[str, Any]:
        return self._own.to_payload()  # The rules store theirs.
