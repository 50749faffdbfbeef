"""The timetable. Airflow stores this module's name and the class's with each DAG version: neither can move."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, Self

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_business_calendar.airflow_internals.scheduling import (
    AUTOMATED_RUNS,
    new_dag,
    patch_asset_wrappers,
    patch_next_run_calculation,
    run_info,
    run_record,
    scheduled_dag,
    to_pendulum,
)
from airflow_business_calendar.calendars import Calendar, CalendarRangeError
from airflow_business_calendar.clock import as_instant, to_utc
from airflow_business_calendar.rules import ScheduleRule
from airflow_business_calendar.schedule import LastRun, Restriction, Schedule, next_run
from airflow_business_calendar.schedule.arguments import build_schedule, check_schedule, past_clash, schedule_warnings
from airflow_business_calendar.schedule.last_run import NUDGE
from airflow_business_calendar.schedule.stops import (
    check_next_run,
    coming_stop,
    data_end_warning,
    never_runs,
    starts_before_data,
)
from airflow_business_calendar.stored.timetable import scheduled_run_id
from airflow_business_calendar.times_of_day import TimeOfDay
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS

if TYPE_CHECKING:
    from airflow.models.dag import DagModel
    from airflow.models.dagrun import DagRun
    from airflow.utils.types import DagRunType

_DESCRIPTION_COLUMN = 1000


class CalendarTimetable(Timetable):
    """Runs a DAG on the days that a calendar and rules select.

    :param calendar_id: A calendar, its id, or text such as ``"FED & ECB"``.
        Left out, it is ``"NONE"``: Monday to Friday.
    :param hour: From -47 to 47, and 9 if no time is given. 25 is 01:00 on the morning after the business date.
    :param minute: From 0 to 59.
    :param timezone: The zone of every time here. Left out, it is the calendar's own.
    :param exclude_dates: Days to close, on top of the calendar.
    :param include_dates: Days to open. They win over ``exclude_dates``.
    :param rules: Preset names, rules, or text such as ``"nth_business_day(3)"``, in ascending priority.
        Left out, every working day runs.
    :param base_day: The day on which a business month opens.
    :param run_on: ``"closed"`` swaps open and closed days, for the rules too.
    :param base_time: When the business date rolls over. An earlier time of day is the next morning.
    :param at: Several times a day, such as ``["09:00", "25:30", market_close()]``.
    :param cron: An expression or a list of them. Their times are kept where their business date is selected.
    :param every: A cadence in elapsed time from ``anchor``, kept where its business date is selected.
    :param anchor: The cadence's first instant.
    :param data_interval: What a run covers: ``"instant"``, ``"since_previous_run"``, ``"business_day"``,
        ``"days_since_previous_run"``, ``"previous_period"``, ``"period_to_date"`` or ``"session"``.

    >>> month_end = CalendarTimetable("JPTO", rules=["last_business_day_of_month"], hour=25)
    >>> month_end.summary
    'At 01:00 the next day (Asia/Tokyo) on the last working day of each month, calendar JPTO'
    >>> dag = DAG("month_end_close", schedule=month_end)
    """

    schedule: Schedule

    def __init__(
        self,
        calendar_id: str | Calendar | None = None,
        hour: int | None = None,
        minute: int | None = None,
        timezone: str | tzinfo | None = None,
        exclude_dates: Iterable[date | str] | None = None,
        include_dates: Iterable[date | str] | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int = 1,
        run_on: Literal["open", "closed"] = "open",
        *,
        base_time: str | time = "00:00",
        at: TimeOfDay | Iterable[TimeOfDay] | None = None,
        cron: str | Iterable[str] | None = None,
        every: timedelta | None = None,
        anchor: datetime | None = None,
        data_interval: str = "instant",
    ) -> None:
        self.schedule = build_schedule(**{name: value for name, value in locals().items() if name != "self"})
        now = datetime.now(UTC)
        check_schedule(self.schedule, now)
        for warning in schedule_warnings(self.schedule, now):
            warnings.warn(warning, stacklevel=2)

    @property
    def calendar(self) -> Calendar:
        """The finished calendar, after ``exclude_dates``, ``include_dates`` and ``run_on``."""
        return self.schedule.days.calendar

    @property
    def rules(self) -> list[ScheduleRule]:
        """The rules, as built from names and text. Empty if every working day runs."""
        return list(self.schedule.days.rules or ())

    @property
    def base_day(self) -> int:
        """The day on which a business month opens."""
        return self.schedule.days.base_day

    @property
    def timezone(self) -> str:
        """The name of the zone of every time here."""
        return self.schedule.clock.timezone

    def is_working_day(self, day: date) -> bool:
        """Whether the calendar is open on ``day``, whatever the rules select.

        :param day: The date to ask about.

        >>> CalendarTimetable("JP").is_working_day(date(2026, 9, 22))
        False
        """
        return self.calendar.is_working_day(day)

    def business_date(self, run_instant: datetime) -> date:
        """The business date of the run that starts at ``run_instant``.

        :param run_instant: An aware datetime.

        >>> CalendarTimetable("JP", hour=25).business_date(datetime(2026, 9, 30, 16, tzinfo=UTC))
        datetime.date(2026, 9, 30)
        """
        schedule, instant = self.schedule, as_instant(run_instant, "run_instant")
        if schedule.has_intervals:
            planned = schedule.due_at(instant)
        else:
            planned = schedule.starting_at(instant) or schedule.starting_at(instant - NUDGE)
        return planned.business_date if planned else schedule.clock.day_at(instant)

    @cached_property
    def summary(self) -> str:
        """One line, for Airflow's list of DAGs."""
        return self.schedule.summary()

    @cached_property
    def description(self) -> str:  # type: ignore[override]
        """The summary and what a run covers, cut to fit Airflow's column."""
        text = self.schedule.description()
        return text if len(text) <= _DESCRIPTION_COLUMN else text[: _DESCRIPTION_COLUMN - 1] + "…"

    def validate(self) -> None:
        if not _is_parsing_for_a_task():
            check_next_run(self.schedule, datetime.now(UTC))

    def serialize(self) -> dict[str, Any]:
        return self.schedule.to_payload()

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        # Airflow gets every timetable from here, before it asks for a run.
        patch_asset_wrappers(CalendarTimetable)
        patch_next_run_calculation()
        timetable = cls.__new__(cls)
        timetable.schedule = Schedule.from_payload(data)
        return timetable

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        return self._next_run(last_automated_data_interval, None, restriction)

    def next_dagrun_info_v2(
        self, *, last_dagrun_info: DagRunInfo | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        # Airflow 3.2 and later ask here, and also say when the last run was due.
        if last_dagrun_info is None:
            return self._next_run(None, None, restriction)
        return self._next_run(last_dagrun_info.data_interval, last_dagrun_info.run_after, restriction)

    def _next_run(
        self, interval: DataInterval | None, run_at: datetime | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        earliest, latest, catchup = restriction
        now, row = datetime.now(UTC), scheduled_dag.get()
        bounds = Restriction(earliest and to_utc(earliest), latest and to_utc(latest), catchup, AIRFLOW_V_3_2_PLUS)
        if row:
            bounds = bounds._replace(new_dag=partial(new_dag, row))
        last = interval and _last_run(interval, run_at, row)
        try:
            planned = next_run(self.schedule, last, bounds, now)
        except CalendarRangeError:
            # The UI's calendar view steps through coming runs to the year's end, and shows none if this raises.
            if last and last.start > now and not catchup:
                return None
            raise
        return planned and run_info(planned.start, planned.end, planned.run_at)

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        # A run that takes a coming run's logical date must take its interval too, or the scheduler, which goes on
        # from that run, would arrive at the same date for ever.
        schedule, instant = self.schedule, to_utc(run_after)
        if schedule.has_intervals and (planned := schedule.starting_at(instant) or schedule.due_at(instant)):
            return DataInterval(to_pendulum(planned.start), to_pendulum(planned.end))
        return DataInterval.exact(run_after)

    def run_info_from_dag_run(self, *, dag_run: DagRun) -> DagRunInfo:
        # A run made by hand stands in for the planned run whose logical date it took. Its own interval and time can be
        # anything: `airflow dags trigger --logical-date` takes them from the clock.
        logical_date = dag_run.logical_date
        if logical_date and (logical_date != dag_run.data_interval_start or dag_run.run_type not in AUTOMATED_RUNS):
            instant = to_utc(logical_date)
            if planned := self.schedule.starting_at(instant):
                return run_info(planned.start, planned.end, planned.run_at)
            return run_info(instant, instant, instant)
        return super().run_info_from_dag_run(dag_run=dag_run)

    def generate_run_id(
        self, *, run_type: DagRunType, run_after: pendulum.DateTime, data_interval: DataInterval | None, **extra: Any
    ) -> str:
        if run_type != "scheduled":
            return super().generate_run_id(run_type=run_type, run_after=run_after, data_interval=data_interval, **extra)
        start, end = data_interval or (run_after, run_after)
        # Airflow 3.0 passes the logical date as run_after, so there only the interval tells which run this is.
        planned = self.schedule.first_ending_from(to_utc(end)) if run_after == start < end else None
        return scheduled_run_id(planned.business_date if planned else self.business_date(run_after), start)

    def __eq__(self, other: object) -> bool:
        return self.serialize() == other.serialize() if isinstance(other, CalendarTimetable) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.calendar, self.timezone))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"


