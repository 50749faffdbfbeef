"""A closure that is added to the company's file reaches every DAG at its next parse."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from airflow_business_calendar.calendars.settings import CALENDARS_FILE_VARIABLE

pytestmark = pytest.mark.e2e

DAG_FILES = ["company_calendar.py", "company_dag_factory.py"]
DATES = dict.fromkeys(
    ["company_daily", "company_joined", "company_factory"], ("2026-07-01T00:00-04:00", "2026-07-06T23:59-04:00")
)
ENV = {
    "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "DO_NOT_TRACK": "1",  # dag-factory would report each run to its makers
}

CALENDARS = "BANK:\n  base: FED & ECB\n  timezone: America/New_York\n  closed:\n"
DAGS = """
company_factory:
  start_date: 2026-07-01
  schedule:
    __type__: airflow_business_calendar.CalendarTimetable
    calendar_id: company:BANK
    rules: ["nth_business_day(1)"]
    hour: 9
  tasks:
    work:
      operator: airflow.providers.standard.operators.empty.EmptyOperator
"""

paths = {}


@contextmanager
def stand_ins():
    with TemporaryDirectory(prefix="company-calendars-") as folder:
        paths["calendars"] = Path(folder, "calendars.yaml")
        paths["calendars"].write_text(CALENDARS)
        Path(folder, "dags.yaml").write_text(DAGS)
        # Only the DAG files correct the setting, in the process that parses them. So the scheduler could read nothing.
        yield {CALENDARS_FILE_VARIABLE: str(Path(folder, "absent.yaml")), "COMPANY_FOLDER": folder}


def test_a_new_closure_reaches_every_dag_and_the_scheduler_reads_no_file(stage):
    api, path = stage.api, paths["calendars"]

    def stored_dags():
        return [api.request("GET", f"dags/{dag_id}") for dag_id in DATES]

    def next_days():
        return {(dag["next_dagrun_logical_date"] or "")[:10] for dag in stored_dags()}

    assert next_days() == {"2026-07-01"}
    assert all("BANK" in dag["timetable_description"] for dag in stored_dags())

    path.write_text(CALENDARS + "    - 2026-07-01: Core migration\n")
    for token in {dag["fileloc"]: dag["file_token"] for dag in stored_dags()}.values():
        api.request("PUT", f"parseDagFile/{token}")
    api.wait_for("the closure to reach every DAG", lambda: next_days() == {"2026-07-02"})

    expected = {"company_daily": ["02", "03", "06"], "company_joined": ["02", "06"], "company_factory": ["02"]}
    for dag_id in expected:
        api.unpause(dag_id)
    for dag_id, days in expected.items():
        runs = api.wait_for_runs(dag_id, len(days))
        assert [(run["run_after"], run["state"]) for run in runs] == [
            (f"2026-07-{day}T13:00:00Z", "success") for day in days
        ]
