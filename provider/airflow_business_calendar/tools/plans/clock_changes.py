"""Finds the clock changes of a zone."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.wording import span

YEAR = timedelta(days=366)


class ClockChange(NamedTuple):
    """At the instant ``at``, clocks that were about to show the naive time ``before`` show ``after``."""

    at: datetime
    before: datetime
    after: datetime

    @property
    def skips(self) -> bool:
        return self.after > self.before

    @property
    def walls(self) -> tuple[datetime, datetime]:
        """The wall-clock times that it skips or repeats: from the first, up to the second."""
        return min(self.before, self.after), max(self.before, self.after)

    def __str__(self) -> str:
        way = "forward" if self.skips else "back"
        return f"clocks go {way} {span(abs(self.after - self.before))}, from {self.before:%H:%M} to {self.after:%H:%M}"


def clock_changes(zone: tzinfo, start: datetime, end: datetime) -> Iterator[ClockChange]:
    """The changes after ``start``, up to and including ``end``."""
    # The standard library does not list a zone's transitions. No zone has two within a day.
    step, last = int(DAY.total_seconds()), int(end.timestamp())
    for first in range(int(start.timestamp()), last, step):
        if change := _change_within(range(first, min(first + step, last) + 1), zone):
            yield change


def _change_within(seconds: range, zone: tzinfo) -> ClockChange | None:
    def offset(timestamp: int) -> timedelta:
        return datetime.fromtimestamp(timestamp, zone).utcoffset() or timedelta()

    old, new = offset(seconds[0]), offset(seconds[-1])
    if old == new:
        return None
    at = datetime.fromtimestamp(seconds[bisect_left(seconds, True, key=lambda second: offset(second) == new)], UTC)
    return ClockChange(at, (at + old).replace(tzinfo=None), (at + new).replace(tzinfo=None))