def _is_parsing_for_a_task() -> bool:
    """A worker parses the DAG too, and a run that is under way or cleared does not need the next one."""
    from airflow.sdk import get_parsing_context

    return get_parsing_context().dag_id is not None


def calendar_timetable_in(timetable: object) -> CalendarTimetable | None:
    """``timetable`` itself, or what one of Airflow's asset schedules wraps, if that is a calendar timetable."""
    timetable = getattr(timetable, "timetable", timetable)
    return timetable if isinstance(timetable, CalendarTimetable) else None


def timetable_of(dag: Any, way_out: str) -> CalendarTimetable:
    """The DAG's calendar timetable, for a task or a macro that was given no calendar of its own."""
    if timetable := calendar_timetable_in(dag.timetable):
        return timetable
    raise ValueError(
        f"the DAG {dag.dag_id!r} is not on a CalendarTimetable, so there is no calendar to take from it. {way_out}"
    )


def working_calendar_of(dag: Any, way_out: str) -> Calendar:
    """The calendar on which to count the DAG's working days. ``run_on="closed"`` changes when it runs, not these."""
    calendar = timetable_of(dag, way_out).calendar
    return calendar.inverted() if calendar.is_inverted else calendar


def _last_run(interval: DataInterval, run_at: datetime | None, row: DagModel | None) -> LastRun:
    start = to_utc(interval.start)
    end = start if interval.end == interval.start else to_utc(interval.end)
    return LastRun(start, end, run_at and to_utc(run_at), row and run_record(row, start))


