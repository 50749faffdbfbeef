import pytest
import time_machine
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_business_calendar import BranchWorkingDayOperator, CalendarTimetable, get_calendar, simple_rule
from airflow_business_calendar.policy import dag_policy
from tests.contexts import context_of


def branch(**arguments):
    return BranchWorkingDayOperator(
        task_id="branch", follow_task_ids_if_true="yes", follow_task_ids_if_false="no", **arguments
    )


@pytest.mark.parametrize(
    ("arguments", "logical", "expected"),
    [
        ({"calendar_id": "JP"}, "2026-09-22T03:00", "no"),
        ({"calendar_id": "JP", "timezone": "Asia/Tokyo"}, "2026-09-23T23:00", "yes"),
        ({"calendar_id": "JP", "timezone": "UTC"}, "2026-09-23T23:00", "no"),
        ({"calendar_id": "JP", "day": "2026-09-18"}, "2026-09-22T03:00", "yes"),
        ({"calendar_id": "JP", "rules": ["last_business_day_of_month"]}, "2026-09-25T03:00", "no"),
        ({"calendar_id": "JP", "rules": ["last_business_day_of_month"], "base_day": 26}, "2026-09-25T03:00", "yes"),
    ],
)
def test_on_plain_cron(arguments, logical, expected):
    assert branch(**arguments).choose_branch(context_of("@hourly", logical)) == expected


def test_takes_the_dags_calendar_base_day_and_business_date():
    context = context_of(CalendarTimetable("JP", hour=25, base_day=26), "2026-09-26T01:00+09:00")
    assert branch(rules=["last_business_day_of_month"]).choose_branch(context) == "yes"


def test_can_ask_about_today_instead():
    operator = branch(calendar_id="JP", use_task_logical_date=False)
    with time_machine.travel("2026-09-22"):
        assert operator.choose_branch(context_of("@daily", "2026-09-18")) == "no"


def test_two_ways_to_name_the_day_are_refused():
    with pytest.raises(ValueError, match="Keep one"):
        branch(calendar_id="JP", day="2026-09-18", use_task_logical_date=False)


def test_a_run_that_is_on_another_date_in_the_calendars_zone_must_say_which_is_meant():
    noon, midnight = context_of("0 12 * * *", "2026-09-14T12:00"), context_of("@daily", "2026-09-14")  # a Monday
    assert branch(calendar_id="exchange:NYSE").choose_branch(noon) == "yes"
    with pytest.raises(ValueError, match=r"For 2026-09-14, .* day='{{ .* For 2026-09-13, .*='America/New_York'"):
        branch(calendar_id="exchange:NYSE").choose_branch(midnight)
    assert branch(calendar_id="exchange:NYSE", timezone="America/New_York").choose_branch(midnight) == "no"
    assert branch(calendar_id="exchange:NYSE", day="2026-09-14").choose_branch(midnight) == "yes"


def test_its_own_calendar_is_warned_about_before_its_data_ends():
    last_day = get_calendar("exchange:XSHG").last_day
    with time_machine.travel(f"{last_day.year}-11-01"), pytest.warns(UserWarning, match=f"no data after {last_day}"):
        branch(calendar_id="exchange:XSHG")


def test_the_rules_of_a_task_that_joins_its_dag_later_are_judged_too():
    dag = DAG("ledger", schedule=CalendarTimetable("USNY"))
    EmptyOperator(task_id="start", dag=dag) >> branch(rules=[simple_rule(day=25)])
    with pytest.raises(ValueError, match="It needs shift"):
        dag_policy(dag)


def test_the_calendar_may_come_from_default_args():
    with DAG("ledger", default_args={"calendar_id": "JP"}):
        operator = branch(day="2026-09-22")
    assert operator.choose_branch(context_of("@daily", "2026-09-18")) == "no"
