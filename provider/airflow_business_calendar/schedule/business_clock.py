"""How business dates lie on the time line: a zone, and the time of day at which the date rolls over."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from airflow_business_calendar.clock import DAY, SECONDS_A_DAY, get_zone, offsets_near, to_instant

_EPOCH = date(1970, 1, 1).toordinal()


class Instants(NamedTuple):
    """Ascending POSIX times, as ``base + offset``, so that ordinary days share one table however long it is."""

    base: int
    offsets: Sequence[int]


NO_INSTANTS = Instants(0, ())


def merged(parts: Iterable[Instants]) -> Instants:
    """The instants of all ``parts``, each once."""
    return Instants(0, sorted({base + offset for base, offsets in parts for offset in offsets}))


class BusinessClock:
    """Places wall-clock readings, in seconds from a business date's midnight, on the time line."""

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
    wall = datetime.combine(day, time.min) + timedelta(seconds=reading)
    return int(to_instant(wall, zone, first_pass=first_pass).timestamp())
