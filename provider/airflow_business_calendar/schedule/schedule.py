"""A schedule and its planned runs: the selected days, each at its times, and what each run covers."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from heapq import heappop, heappush
from typing import Any, NamedTuple

from msgspec.structs import asdict

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, Interval
from airflow_business_calendar.rules import SelectedDays, period_for, select_days
from airflow_business_calendar.schedule.cron import CronTimes
from airflow_business_calendar.schedule.times import BusinessClock, FixedStep, RuleTimes, RunTime, TimesOfDay
from airflow_business_calendar.stored.timetable import TIMETABLE, StoredTimetable
from airflow_business_calendar.times_of_day import MarketTime, clock_text, parse_clock, times_from_payload

OwnTimes = CronTimes | FixedStep | TimesOfDay
"""What a timetable's own arguments can say of its times. A rule's ``run_at`` wins over them."""

# Dates and weekdays repeat after 28 years, so days and times that have not met by then never will.
_LONGEST_SEARCH = timedelta(days=28 * 366)
_HALF_A_DAY = 12 * 3600  # Times that lie this close keep their days apart, whatever the clocks do.


class IntervalMode(NamedTuple):
    """A ``data_interval``, which says what a run covers."""

    name: str
    words: str
    """Completes "Each run covers ..."."""
    contiguous: bool = False
    """Each interval starts where the one before it ended."""
    lead: timedelta = timedelta()
    """The longest that a run can come before the end of its interval."""

    @property
    def ends_at_run(self) -> bool:
        """No interval reaches past its run time."""
        return not self.lead


INTERVAL_MODES = {
    mode.name: mode
    for mode in (
        IntervalMode("instant", "no interval"),
        IntervalMode("since_previous_run", "the time since the previous run", contiguous=True),
        IntervalMode("business_day", "its business date", lead=3 * DAY),
        IntervalMode("days_since_previous_run", "the whole days since the previous run", contiguous=True, lead=3 * DAY),
        IntervalMode("previous_period", "the previous business month", lead=3 * DAY),
        IntervalMode("period_to_date", "its business month so far"),
        IntervalMode("session", "the exchange's session", lead=3 * DAY),
    )
}


class PlannedRun(NamedTuple):
    """One planned run. Its instants are in UTC, and ``start`` is its logical date."""

    run_at: datetime
    business_date: date
    start: datetime
    end: datetime


class Schedule:
    """Looks planned runs up. In the order of their run times, their logical dates ascend too."""

    def __init__(self, days: SelectedDays, times: OwnTimes, interval_mode: IntervalMode) -> None:
        self.days = days
        self.own_times = times
        self.times = RuleTimes(times, days) if days.rule_times else times
        self.clock = times.clock
        self.interval_mode = interval_mode
        self.has_intervals = interval_mode.name != "instant"
        # Beside a run_at, a cron or a cadence cannot skip ahead over its empty days, so each day has to be tried.
        self._may_lack_times = bool(days.rule_times) and not isinstance(times, TimesOfDay)
        span = self.times.span
        self._days_may_interleave = bool(self.times.market_times) or not span or span[1] - span[0] > _HALF_A_DAY

    def runs_after(self, instant: datetime, latest: datetime | None = None) -> Iterator[PlannedRun]:
        """The runs that start after ``instant``, with logical dates up to ``latest``."""
        for run_time in self.run_times_after(instant, latest and self._last_day_up_to(latest)):
            if (run := self._planned_run(run_time)) is None:
                continue
            if latest is not None and run.start > latest:
                return
            yield run
            if latest is not None and self.interval_mode.contiguous and run.end > latest:
                return

    def runs_until(self, instant: datetime) -> Iterator[PlannedRun]:
        """The runs that start at or before ``instant``, the latest first."""
        while run_time := self.last_run_time(instant):
            if run := self._planned_run(run_time):
                yield run
            instant = run_time.at - TICK

    def runs_on(self, day: date) -> list[PlannedRun]:
        """The runs of the business date ``day``."""
        return [run for run_time in self.run_times_on(day) if (run := self._planned_run(run_time))]

    def first_from(self, earliest: datetime, latest: datetime | None = None) -> PlannedRun | None:
        """The first run whose logical date lies from ``earliest`` to ``latest``."""
        after = earliest - TICK
        if self.interval_mode.contiguous and (run_time := self.next_run_time(after)):
            try:
                self._planned_run(run_time)
            except CalendarRangeError:
                after = run_time.at  # Its interval starts before the calendar's data, and so before `earliest`.
        return next((run for run in self.runs_after(after, latest) if run.start >= earliest), None)

    def first_ending_from(self, instant: datetime) -> PlannedRun | None:
        """The first run whose interval ends at or after ``instant``."""
        runs = self.runs_after(instant - self.interval_mode.lead - TICK)
        return next((run for run in runs if run.end >= instant), None)

    def starting_at(self, logical_date: datetime) -> PlannedRun | None:
        """The run that has this logical date."""
        with suppress(CalendarRangeError):  # A run that cannot be computed was never scheduled.
            return self.first_from(logical_date, logical_date)
        return None

    def due_at(self, instant: datetime) -> PlannedRun | None:
        """The latest run that starts at or before ``instant``."""
        return next(self.runs_until(instant), None)

    def on_calendar(self, calendar: Calendar) -> Schedule:
        """The same rules and times on another calendar."""
        return Schedule(select_days(calendar, self.days.rules, self.days.base_day), self.own_times, self.interval_mode)

    def summary(self) -> str:
        """One line, such as "At 09:00 (Asia/Tokyo) on every working day, calendar JP"."""
        days, zone = self.days.describe(), self.clock.timezone
        when = f"{self.own_times.describe()} ({zone}) on {days}" if self.days.uses_own_times else f"on {days} ({zone})"
        text = f"{when}, calendar {self.days.calendar.label}"
        return text[0].upper() + text[1:]

    def description(self) -> str:
        """The summary, followed by the roll-over and what a run covers."""
        sentences = [self.summary()]
        if self.clock.roll_over:
            sentences.append(f"The business date rolls over at {clock_text(self.clock.roll_over)}")
        if self.has_intervals:
            sentences.append(f"Each run covers {self.interval_mode.words}")
        return ". ".join(sentences) + "."

    def to_payload(self) -> dict[str, Any]:
        stored = StoredTimetable(
            **self.days.to_payload(),
            **self.own_times.to_payload(),
            timezone=self.clock.timezone,
            base_time=clock_text(self.clock.roll_over),
            data_interval=self.interval_mode.name,
        )
        return TIMETABLE.dump(stored)

    @staticmethod
    def from_payload(payload: Mapping[str, Any]) -> Schedule:
        """Checks no argument again and loads no holiday data: a scheduler that fails here starves its other DAGs."""
        stored = TIMETABLE.load(payload, StoredTimetable)
        days = SelectedDays.from_payload(asdict(stored))
        clock = BusinessClock(stored.timezone, parse_clock(stored.base_time, "base_time"))
        times: OwnTimes
        if stored.cron:
            times = CronTimes([stored.cron] if isinstance(stored.cron, str) else stored.cron, clock)
        elif stored.every:
            times = FixedStep(stored.every, datetime.fromisoformat(stored.anchor), clock)
        else:
            times = TimesOfDay(times_from_payload(stored.at), clock, days.calendar)
        return Schedule(days, times, INTERVAL_MODES[stored.data_interval])

    # What a run covers

    def _planned_run(self, run_time: RunTime) -> PlannedRun | None:
        """None if the run time has nothing to cover, and so makes no run."""
        at, day = run_time
        interval = self._interval(at, day) if self.has_intervals else (at, at)
        return interval and PlannedRun(at, day, *interval)

    def _interval(self, at: datetime, day: date) -> Interval | None:
        start_of = self.clock.start_of
        match self.interval_mode.name:
            case "since_previous_run":
                previous = self.last_run_time(at - TICK)
                start = previous.at if previous else self.times.origin or at - DAY
                return (start, at) if start < at else None
            case "business_day":
                return start_of(day), start_of(day + DAY)
            case "days_since_previous_run":
                return start_of(self.last_day_on_or_before(day - DAY) or day - DAY), start_of(day)
            case "previous_period":
                month = period_for(day, self.days.base_day).prev()
                return start_of(month.start), start_of(month.end + DAY)
            case "period_to_date":
                month = period_for(self.days.anchor_of(day), self.days.base_day)
                return start_of(month.start), min(start_of(month.end + DAY), at)
        return self.days.calendar.session(day)

    def _last_day_up_to(self, latest: datetime) -> date | None:
        """No business date after this has a logical date up to ``latest``, so the calendar need not know it."""
        match self.interval_mode.name:
            case "instant":
                return self.times.days_around(latest.timestamp())[1]
            case "business_day":
                return self.clock.day_at(latest)
            case "previous_period":
                return period_for(self.clock.day_at(latest), self.days.base_day).next().end
            case "period_to_date":
                month = period_for(self.clock.day_at(latest), self.days.base_day)
                return self.days.last_day_reached_from(month.start, month.end)
            case "session":
                opens = TimesOfDay((MarketTime("open", 0),), self.clock, self.days.calendar)
                return opens.days_around(latest.timestamp())[1]
        return None

    # Run times alone. These need no earlier run, which may lie before the calendar's data.

    def run_times_after(self, instant: datetime, until: date | None = None) -> Iterator[RunTime]:
        """The run times after ``instant``, in order, among the business dates up to ``until``.

        A day is looked at only once it could hold the next run time, since the calendar may not know it. The
        instants of neighbouring days can interleave. Where two coincide, the earlier business date has the run.
        """
        timestamp = instant.timestamp()
        unread = self.times.days_around(timestamp)[0]
        # A heap with the next instant of each day that has been read, and where in that day's instants it is.
        coming: list[tuple[int, date, int, int, Sequence[int]]] = []
        while True:
            last_to_read = until
            if coming:
                rival = self.times.days_around(coming[0][0])[1] if self._days_may_interleave else date.min
                last_to_read = min(rival, until or date.max)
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

    def next_run_time(self, instant: datetime, until: date | None = None) -> RunTime | None:
        """The first of :meth:`run_times_after`."""
        return next(self.run_times_after(instant, until), None)

    def last_run_time(self, instant: datetime) -> RunTime | None:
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

    def run_times_on(self, day: date) -> list[RunTime]:
        """Every instant that the business date ``day`` asks for, also one that it shares with another date."""
        if day not in self.days:
            return []
        base, offsets = self.times.on(day)
        return [RunTime(datetime.fromtimestamp(base + offset, UTC), day) for offset in offsets]

    def last_day_on_or_before(self, day: date) -> date | None:
        """The latest business date up to ``day`` that runs."""
        found = self._day_from(day, -1, None)
        while found is not None and not self.times.count_on(found):
            found = self._day_from(found - DAY, -1, None)
        return found

    def _day_from(self, start: date, step: int, bound: date | None) -> date | None:
        """The nearest day that the rules select and that has a time. Each in turn skips the days that it lacks."""
        day, find = start, self.days.first_on_or_after if step > 0 else self.days.last_on_or_before
        while bound is None or (day <= bound if step > 0 else day >= bound):
            possible = self.times.nearest_day(day, step)
            if possible is None or (found := find(possible, bound)) is None:
                return None
            if self._may_lack_times and not self.times.count_on(found):
                day = found + step * DAY
            elif found == possible or self.times.nearest_day(found, step) == found:
                return found
            else:
                day = found
            if abs(found - start) > _LONGEST_SEARCH:
                return None
        return None
