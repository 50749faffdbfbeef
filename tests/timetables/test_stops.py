"""A DAG that will never run, or will soon stop, says so when Airflow parses it."""

import re
import warnings
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

from airflow_business_calendar import (
    CalendarRangeError,
    CalendarTimetable,
    between,
    get_calendar,
    on_dates,
    run_at,
    simple_rule,
)
from airflow_business_calendar.policy import dag_policy
from tests.contexts import AssetOrTimeSchedule
from tests.timetables.scheduler import catch_up, next_run, run_times, utc

pytestmark = pytest.mark.filterwarnings("ignore:the calendar .* has no data after")


@pytest.fixture(autouse=True)
def _in_2026():
    with time_machine.travel("2026-03-02"):
        yield


def wrapped(timetable):
    return AssetOrTimeSchedule(timetable=timetable, assets=[Asset("prices")])


def parsed(schedule, task_start=None, **arguments):
    with DAG("payroll", schedule=schedule, **arguments) as dag:
        EmptyOperator(task_id="pay")
    dag.tasks[0].start_date = task_start or dag.start_date
    dag.validate()
    dag_policy(dag)
    return dag


@pytest.mark.parametrize("wrap", [lambda timetable: timetable, wrapped], ids=["bare", "wrapped"])
@pytest.mark.parametrize(
    "arguments",
    [{}, {"hour": 25}, {"data_interval": "since_previous_run"}, {"rules": [simple_rule(day=28, shift="next")]}],
    ids=["plain", "hour 25", "contiguous", "a rule"],
)
def test_a_start_date_before_the_data_is_refused_and_the_advice_works(arguments, wrap):
    timetable = CalendarTimetable("DE", **arguments)
    with pytest.raises(ValueError, match=r"'payroll' cannot start.*no data before 1991-01-01") as refusal:
        parsed(wrap(timetable), start_date=utc("1985-01-01"), catchup=True)

    advised = utc(re.search(r"Set start_date to (\S+)", str(refusal.value))[1])
    assert not parsed(wrap(timetable), start_date=advised, catchup=True).tags
    assert catch_up(timetable, advised, count=1)[0].run_after.date() < date(1991, 3, 1)


@pytest.mark.filterwarnings("ignore:a catchup or a backfill")
def test_a_catchup_over_two_runs_with_one_logical_date_is_refused():
    rules = ["last_business_day_of_month", on_dates(["2025-06-10"])]
    timetable = CalendarTimetable("JP", rules=rules, data_interval="previous_period")
    with pytest.raises(ValueError, match=r"'payroll'.*lose a run.*2025-06-10.*2025-06-30.*set start_date after"):
        parsed(timetable, start_date=utc("2025-01-01"), catchup=True)
    assert not parsed(timetable, start_date=utc("2025-07-01"), catchup=True).tags
    assert not parsed(timetable, start_date=utc("2025-01-01"), catchup=False).tags


def test_a_tasks_start_date_before_the_data_is_refused():
    with pytest.raises(ValueError, match="1991-01-01"):
        parsed(CalendarTimetable("DE"), task_start=utc("1985-01-01"), start_date=utc("2026-01-01"), catchup=True)


def test_it_does_not_matter_without_catchup_or_on_a_worker(monkeypatch):
    assert not parsed(CalendarTimetable("DE"), start_date=utc("1985-01-01"), catchup=False).tags
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "payroll")
    assert not parsed(CalendarTimetable("DE"), start_date=utc("1985-01-01"), catchup=True).tags


@pytest.mark.parametrize(
    ("rules", "dates"),
    [
        (None, {"start_date": utc("2026-03-07"), "end_date": utc("2026-03-08T23:00")}),
        ([on_dates(["2026-04-01"])], {"start_date": utc("2026-05-01")}),
    ],
    ids=["a weekend", "after the rule's last date"],
)
def test_dates_that_hold_no_run_give_a_warning_and_a_tag(rules, dates):
    with pytest.warns(UserWarning, match="'payroll'.*never runs"):
        assert parsed(CalendarTimetable("NONE", rules=rules), **dates).tags == {"never-runs"}


def test_other_dags_are_left_alone():
    assert not parsed("@daily", start_date=utc("1985-01-01"), catchup=True).tags


def notices(rules, now):
    with time_machine.travel(now), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tags = parsed(CalendarTimetable("exchange:XSHG", rules=rules)).tags
    return tags, [str(each.message) for each in caught if "no data after" in str(each.message)]


def test_a_half_yearly_rule_gets_notice_before_its_last_run_and_parses_until_the_data_ends():
    year = get_calendar("exchange:XSHG").last_day.year
    rules = [simple_rule(day=7, shift="next", months=[3, 9])]
    (last_run,) = catch_up(CalendarTimetable("exchange:XSHG", rules=rules), f"{year}-09-01", count=1)
    ran_at = datetime.fromtimestamp(last_run.run_after.timestamp(), UTC)
    fails_at = datetime(year, 12, 31, 16, tzinfo=UTC)  # midnight in Shanghai

    assert notices(rules, ran_at - timedelta(days=91)) == (set(), [])
    tags, [message] = notices(rules, ran_at - timedelta(days=89))
    assert tags == {"calendar-ends"}
    assert f"From {year + 1}-01-01 on" in message
    assert "every DAG in the same file" in message
    assert notices(rules, fails_at - timedelta(minutes=1))[0] == {"calendar-ends"}
    with pytest.raises(CalendarRangeError):
        notices(rules, fails_at)


def test_a_rule_that_ends_before_the_data_gets_no_notice():
    last_day = get_calendar("exchange:XSHG").last_day
    rules = [simple_rule(day=7, shift="next", valid_until=last_day - timedelta(days=40))]
    assert notices(rules, datetime(last_day.year, 12, 20, tzinfo=UTC)) == (set(), [])


def test_a_wrapped_timetable_fails_to_parse_where_a_bare_one_does():
    calendar = get_calendar("exchange:XSHG")
    with time_machine.travel(calendar.last_day + timedelta(days=3)), pytest.raises(CalendarRangeError):
        parsed(wrapped(CalendarTimetable(calendar)))


@pytest.mark.parametrize("start_date", [None, "1985-01-01", "2026-03-02"])
@pytest.mark.parametrize(
    ("mode", "first"), [("instant", "2026-04-14 09:00"), ("since_previous_run", "2026-04-15 09:00")]
)
def test_without_catchup_a_dag_starts_though_its_last_missed_run_is_before_the_data(start_date, mode, first):
    rules = ["every_business_day", between("1980-01-01", "2026-04-13", exclude=True)]
    timetable = CalendarTimetable("DE", timezone="UTC", rules=rules, data_interval=mode)
    assert run_times([next_run(timetable, earliest=start_date, catchup=False)]) == [first]


@pytest.mark.slow
def test_the_search_ends_where_only_a_run_at_rule_ever_runs():
    rules = ["every_business_day", run_at(on_dates(["2026-04-01"]), "22:00")]
    timetable = CalendarTimetable("NONE", cron="0 9 * * SAT", rules=rules)
    assert run_times(catch_up(timetable, "2026-03-01")) == ["2026-04-01 22:00"]


def test_the_dags_description_explains_the_tag_once():
    last_day = get_calendar("exchange:XSHG").last_day
    with time_machine.travel(last_day - timedelta(days=30)):
        dag = parsed(CalendarTimetable("exchange:XSHG"), description="Pays the staff.")
        dag_policy(dag)
    assert dag.description.count(f"no data after {last_day}") == 1
    assert dag.description.endswith("Pays the staff.")
