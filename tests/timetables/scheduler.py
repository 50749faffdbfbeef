"""Asks a timetable for its runs as Airflow's scheduler does."""

from datetime import datetime, timedelta
from itertools import islice

import pendulum
import time_machine
from airflow.timetables.base import TimeRestriction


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
