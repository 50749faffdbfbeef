"""From a DAG and its timetable, ours or anyone's, to a plan."""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import chain, dropwhile, islice, takewhile, tee
from typing import Any, Self
from zoneinfo import ZoneInfo

from airflow.timetables.base import TimeRestriction
from airflow.timetables.events import EventsTimetable
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.simple import ContinuousTimetable
from airflow.timetables.trigger import CronTriggerTimetable, DeltaTriggerTimetable, MultipleCronTriggerTimetable

from airflow_business_calendar.airflow_internals.scheduling import (
    core_timetable,
    crons_in,
    run_info,
    to_pendulum,
    zone_in,
)
from airflow_business_calendar.clock import TICK, Window, get_zone, local_date, offsets_near, to_utc, zone_name
from airflow_business_calendar.operators.branch import BranchWorkingDayOperator
from airflow_business_calendar.operators.gates import checks_a_feed, deciding_feed
from airflow_business_calendar.rules import SelectedDays
from airflow_business_calendar.schedule import LastRun, PlannedRun
from airflow_business_calendar.sensors.working_day import WorkingDaySensor
from airflow_business_calendar.timetables.calendar import calendar_timetable_in, restriction_of
from airflow_business_calendar.timetables.run_facts import LOOKBACKS, cadence_of
from airflow_business_calendar.tools.plans import CalendarPlan, DagDetails, Plan
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS

_CRONS = (CronTriggerTimetable, CronDataIntervalTimetable, MultipleCronTriggerTimetable)
_DELTAS = (DeltaTriggerTimetable, DeltaDataIntervalTimetable)

_LONGEST_WALK = 10_000
_SECONDS_A_WEEK = 7 * 86_400
_SAME_EVERY_WEEK = re.compile(r"[\d*/,-]+ [\d*/,-]+ \* \* ([\d*/,-]|[a-z]{3})+", re.IGNORECASE)


def plan_of(dag: Any, now: datetime) -> Plan:
    """The plan of a DAG, as its file defines it or as Airflow stored it."""
    details = DagDetails(
        dag.dag_id,
        *restriction_of(dag)[:3],
        depends_on_past=any(task.depends_on_past for task in dag.tasks),
        has_gate=any(map(checks_a_feed, dag.tasks)),
        from_airflow_3_2=AIRFLOW_V_3_2_PLUS,
        branches=_branches(dag),
    )
    plan: Plan
    if timetable := calendar_timetable_in(dag.timetable):
        plan = CalendarPlan(timetable.schedule, details)
    else:
        try:
            inner = core_timetable(getattr(dag.timetable, "timetable", dag.timetable))
        except Exception as error:
            raise ValueError(f"Airflow cannot schedule with the timetable of {dag.dag_id}: {error}") from error
        plan = TimetablePlan(inner, details, zone_name(dag.timezone), now)
        plan.cadence = cadence_of(dag)
    plan.feed = deciding_feed(dag.tasks, plan.cadence, now)
    plan.is_monitor = any(task.task_type == "MonitorOperator" for task in dag.tasks)
    return plan


def _branches(dag: Any) -> dict[str, SelectedDays]:
    """The tasks that let the work after them run only on the business dates that their rules select."""
    branches = {}
    for task in dag.tasks:
        is_branch = isinstance(task, BranchWorkingDayOperator) and task.use_task_logical_date
        if (is_branch or (isinstance(task, WorkingDaySensor) and task.if_closed == "skip")) and task.day is None:
            branches[task.task_id] = task.days_in(dag).selected
    return {task_id: days for task_id, days in branches.items() if days.rules}


