"""A schedule and its slots: days, times and coverage put together."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import TICK
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule.business_clock import BusinessClock
from airflow_business_calendar.schedule.coverage import COVERAGES, Coverage
from airflow_business_calendar.schedule.firings import Firing, Firings
from airflow_business_calendar.schedule.time_of_day import clock_text
from airflow_business_calendar.schedule.times import Times


class Slot(NamedTuple):
    """One planned run. Its instants are in UTC, and ``start`` is its logical date."""

    run_at: datetime
    business_date: date
    start: datetime
    end: datetime


class Schedule:
    """Looks slots up. In the order of their run times, their logical dates ascend too."""

    __slots__ = ("clock", "coverage", "days", "firings", "times")

    def __init__(self, days: SelectedDays[Calendar], times: Times, clock: BusinessClock, coverage: Coverage) -> None:
        self.days = days
        self.times = times
        self.clock = clock
        self.coverage = coverage
        self.firings = Firings(days, times)

    @property
    def has_intervals(self) -> bool:
        return self.coverage is not COVERAGES["instant"]

    def slots_after(self, instant: datetime, latest: datetime | None = None) -> Iterator[Slot]:
        """The slots that run after ``instant``, with logical dates up to ``latest``."""
        for firing in self.firings.after(instant, latest and self.coverage.last_day(self, latest)):
            if (slot := self._slot(firing)) is None:
                continue
            if latest is not None and slot.start > latest:
                return
            yield slot
            if latest is not None and self.coverage.chained and slot.end > latest:
                return

    def slots_until(self, instant: datetime) -> Iterator[Slot]:
        """The slots that run at or before ``instant``, the latest first."""
        while firing := self.firings.last_at_or_before(instant):
            if slot := self._slot(firing):
                yield slot
            instant = firing.at - TICK

    def slots_on(self, day: date) -> list[Slot]:
        """The slots of the business date ``day``."""
        return [slot for firing in self.firings.on(day) if (slot := self._slot(firing))]

    def first_from(self, earliest: datetime, latest: datetime | None = None) -> Slot | None:
        """The first slot whose logical date lies from ``earliest`` to ``latest``."""
        after = earliest - TICK
        if self.coverage.chained and (firing := self.firings.first_after(after)):
            try:
                self._slot(firing)
            except CalendarRangeError:
                after = firing.at  # Its interval starts before the calendar's data, and so before `earliest`.
        return next((slot for slot in self.slots_after(after, latest) if slot.start >= earliest), None)

    def starting_at(self, logical_date: datetime) -> Slot | None:
        """The slot that has this logical date."""
        with suppress(CalendarRangeError):  # A slot that cannot be computed was never scheduled.
            return self.first_from(logical_date, logical_date)
        return None

    def due_at(self, instant: datetime) -> Slot | None:
        """The latest slot that runs at or before ``instant``."""
        return next(self.slots_until(instant), None)

    def summary(self) -> str:
        """One line, such as "At 09:00 Asia/Tokyo on every working day (JP)"."""
        days = self.days.describe()
        label = self.days.calendar.label
        text = f"{self.times.describe()} ({self.clock.timezone}) on {days}, calendar {label}"
        return text[0].upper() + text[1:]

    def description(self) -> str:
        sentences = [self.summary()]
        if self.clock.roll_over:
            sentences.append(f"The business date rolls over at {clock_text(self.clock.roll_over)}")
        if self.has_intervals:
            sentences.append(f"Each run covers {self.coverage.words}")
        return ". ".join(sentences) + "."

    def _slot(self, firing: Firing) -> Slot | None:
        interval = self.coverage.interval(self, firing)
        return interval and Slot(firing.at, firing.day, *interval)
