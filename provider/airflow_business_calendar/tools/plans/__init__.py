"""A plan answers which runs a DAG has, whatever its timetable, and a listing holds those of a range of days."""

from __future__ import annotations

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import islice, pairwise, takewhile
from typing import Any, NamedTuple, Self

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.clock import TICK, Window, days_from, get_zone, local_date
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.gate_window import run_window
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.rules.periods import Span, whole_months, whole_week
from airflow_business_calendar.schedule import LastRun, PlannedRun, Restriction, Schedule, next_run
from airflow_business_calendar.schedule.last_run import cron_schedule
from airflow_business_calendar.schedule.which_day import Cadence, planned_window

_MONTHLY_CRON = re.compile(r"\S+ \S+ (\d+|l) \S+ \*", re.IGNORECASE)
_DAILY_CRON = re.compile(r"\S+ \S+ \* \S+ (\*|\w+-\w+)")  # or on some days in a row
_WEEKLY_CRON = re.compile(r"\S+ \S+ \* \S+ (\d|[a-z]{3})", re.IGNORECASE)
_LONGEST_PERIOD = timedelta(days=400)  # a year, and a move out of it

MOST_RUNS_OF_A_DAG = 120_000  # over a year of one every five minutes
MOST_DAYS = 3_660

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
    is_assumed: bool = False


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
    file: str = ""
    """The DAG's file, if it was read from one."""
    is_monitor: bool = False
    """Whether ``monitor_dag`` made the DAG."""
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
    has_periods: bool = False
    """Whether rules pick days in a week, month, quarter or year."""

    @cached_property
    def zone(self) -> tzinfo:
        return get_zone(self.timezone)

    @cached_property
    def as_schedule(self) -> Schedule | None:
        """What a ``CalendarTimetable`` that takes over the DAG can know of this plan."""
        return cron_schedule(self.crons, self.timezone)

    @property
    def definition(self) -> Any:
        """A value that is equal for two timetables only if they have the same runs."""
        return self

    @property
    def reach(self) -> timedelta:
        """How far an edit can move a run that is still the same one: far, if a run may stand for a month or a year."""
        is_daily = not (self.has_periods or self.dag.branches) and all(map(_DAILY_CRON.fullmatch, self.crons))
        return NEARBY if is_daily else _LONGEST_PERIOD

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
        # With catchup, Airflow's trigger timetables go on from the last run, whatever the start_date.
        start_date = self.dag.start_date
        if start_date and (following is None or (following.start < start_date and not self.dag.catchup)):
            following = next(self.after(start_date - TICK), None)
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
        cron = " ".join(self.crons)  # Several match neither pattern.
        if _MONTHLY_CRON.fullmatch(cron):
            return whole_months(day, day)
        return whole_week(day) if _WEEKLY_CRON.fullmatch(cron) else None

    def _noon(self, day: date) -> datetime:
        return datetime(day.year, day.month, day.day, 12, tzinfo=self.zone)


class CalendarPlan(Plan):
    """The plan of a ``CalendarTimetable``. Its runs are listed under their business dates."""

    has_calendar = True

    def __init__(self, schedule: Schedule, dag: DagDetails) -> None:
        self.schedule = self.as_schedule = schedule
        self.cadence = Cadence.of(schedule)
        self.dag = dag
        self.timezone = schedule.clock.timezone
        self.summary = schedule.description()
        self.crons = schedule.own_times.crons
        self.has_periods = bool(schedule.days.rules)
        self._calendars = schedule.days.calendars

    @property
    def definition(self) -> dict[str, Any]:
        return self.schedule.to_payload()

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
        for day in self.schedule.days.between(first, last):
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
        return ListedRun(run, day, self.window_of(run), origin.rule, period, origin.why_moved, self.is_assumed(day))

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
        return may_be_shared and self.schedule.next_run_time(run_at - TICK, day) != (run_at, day)

    def _is_within_dates(self, run: PlannedRun) -> bool:
        return (self.dag.start_date or run.start) <= run.start <= (self.dag.end_date or run.start)


class UnknownDays(NamedTuple):
    """Days whose runs are not listed, though there may be some."""

    first: date
    last: date
    cause: str

    @property
    def is_beyond_data(self) -> bool:
        """Whether a calendar does not know them. A saved plan keeps no more of the cause than its words."""
        return self.cause.startswith("the calendar ")

    def __str__(self) -> str:
        days = f"of {self.first}" if self.first == self.last else f"from {self.first} to {self.last}"
        return f"The runs {days} are not listed: {self.cause}"


