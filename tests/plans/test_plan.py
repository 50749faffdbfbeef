import csv
import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import icalendar
import pendulum
import pytest
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable, MultipleCronTriggerTimetable
from dateutil.relativedelta import relativedelta

from airflow_business_calendar import get_calendar
from airflow_business_calendar.cli.commands.plan import PlanDocument, as_csv, as_ics, as_table
from airflow_business_calendar.schedule.arguments import build_schedule
from airflow_business_calendar.timetables.run_facts import cadence_of
from airflow_business_calendar.tools.loading.timetables import plan_of
from airflow_business_calendar.tools.plans import CalendarPlan, DagDetails, list_runs
from airflow_business_calendar.tools.plans.saved import PlanSet
from tests.plans.scheduler import Scheduler

DAGS = """
    START = pendulum.datetime(2026, 1, 1, tz="Europe/Berlin")
    payday = simple_rule(day=15, shift="next")
    payroll = DAG("payroll", schedule=CalendarTimetable("FED", rules=[payday]), start_date=START)
    mondays = CronDataIntervalTimetable("30 6 * * 1", timezone="Europe/Berlin")
    export = DAG("export", schedule=mondays, start_date=START)
    by_hand = DAG("by_hand", schedule=None)
"""
FEBRUARY = "--from 2027-02-01 --to 2027-02-28"
NOW = datetime(2026, 12, 1, tzinfo=UTC)


@pytest.fixture
def plan(cli, dag_file):
    def plan(flags, code=DAGS):
        return cli(f"plan {dag_file(code)} {flags}", "--now", NOW.isoformat(), fits=False)

    return plan


def rows(text):
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:], newline="")))


def events(text):
    return icalendar.Calendar.from_ical(text).walk("VEVENT")


def test_the_monitor_is_listed_only_by_its_id_or_for_diff(plan, cli):
    code, day = DAGS + '    monitor_dag(notifier=[], dag_id="watch")', "--from 2027-02-01 --to 2027-02-01"
    unasked = plan(f"{day} --format csv", code)
    assert [row["dag_id"] for row in rows(unasked.out)] == ["export"]
    assert "left out. --dag-id watch lists them." in unasked.err
    assert [row["dag_id"] for row in rows(plan(f"{day} --format csv --dag-id watch", code).out)] == ["watch"] * 96
    assert "no DAG 'wach'. Give --dag-id with one of by_hand, export" in plan(f"{day} --dag-id wach", code).refusal
    Path("saved.json").write_text(plan("--from 2026-11-25 --to 2026-12-08 --json", code).out)
    compared = cli("diff saved.json dag.py --to 2026-12-05", "--now", NOW.isoformat(), fits=False)
    assert (compared.status, "Compared 4 DAGs" in compared.text, "watch: " in compared.text) == (0, True, False)


def test_csv_has_a_row_for_each_run_of_ours_and_of_cron(plan):
    result = plan(f"{FEBRUARY} --format csv")
    assert (result.status, result.err) == (0, "")
    *exports, payroll = rows(result.out)
    assert [row["local_time"] for row in exports] == [f"2027-02-{day:02} 06:30:00" for day in (1, 8, 15, 22)]
    assert list(exports[0].values()) == [
        *("export", "2027-01-25", "2027-02-01 06:30:00", "Europe/Berlin", "2027-02-01 05:30:00"),
        *("2027-01-25 06:30:00", "2027-02-01 06:30:00", "", ""),
    ]
    # The 15th is Washington's Birthday.
    assert list(payroll.values())[:7] == [
        *("payroll", "2027-02-16", "2027-02-16 09:00:00", "America/New_York", "2027-02-16 14:00:00"),
        *("2027-01-15 00:00:00", "2027-02-16 00:00:00"),
    ]
    assert "2027-02-15 is closed" in payroll["why_moved"]


def test_the_table_names_every_dag_even_one_without_runs(plan):
    text = plan(FEBRUARY).text
    assert "Tue 2027-02-16 2027-02-16 09:00 2027-02-16 14:00 2027-01-15 00:00 to 2027-02-16 00:00" in text
    assert "started by hand, by assets or by its previous run. No runs." in text
    assert text.endswith("5 runs of 3 DAGs, from 2027-02-01 to 2027-02-28.")


