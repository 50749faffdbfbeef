"""How business dates lie on the time line: a zone, and the time of day at which the date rolls over."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from math import ceil, floor
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, get_zone, offsets_near, to_instant, to_utc
from airflow_business_calendar.schedule.time_of_day import SECONDS_A_DAY

_EPOCH = date(1970, 1, 1).toordinal()


class Instants(NamedTuple):
    """Ascending POSIX times, as ``base + offset``, so that ordinary days share one table however long it is."""

    base: int
    offsets: Sequence[int]


NO_INSTANTS = Instants(0, ())


class BusinessClock:
    """Places wall-clock readings, in seconds from a business date's midnight, on the time line."""

    __slots__ = ("roll_over", "timezone", "zone")

    def __init__(self, timezone: str, roll_over: int = 0) -> None:
        self.timezone = timezone
        self.zone = get_zone(timezone)
        self.roll_over = roll_over

    def start_of(self, day: date) -> datetime:
        """The instant at which the business date ``day`` begins."""
        return self._instant(day, self.roll_over, first_pass=True)

    def day_at(self, instant: datetime) -> date:
        """The business date that is under way at ``instant``."""
        day = to_utc(instant).astimezone(self.zone).date()
        return day if self.start_of(day) <= instant else day - DAY

    def within_day(self, reading: int) -> int:
        """A reading before the roll-over belongs to the next morning."""
        return reading + SECONDS_A_DAY if 0 <= reading < self.roll_over else reading

    def place(self, day: date, readings: Sequence[int], *, both_passes: bool) -> Instants:
        """The instants of ascending ``readings`` on ``day``. Those that a clock change brings together merge."""
        if not readings:
            return NO_INSTANTS
        first = self._timestamp(day, readings[0], first_pass=True)
        if self._timestamp(day, readings[-1], first_pass=False) - first == readings[-1] - readings[0]:
            return Instants(first - readings[0], readings)
        passes = (True, False) if both_passes else (False,)
        return Instants(0, sorted({self._timestamp(day, r, first_pass=p) for r in readings for p in passes}))

    def days_around(self, timestamp: float, earliest: int, latest: int) -> tuple[date, date]:
        """The first day whose ``latest`` reading may not be past yet, and the last whose ``earliest`` may be."""
        least, greatest = offsets_near(timestamp, self.zone)
        return (
            date.fromordinal(_EPOCH + ceil((timestamp + least - latest) / SECONDS_A_DAY)),
            date.fromordinal(_EPOCH + floor((timestamp + greatest - earliest) / SECONDS_A_DAY)),
        )

    def _instant(self, day: date, reading: int, *, first_pass: bool) -> datetime:
        return to_instant(datetime.combine(day, time.min) + timedelta(0, reading), self.zone, first_pass=first_pass)

    def _timestamp(self, day: date, reading: int, *, first_pass: bool) -> int:
        return int(self._instant(day, reading, first_pass=first_pass).timestamp())