class TimetablePlan(Plan):
    """The plan of any other timetable, found by asking it what the scheduler would ask.

    Its runs are listed under the local date on which they start.
    """

    def __init__(self, timetable: Any, dag: DagDetails, dag_timezone: str, now: datetime) -> None:
        self.dag = dag
        self._timetable = timetable
        self._now = now
        self._lookback = LOOKBACKS[0]
        self._dag_zone = get_zone(dag_timezone)
        self._is_timed = timetable.can_be_scheduled and not isinstance(timetable, ContinuousTimetable)
        stored = timetable.serialize() if isinstance(timetable, _CRONS + _DELTAS) else {}
        self.timezone = zone_in(stored) or dag_timezone
        self.crons = crons_in(stored)
        self.delta = timedelta(seconds=delta) if isinstance(delta := stored.get("delta"), int | float) else None
        self.counts_from_start = isinstance(timetable, _DELTAS)
        self.summary = f"{type(timetable).__name__}: {timetable.summary} ({self.timezone})."

        is_weekly = type(timetable) in _CRONS and all(map(_SAME_EVERY_WEEK.fullmatch, self.crons))
        has_months = isinstance(stored.get("interval"), dict)  # a relativedelta
        self._week = WeeklySteps(stored["timezone"], self._dag_zone) if is_weekly and not has_months else None

        # Cron and listed events give the same runs whatever the start_date. Others may count from their first run.
        self._depends_on_first_run = not isinstance(timetable, (*_CRONS, EventsTimetable))
        self._origin = dag.start_date or (now if self._depends_on_first_run else None)
        # Each copy of a tee starts at the first run, and the timetable is asked for each run only once.
        self._all_runs = tee(self._step_through(self._origin or now, dag.end_date), 1)[0]
        if not self._is_timed:
            self.caveat = "This DAG has no run times: it is started by hand, by assets or by its previous run."
        elif self._depends_on_first_run and dag.start_date is None:
            self.caveat = "The DAG has no start_date, so these runs are counted as if it were unpaused now."
        elif self.counts_from_start and not dag.catchup:
            self.caveat = (
                "These runs are counted from start_date. Without catchup, Airflow counts anew when the DAG is "
                "unpaused, so the real times can differ."
            )

    @property
    def definition(self) -> Any:
        return type(self._timetable), self._timetable.serialize(), self._dag_zone

    def after(self, instant: datetime) -> Iterator[PlannedRun]:
        return dropwhile(lambda run: run.run_at <= instant, self._runs_including_last(instant, 1))

    def until(self, instant: datetime, count: int) -> list[PlannedRun]:
        return list(takewhile(lambda run: run.run_at <= instant, self._runs_including_last(instant, count)))[-count:]

    def on_days(self, first: date, last: date) -> Iterator[PlannedRun]:
        days = Window.of_days(first, last, self.timezone)
        runs = self._runs_including_last(days.start - TICK, 2)  # The first one's window depends on the two before it.
        return takewhile(lambda run: run.run_at < days.end, dropwhile(lambda run: run.run_at < days.start, runs))

    def day_of(self, run: PlannedRun) -> date:
        return local_date(run.run_at, self.zone)

    def backfilled(self, earliest: datetime, latest: datetime) -> Iterator[PlannedRun]:
        # The dates of a partitioned DAG's backfill name partitions, not runs.
        return iter(()) if getattr(self._timetable, "partitioned", False) else self._step_through(earliest, latest)

    def with_dag(self, dag: DagDetails) -> Self:
        plan = type(self)(self._timetable, dag, zone_name(self._dag_zone), self._now)
        plan.cadence, plan.feed = self.cadence, self.feed
        return plan

    def without_dates(self) -> Self:
        plan = super().without_dates()
        plan._origin, plan._depends_on_first_run = None, False
        return plan

    def overdue(self, now: datetime) -> PlannedRun | None:
        if self.dag.catchup and self.dag.start_date:
            first = next(self.after(self.dag.start_date - TICK), None)
            return first if first and first.run_at <= now else None
        # Without catchup a timetable reads the real clock, so it cannot be asked about ``now``.
        if isinstance(self._timetable, CronDataIntervalTimetable):
            latest = self.until(now, 1)
            return latest[0] if latest and latest == self.without_dates().until(now, 1) else None
        return None

    def _following(self, last: LastRun) -> PlannedRun | None:
        if not self._is_timed or getattr(self._timetable, "partitioned", False):
            return super()._following(last)
        return self._next(_as_info(last), _restriction(self.dag.start_date, self.dag.end_date))[1]

    def _runs_including_last(self, instant: datetime, count: int) -> Iterator[PlannedRun]:
        """The runs from early enough to hold the last ``count`` up to ``instant``. A timetable only looks forward."""
        near = min(instant, self.dag.end_date or instant)
        for lookback in LOOKBACKS[LOOKBACKS.index(self._lookback) :]:
            if self._origin and near - lookback <= self._origin:
                return self._runs_from(self._origin)
            runs = self._runs_from(near - lookback)
            head = list(islice(runs, count))
            if len(head) == count and head[-1].run_at <= instant:
                self._lookback = lookback  # The next search will need about as much.
                break
        return chain(head, runs)

    def _runs_from(self, earliest: datetime) -> Iterator[PlannedRun]:
        if self._origin and self.delta:
            return self._step_through(earliest - (earliest - self._origin) % self.delta, self.dag.end_date)
        if self._origin and self._depends_on_first_run:
            # Too long a history is passed over, as a backfill would.
            walk = copy(self._all_runs)
            if first := next((run for run in islice(walk, _LONGEST_WALK) if run.start >= earliest), None):
                return chain([first], walk)
            if next(walk, None) is None:
                return iter(())
        return self._step_through(earliest, self.dag.end_date)

    def _step_through(self, earliest: datetime, latest: datetime | None) -> Iterator[PlannedRun]:
        restriction = _restriction(earliest, latest)
        info, run = self._next(None, restriction) if self._is_timed else (None, None)
        while last := run:
            yield last
            run = self._week.after(last) if self._week else None
            if run is None or (latest and run.run_at > latest):
                info, run = self._next(_as_info(last) if self._week else info, restriction)
                if run and self._week:
                    self._week.learn(last, run)
            if run and run.start <= last.start and run.run_at <= last.run_at:
                raise ValueError(f"the timetable of {self.dag.dag_id} does not get past {run.run_at.isoformat()}.")
            if run and self.crons:
                self.cadence.remember(last.run_at, run.run_at)

    def _next(self, last: Any, restriction: TimeRestriction) -> tuple[Any, PlannedRun | None]:
        """The timetable's next run, in Airflow's form and in ours."""
        try:
            if hasattr(self._timetable, "next_dagrun_info_v2"):  # from Airflow 3.2
                info = self._timetable.next_dagrun_info_v2(last_dagrun_info=last, restriction=restriction)
            else:
                interval = last and last.data_interval
                info = self._timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction)
        except Exception as error:
            raise ValueError(f"the timetable of {self.dag.dag_id} raised {type(error).__name__}: {error}") from error
        if info is None:
            return None, None
        start, end = map(to_utc, info.data_interval or (info.run_after, info.run_after))
        return info, PlannedRun(to_utc(info.run_after), local_date(start, self._dag_zone), start, end)