def test_json_records_the_libraries_and_defaults_to_a_year(plan):
    saved = plan("--json").json
    assert saved == plan("--format json").json
    assert (saved["version"], saved["from"], saved["to"]) == (2, "2026-12-01", "2027-12-01")
    assert saved["libraries"]["holidays"] == version("holidays")
    assert {dag["dag_id"]: len(dag["runs"]) for dag in saved["dags"]} == {"by_hand": 0, "export": 52, "payroll": 12}


def test_icalendar_has_an_event_for_each_run(plan):
    text = plan(f"{FEBRUARY} --format ics").out
    *exports, payroll = events(text)
    assert len(exports) == 4
    assert (payroll["SUMMARY"], payroll["DTSTART"].dt) == ("payroll", datetime(2027, 2, 16, 14, tzinfo=UTC))
    assert "\nMon 2027-02-15 is closed" in payroll["DESCRIPTION"]
    assert text.count("\n") == text.count("\r\n")


def test_icalendar_without_runs_still_has_the_component_that_rfc_5545_requires(plan):
    calendar = icalendar.Calendar.from_ical(plan("--format ics", 'dag = DAG("by_hand", schedule=None)').out)
    assert [component.name for component in calendar.subcomponents] == ["VTIMEZONE"]
    assert calendar.subcomponents[0].to_tz(lookup_tzid=False).utcoffset(datetime(2027, 1, 1)).total_seconds() == 0


def test_event_ids_outlast_another_range_and_an_edit_of_the_time(plan):
    def ids(flags, at):
        code = f'dag = DAG("twice", schedule=CalendarTimetable("FED", at=["09:00", "{at}"]))'
        return [event["UID"] for event in events(plan(f"{flags} --format ics", code).out)]

    february = ids(FEBRUARY, "15:00")
    assert len(set(february)) == len(february) == 19 * 2
    assert ids("--from 2027-01-20 --to 2027-02-28", "16:00")[-38:] == february


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a;"=1', "＝1", "a\n=1"])
def test_no_cell_can_become_a_formula(text):
    written = "".join(as_csv(document_with(text)))
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.lstrip(' "\t').startswith(tuple("=+-@＝"))] == []
    assert len(rows(written)) == 2


def test_text_stays_text_in_icalendar_and_in_the_table():
    text = "山の日, " * 20 + ";\\x\r\nEND:VEVENT\x1b[31m"
    written = "".join(as_ics(document_with(text)))
    (event,) = events(written)
    assert event["SUMMARY"].startswith("山の日, " * 20 + ";\\")
    assert max(len(line.encode()) for line in written.split("\r\n")) <= 75
    assert "\x1b" not in written + "".join(as_table(document_with(text)))


def document_with(text):
    """A plan of one run, with `text` wherever a user's words can appear."""
    plan = CalendarPlan(build_schedule("ALL", timezone="+09:00"), DagDetails(text))
    day = date(2027, 1, 4)
    listing = list_runs(plan, day, day)
    listing.runs[0] = listing.runs[0]._replace(why_moved=text)
    return PlanDocument(PlanSet({}, [{"file": text, "message": text}], {}), [listing], day, day, NOW)


def test_every_format_says_where_the_data_ends(plan):
    last_day = get_calendar("JP").last_day
    flags = f"--from {last_day - timedelta(days=9)} --to {last_day + timedelta(days=20)}"
    code = 'dag = DAG("tokyo", schedule=CalendarTimetable("JP"))'
    notice = f"The runs from {last_day + timedelta(days=1)} to {last_day + timedelta(days=20)} are not listed"

    table = plan(flags, code)
    assert table.status == 0
    assert notice in table.out
    assert f"warning: tokyo: {notice}" in table.err
    *runs, note = rows(plan(f"{flags} --format csv", code).out)
    assert len(runs) >= 5
    assert (note["dag_id"], note["local_time"], note["note"].startswith(notice)) == ("tokyo", "", True)
    assert events(plan(f"{flags} --format ics", code).out)[-1]["DESCRIPTION"].startswith(notice)
    assert plan(f"{flags} --json", code).json["dags"][0]["unknown"][0]["from"] == str(last_day + timedelta(days=1))


