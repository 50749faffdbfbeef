"""``every=``: runs a fixed elapsed time apart."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from typing import Any

from airflow_business_calendar.clock import DAY, duration_text
from airflow_business_calendar.schedule.business_clock import BusinessClock, Instants
from airflow_business_calendar.schedule.times import Times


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
