"""What the timetable learns from Airflow's database: the schedule before an edit, and whether a new DAG was on."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

EDITED = {
    "was_daily": 'CalendarTimetable("NONE")',
    "was_daily_cron": '"0 9 * * *"',
    "was_weekly": '"0 9 * * THU"',
    "payday_had_moved": 'payday("2026-09-25")',
    "was_monthly_cron": '"0 9 24 * *"',
}
PAYDAY = "payday()"
NEXT_MORNING, SAME_EVENING = 'CalendarTimetable("ALL", hour=33)', 'CalendarTimetable("ALL", hour=23)'


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()

    def play(*timeline):
        command = [sys.executable, "-m", "tests.timetables.airflow_database", json.dumps(timeline)]
        environment = os.environ | {"AIRFLOW_HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return play


@pytest.fixture(scope="module")
def after_the_edit(play):
    """Each edited DAG makes its only run at 09:00 on Thursday the 24th. All but one then run on each 25th."""
    return play(
        ("09-23 12:00", "migrate", None),
        ("09-24 09:01", "deploy", EDITED | {"scheduler_was_down": PAYDAY, "was_paused": PAYDAY, "late": NEXT_MORNING}),
        ("09-24 09:02", "pause", {"was_paused": True}),
        ("09-24 09:03", "run", [*EDITED, "late"]),
        ("09-24 12:00", "deploy", dict.fromkeys(EDITED, PAYDAY) | {"late": SAME_EVENING}),
    )


@pytest.fixture(scope="module")
def after_payday(play, after_the_edit):
    """A new process, as after an outage."""
    return play(
        ("09-26 12:00", "deploy", {"deployed_after_payday": PAYDAY}),
        ("09-26 13:00", "pause", {"was_paused": False}),
        ("10-10 12:00", "deploy", {}),
    )


@pytest.mark.parametrize("dag_id", ["was_daily", "was_daily_cron", "was_weekly"])
def test_a_dag_that_turns_monthly_the_day_before_payday_pays(after_the_edit, dag_id):
    assert after_the_edit[dag_id] == "09-25"


@pytest.mark.parametrize("dag_id", ["payday_had_moved", "was_monthly_cron"])
def test_a_monthly_dag_that_has_paid_a_day_early_does_not_pay_again(after_the_edit, dag_id):
    assert after_the_edit[dag_id] == "10-23"


def test_this_mornings_run_for_yesterday_does_not_stand_for_tonights(after_the_edit):
    assert after_the_edit["late"] == "09-24"


def test_a_first_run_is_made_however_long_the_scheduler_was_down(after_payday):
    assert after_payday["scheduler_was_down"] == "09-25"


@pytest.mark.parametrize("dag_id", ["deployed_after_payday", "was_paused"])
def test_a_dag_that_is_turned_on_the_day_after_payday_does_not_pay_again(after_payday, dag_id):
    assert after_payday[dag_id] == "10-23"