def test_a_range_that_starts_before_the_data_lists_the_rest(plan):
    first_day = get_calendar("JP").first_day
    flags = f"--from {first_day - timedelta(days=5)} --to {first_day + timedelta(days=20)} --json"
    (dag,) = plan(flags, 'dag = DAG("tokyo", schedule=CalendarTimetable("JP", data_interval="business_day"))').json[
        "dags"
    ]
    assert [(days["from"], days["to"]) for days in dag["unknown"]] == [
        (str(first_day - timedelta(days=5)), str(first_day - timedelta(days=1)))
    ]
    assert len(dag["runs"]) > 10


def test_days_after_the_end_date_are_not_called_unknown(plan):
    year = get_calendar("JP").last_day.year
    code = f'dag = DAG("tokyo", schedule=CalendarTimetable("JP"), end_date=datetime({year}, 12, 10, tzinfo=UTC))'
    assert plan(f"--from {year}-12-01 --to {year + 1}-02-01", code).err == ""


@pytest.mark.parametrize("form", ["table", "csv", "ics", "json"])
def test_a_file_that_fails_is_named_and_the_others_are_listed(cli, dag_file, form):
    dag_file(DAGS)
    dag_file("DAG('broken', schedule=CalendarTimetable('JPP'))", "broken.py")
    result = cli(f"plan . {FEBRUARY} --format {form}", fits=False)
    assert result.status == 1
    assert "broken.py: It fails to import" in result.err
    assert "broken.py" in result.out.replace("\r\n ", "")
    assert "payroll" in result.out


@pytest.mark.parametrize("form", ["table", "csv", "ics", "json"])
def test_a_password_in_a_files_error_is_not_sent_out_with_the_plan(plan, form):
    result = plan(f"--format {form}", "raise OSError('no answer from postgres://etl:hunter2@db/orders')")
    written = result.out.replace("\r\n ", "") + result.err
    assert ("hunter2" in written, "postgres://etl:[redacted]@db/orders" in written) == (False, True)


def test_a_runs_local_time_is_the_schedules_whatever_the_zone_of_its_feed(plan):
    code = """
        with DAG("tokyo", schedule=CalendarTimetable("JP", hour=12)):
            PartitionCompletenessSensor(task_id="wait", feed=Feed("logs", "s3://logs/%Y%m%d%H/", timezone="UTC"))
    """
    assert plan(f"{FEBRUARY} --json", code).json["dags"][0]["runs"][0]["local"] == "2027-02-01T12:00:00+09:00"


def test_a_time_that_the_clocks_skip_is_listed_as_it_runs(plan):
    code = 'ours = DAG("ours", schedule=CalendarTimetable("ALL", hour=2, minute=30, timezone="Europe/Berlin"))'
    listed = rows(plan("--from 2027-03-27 --to 2027-03-29 --format csv", code).out)
    assert [row["local_time"][5:16] for row in listed] == ["03-27 02:30", "03-28 03:30", "03-29 02:30"]


def test_too_many_runs_end_at_a_whole_day_and_say_so():
    plan = CalendarPlan(build_schedule("ALL", cron="0 * * * *"), DagDetails("hourly"))
    listing = list_runs(plan, date(2027, 1, 1), date(2027, 1, 31), most=200)
    assert len(listing.runs) == 4 * 24
    assert [str(days) for days in listing.unknown] == [
        "The runs from 2027-01-05 to 2027-01-31 are not listed: the DAG has over 200 runs. Ask for fewer days."
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--from 2027-02-01 --to 2027-01-01", "is after --to 2027-01-01"),
        ("--to 2026-01-01", "Give an earlier --from"),
        ("--to 2047-01-01", "limit of 3,660 days"),
        ("--json --format csv", "Give only one"),
        ("--format xlsx", "invalid choice"),
    ],
)
def test_bad_flags_are_refused(plan, flags, words):
    assert words in plan(flags).refusal


def test_a_folder_without_dags_is_refused(cli, tmp_path):
    assert "finds no DAG" in cli(f"plan {tmp_path}").refusal


