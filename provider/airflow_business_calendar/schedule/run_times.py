"""Finds the instants at which a schedule runs: the selected days, each at its times."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from heapq import heappop, heappush
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule.times import BusinessClock, Times

# Dates and weekdays repeat after 28 years, so days and times that have not met by then never will.
_LONGEST_SEARCH = timedelta(days=28 * 366)


class RunTime(NamedTuple):
    """An instant, in UTC, and the business date that it belongs to."""

    at: datetime
    day: date


class RunTimes:
    """The instants of neighbouring days can interleave. Where two coincide, the earlier business date has the run."""

    __slots__ = ("clock", "days", "times")

    def __init__(self, days: SelectedDays, times: Times, clock: BusinessClock) -> None:
        self.days = days
        self.times = times
        self.clock = clock

    def after(self, instant: datetime, until: date | None = None) -> Iterator[RunTime]:
        """The run times after ``instant``, in order, among the business dates up to ``until``.

        A day is looked at only once it could hold the next run time, since the calendar may not know it.
        """
        timestamp = instant.timestamp()
        unread = self.times.days_around(timestamp)[0]
        # A heap with the next instant of each day that has been read, and where in that day's instants it is.
        coming: list[tuple[int, date, int, int, Sequence[int]]] = []
        while True:
            last_to_read = min(self.times.days_around(coming[0][0])[1], until or date.max) if coming else until
            if (last_to_read is None or unread <= last_to_read) and (day := self._day_from(unread, 1, last_to_read)):
                base, offsets = self.times.on(day)
                index, unread = bisect_right(offsets, timestamp - base), day + DAY
            elif coming:
                second, day, index, base, offsets = heappop(coming)
                if second > timestamp:
                    timestamp = second
                    yield RunTime(datetime.fromtimestamp(second, UTC), day)
                index += 1
            else:
                return
            if index < len(offsets):
                heappush(coming, (base + offsets[index], day, index, base, offsets))

    def first_after(self, instant: datetime, until: date | None = None) -> RunTime | None:
        """The first of :meth:`after`."""
        return next(self.after(instant, until), None)

    def last_at_or_before(self, instant: datetime) -> RunTime | None:
        """The latest run time up to and including ``instant``."""
        timestamp = instant.timestamp()
        best: tuple[int, date] | None = None
        since = None
        day = self._day_from(self.times.days_around(timestamp)[1], -1, since)
        while day is not None:
            base, offsets = self.times.on(day)
            index = bisect_right(offsets, timestamp - base) - 1
            if index >= 0 and (best is None or base + offsets[index] >= best[0]):
                best = base + offsets[index], day
                since = self.times.days_around(best[0])[0]
            day = self._day_from(day - DAY, -1, since)
        return best and RunTime(datetime.fromtimestamp(best[0], UTC), best[1])

    def on(self, day: date) -> list[RunTime]:
        """Every instant that the business date ``day`` asks for, also one that it shares with another date."""
        if day not in self.days:
            return []
        base, offsets = self.times.on(day)
        return [RunTime(datetime.fromtimestamp(base + offset, UTC), day) for offset in offsets]

    def last_day_on_or_before(self, day: date) -> date | None:
        """The latest business date up to ``day`` that runs."""
        found = self._day_from(day, -1, None)
        while found is not None and not self.times.on(found).offsets:
            found = self._day_from(found - DAY, -1, None)
        return found

    def _day_from(self, start: date, step: int, bound: date | None) -> date | None:
        """The nearest day that the rules select and that has a time. Each in turn skips the days that it lacks."""
        day = start
        while bound is None or (day <= bound if step > 0 else day >= bound):
            if (possible := self.times.nearest_day(day, step)) is None:
                return None
            find = self.days.first_on_or_after if step > 0 else self.days.last_on_or_before
            found = find(possible, bound)
            if found is None:
                return None
            if self.times.leaves_out(found):
                day = found + step * DAY
            elif found == possible or self.times.nearest_day(found, step) == found:
                return found
            else:
                day = found
            if abs(found - start) > _LONGEST_SEARCH:
                return None
        return None
