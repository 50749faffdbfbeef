"""The manual's routine for each December, and how the commands mark assumed days."""

import csv
import json
from datetime import UTC, date, datetime

import pytest
import time_machine

from airflow_business_calendar import CalendarTimetable, get_calendar
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE
from airflow_business_calendar.tools.plans import CalendarPlan, DagDetails
from airflow_business_calendar.tools.plans.overview import month_overview

YEAR = get_calendar("NSE").last_day.year + 1
REPUBLIC_DAY = date(YEAR, 1, 26)
HOLIDAY = date.fromisocalendar(YEAR, 10, 2)
DAG = """
dag = DAG("settle", schedule=CalendarTimetable({}), start_date=pendulum.datetime(2026, 1, 1), catchup=False)
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*no data after")


@pytest.mark.parametrize(
    ("now", "parses"), [(datetime(YEAR - 1, 12, 10, tzinfo=UTC), True), (datetime(YEAR, 1, 4, tzinfo=UTC), False)]
)
def test_the_routine_for_december(cli, dag_file, tmp_path, monkeypatch, now, parses):
    calendars = tmp_path / "calendars.yaml"
    calendars.write_text("INDIA: {base: NSE}")
    monkeypatch.setenv(CALENDARS_FILE_VARIABLE, str(calendars))
    dags = dag_file(DAG.format('"company:INDIA"'))

    with time_machine.travel(now):
        before = cli(f"check --json {dags}")
        assert before.status == 1
        assert f"years={{{YEAR}: " in before.out
        assert [each["code"] for each in before.json["findings"]] == ["calendar-ends"] * parses
        assert len(before.json["errors"]) == (not parses)
        (tmp_path / "before.json").write_text(cli(f"plan --json {dags}").out)

        (tmp_path / "nse.csv").write_text(f"Date,Name\n{REPUBLIC_DAY},Republic Day\n{HOLIDAY},Holi\n")
        calendars.write_text(f"INDIA: {{base: NSE, years: {{{YEAR}: {{file: nse.csv}}}}}}")

        difference = cli(f"diff before.json {dags}", fits=False)
        assert difference.status == 0
        assert "no run is repeated or lost" in difference.text
        assert cli(f"check {dags}").status == 0
        (plan,) = cli(f"plan --json --from {YEAR}-01-01 --to {YEAR}-12-31 {dags}").json["dags"]

    weekdays = get_calendar("NONE").working_days_in_year(YEAR)
    assert [run["day"] for run in plan["runs"]] == [str(day) for day in weekdays if day not in (REPUBLIC_DAY, HOLIDAY)]
    assert not any(run["assumed"] for run in plan["runs"])


@pytest.mark.parametrize(
    ("day", "parses"), [(date(YEAR - 1, 12, 10), True), (date(YEAR - 1, 12, 31), True), (date(YEAR, 1, 1), False)]
)
@pytest.mark.parametrize("calendar_id", ["NSE", "exchange:NSE"])
def test_a_monthly_dag_parses_until_the_first_unknown_day(cli, dag_file, calendar_id, day, parses):
    dags = dag_file(DAG.format(f"{calendar_id!r}, rules=[nth_business_day(1)]"))
    with time_machine.travel(datetime(day.year, day.month, day.day, 6, tzinfo=UTC)):
        assert (cli(f"check --json {dags}").json["errors"] == []) is parses


@pytest.mark.parametrize(
    ("calendar_id", "closes"),
    [
        ("exchange:XSHG", ["2026-12-31T15:00", "2027-01-04T15:00"]),
        ("exchange:XSES", ["2026-12-31T12:00", "2027-01-04T17:00"]),
    ],
)
@time_machine.travel(datetime(2027, 1, 4, tzinfo=UTC))
def test_an_exchange_runs_on_past_its_librarys_last_year(cli, dag_file, calendar_id, closes):
    dags = dag_file(DAG.format(f"{calendar_id!r}, at=market_close()"))
    runs = cli(f"preview {dags} --from 2026-12-31 --to 2027-01-04 --json").json["runs"]
    assert [run["local"][:16] for run in runs] == closes


@time_machine.travel(datetime(YEAR + 1, 6, 1, tzinfo=UTC))
def test_check_is_not_silenced_by_weekdays_with_one_years_closures(cli, dag_file):
    dags = dag_file(DAG.format(f"get_calendar('NSE', beyond_data='weekdays', exclude_dates=['{REPUBLIC_DAY}'])"))
    (finding,) = cli(f"check --json {dags}").json["findings"]
    assert (finding["code"], f"years={{{YEAR + 1}: " in finding["fix"]) == ("calendar-provisional", True)


@pytest.mark.parametrize("beyond_data", ["forecast", "weekdays"])
def test_preview_and_explain_mark_assumed_days(cli, beyond_data):
    flags = f"--calendar NSE --beyond-data {beyond_data} --now {YEAR - 1}-06-01T00:00Z"
    preview = f"preview {flags} --from {YEAR - 1}-12-28 --to {YEAR}-01-05"
    assert {(run["business_date"][:4], run["assumed"]) for run in cli(f"{preview} --json").json["runs"]} == {
        (str(YEAR - 1), False),
        (str(YEAR), True),
    }
    assert "? Assumed" in cli(preview).text
    assert "Assumed" in cli(f"preview {flags} --month {YEAR}-03").text
    assert "Assumed" in cli(f"explain {flags} {HOLIDAY}").text
    assert "Assumed" not in cli(f"explain {flags} {YEAR - 1}-12-01").text


def test_every_format_of_plan_marks_assumed_days(cli, dag_file):
    dags = dag_file(DAG.format('get_calendar("NSE", beyond_data="forecast"), rules=[nth_business_day(1)]'))

    def plan(name):
        return cli(f"plan --from {YEAR - 1}-12-01 --to {YEAR}-01-31 --format {name} {dags}", fits=False).out

    assert [run["assumed"] for run in json.loads(plan("json"))["dags"][0]["runs"]] == [False, True]
    assert [row["note"][:7] for row in csv.DictReader(plan("csv").splitlines())] == ["", "Assumed"]
    assert plan("ics").replace("\r\n ", "").count("Assumed") == 1
    assert [" ?" in line for line in plan("table").splitlines()[2:4]] == [False, True]


def test_the_pages_month_marks_assumed_days():
    schedule = CalendarTimetable(get_calendar("NSE", beyond_data="forecast")).schedule
    months = [month_overview(CalendarPlan(schedule, DagDetails()), date(year, 3, 1)) for year in (YEAR - 1, YEAR)]
    assert [{day.is_assumed for day in month} for month in months] == [{False}, {True}]


@time_machine.travel(datetime(YEAR - 1, 12, 10, 9, tzinfo=UTC))
def test_diff_shows_the_runs_and_holidays_of_an_entered_year(cli, dag_file, tmp_path):
    schedule = 'get_calendar("NSE"{}), rules=[simple_rule(day=26, shift="prev")]'
    flags = f"--now {YEAR - 1}-12-10T09:00Z --to {YEAR}-12-31 --json"
    saved = cli(f"plan {flags} {dag_file(DAG.format(schedule.format('')))}", fits=False)
    assert len(saved.json["dags"][0]["unknown"]) == 1
    (tmp_path / "before.json").write_text(saved.out)

    entered = schedule.format(f", years={{{YEAR}: ['{REPUBLIC_DAY}', '{HOLIDAY}']}}")
    result = cli(f"diff before.json {dag_file(DAG.format(entered))} {flags}", fits=False)

    weekdays = [day for day in get_calendar("NONE").working_days_in_year(YEAR) if day != REPUBLIC_DAY]
    paydays = [max(day for day in weekdays if day <= date(YEAR, month, 26)) for month in range(1, 13)]
    (change,), (note,) = result.json["changes"], result.json["notes"]
    assert (result.status, change["kind"]) == (0, "added")
    assert [run["new"]["day"] for run in change["runs"]] == list(map(str, paydays))
    assert f"Tue {HOLIDAY}" in note["message"]