class WeeklySteps:
    """Airflow's answers for a cron that is the same every week, so that each is asked for once and not 52 times.

    They hold again at the same time of any week, unless the clocks change about then.
    """

    def __init__(self, timezone: str | int, dag_zone: tzinfo) -> None:
        # The system's zone, as Airflow uses it. Ours may have newer rules.
        self._zone = ZoneInfo(timezone) if isinstance(timezone, str) else UTC
        self._dag_zone = dag_zone
        self._steps: dict[float, tuple[timedelta, timedelta]] = {}

    def learn(self, last: PlannedRun, run: PlannedRun) -> None:
        time_of_week, offsets = self._place(last.run_at)
        if len({*offsets, *self._place(run.run_at)[1]}) == 1:
            self._steps[time_of_week] = run.run_at - last.run_at, run.end - run.start

    def after(self, last: PlannedRun) -> PlannedRun | None:
        """The next run, or None if Airflow has to be asked."""
        time_of_week, offsets = self._place(last.run_at)
        if time_of_week not in self._steps:
            return None
        step, length = self._steps[time_of_week]
        end = last.run_at + step
        run = PlannedRun(end, local_date(end - length, self._dag_zone), end - length, end)
        return run if len({*offsets, *self._place(end)[1]}) == 1 else None

    def _place(self, instant: datetime) -> tuple[float, tuple[float, float]]:
        """Its time of the week on the wall, and the UTC offsets of the days around it."""
        timestamp = instant.timestamp()
        offsets = offsets_near(timestamp, self._zone)
        return (timestamp + offsets[0]) % _SECONDS_A_WEEK, offsets


def _as_info(run: PlannedRun | LastRun) -> Any:
    return run_info(run.start, run.end, run.run_at or run.end)


def _restriction(earliest: datetime | None, latest: datetime | None) -> TimeRestriction:
    """Always with catchup: without it a timetable reads the real clock."""
    first, last = (to_pendulum(to_utc(bound)) if bound else None for bound in (earliest, latest))
    return TimeRestriction(first, last, catchup=True)
