"""A plan answers which runs a DAG has, whatever its timetable."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import islice, pairwise, takewhile
from typing import Any, NamedTuple, Self

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import DAY, TICK, Window, days_from, get_zone, to_utc
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.gate_window import run_window
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.periods import Span, whole_months, whole_week
from airflow_business_calendar.schedule import LastRun, PlannedRun, Restriction, Schedule, next_run
from airflow_business_calendar.schedule.schedule import schedule_to_payload
from airflow_business_calendar.schedule.which_day import Cadence, planned_window

_MONTHLY_CRON = re.compile(r"\S+ \S+ (\d+|l) \S+ \*", re.IGNORECASE)
_CRON_OF_DAYS_IN_A_ROW = re.compile(r"\S+ \S+ \* \S+ (\*|\w+-\w+)")
_WEEKLY_CRON = re.compile(r"\S+ \S+ \* \S+ (\d|[a-z]{3})", re.IGNORECASE)

NEARBY = timedelta(days=4)
"""No run starts further than this from the noon of the day under which it is listed."""

ASSUMED = "Assumed: the calendar does not have this year's announced holidays."


class DagDetails(NamedTuple):
    """What bears on a DAG's runs besides its timetable."""

    dag_id: str | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool = False
    depends_on_past: bool = False
    has_gate: bool = False
    """Whether a task checks the run's data window, which then matters even to a run that has no interval."""
    from_airflow_3_2: bool = True
    """From then on, a timetable is told when the last run was due, and a scheduler that finds a logical date taken goes
    on from the run that took it. Before, it goes on from the run that it was offered and did not make."""
    branches: Mapping[str, SelectedDays] = {}
    """By task id, the business dates on which a task lets the work after it run, such as a month's close."""

    @property
    def restriction(self) -> Restriction:
        return Restriction(self.start_date, self.end_date, self.catchup, self.from_airflow_3_2)


class ListedRun(NamedTuple):
    """A run with all that a listing says of it."""

    run: PlannedRun
    day: date
    """The day under which it is listed."""
    window: Window
    """What ``data_window`` gives a task after the DAG's gates."""
    rule: str | None = None
    """The rule that gives it its day, in words."""
    period: Span | None = None
    """The week, month, quarter or year for which it runs, if the schedule picks one day in each."""
    why_moved: str | None = None


class BranchDay(NamedTuple):
    """A business date on which a task lets the work of a period, such as a month's close, run."""

    task_id: str
    day: date
    period: Span


class Plan(ABC):
    """The runs between a DAG's ``start_date`` and ``end_date``, as if none were ever left out."""

    dag: DagDetails
    timezone: str
    summary: str
    cadence: Cadence
    feed: Feed | None = None
    """That of the gate which decides the runs' windows."""
    caveat: str | None = None
    """Why Airflow's real runs may differ."""
    crons: tuple[str, ...] = ()
    counts_from_start: bool = False
    """Whether the schedule is a ``timedelta`` or a ``relativedelta``."""
    delta: timedelta | None = None
    """That ``timedelta``."""
    has_calendar: bool = False
    """Whether a ``CalendarTimetable`` chooses the business dates. Other timetables' follow from the logical date."""

    @cached_property
    def zone(self) -> tzinfo:
        return get_zone(self.timezone)

    @property
    def definition(self) -> Any:
        """A value that is equal for two timetables only if they have the same runs."""
        return self

    @property
    def has_periods(self) -> bool:
        """Whether a run may stand for a whole week, month, quarter or year."""
        return bool(self.dag.branches) or not all(map(_CRON_OF_DAYS_IN_A_ROW.fullmatch, self.crons))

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

    def is_assumed(self, day: date) -> bool:  # noqa: ARG002
        """Whether a calendar answers for ``day`` without knowing that year's announced holidays."""
        return False

    def with_dag(self, dag: DagDetails) -> Self:
        """The plan of the same timetable in a DAG with other details."""
        plan = copy(self)
        plan.dag = dag
        return plan

    def without_dates(self) -> Self:
        """The same plan, were there no ``start_date`` and no ``end_date``."""
        return self.with_dag(self.dag._replace(start_date=None, end_date=None))

    def describe(self, run: PlannedRun) -> ListedRun:
        day = self.day_of(run)
        return ListedRun(run, day, self.window_of(run), period=self._cron_period(day))

    def describe_all(self, runs: Sequence[PlannedRun]) -> list[ListedRun]:
        """The same for what :meth:`on_days` gave. A window depends on the neighbouring runs, which are at hand."""
        if runs:
            # Near either end, a run of a day outside may lie between two of these, as with 09:00 and 34:00.
            since, until = self._noon(self.day_of(runs[0])) + NEARBY, self._noon(self.day_of(runs[-1])) - NEARBY
            since, until = to_utc(since), to_utc(until)
            for neighbours in pairwise(sorted(run.run_at for run in runs if since < run.run_at < until)):
                self.cadence.remember(*neighbours)
        return list(map(self.describe, runs))

    def window_of(self, run: PlannedRun) -> Window:
        if feed := self.feed:
            window = planned_window(run, feed.timezone, lambda run_at: run_window(self.cadence, run_at, feed))
            return spec_of(feed).checkable(window)
        return planned_window(run, self.timezone, lambda run_at: self.cadence.window_at(run_at, self.timezone))

    def branch_days(self, first: date, last: date) -> Iterator[BranchDay]:
        """The days from ``first`` to ``last`` that the DAG's branches select, as far as their calendars go."""
        for task_id, days in self.dag.branches.items():
            for day in days_from(first, last):
                with suppress(CalendarRangeError):
                    if day in days and (period := days.origin_of(day).period):
                        yield BranchDay(task_id, day, period)

    def next_run(self, last: LastRun | None, now: datetime) -> PlannedRun | None:
        """The run that the scheduler takes at ``now``, after the ``last``, which another schedule may have made."""
        if last is None and self.dag.start_date is None:
            return self.overdue(now) or next(self.after(now), None)
        following = self._following(last) if last else None
        if last and following is None:
            return None
        if self.dag.start_date and (following is None or following.start < self.dag.start_date):
            following = next(self.after(self.dag.start_date - TICK), None)
        if self.dag.catchup or following is None or following.run_at >= now:
            return following
        # Without catchup, Airflow passes over every missed run but the latest.
        return max([following, *self.until(now, 1)])

    def overdue(self, now: datetime) -> PlannedRun | None:  # noqa: ARG002
        """The first run of a DAG that is unpaused at ``now``, if that is known to be one whose time has passed."""
        return None

    def from_day(self, day: date) -> Iterator[PlannedRun]:
        """The runs of ``day`` and of later days."""
        return (run for run in self.after(self._noon(day) - NEARBY) if self.day_of(run) >= day)

    def up_to_day(self, day: date, count: int) -> list[PlannedRun]:
        """The last ``count`` runs of ``day`` and of earlier days."""
        earlier = self.until(self._noon(day) - NEARBY, count)
        near = self.on_days(day - 2 * NEARBY, day)
        return sorted({*earlier, *near})[-count:]

    def _following(self, last: LastRun) -> PlannedRun | None:
        """The run after ``last`` with catchup on, as Airflow's cron timetables choose it."""
        return next((run for run in self.after(last.end) if run.start > last.start), None)

    def _cron_period(self, day: date) -> Span | None:
        """The month or the week that holds ``day``, if the schedule is a cron expression with one day in each."""
        return whole_months(day, day) if self._is_monthly else whole_week(day) if self._is_weekly else None

    @cached_property
    def _is_monthly(self) -> bool:
        return len(self.crons) == 1 and bool(_MONTHLY_CRON.fullmatch(self.crons[0]))

    @cached_property
    def _is_weekly(self) -> bool:
        return len(self.crons) == 1 and bool(_WEEKLY_CRON.fullmatch(self.crons[0]))

    def _noon(self, day: date) -> datetime:
        return datetime(day.year, day.month, day.day, 12, tzinfo=self.zone)