class Listing(NamedTuple):
    plan: Plan
    runs: list[ListedRun]
    unknown: list[UnknownDays]
    is_cut_short: bool = False
    """Whether there were too many runs, so that the last days are among the unknown."""


def list_runs(plan: Plan, first: date, last: date, most: int = MOST_RUNS_OF_A_DAG) -> Listing:
    """The runs of the days from ``first`` to ``last``, in order. Past ``most`` of them, the rest are unknown."""
    unknown: list[UnknownDays] = []
    try:
        runs = _described(plan, list(islice(plan.on_days(first, last), most + 1)))
    except CalendarRangeError:  # Only asking day by day tells which days are affected.
        runs = list(islice(_known_runs(plan, first, last, unknown), most + 1))
    is_cut_short = len(runs) > most
    if is_cut_short:
        cut = max(first, runs[-1].day - NEARBY)  # Runs of earlier days may have been still to come.
        runs = [each for each in runs if each.day < cut]
        unknown.append(UnknownDays(cut, last, f"the DAG has over {most:,} runs. Ask for fewer days."))
    runs.sort(key=lambda each: each.run.run_at)
    return Listing(plan, runs, unknown, is_cut_short)


def _described(plan: Plan, runs: list[PlannedRun]) -> list[ListedRun]:
    """A window depends on the neighbouring runs. Here they are at hand, which saves a search for each."""
    if times := sorted(run.run_at for run in runs):
        # Near either end, a run of a day outside may lie between two of these, as with 09:00 and 34:00.
        since, until = times[0] + 2 * NEARBY, times[-1] - 2 * NEARBY
        for neighbours in pairwise(at for at in times if since < at < until):
            plan.cadence.remember(*neighbours)
    return list(map(plan.describe, runs))


def _known_runs(plan: Plan, first: date, last: date, unknown: list[UnknownDays]) -> Iterator[ListedRun]:
    """Yield what the calendar's data settles, and add the other days to ``unknown``."""
    last_known_run = date.min
    for day in days_from(first, last):
        try:
            for run in list(map(plan.describe, plan.on_days(day, day))):
                last_known_run = day
                yield run
        except CalendarRangeError as error:
            if _dates_allow_a_run(plan, day):
                days = UnknownDays(day, day, str(error))
                # Unknown days with no known run between them are told as one stretch.
                if unknown and unknown[-1].last > last_known_run and unknown[-1].is_beyond_data == days.is_beyond_data:
                    days = unknown.pop()._replace(last=day)
                unknown.append(days)


def _dates_allow_a_run(plan: Plan, day: date) -> bool:
    """Whether the DAG's dates leave room for a run on a day that its calendar does not know."""
    start_date, end_date = plan.dag.start_date, plan.dag.end_date
    if start_date and day < local_date(start_date, plan.zone) - NEARBY:
        return False
    if end_date and day > local_date(end_date, plan.zone):
        with suppress(CalendarRangeError):  # The end_date bounds the logical date, which can be long before the run.
            return any(plan.day_of(run) >= day for run in plan.after(end_date - TICK))
    return True


def backfill_command(plan: Plan, runs: Sequence[PlannedRun], *, again: bool = False) -> list[str] | None:
    """The command in shell-quoted pieces, or None if no pair of dates gives these runs and no others.

    With ``again``, it also runs those that exist already.
    """
    if not runs:
        return None
    first, last = runs[0], runs[-1]
    # Most timetables bound the logical date, but Airflow's trigger timetables bound the run time. So try it out.
    for earliest, latest in ((first.start, last.start), (first.run_at, last.run_at)):
        if list(islice(plan.backfilled(earliest, latest), len(runs) + 1)) == list(runs):
            dag_id = plan.dag.dag_id or "DAG_ID"
            separator = "=" if dag_id.startswith("-") else " "
            pieces = [
                f"airflow backfill create --dag-id{separator}{shlex.quote(dag_id)}",
                shlex.join(["--from-date", earliest.isoformat(), "--to-date", latest.isoformat()]),
            ]
            if again or plan.dag.depends_on_past:  # Airflow refuses to backfill such a DAG without this flag.
                pieces.append(f"--reprocess-behavior {'completed' if again else 'failed'}")
            return pieces
    return None
