"""A calendar as a value: stored, copied, shared and loaded lazily."""

import copy
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import holidays
import pytest

from airflow_business_calendar.calendars import UnknownCalendarError, calendar_from_payload, get_calendar

PAYLOAD_V1 = json.loads(Path(__file__).with_name("payload_v1.json").read_text(encoding="utf-8"))


def elaborate():
    all_three = (
        get_calendar("JP", weekend=["sat", "fri"], categories=["public", "bank"])
        & get_calendar("NYSE", beyond_data="weekdays")
        & get_calendar("exchange:XLON")
    )
    either = all_three | get_calendar("NONE").inverted()
    return either.with_dates({"2026-04-07", "2026-04-06", "2026-04-03"}, ["2026-04-03"])


def modules_after(code):
    script = f"import sys\nfrom airflow_business_calendar.calendars import *\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_format_1_is_written_and_read():
    assert elaborate().to_payload() == PAYLOAD_V1
    assert calendar_from_payload(PAYLOAD_V1) == elaborate()
    days = calendar_from_payload(PAYLOAD_V1).working_days(date(2026, 4, 3), date(2026, 4, 10))
    assert [day.day for day in days] == [3, 4, 5, 8, 9]


def test_a_later_format_is_not_misread():
    with pytest.raises(ValueError, match=r"format version 4.*same release"):
        calendar_from_payload({**PAYLOAD_V1, "version": 4})


@pytest.mark.parametrize("source", ["country:ZZ", "country:DE-ZZ", "exchange:ZZZZ"])
def test_a_source_that_the_library_dropped_fails_on_use_not_on_reading(source):
    calendar = calendar_from_payload({"version": 1, "source": source, "label": "gone"})
    with pytest.raises(UnknownCalendarError, match="same release"):
        calendar.is_working_day(date(2026, 4, 3))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_are_equal_and_share_their_tables(clone):
    assert {clone(elaborate())} == {elaborate()}
    assert clone(elaborate()).working_days_in_year(2026) is elaborate().working_days_in_year(2026)


def test_different_definitions_differ():
    a, b = get_calendar("JP"), get_calendar("US")
    assert len({a, b, a & b, a | b, a.inverted(), a.with_dates("2026-04-03"), get_calendar("JP", weekend=[])}) == 7


def test_it_is_immutable():
    with pytest.raises(AttributeError):
        get_calendar("JP").weekend = (0,)


def test_threads_that_compile_at_once_agree_with_the_library():
    years = [year for year in range(2060, 2076) for _ in range(4)]
    calendar = get_calendar("KR") & get_calendar("exchange:XSWX")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            tables = list(pool.map(calendar.working_days_in_year, years))
    finally:
        sys.setswitchinterval(interval)
    korea, zurich = holidays.country_holidays("KR"), get_calendar("exchange:SIX")
    assert tables == [tuple(filter(korea.is_working_day, zurich.working_days_in_year(year))) for year in years]


def test_reading_a_payload_loads_no_library():
    modules = modules_after(f"calendar_from_payload({PAYLOAD_V1!r}).label")
    assert not modules & {"holidays", "pandas", "icalendar", "airflow", "pendulum"}


def test_a_country_loads_only_itself():
    modules = modules_after("japan = get_calendar('JP'); japan.timezone; japan.next_working_day('2026-04-03')")
    assert {name for name in modules if name.startswith("holidays.countries.")} == {"holidays.countries.japan"}
    assert "pandas" not in modules