class CalendarPlan(Plan):
    """The plan of a ``CalendarTimetable``. Its runs are listed under their business dates."""

    has_calendar = True

    def __init__(self, schedule: Schedule, dag: DagDetails) -> None:
        self.schedule = schedule
        self.cadence = Cadence.of(schedule)
        self.dag = dag
        self.timezone = schedule.clock.timezone
        self.summary = schedule.description()
        self.crons = schedule.times.crons
        self._calendars = schedule.days.calendars

    @property
    def definition(self) -> dict[str, Any]:
        return schedule_to_payload(self.schedule)

    @property
    def has_periods(self) -> bool:
        return super().has_periods or bool(self.schedule.days.rules)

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
            for run in self.schedule.runs_on(day):
                if self._is_within_dates(run) and not self._belongs_to_an_earlier_day(run):
                    yield run

    def day_of(self, run: PlannedRun) -> date:
        return run.business_date

    def is_assumed(self, day: date) -> bool:
        return any(calendar.is_assumed(day) for calendar in self._calendars)

    def backfilled(self, earliest: datetime, latest: datetime) -> Iterator[PlannedRun]:
        last = None
        while run := next_run(self.schedule, last, Restriction(earliest, latest), now=latest):
            yield run
            last = LastRun(run.start, run.end, run.run_at)

    def describe(self, run: PlannedRun) -> ListedRun:
        day = run.business_date
        origin = self.schedule.days.origin_of(day)
        period = origin.period or self._cron_period(day)
        return ListedRun(run, day, self.window_of(run), origin.rule, period, origin.why_moved)

    def next_run(self, last: LastRun | None, now: datetime) -> PlannedRun | None:
        if last and not self.dag.from_airflow_3_2:
            last = last._replace(run_at=None)
        return next_run(self.schedule, last, self.dag.restriction, now)

    def overdue(self, now: datetime) -> PlannedRun | None:
        with suppress(CalendarRangeError):
            first = self.next_run(None, now)
            return first if first and first.run_at <= now else None
        return None

    def _belongs_to_an_earlier_day(self, run: PlannedRun) -> bool:
        """An instant that two dates ask for belongs to the earlier."""
        run_at, day, *_ = run
        may_be_shared = self.schedule.times.days_around(run_at.timestamp())[0] < day
        return may_be_shared and self.schedule.run_times.first_after(run_at - TICK, day) != (run_at, day)

    def _is_within_dates(self, run: PlannedRun) -> bool:
        return (self.dag.start_date or run.start) <= run.start <= (self.dag.end_date or run.start)