@pytest.mark.parametrize("seed", range(16))
def test_cron_runs_are_airflows_own_across_clock_changes(seed):
    pick = random.Random(seed)
    zone = pick.choice(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kolkata"])
    cron = pick.choice(["30 2 * * *", "0 0 * * *", "15 */7 * * 0,6", "0 * * * 0", "0 9 L * *", "0 1 13 * 5"])
    # With intervals, Airflow itself gives up on the hourly one where the clocks go back.
    kind = (
        CronTriggerTimetable if cron == "0 * * * 0" else pick.choice([CronTriggerTimetable, CronDataIntervalTimetable])
    )
    start, end = pendulum.datetime(2027, 2, 20, tz=zone), pendulum.datetime(2027, 11, 10, tz=zone)
    dag = DAG("cron", schedule=kind(cron, timezone=zone), start_date=start, end_date=end, catchup=True)

    listed = list_runs(plan_of(dag, NOW), date(2027, 1, 1), date(2027, 12, 31)).runs
    real = Scheduler().run(dag, start, end.add(years=1))
    assert [(each.run.run_at, each.run.start, each.run.end) for each in listed] == [run[:3] for run in real]


@pytest.mark.parametrize(
    "timetable",
    [
        CronTriggerTimetable("30 2 * * sun", timezone="Europe/Berlin", interval=timedelta(days=7)),
        CronTriggerTimetable("0 9 * * 5", timezone="America/New_York", interval=relativedelta(months=1)),
        CronTriggerTimetable("0 9 * * 5#2", timezone="UTC"),
        CronTriggerTimetable("0 0 * * L5", timezone=pendulum.FixedTimezone(9 * 3600)),
        CronTriggerTimetable("0 0,23 * * sat,sun", timezone="Africa/Casablanca"),
        CronDataIntervalTimetable("0 2 * * 1", timezone="Australia/Lord_Howe"),
        CronDataIntervalTimetable("@daily", timezone="America/Havana"),
        MultipleCronTriggerTimetable("0 9 * * 1", "30 2 * * 0", timezone="Europe/Berlin"),
        MultipleCronTriggerTimetable("0 9 * * 1", "0 9 15 * *", timezone="Europe/Berlin"),
    ],
    ids=lambda timetable: timetable.summary,
)
def test_every_week_of_a_cron_has_airflows_own_runs_and_their_windows(timetable):
    start, end = pendulum.datetime(2027, 1, 2), pendulum.datetime(2027, 11, 20)
    dag = DAG("cron", schedule=timetable, start_date=start, end_date=end, catchup=True)
    plan = plan_of(dag, NOW)
    listed = list_runs(plan, date(2027, 1, 1), date(2027, 12, 31)).runs

    real = Scheduler().run(dag, start, end.add(years=1))
    assert [(each.run.run_at, each.run.start, each.run.end) for each in listed] == [run[:3] for run in real]
    for each in listed[::7]:
        if each.run.start == each.run.end:
            assert each.window == cadence_of(dag).window_at(each.run.run_at, plan.timezone)


@pytest.mark.parametrize("times", [{"hour": -1}, {"at": ["09:00", "34:00"]}, {"cron": "0 0,12 * * 1,4"}, {"hour": 25}])
def test_a_listed_window_is_the_one_that_the_run_gets(times):
    plan = CalendarPlan(build_schedule("DE-BY", **times), DagDetails("windows"))
    first, last = date(2027, 3, 1), date(2027, 4, 30)
    listed = list_runs(plan, first, last).runs
    assert [each.run for each in listed] == sorted(plan.on_days(first, last))
    one_by_one = [CalendarPlan(plan.schedule, plan.dag).window_of(each.run) for each in listed]
    assert [each.window for each in listed] == one_by_one


@pytest.mark.parametrize("version", [1, 2])
def test_a_plan_saved_in_each_format_still_opens(cli, dag_file, version):
    saved = Path(__file__).with_name(f"plan_v{version}.json")
    assert json.loads(saved.read_text())["version"] == version
    result = cli(f"diff {saved} {dag_file(DAGS)} --now 2027-02-01T00:00Z --to 2027-02-28 --json")
    assert (result.status, result.json["changes"], result.json["notes"]) == (0, [], [])
