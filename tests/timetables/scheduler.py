"""Asks a timetable for its runs as Airflow's scheduler does."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import dropwhile, islice
from types import SimpleNamespace
from unittest import mock

import pendulum
import pytest
import time_machine
from airflow.timetables.base import TimeRestriction, Timetable
from airflow.utils.types import DagRunType

from airflow_business_calendar.airflow_internals.scheduling import schedule_in, scheduled_dag
from airflow_business_calendar.schedule.last_run import LastRun, RunRecord
from airflow_business_calendar.stored.timetable import business_date_in
from airflow_business_calendar.timetables import calendar


def utc(text):
    """An ISO time as Airflow passes it; UTC unless it has an offset."""
    return pendulum.parse(text).in_timezone("UTC")


def next_run(timetable, last=None, earliest=None, latest=None, catchup=True):
    restriction = TimeRestriction(earliest and utc(str(earliest)), latest and utc(str(latest)), catchup)
    return timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)


def catch_up(timetable, earliest, latest=None, count=None):
    def runs():
        info = None
        while info := next_run(timetable, info and info.data_interval, earliest, latest):
            yield info

    return list(islice(runs(), count))


def run_live(timetable, earliest, count, lag=timedelta(seconds=5)):
    """The runs without catchup, when the scheduler looks again `lag` after each run is due."""
    runs = []
    with time_machine.travel(utc(earliest).timestamp(), tick=False) as clock:
        while len(runs) < count:
            last = runs[-1].data_interval if runs else None
            info = next_run(timetable, last, earliest, catchup=False)
            clock.move_to((info.run_after + lag).timestamp())
            assert next_run(timetable, last, earliest, catchup=False) == info, "the due run was dropped"
            runs.append(info)
    return runs


def shown(instant, zone="UTC"):
    return datetime.strftime(instant.in_timezone(zone), "%Y-%m-%d %H:%M")


def run_times(runs, zone="UTC"):
    return [shown(run.run_after, zone) for run in runs]


def intervals(runs, zone="UTC"):
    return [(shown(run.data_interval.start, zone), shown(run.data_interval.end, zone)) for run in runs]


READS_RUNS_BACK = hasattr(Timetable, "run_info_from_dag_run")
"""From Airflow 3.2, the scheduler goes on from a stored run, through `next_dagrun_info_v2`."""


def in_asset_wrapper(timetable, name="AssetOrTimeSchedule"):
    """The timetable as the scheduler has it inside one of Airflow's asset schedules: stored, and read back."""
    from airflow.sdk import Asset
    from airflow.timetables import assets

    if not hasattr(assets, name):
        pytest.skip(f"this Airflow has no {name}")
    wrapper = getattr(assets, name)
    return wrapper.deserialize(wrapper(timetable=timetable, assets=[Asset("prices")]).serialize())


class Versions:
    """A DAG's timetables as Airflow's database has them. test_history.py asks the same of a real database."""

    def __init__(self):
        self._versions, self._made_by, self._run_ids = [], {}, {}

    def add(self, timetable, at):
        self._versions.append((at, timetable))

    def note_run(self, logical_date, run_id):
        self._run_ids[logical_date] = run_id
        self._made_by[logical_date] = self._versions[-1][1]

    @contextmanager
    def on_record(self, runs, last):
        """While the scheduler goes on from `last`, which it may not have stored among `runs`."""

        def runs_before(logical_date, since):
            earlier = sorted((each for each in self._run_ids if since <= each < logical_date), reverse=True)
            for run in map(runs.get, earlier):
                yield LastRun(*run.data_interval, run.run_after, run_record(None, run.logical_date))

        def run_record(_row, logical_date):
            run = runs.get(logical_date, last)
            in_force = [each for since, each in self._versions if since <= run.run_after][-1:]
            timetables = filter(None, [self._made_by.get(logical_date), *in_force])
            stored = (schedule_in({"__type": type(each).__name__, "__var": each.serialize()}) for each in timetables)
            later = dropwhile(lambda each: each != logical_date, self._run_ids)
            made_since = max((self._run_ids[each] for each in later if each < logical_date), default="")
            day, made_until = business_date_in(self._run_ids.get(logical_date, "")), business_date_in(made_since)
            earlier = partial(runs_before, logical_date)
            return RunRecord(day, list(filter(None, stored)), lambda _: set(runs), day and made_until, earlier)

        token = scheduled_dag.set("the DAG's row")
        try:
            with mock.patch.multiple(calendar, run_record=run_record, new_dag=lambda _: None):
                yield
        finally:
            scheduled_dag.reset(token)


