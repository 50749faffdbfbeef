"""``preview`` of a DAG file, whatever its timetable. Airflow's own code says what a backfill would make."""

import shlex
from datetime import datetime
from pathlib import Path

import airflow.sdk
import pytest

from airflow_business_calendar.tools.loading import load_dag
from airflow_business_calendar.version_compat import AIRFLOW_V_3_4_PLUS

NOW = "--now 2026-03-28T12:00Z"
BERLIN = "pendulum.datetime(2025, 1, 1, 1, 30, tz='Europe/Berlin')"


def stored(dag):
    from airflow.serialization import serialized_objects

    serializer = getattr(serialized_objects, "DagSerialization", None) or serialized_objects.SerializedDAG
    return serializer.from_dict(serializer.to_dict(dag))


@pytest.mark.parametrize("which", ["-n 4", "--past -n 3"])
@pytest.mark.parametrize(
    "schedule",
    [
        "CalendarTimetable('JP', hour=8)",
        "CalendarTimetable('JP', hour=27, data_interval='business_day')",
        "CalendarTimetable('DE-BY', cron='0 */6 * * *', data_interval='since_previous_run')",
        "CalendarTimetable('US', rules=[nth_business_day(4)], data_interval='previous_period')",
        "'30 2 * * *'",
        "timedelta(hours=5)",
        "CronDataIntervalTimetable('@monthly', 'Asia/Tokyo')",
        "DeltaDataIntervalTimetable(timedelta(days=7))",
        "CronTriggerTimetable('0 6 * * *', timezone='UTC', interval=timedelta(days=3))",
        "MultipleCronTriggerTimetable('0 6 * * *', '15 18 * * 1', timezone='UTC')",
    ],
)
def test_the_backfill_command_makes_exactly_the_runs_shown(cli, dag_file, schedule, which):
    from airflow.cli.cli_parser import get_parser

    path = dag_file(f"dag = DAG('etl', schedule={schedule}, start_date={BERLIN})")
    shown = cli(f"preview {path} {NOW} --json {which}").json
    args = get_parser().parse_args(shlex.split(shown["backfill"])[1:])
    made = stored(load_dag(Path(path), args.dag_id)).iter_dagrun_infos_between(args.from_date, args.to_date)
    assert len(shown["runs"]) == int(which[-1])
    assert [(info.logical_date.timestamp(), info.run_after.timestamp()) for info in made] == [
        tuple(datetime.fromisoformat(run[name]).timestamp() for name in ("logical_date", "utc"))
        for run in shown["runs"]
    ]


def test_the_printed_command_is_the_same_one(cli, dag_file):
    path = dag_file("with DAG('etl', schedule='@daily'): BaseOperator(task_id='t', depends_on_past=True)")
    command = cli(f"preview {path} {NOW} --json").json["backfill"]
    assert command.endswith("--reprocess-behavior failed")
    assert cli(f"preview {path} {NOW}").text.replace("\\ ", "").endswith(command)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        # 451 days and 11.5 hours after the start is 0.5 hours past a multiple of 5.
        (f"schedule=timedelta(hours=5), start_date={BERLIN}", ["03-28T16:30", "03-28T21:30"]),
        (f"schedule=relativedelta(months=2), start_date={BERLIN}", ["05-01T00:30", "07-01T00:30"]),
        ("schedule='* * * * *', start_date=pendulum.datetime(2001, 1, 1)", ["03-28T12:01", "03-28T12:02"]),
        ("schedule='@daily', start_date=pendulum.datetime(2026, 6, 1)", ["06-01T00:00", "06-02T00:00"]),
        ("schedule='@daily', end_date=pendulum.datetime(2026, 3, 29, 1)", ["03-29T00:00"]),
        ("schedule=CalendarTimetable(), start_date=pendulum.datetime(2026, 6, 6)", ["06-08T09:00", "06-09T09:00"]),
        ("schedule=CalendarTimetable(), end_date=pendulum.datetime(2026, 3, 31)", ["03-30T09:00"]),
        ("schedule='@once', start_date=pendulum.datetime(2026, 6, 1)", ["06-01T00:00"]),
        ("schedule='@once', start_date=pendulum.datetime(2026, 1, 1)", []),
        ("schedule=EventsTimetable([pendulum.datetime(2026, n, 1) for n in (1, 5)])", ["05-01T00:00"]),
        (
            "schedule=AssetOrTimeSchedule(timetable=CalendarTimetable('JP'), assets=[Asset('a')])",
            ["03-30T00:00", "03-31T00:00"],
        ),
        ("schedule=[Asset('a')]", []),
        ("schedule='@continuous', max_active_runs=1", []),
        ("schedule=None", []),
    ],
)
def test_the_next_runs(cli, dag_file, arguments, expected):
    path = dag_file(f"""
        from airflow.sdk import Asset
        from airflow.timetables.assets import AssetOrTimeSchedule
        from airflow.timetables.events import EventsTimetable
        from dateutil.relativedelta import relativedelta
        dag = DAG('etl', {arguments})
    """)
    assert [run["utc"][5:16] for run in cli(f"preview {path} {NOW} --json -n 2").json["runs"]] == expected


@pytest.mark.parametrize("schedule", ["'0 9 * * *'", "CalendarTimetable('ALL')"])
def test_past_runs_lie_between_the_dags_dates(cli, dag_file, schedule):
    dates = "start_date=pendulum.datetime(2020, 1, 1), end_date=pendulum.datetime(2020, 1, 3)"
    path = dag_file(f"dag = DAG('etl', schedule={schedule}, {dates})")
    runs = cli(f"preview {path} {NOW} --json --past").json["runs"]
    assert [run["business_date"] for run in runs] == ["2020-01-01", "2020-01-02"]


