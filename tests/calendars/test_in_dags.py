"""A company's calendar in DAGs, written in Python and in dag-factory's YAML."""

import re
from datetime import date
from pathlib import Path

import pytest
import QuantLib as ql

from airflow_business_calendar import CalendarTimetable
from airflow_business_calendar.calendars import files
from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE
from tests.calendars.quantlib import FED
from tests.timetables.scheduler import catch_up, run_times

MANUAL = Path(__file__).parents[2] / "docs" / "calendars.md"
REFERENCE = MANUAL.parent / "reference" / "calendars.md"


@pytest.fixture(autouse=True)
def calendars_file(tmp_path, monkeypatch):
    (tmp_path / "days.csv").write_text("Date,Reason\n2026-07-02,Core migration\n")
    path = tmp_path / "calendars.yaml"
    path.write_text("BANK: {base: FED & ECB, timezone: America/New_York, closed: [file: days.csv]}")
    monkeypatch.setenv(CALENDARS_FILE_VARIABLE, str(path))
    monkeypatch.setenv("DO_NOT_TRACK", "1")  # dag-factory's telemetry
    return path


def test_200_dags_open_the_closures_once_and_the_scheduler_never(calendars_file, monkeypatch):
    reads, read_closures = [], files.read_closures
    monkeypatch.setattr(files, "read_closures", lambda path: reads.append(path) or read_closures(path))
    payloads = [CalendarTimetable("company:BANK", hour=n % 24).serialize() for n in range(200)]
    assert len(reads) == 1

    calendars_file.unlink()
    stored = CalendarTimetable.deserialize(payloads[9])
    runs = run_times(catch_up(stored, "2026-07-01", count=2), "America/New_York")
    assert runs == ["2026-07-01 09:00", "2026-07-03 09:00"]
    assert "BANK" in stored.summary
    assert "BANK" in stored.description


def test_the_manuals_branch_works_on_the_first_third_and_fifth_saturday(calendars_file):
    calendars_file.write_text(re.search(r"^MUMBAI_BRANCH:[^`]*", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)[0])
    runs = catch_up(CalendarTimetable("company:MUMBAI_BRANCH", cron="0 9 * * SAT"), "2026-05-01", "2026-06-01")
    assert run_times(runs, "Asia/Kolkata") == [f"2026-05-{day} 09:00" for day in ("02", "16", "30")]


def manuals_dag(tmp_path, *replacement):
    dagfactory = pytest.importorskip("dagfactory")
    blocks = re.findall(r"^```yaml\n(.*?)^```", REFERENCE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    (text,) = [block for block in blocks if "__type__" in block]
    (tmp_path / "dags.yaml").write_text(text.replace(*replacement) if replacement else text)
    found = {}
    dagfactory.load_yaml_dags(found, config_filepath=str(tmp_path / "dags.yaml"), defaults_config_path=str(tmp_path))
    return found["ledger_close"]


@pytest.mark.slow
@pytest.mark.parametrize(("calendar", "third_of_july"), [("company:BANK", 6), ("FED & ECB", 3)])
def test_dag_factory_gets_a_calendar_and_rules_from_text(tmp_path, calendar, third_of_july):
    dag = manuals_dag(tmp_path, "company:BANK", calendar)
    joint = ql.JointCalendar(FED, ql.TARGET())
    expected = [joint.advance(ql.Date(1, month, 2026) - 1, 3, ql.Days).to_date() for month in range(1, 13)]
    expected[6] = date(2026, 7, third_of_july)

    runs = catch_up(dag.timetable, "2026-01-01", "2026-12-31")
    assert run_times(runs, "America/New_York") == [f"{day} 18:00" for day in expected]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "typed", "message"),
    [("company:BANK", "NO", "put 'NO' in quotes"), ('"18:00"', "18:00", "quotes")],
)
def test_yamls_traps_in_dag_factory_are_errors(tmp_path, written, typed, message):
    with pytest.raises(Exception, match=message):
        manuals_dag(tmp_path, written, typed)
