"""At which instants a business date runs: times of day, a cadence, or what ``run_at`` says. See also ``cron``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY, SECONDS_A_DAY, duration_text, get_zone, offsets_near, to_instant
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.times_of_day import MarketTime, ParsedTimes, describe_times, times_to_payload

_EPOCH = date(1970, 1, 1).toordinal()

Instants = tuple[int, Sequence[int]]
"""Ascending POSIX times, as a base and offsets from it, so that ordinary days share one table however long it is."""


class RunTime(NamedTuple):
    """An instant, in UTC, and the business date that it belongs to."""

    at: datetime
    day: date


def merged(parts: Sequence[Instants]) -> Instants:
    """The instants of all ``parts``, each once."""
    return parts[0] if len(parts) == 1 else (0, sorted({base + n for base, offsets in parts for n in offsets}))


class BusinessClock:
    """A zone, and when its business date rolls over. A *reading* is a wall-clock time, in seconds from midnight."""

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

    def place(self, day: date, readings: Sequence[int], *, both_passes: bool) -> Instants:
        """The instants of ascending ``readings`` on ``day``. Those that a clock change brings together merge."""
        if not readings:
            return 0, ()
        first = _timestamp(self.zone, day, readings[0], True)
        if _timestamp(self.zone, day, readings[-1], False) - first == readings[-1] - readings[0]:
            return first - readings[0], readings
        passes = (True, False) if both_passes else (False,)
        return 0, sorted({_timestamp(self.zone, day, r, p) for r in readings for p in passes})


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
    market_times: Sequence[MarketTime] = ()
    """The moments of the session that a day can have."""
    calendar: Calendar
    """The one that has those sessions."""

    def __init__(self, clock: BusinessClock, readings: Sequence[int]) -> None:
        self.clock = clock
        self.span = (min(readings), max(readings)) if readings else ()
        """The earliest and the latest clock reading that a day can have."""

    @abstractmethod
    def on(self, day: date) -> Instants:
        """The instants that belong to the business date ``day``."""

    def count_on(self, day: date) -> int:
        return len(self.on(day)[1])

    def days_around(self, timestamp: float) -> tuple[date, date]:
        """The first and last business date that could have an instant at ``timestamp``."""
        first, last = date.max, date.min
        if self.span:
            least, greatest = offsets_near(timestamp, self.clock.zone)
            first = date.fromordinal(_EPOCH - int((self.span[1] - timestamp - least) // SECONDS_A_DAY))
            last = date.fromordinal(_EPOCH + int((timestamp + greatest - self.span[0]) // SECONDS_A_DAY))
        for moment in self.market_times:
            earliest, latest = _sessions_around(self.calendar, moment, timestamp)
            first, last = min(first, earliest), max(last, latest)
        return first, last

    def nearest_day(self, day: date, step: int) -> date | None:  # noqa: ARG002
        """Skip from ``day``, forward (1) or back (-1), over days that surely have no instant. None if all do."""
        return day

    def fixed_readings(self, _day: date, /) -> Sequence[int]:
        """The readings of a day that a clock change can disturb: not elapsed time, sessions or hourly runs."""
        return ()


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
        return 0, range(self._tick_from(start), end, self._seconds)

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


class TimesOfDay(Times):
    """Clock readings and moments of the session: ``hour`` and ``minute``, or ``at``."""

    def __init__(self, times: ParsedTimes, clock: BusinessClock, calendar: Calendar) -> None:
        # A reading before the roll-over belongs to the next morning.
        readings = {at + SECONDS_A_DAY if 0 <= at < clock.roll_over else at for at in times if isinstance(at, int)}
        self._readings = sorted(readings)
        super().__init__(clock, self._readings)
        self.market_times = [at for at in times if isinstance(at, MarketTime)]
        self.calendar = calendar
        self._is_hourly = len({reading // 3600 % 24 for reading in readings}) == 24

    def on(self, day: date) -> Instants:
        placed = self.clock.place(day, self._readings, both_passes=self._is_hourly)
        if not self.market_times or (session := self.calendar.session(day)) is None:
            return placed
        instants = [int(getattr(session, event).timestamp()) + seconds for event, seconds in self.market_times]
        return merged([placed, (0, instants)])

    def fixed_readings(self, _day: date) -> Sequence[int]:
        return () if self._is_hourly else self._readings

    def describe(self) -> str:
        return describe_times((*self._readings, *self.market_times))

    def to_payload(self) -> dict[str, Any]:
        return {"at": times_to_payload((*self._readings, *self.market_times))}


def _sessions_around(calendar: Calendar, time: MarketTime, timestamp: float) -> tuple[date, date]:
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


def first_opening(day: date, at: ParsedTimes | None, selected: SelectedDays, clock: BusinessClock) -> RunTime:
    """The first selected day on or after ``day``, at its rule's first ``run_at`` time, or ``at``, or its start."""
    found = selected.first_on_or_after(day)
    if found is None:
        raise ValueError(f"the rules select no day on or after {day}, so the wait would never end. Extend the rules.")
    times = selected.times_on(found) or at
    if times is None:
        return RunTime(clock.start_of(found), found)
    base, offsets = TimesOfDay(times, clock, selected.calendar).on(found)
    if not offsets:
        raise ValueError(
            f"{selected.calendar.label} has no session on {found}, so there is no moment {describe_times(times)}. "
            "Select trading days only, or give a clock time."
        )
    return RunTime(datetime.fromtimestamp(base + offsets[0], UTC), found)


class RuleTimes(Times):
    """The timetable's ``own`` times, replaced on the days that a ``run_at`` rule decides."""

    def __init__(self, own: Times, days: SelectedDays) -> None:
        self._days = days
        # By the times of the deciding rule, which are None if it has no run_at.
        self._choices: dict[ParsedTimes | None, Times] = {None: own} if days.uses_own_times else {}
        self._choices.update({times: TimesOfDay(times, own.clock, days.calendar) for times in days.rule_times})
        super().__init__(own.clock, [reading for times in self._choices.values() for reading in times.span])
        self.market_times = [moment for times in self._choices.values() for moment in times.market_times]
        self.calendar = days.calendar

    def on(self, day: date) -> Instants:
        times = self._choices.get(self._days.times_on(day))
        return times.on(day) if times else (0, ())

    def fixed_readings(self, day: date) -> Sequence[int]:
        times = self._choices.get(self._days.times_on(day))
        return times.fixed_readings(day) if times else ()