CUSTOM = """
    from airflow.timetables.base import DagRunInfo, Timetable

    class Fortnightly(Timetable):
        def next_dagrun_info(self, *, last_automated_data_interval, restriction):
            last = last_automated_data_interval
            return DagRunInfo.exact({})

    dag = DAG('etl', schedule=Fortnightly(), start_date=pendulum.datetime(2026, 1, 2))
"""


def test_a_custom_timetable_keeps_the_phase_of_its_first_run(cli, dag_file):
    path = dag_file(CUSTOM.format("last.end.add(days=14) if last else restriction.earliest"))
    runs = cli(f"preview {path} {NOW} --json --month 2026-03").json["runs"]
    assert [run["business_date"] for run in runs] == ["2026-03-13", "2026-03-27"]


@pytest.mark.parametrize(
    ("body", "words"), [("1 / 0", "raised ZeroDivisionError"), ("restriction.earliest", "does not get past")]
)
def test_a_faulty_timetable(cli, dag_file, body, words):
    assert words in cli(f"preview {dag_file(CUSTOM.format(body))} {NOW}").refusal


def test_a_partitioned_timetable(cli, dag_file):
    if not hasattr(airflow.sdk, "CronPartitionTimetable"):
        pytest.skip("this Airflow has no partitions")
    path = dag_file("""
        from airflow.sdk import CronPartitionTimetable
        dag = DAG('etl', schedule=CronPartitionTimetable('0 6 * * *', timezone='UTC'))
    """)
    shown = cli(f"preview {path} {NOW} --json -n 1").json
    assert (shown["runs"][0]["utc"], shown["backfill"]) == ("2026-03-29T06:00:00+00:00", None)


def test_a_timedelta_without_catchup_comes_with_a_caveat(cli, dag_file):
    path = dag_file(f"dag = DAG('etl', schedule=timedelta(hours=5), start_date={BERLIN})")
    assert "Without catchup, Airflow counts anew" in cli(f"preview {path} {NOW}").text


def test_choosing_a_dag(cli, dag_file):
    path = dag_file("one, two = DAG('one', schedule='@daily'), DAG('two', schedule='@weekly')")
    assert "--dag-id with one of one, two" in cli(f"preview {path}").refusal
    assert "no DAG 'three'" in cli(f"preview {path} --dag-id three").refusal
    assert cli(f"preview {path} {NOW} --json --dag-id two").json["runs"][1]["business_date"] == "2026-04-05"
    assert "--hour would have no effect" in cli(f"preview {path} --hour 3").refusal


def test_a_file_that_cannot_be_used(cli, dag_file):
    assert "fails to import: ZeroDivisionError: division by zero (line 10)" in cli("preview", dag_file("1/0")).refusal
    assert "finds no DAG" in cli("preview", dag_file("", "empty.py")).refusal
    assert "no DAG file or folder 'nowhere.py'" in cli("preview nowhere.py").refusal


PAYDAY = "CalendarTimetable('ALL', rules=[simple_rule(day=25)], data_interval={!r})"
MONTHLY = "CronDataIntervalTimetable('0 9 25 * *', 'UTC')"


@pytest.mark.parametrize(
    ("arguments", "day"),
    [
        (PAYDAY.format("previous_period") + ", start_date=pendulum.datetime(2026, 2, 1)", "2026-03-25"),
        (PAYDAY.format("since_previous_run"), None),
        (PAYDAY.format("instant"), None),
        (PAYDAY.format("instant") + f", start_date={BERLIN}", None),
        (PAYDAY.format("instant") + ", start_date=pendulum.datetime(2026, 3, 1)", "2026-03-25"),
        (PAYDAY.format("instant") + f", start_date={BERLIN}, catchup=True", "2025-01-25"),
        (PAYDAY.format("previous_period") + ", start_date=pendulum.datetime(2026, 3, 1)", None),
        (MONTHLY, "2026-03-25"),
        (f"{MONTHLY}, start_date={BERLIN}, catchup=True", "2025-02-25"),
        (f"{MONTHLY}, start_date=pendulum.datetime(2026, 3, 1)", None),
        (f"{MONTHLY}, end_date=pendulum.datetime(2026, 1, 1)", None),
    ],
)
def test_a_past_run_that_a_new_dag_makes_at_once(cli, dag_file, arguments, day):
    path = dag_file(f"dag = DAG('pay', schedule={arguments})")
    line = f"preview {path} {NOW}"
    first, text = cli(f"{line} --json").json["first_run_at_once"], cli(line).text
    assert (first and first["utc"][:10]) == day
    assert f"{day} 09:00 at once" in text if day else "at once" not in text


@pytest.mark.skipif(not AIRFLOW_V_3_4_PLUS, reason="YAML files are DAGs from Airflow 3.4")
def test_a_folder_may_hold_dags_in_yaml(cli, dag_file, monkeypatch, request):
    from airflow.sdk.importers.base import reset_importer_registry

    importers = '[{"classpath": "airflow.sdk.importers.yaml_importer.YamlDagImporter"}]'
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_IMPORTER_CONFIGS", importers)
    reset_importer_registry()
    request.addfinalizer(reset_importer_registry)
    dag_file("dag = DAG('in_python', schedule='@daily')")
    schema = "https://airflow.apache.org/schemas/dag/2026-10-30.json"
    Path("poll.yaml").write_text(f"$schema: {schema}\ndag_id: in_yaml\nschedule: 0 */5 * * *\n")
    answer = cli(f"check . {NOW} --json").json
    assert (answer["dags"], answer["errors"]) == (["in_python", "in_yaml"], [])
    assert [(each["file"], each["code"]) for each in answer["findings"]] == [("poll.yaml", "uneven-step")]
