"""The stored timetable. The samples are frozen: a new format gets a new file, and these must go on opening."""

import copy
import json
import pickle
from pathlib import Path

import pytest
from airflow.serialization.serialized_objects import decode_timetable, encode_timetable

from airflow_business_calendar import CalendarTimetable, get_calendar
from tests.timetables.scheduler import catch_up, run_times

STORED = {
    name: sample
    for file in ("stored_v1.json", "stored_v2.json")
    for name, sample in json.loads(Path(__file__).with_name(file).read_text(encoding="utf-8")).items()
}


@pytest.mark.parametrize(
    ("name", "earliest", "first_run"),
    [
        ("default", "2026-09-19", "2026-09-21 09:00"),
        ("month end at hour 25", "2026-08-20", "2026-09-25 16:00"),
        ("market times", "2025-07-03", "2025-07-03 17:15"),
        ("cron with a roll-over", "2026-09-18T03:00", "2026-09-21 10:00"),
        ("cadence on closed days", "2026-09-07T02:00", "2026-09-07 06:00"),
        ("cron list", "2026-09-18T01:00", "2026-09-18 08:30"),
        ("steps", "2026-09-19", "2026-09-24 13:00"),
    ],
)
def test_each_version_opens_through_airflows_plugin_registry(name, earliest, first_run):
    timetable = decode_timetable(STORED[name])
    assert run_times(catch_up(timetable, earliest, count=1)) == [first_run]
    assert encode_timetable(timetable)["__var"] == STORED[name]["__var"] | {"version": 2}


def test_the_same_schedule_is_stored_the_same_way():
    one = CalendarTimetable(
        "JP", at=["17:00", "9:00"], exclude_dates={"2026-01-05", "2026-01-06"}, rules=["月初営業日"]
    )
    other = CalendarTimetable(
        get_calendar(" jp "),
        at=["09:00", "17:00"],
        exclude_dates=["2026-01-06", "2026-01-05"],
        rules=["first_business_day_of_month"],
    )
    assert json.dumps(one.serialize()) == json.dumps(other.serialize())


def test_a_later_format_says_what_to_do():
    with pytest.raises(ValueError, match="every Airflow component"):
        CalendarTimetable.deserialize({**CalendarTimetable().serialize(), "version": 99})


def test_copies_are_equal():
    timetable = CalendarTimetable("JP", cron="@hourly", rules=["last_business_day_of_month"])
    assert copy.deepcopy(timetable) == pickle.loads(pickle.dumps(timetable)) == timetable != CalendarTimetable("JP")
