"""A schedule and its planned runs: days, times and an interval mode put together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

from msgspec.structs import asdict

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import TICK, clock_text, parse_clock, times_from_payload
from airflow_business_calendar.rules import SelectedDays, select_days
from airflow_business_calendar.schedule.cron import cron_times
from airflow_business_calendar.schedule.intervals import INTERVAL_MODES, IntervalMode
from airflow_business_calendar.schedule.run_times import RunTime, RunTimes
from airflow_business_calendar.schedule.times import BusinessClock, FixedStep, Times, TimesOfDay, with_rule_times
from airflow_business_calendar.stored.timetable import TIMETABLE, StoredTimetable


class PlannedRun(NamedTuple):
    """One planned run. Its instants are in UTC, and ``start`` is its logical date."""

    run_at: datetime
    business_date: date
    start: datetime
    end: datetime


class Schedule:
    """Looks planned runs up. In the order of their run times, their logical dates ascend too."""

    __slots__ = ("clock", "days", "interval_mode", "own_times", "run_times", "times")

    def __init__(self, days: SelectedDays, times: Times, clock: BusinessClock, interval_mode: IntervalMode) -> None:
        self.days = days
        self.own_times = times
        self.times = with_rule_times(times, days, clock)
        self.clock = clock
        self.interval_mode = interval_mode
        self.run_times = RunTimes(days, self.times, clock)

    @property
    def has_intervals(self) -> bool:
        return self.interval_mode is not INTERVAL_MODES["instant"]

    def runs_after(self, instant: datetime, latest: datetime | None = None) -> Iterator[PlannedRun]:
        """The runs that start after ``instant``, with logical dates up to ``latest``."""
        for run_time in self.run_times.after(instant, latest and self.interval_mode.last_day(self.run_times, latest)):
            if (run := self._planned_run(run_time)) is None:
                continue
            if latest is not None and run.start > latest:
                return
            yield run
            if latest is not None and self.interval_mode.contiguous and run.end > latest:
                return

    def runs_until(self, instant: datetime) -> Iterator[PlannedRun]:
        """The runs that start at or before ``instant``, the latest first."""
        while run_time := self.run_times.last_at_or_before(instant):
            if run := self._planned_run(run_time):
                yield run
            instant = run_time.at - TICK

    def runs_on(self, day: date) -> list[PlannedRun]:
        """The runs of the business date ``day``."""
        return [run for run_time in self.run_times.on(day) if (run := self._planned_run(run_time))]

    def first_from(self, earliest: datetime, latest: datetime | None = None) -> PlannedRun | None:
        """The first run whose logical date lies from ``earliest`` to ``latest``."""
        after = earliest - TICK
        if self.interval_mode.contiguous and (run_time := self.run_times.first_after(after)):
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
        days = select_days(calendar, self.days.rules, self.days.base_day)
        return Schedule(days, self.own_times, self.clock, self.interval_mode)

    def on_wall_clock(self) -> RunTimes | None:
        """The run times that a clock change can disturb, as naive readings labelled UTC. None if there are none."""
        clock = BusinessClock("UTC", self.clock.roll_over)
        times = self.times.on_clock(clock)
        return RunTimes(self.days, times, clock) if times else None

    def summary(self) -> str:
        """One line, such as "At 09:00 (Asia/Tokyo) on every working day, calendar JP"."""
        days, zone = self.days.describe(), self.clock.timezone
        when = f"{self.times.describe()} ({zone}) on {days}" if self.days.uses_own_times else f"on {days} ({zone})"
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

    def _planned_run(self, run_time: RunTime) -> PlannedRun | None:
        interval = self.interval_mode.interval(self.run_times, run_time)
        return interval and PlannedRun(run_time.at, run_time.day, *interval)


def schedule_to_payload(schedule: Schedule) -> dict[str, Any]:
    stored = StoredTimetable(
        **schedule.days.to_payload(),
        **schedule.own_times.to_payload(),
        timezone=schedule.clock.timezone,
        base_time=clock_text(schedule.clock.roll_over),
        data_interval=schedule.interval_mode.name,
    )
    return TIMETABLE.dump(stored)


def schedule_from_payload(payload: Mapping[str, Any]) -> Schedule:
    """Checks no argument again and loads no holiday data: a scheduler that fails here starves its other DAGs."""
    stored = TIMETABLE.load(payload, StoredTimetable)
    days = SelectedDays.from_payload(asdict(stored))
    clock = BusinessClock(stored.timezone, parse_clock(stored.base_time, "base_time"))
    times: Times
    if stored.cron:
        times = cron_times([stored.cron] if isinstance(stored.cron, str) else stored.cron, clock)
    elif stored.every:
        times = FixedStep(stored.every, datetime.fromisoformat(stored.anchor), clock)
    else:
        times = TimesOfDay(times_from_payload(stored.at), clock, days.calendar)
    return Schedule(days, times, clock, INTERVAL_MODES[stored.data_interval])