def check_dag(dag: Any) -> None:
    """Raise what makes an import error, and show any lesser problem on the DAG's page.

    A provider cannot add to the warnings in Airflow's UI, and Python's warnings reach only the DAG processor's log.
    """
    if _is_parsing_for_a_task():
        return
    if timetable := calendar_timetable_in(dag.timetable):
        _check_timetable(timetable, dag)
    calendars = [calendar for task in dag.tasks for calendar in getattr(task, "calendars_in_use", ())]
    if dag.end_date:
        calendars = [each for each in calendars if each.last_day and each.last_day < dag.end_date.date()]
    if warning := data_end_warning(calendars, datetime.now(UTC).date(), "a task cannot judge later days"):
        _show("calendar-ends", warning, dag)


def _check_timetable(timetable: CalendarTimetable, dag: Any) -> None:
    if timetable is not dag.timetable:
        timetable.validate()  # AssetOrTimeSchedule does not validate what it wraps.

    schedule, restriction = timetable.schedule, restriction_of(dag)
    if problem := starts_before_data(schedule, restriction):
        raise ValueError(f"the DAG {dag.dag_id!r} cannot start: {problem}")
    if restriction.catchup and (clash := past_clash(schedule, datetime.now(UTC), restriction.earliest)):
        raise ValueError(f"in the DAG {dag.dag_id!r}, {clash} If those runs are not wanted, set start_date after them.")
    if problem := never_runs(schedule, restriction):
        warnings.warn(f"in the DAG {dag.dag_id!r}, {problem}", stacklevel=2)
        _show(problem.code, str(problem), dag)
    if problem := coming_stop(schedule, datetime.now(UTC)):
        _show(problem.code, str(problem), dag)  # The timetable has given the warning.


def _show(tag: str, warning: str, dag: Any) -> None:
    """The tag finds the DAG in Airflow's list, and the description's first line says what is wrong and what to do."""
    if tag not in dag.tags:
        dag.tags.add(tag)
        dag.description = f"Warning: {warning}\n{dag.description or ''}".rstrip()


def restriction_of(dag: Any) -> Restriction:
    """The dates that the scheduler will pass to the timetable. The tasks' own dates can widen the DAG's."""
    starts = [each.start_date for each in (dag, *dag.tasks) if each.start_date]
    ends = [each.end_date for each in (dag, *dag.tasks) if each.end_date]
    every_task_ends = all(task.end_date for task in dag.tasks)
    earliest = min(starts, default=None)
    latest = max(ends, default=None) if every_task_ends else dag.end_date
    return Restriction(earliest and to_utc(earliest), latest and to_utc(latest), dag.catchup)
