"""At which instants a business date runs: what every kind of times answers, and the cadence of ``every=``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from airflow_business_calendar.clock import DAY, duration_text
from airflow_business_calendar.schedule.business_clock import BusinessClock, Instants


class Times(ABC):
    """The instants of each business date, whether or not the rules select it."""

    origin: datetime | None = None
    """Nothing runs before this instant."""
    crons: tuple[str, ...] = ()
    """The expressions of ``cron=``."""
    cadence: timedelta | None = None
    """The step of ``every=``."""

    @abstractmethod
    def on(self, day: date) -> Instants:
        """The instants that belong to the business date ``day``."""

    @abstractmethod
    def days_around(self, timestamp: float) -> tuple[date, date]:
        """Days before the first have all their instants before ``timestamp``; days after the last, after it."""

    def nearest_day(self, day: date, step: int) -> date | None:  # noqa: ARG002
        """Skip from ``day``, forward (1) or back (-1), over days that surely have no instant. None if all do."""
        return day

    def leaves_out(self, day: date) -> bool:  # noqa: ARG002
        """Whether the selected ``day`` has no instant, for a reason that :meth:`nearest_day` cannot see."""
        return False

    def includes(self, instant: datetime) -> bool:
        timestamp = instant.timestamp()
        first, last = self.days_around(timestamp)
        days = (self.on(first + n * DAY) for n in range((last - first).days + 1))
        return any(timestamp - base in offsets for base, offsets in days)

    def on_clock(self, clock: BusinessClock) -> Times | None:  # noqa: ARG002
        """The same wall-clock readings on another clock. None if there are none that a clock change could disturb."""
        return None

    @abstractmethod
    def describe(self) -> str:
        """The times in plain English, such as "at 09:00"."""

    @abstractmethod
    def to_payload(self) -> dict[str, Any]:
        """The times' part of the stored timetable."""


def widest(spans: Sequence[tuple[date, date]]) -> tuple[date, date]:
    """:meth:`Times.days_around` for several times together."""
    return min(first for first, _ in spans), max(last for _, last in spans)


class Cadence(Times):
    """Every so many seconds of elapsed time from an anchor, whatever the wall clock does."""

    origin: datetime

    def __init__(self, seconds: int, anchor: datetime, clock: BusinessClock) -> None:
        self.seconds = seconds
        self.cadence = timedelta(seconds=seconds)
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
