"""Each step, written as text, in every place that takes rules."""

import io
import json
from datetime import UTC, datetime

import pytest
import time_machine

from airflow_business_calendar import BranchWorkingDayOperator, CalendarTimetable, WorkingDaySensor, check_partitions
from airflow_business_calendar.cli.main import run
from tests.contexts import context_of
from tests.feeds.support import FakeS3
from tests.rules.support import DAY, d, dates
from tests.timetables.scheduler import catch_up

# The days of September 2026 on the Fed's calendar. The 1st is a Tuesday, and the 7th is Labor Day.
# Japan is closed from the 21st to the 23rd.
SEPTEMBER = {
    "roll(simple_rule(day=6), 'nearest')": "09-08",
    "roll(simple_rule(day=21), 'next', calendar='JP')": "09-24",
    "business_days_after(simple_rule(day=18), 1, calendar='JP')": "09-24",
    "business_days_before(simple_rule(day=24), 1, calendar='JP & FED')": "09-18",
    "weekday_after('last_business_day_of_month', 'sat')": "09-05",
    "weekday_before(nth_business_day(5), 'tue')": "09-01",
    "run_at(nth_business_day(5), '08:00')": "09-08",
    "each_holiday()": "09-07",
    "every_nth_business_day(10, '2026-09-01')": "09-01 09-16 09-30",
    "between('09-04', '09-08')": "09-04 09-08",
    "rrule('FREQ=MONTHLY;BYDAY=1MO', '2026-01-01')": "09-07",
}
FIRST, LAST = d("09-01"), d("09-30")

each_step = pytest.mark.parametrize(
    ("rule", "days"), [(rule, dates(days)) for rule, days in SEPTEMBER.items()], ids=list(SEPTEMBER)
)
pytestmark = [each_step, pytest.mark.slow]


@pytest.fixture(autouse=True)
def in_september():
    with time_machine.travel(datetime(2026, 9, 1, tzinfo=UTC)):
        yield


def command(*words):
    out = io.StringIO()
    run([*map(str, words), "--calendar", "FED", "--json"], out, io.StringIO())
    return json.loads(out.getvalue())


def test_in_a_stored_timetable(rule, days):
    parsed = CalendarTimetable("FED", rules=[rule])
    stored = CalendarTimetable.deserialize(json.loads(json.dumps(parsed.serialize())))
    assert [stored.business_date(each.run_after) for each in catch_up(stored, FIRST, LAST + DAY)] == days
    assert stored.summary == parsed.summary


def test_in_preview_and_explain(rule, days):
    runs = command("preview", "--rule", rule, "--from", FIRST, "--count", len(days))["runs"]
    assert [each["business_date"] for each in runs] == list(map(str, days))
    assert command("explain", days[0], "--rule", rule)["runs"]
    assert not command("explain", days[0] + DAY, "--rule", rule)["runs"]


def test_in_the_day_operators(rule, days):
    days_of_fed = {"calendar_id": "FED", "rules": [rule]}
    branch = BranchWorkingDayOperator(
        task_id="branch", follow_task_ids_if_true="yes", follow_task_ids_if_false="no", **days_of_fed
    )
    sensor = WorkingDaySensor(task_id="wait", **days_of_fed)
    assert branch.choose_branch(context_of("@hourly", f"{days[0]}T16:00")) == "yes"
    assert branch.choose_branch(context_of("@hourly", f"{days[0] + DAY}T16:00")) == "no"
    assert sensor.poke(context_of("@hourly", f"{FIRST}T16:00")).xcom_value == str(days[0])


def test_in_the_days_that_a_feed_is_expected_on(rule, days):
    window = {"start": datetime(2026, 9, 1, 4, tzinfo=UTC), "end": datetime(2026, 10, 1, 4, tzinfo=UTC)}
    zones = {"timezone": "America/New_York", "key_timezone": "UTC"}
    report = check_partitions(FakeS3(), "s3://exports/%Y-%m-%d/%H/", expected_on="FED", rules=[rule], **window, **zones)
    assert [day for day, part in report.days.items() if part.expected] == days
