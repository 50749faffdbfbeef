"""At which instants a business date runs: named times of day, or a cadence. Cron has a module of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY, get_zone
from airflow_business_calendar.schedule.business_clock import BusinessClock, Instants
from airflow_business_calendar.schedule.time_of_day import MarketTime, clock_text, clock_words, duration_text


class Times(ABC):
    """The instants of each business date, whether or not the rules select it."""

    origin: datetime | None = None
    """Nothing runs before this instant."""

    @abstractmethod
    def on(self, day: date) -> Instants:
        """The instants that belong to the business date ``day``."""

    @abstractmethod
    def days_around(self, timestamp: float) -> tuple[date, date]:
        """Days before the first have all their instants before ``timestamp``; days after the last, after it."""

    def nearest_day(self, day: date, step: int) -> date | None:  # noqa: ARG002
        """Skip from ``day``, forward (1) or back (-1), over days that surely have no instant. None if all do."""
        return day

    def includes(self, instant: datetime) -> bool:
        timestamp = instant.timestamp()
        first, last = self.days_around(timestamp)
        days = (self.on(first + n * DAY) for n in range((last - first).days + 1))
        return any(timestamp - base in offsets for base, offsets in days)

    @abstractmethod
    def describe(self) -> str:
        """The times in plain English, such as "at 09:00"."""

    @abstractmethod
    def to_payload(self) -> dict[str, Any]:
        """The times' part of the stored timetable."""


class TimesOfDay(Times):
    """Clock readings and moments of the session: ``hour`` and ``minute``, or ``at``."""

    def __init__(self, times: Iterable[int | MarketTime], clock: BusinessClock, calendar: Calendar) -> None:
        unique = set(times)
        self.readings = sorted(time for time in unique if isinstance(time, int))
        self.market_times = sorted((time for time in unique if isinstance(time, MarketTime)), key=_in_session_order)
        self._clock = clock
        self._calendar = calendar
        self._hourly = len({reading // 3600 % 24 for reading in self.readings}) == 24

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
        return min(first for first, _ in spans), max(last for _, last in spans)

    def describe(self) -> str:
        *others, last = [*map(clock_words, self.readings), *map(str, self.market_times)]
        return f"at {', '.join(others)} and {last}" if others else f"at {last}"

    def to_payload(self) -> dict[str, Any]:
        market = [{"market": event, "seconds": seconds} for event, seconds in self.market_times]
        return {"at": [*map(clock_text, self.readings), *market]}


def _in_session_order(time: MarketTime) -> tuple[bool, int]:
    return time.event == "close", time.seconds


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


class Cadence(Times):
    """Every so many seconds of elapsed time from an anchor, whatever the wall clock does."""

    origin: datetime

    def __init__(self, seconds: int, anchor: datetime, clock: BusinessClock) -> None:
        self.seconds = seconds
        self.origin = anchor
        self._anchor = int(anchor.timestamp())
        self._clock = clock

    def on(self, day: date) -> Instants:
        start, end = self._clock.first_second_of(day), self._clock.first_second_of(day + DAY)
        return Instants(0, range(self._tick_from(start), end, self.seconds))

    def days_around(self, timestamp: float) -> tuple[date, date]:
        day = self._clock.day_at_second(timestamp)
        return day, day

    def nearest_day(self, day: date, step: int) -> date | None:
        if step > 0:
            return self._clock.day_at_second(self._tick_from(self._clock.first_second_of(day)))
        tick = self._tick_from(self._clock.first_second_of(day + DAY)) - self.seconds
        return self._clock.day_at_second(tick) if tick >= self._anchor else None

    def describe(self) -> str:
        anchor = self.origin.astimezone(self._clock.zone)
        return f"every {duration_text(self.seconds)} from {anchor:%Y-%m-%d %H:%M}"

    def to_payload(self) -> dict[str, Any]:
        return {"every": self.seconds, "anchor": self.origin.isoformat()}

    def _tick_from(self, timestamp: int) -> int:
        return max(self._anchor, timestamp + (self._anchor - timestamp) % self.seconds)
