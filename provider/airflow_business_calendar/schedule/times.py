"""At which instants a business date runs. ``time_of_day``, ``cron`` and ``cadence`` each give one kind of answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from airflow_business_calendar.clock import DAY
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
