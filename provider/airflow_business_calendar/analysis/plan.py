"""A plan answers which runs a DAG has, whatever its timetable."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from itertools import islice, takewhile
from typing import NamedTuple

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, get_zone
from airflow_business_calendar.schedule import LastRun, PlannedRun, Restriction, Schedule, next_run


class DagDetails(NamedTuple):
    """What bears on a DAG's runs besides its timetable."""

    dag_id: str | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool = False
    depends_on_past: bool = False

    @property
    def restriction(self) -> Restriction:
        return Restriction(self.start_date, self.end_date, self.catchup)


class Plan(ABC):
    """The runs between a DAG's ``start_date`` and ``end_date``, as if none were ever left out."""

    dag: DagDetails
    timezone: str
    summary: str
    caveat: str | None = None
    """Why Airflow's real runs may differ."""
    crons: tuple[str, ...] = ()
    counts_from_start: bool = False
    """Whether the schedule is a ``timedelta`` or a ``relativedelta``."""
    delta: timedelta | None = None
    """That ``timedelta``."""

    @property
    def zone(self) -> tzinfo:
        return get_zone(self.timezone)

    @abstractmethod
    def after(self, instant: datetime) -> Iterator[PlannedRun]:
        """The runs that start after ``instant``."""

    @abstractmethod
    def until(self, instant: datetime, count: int) -> list[PlannedRun]:
        """The last ``count`` runs that start at or before ``instant``, in order."""

    @abstractmethod
    def on_days(self, first: date, last: date) -> Iterator[PlannedRun]:
        """The runs whose :meth:`day_of` lies from ``first`` to ``last``."""

    @abstractmethod
    def day_of(self, run: PlannedRun) -> date:
        """The day under which a run is listed."""

    @abstractmethod
    def backfilled(self, earliest: datetime, latest: datetime) -> Iterator[PlannedRun]:
        """The runs that the timetable gives a backfill with these dates."""

    @abstractmethod
    def without_dates(self) -> Plan:
        """The same plan, were there no ``start_date`` and no ``end_date``."""

    def overdue(self, now: datetime) -> PlannedRun | None:  # noqa: ARG002
        """The first run of a DAG that is unpaused at ``now``, if that is known to be one whose time has passed."""
        return None

    def from_day(self, day: date) -> Iterator[PlannedRun]:
        """The runs of ``day`` and of later days."""
        return (run for run in self.after(self._noon(day) - _REACH) if self.day_of(run) >= day)

    def up_to_day(self, day: date, count: int) -> list[PlannedRun]:
        """The last ``count`` runs of ``day`` and of earlier days."""
        earlier = self.until(self._noon(day) - _REACH, count)
        near = self.on_days(day - 2 * _REACH, day)
        return sorted({*earlier, *near})[-count:]

    def _noon(self, day: date) -> datetime:
        return datetime(day.year, day.month, day.day, 12, tzinfo=self.zone)


_REACH = timedelta(days=4)  # no run starts further than this from the noon of its day


class CalendarPlan(Plan):
    """The plan of a ``CalendarTimetable``. Its runs are listed under their business dates."""

    def __init__(self, schedule: Schedule, dag: DagDetails) -> None:
        self.schedule = schedule
        self.dag = dag
        self.timezone = schedule.clock.timezone
        self.summary = schedule.description()
        self.crons = schedule.times.crons

    def after(self, instant: datetime) -> Iterator[PlannedRun]:
        start_date, end_date = self.dag.start_date, self.dag.end_date
        since = max(instant, start_date - TICK) if start_date else instant
        return filter(self._is_within_dates, self.schedule.runs_after(since, end_date))

    def until(self, instant: datetime, count: int) -> list[PlannedRun]:
        start_date, end_date = self.dag.start_date, self.dag.end_date
        if end_date and end_date < instant and (beyond := self.schedule.first_from(end_date + TICK)):
            instant = min(instant, beyond.run_at)
        runs = takewhile(lambda run: not start_date or run.start >= start_date, self.schedule.runs_until(instant))
        return sorted(islice(filter(self._is_within_dates, runs), count))

    def on_days(self, first: date, last: date) -> Iterator[PlannedRun]:
        while first <= last and (day := self.schedule.days.first_on_or_after(first, last)):
            first = day + DAY
            for run in filter(self._is_within_dates, self.schedule.runs_on(day)):
                # An instant that two dates ask for belongs to the earlier.
                if self.schedule.run_times.first_after(run.run_at - TICK, day) == (run.run_at, day):
                    yield run

    def day_of(self, run: PlannedRun) -> date:
        return run.business_date

    def backfilled(self, earliest: datetime, latest: datetime) -> Iterator[PlannedRun]:
        last = None
        while run := next_run(self.schedule, last, Restriction(earliest, latest), now=latest):
            yield run
            last = LastRun(run.start, run.end, run.run_at)

    def without_dates(self) -> CalendarPlan:
        return CalendarPlan(self.schedule, self.dag._replace(start_date=None, end_date=None))

    def overdue(self, now: datetime) -> PlannedRun | None:
        with suppress(CalendarRangeError):
            first = next_run(self.schedule, None, self.dag.restriction, now)
            return first if first and first.run_at <= now else None
        return None

    def _is_within_dates(self, run: PlannedRun) -> bool:
        return (self.dag.start_date or run.start) <= run.start <= (self.dag.end_date or run.start)
