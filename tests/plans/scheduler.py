"""Really steps a DAG's timetable as Airflow's scheduler does, under a clock that moves. It shares nothing with diff."""

from datetime import timedelta
from typing import NamedTuple

import pendulum
import time_machine
from airflow.timetables.base import TimeRestriction

from airflow_business_calendar import CalendarTimetable
from airflow_business_calendar.airflow_internals.scheduling import core_timetable
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS
from tests.timetables.scheduler import Versions

LAG = timedelta(seconds=1)


class Run(NamedTuple):
    run_at: object
    start: object
    end: object
    business_date: object


class Scheduler:
    """Holds one DAG's runs, through any number of edits."""

    def __init__(self):
        self._infos, self._run_ids = {}, {}
        self._versions = Versions()
        self.runs = []

    def run(self, dag, since, until):
        """Deploy `dag` at `since`, and return the runs made up to `until`."""
        timetable, made = core_timetable(dag.timetable), []
        restriction = TimeRestriction(dag.start_date, dag.end_date, dag.catchup)
        last = self._infos[max(self._infos)] if self._infos else None
        now = since
        self._versions.add(timetable, since)
        with time_machine.travel(now.timestamp(), tick=False) as clock:
            for _ in range(5000):
                with self._versions.on_record(self._infos, last):
                    info = _next(timetable, last, restriction)
                if info is None or info.run_after > until or _stalls(dag, last, info):
                    self.runs += made
                    return made
                if info.logical_date not in self._infos:
                    self._infos[info.logical_date] = info
                    made.append(Run(info.run_after, *info.data_interval, _business_date(dag, info)))
                    if isinstance(dag.timetable, CalendarTimetable):
                        self._run_ids[info.logical_date] = f"scheduled__{made[-1].business_date}__"
                    self._versions.note_run(info.logical_date, self._run_ids.get(info.logical_date, ""))
                # Before 3.2, the scheduler goes on from the interval that it was offered, even if it made no run.
                last = self._infos[info.logical_date] if AIRFLOW_V_3_2_PLUS else info
                now = max(now, info.run_after + LAG)
                clock.move_to(now.timestamp())
        raise AssertionError("the scheduler goes round in circles")


def deploy(old, new, now, until):
    """The runs that `old` makes from its start_date up to `now`, and those that `new` then makes."""
    scheduler = Scheduler()
    return scheduler.run(old, old.start_date, now), scheduler.run(new, now, until)


def _next(timetable, last, restriction):
    if hasattr(timetable, "next_dagrun_info_v2"):
        return timetable.next_dagrun_info_v2(last_dagrun_info=last, restriction=restriction)
    return timetable.next_dagrun_info(last_automated_data_interval=last and last.data_interval, restriction=restriction)


def _stalls(dag, last, info):
    """Airflow 3.2's own interval timetables can offer the last run's logical date for ever. Ours must not."""
    offers_the_last_run = AIRFLOW_V_3_2_PLUS and last is not None and info.logical_date == last.logical_date
    return offers_the_last_run and not isinstance(dag.timetable, CalendarTimetable)


def _business_date(dag, info):
    if isinstance(dag.timetable, CalendarTimetable):
        return dag.timetable.business_date(info.run_after)
    return pendulum.instance(info.logical_date).in_timezone(dag.timezone).date()
