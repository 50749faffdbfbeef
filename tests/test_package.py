"""What importing the package costs and needs, each in a new interpreter, and how Airflow finds it."""

import json
import subprocess
import sys
import textwrap

import pytest

import airflow_business_calendar
from airflow_business_calendar import CalendarTimetable, market_close

HEAVY = {"pandas", "boto3", "botocore", "slack_sdk", "fastapi", "holidays", "icalendar", "matplotlib"}


def python(code):
    result = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def modules_loaded_by(code, after="import airflow.plugins_manager, airflow.timetables.base, airflow.sdk"):
    script = f"import json, sys\n{after}\nbefore = set(sys.modules)\n{textwrap.dedent(code)}\n"
    return {name.partition(".")[0] for name in python(script + "print(json.dumps(list(set(sys.modules) - before)))")}


@pytest.mark.parametrize("name", airflow_business_calendar.__all__)
def test_every_public_name_loads(name):
    assert getattr(airflow_business_calendar, name) is not None


@pytest.mark.slow
def test_the_core_works_without_airflow():
    answer = python("""
        import json, sys
        sys.modules.update(airflow=None, pendulum=None)
        from datetime import UTC, datetime
        import airflow_business_calendar.alerts
        from airflow_business_calendar import check_partitions, get_calendar, market_close, nth_business_day
        from airflow_business_calendar.schedule.arguments import build_schedule
        schedule = build_schedule(get_calendar("JP"), rules=[nth_business_day(1)], cron="0 9 * * *")
        print(json.dumps(str(schedule.first_from(datetime(2026, 1, 1, tzinfo=UTC)).business_date)))
    """)
    assert answer == "2026-01-02"


@pytest.mark.slow
def test_a_rule_in_text_may_name_a_market_time_before_any_timetable_is_imported():
    answer = python("""
        import json
        from airflow_business_calendar import build_rules
        print(json.dumps(str(build_rules(["run_at('every_business_day', market_close())"])[0].steps[0].times[0])))
    """)
    assert answer == "the close"


@pytest.mark.slow
def test_the_plugin_and_deserialize_load_nothing_heavy():
    payload = CalendarTimetable("exchange:NYSE", at=market_close(), rules=["last_business_day_of_month"]).serialize()
    loaded = modules_loaded_by(f"""
        from airflow_business_calendar.plugin import BusinessCalendarPlugin
        BusinessCalendarPlugin.timetables[0].deserialize({payload!r}).summary
    """)
    assert not loaded & HEAVY


@pytest.mark.slow
def test_parsing_a_dag_with_all_four_parts_loads_only_holidays():
    loaded = modules_loaded_by(
        """
        import airflow_business_calendar as bc
        with airflow.sdk.DAG("example", schedule=bc.CalendarTimetable("JP")):
            bc.WorkingDaySensor(task_id="day")
            notifier = bc.MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data")
            bc.PartitionCompletenessSensor(task_id="gate", key_pattern="s3://b/%Y-%m-%d-%H.gz", notifier=notifier)
        """,
        after="import airflow.timetables.base; from airflow.sdk import BaseSensorOperator as B; B(task_id='a')",
    )
    assert loaded & HEAVY == {"holidays"}


@pytest.mark.slow
def test_a_dag_under_asset_or_time_schedule_fails_loudly_where_its_data_ends(tmp_path):
    (tmp_path / "wrapped.py").write_text(
        textwrap.dedent("""
        from airflow.sdk import DAG, Asset
        from airflow.timetables.assets import AssetOrTimeSchedule
        from airflow_business_calendar import CalendarTimetable
        try:
            from airflow.sdk import AssetOrTimeSchedule
        except ImportError:
            pass
        dag = DAG("wrapped", schedule=AssetOrTimeSchedule(timetable=CalendarTimetable("JP"), assets=[Asset("a")]))
        """)
    )
    errors = python(f"""
        import json, time_machine
        from airflow.models.dagbag import DagBag
        with time_machine.travel("2200-01-01"):
            print(json.dumps(list(DagBag({str(tmp_path)!r}).import_errors.values())))
    """)
    assert len(errors) == 1
    assert "its last known day is" in errors[0]