class Scheduler:
    """One DAG's runs, made by the steps of Airflow's scheduler and DAG processor.

    With `v2` it takes the steps of Airflow 3.2 and later, and without, those of Airflow 3.0.
    """

    def __init__(self, timetable, earliest, *, catchup=True, v2=READS_RUNS_BACK):
        self.v2 = v2
        self.restriction = TimeRestriction(utc(str(earliest)), None, catchup)
        self.runs, self._versions = {}, Versions()
        self.deploy(timetable)

    def parse(self):
        automated = [run for run in self.runs.values() if run.run_type != "manual"]
        last = max(automated, key=lambda run: run.logical_date, default=None)
        self.next = self._after(last, self.restriction)

    def deploy(self, timetable):
        self.timetable = timetable
        self._versions.add(timetable, datetime.now(UTC))
        self.parse()

    def step(self):
        """Make the next run and return it, passing over logical dates that are taken."""
        for _ in range(50):
            if run := self._take(self.next):
                return run
        raise AssertionError(f"the scheduler circles around {self.next.logical_date}")

    def step_until(self, until, clock):
        """The same on a clock that moves to when the run is due. None if no run is due by `until`."""
        for _ in range(50):
            if (info := self.next).run_after > until:
                return None
            clock.move_to(max(info.run_after + timedelta(seconds=2), datetime.now(UTC)).timestamp())
            if run := self._take(info):
                return run
        raise AssertionError(f"the scheduler circles around {self.next.logical_date}")

    def _take(self, info):
        """Make the run, unless its logical date is taken, and go on from it."""
        existing = self.runs.get(info.logical_date)
        run = existing or self._add(info, "scheduled")
        self.next = self._after(run if self.v2 else self._as_run(info, "scheduled"), self.restriction)
        return None if existing else run

    def trigger(self, logical_date, now, *, by_cli):
        """The command line infers the run's interval from the clock, and the API from its logical date."""
        logical_date, now = utc(str(logical_date)), utc(str(now))
        interval = self.timetable.infer_manual_data_interval(run_after=now if by_cli else logical_date)
        info = SimpleNamespace(logical_date=logical_date, data_interval=interval, run_after=now)
        self.runs.setdefault(logical_date, self._as_run(info, "manual"))

    def backfill(self, earliest, latest):
        """The runs that a backfill asks for. Those that do not exist are made."""
        restriction, asked = TimeRestriction(utc(str(earliest)), utc(str(latest)), True), []
        while info := self._after(asked[-1] if asked else None, restriction):
            asked.append(self._as_run(info, "backfill"))
            self.runs.setdefault(info.logical_date, asked[-1])
        return asked

    def _add(self, info, run_type):
        run = self.runs[info.logical_date] = self._as_run(info, run_type)
        run.run_id = self.timetable.generate_run_id(
            run_type=DagRunType.SCHEDULED,
            run_after=info.run_after if self.v2 else info.logical_date,
            data_interval=info.data_interval,
        )
        self._versions.note_run(run.logical_date, run.run_id)
        return run

    @staticmethod
    def _as_run(info, run_type):
        return SimpleNamespace(
            logical_date=info.logical_date,
            run_after=info.run_after,
            data_interval=info.data_interval,
            data_interval_start=info.data_interval.start,
            data_interval_end=info.data_interval.end,
            run_type=run_type,
            partition_key=None,
            partition_date=None,
        )

    def _after(self, run, restriction):
        with self._versions.on_record(self.runs, run):
            if not self.v2:
                last = run and run.data_interval
                return self.timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
            last = run and self.timetable.run_info_from_dag_run(dag_run=run)
            return self.timetable.next_dagrun_info_v2(last_dagrun_info=last, restriction=restriction)
