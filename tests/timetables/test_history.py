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
    "was_the_24th": 'CalendarTimetable("NONE", rules=[simple_rule(day=24, shift="prev")])',
}
PAYDAY = "payday()"
WHOLE_DAYS = 'CalendarTimetable("ALL", data_interval="days_since_previous_run")'
NEXT_MORNING, SAME_EVENING = 'CalendarTimetable("ALL", hour=33)', 'CalendarTimetable("ALL", hour=23)'
ON_DAYS = 'CalendarTimetable("NONE", rules=[simple_rule(day=day, shift="prev") for day in {}])'.format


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
    new = {"scheduler_was_down": PAYDAY, "was_paused": PAYDAY, "moved_into_the_past": "payday(hour=15)"}
    return play(
        ("09-23 12:00", "airflow", ["db", "migrate"]),
        ("09-24 09:01", "deploy", EDITED | new | {"late": NEXT_MORNING, "taken_back": NEXT_MORNING}),
        ("09-24 09:01", "deploy", {"moved_past": ON_DAYS([24, 25])}),
        ("09-24 09:02", "pause", {"was_paused": True}),
        ("09-24 09:03", "run", [*EDITED, "late", "taken_back", "moved_past"]),
        ("09-24 10:00", "deploy", {"taken_back": 'CalendarTimetable("ALL", hour=2)'}),
        ("09-24 10:00", "deploy", {"moved_past": ON_DAYS([25, 28])}),
        ("09-24 10:01", "run", ["taken_back"]),
        ("09-24 10:30", "deploy", {"taken_back": NEXT_MORNING}),
        ("09-24 12:00", "deploy", dict.fromkeys(EDITED, PAYDAY) | {"late": SAME_EVENING, "days": WHOLE_DAYS}),
    )


@pytest.fixture(scope="module")
def after_payday(play, after_the_edit):
    """A new process, as after an outage."""
    return play(
        ("09-25 09:01", "run", ["moved_past"]),
        ("09-25 12:00", "deploy", {"moved_into_the_past": PAYDAY, "payday_had_moved": "payday(hour=10)"}),
        ("09-26 12:00", "deploy", dict.fromkeys(["deployed_after_payday", "corrected"], PAYDAY)),
        ("09-26 13:00", "pause", {"was_paused": False}),
        ("10-10 12:00", "deploy", {"corrected": "payday(hour=10)"}),
    )


@pytest.mark.parametrize("dag_id", ["was_daily", "was_daily_cron", "was_weekly"])
def test_a_dag_that_turns_monthly_the_day_before_payday_pays(after_the_edit, dag_id):
    assert after_the_edit[dag_id] == "09-25"


@pytest.mark.parametrize("dag_id", ["payday_had_moved", "was_monthly_cron", "was_the_24th"])
def test_a_monthly_dag_that_has_paid_a_day_early_does_not_pay_again(after_the_edit, dag_id):
    assert after_the_edit[dag_id] == "10-23"


def test_nor_does_it_when_its_time_is_edited_later(after_payday):
    assert after_payday["payday_had_moved"] == "10-23"


def test_a_run_that_moves_past_payday_is_left_out_after_it(after_the_edit, after_payday):
    assert (after_the_edit["moved_past"], after_payday["moved_past"]) == ("09-25", "10-23")


def test_a_date_that_an_edit_ran_at_once_does_not_run_again_when_the_edit_is_taken_back(after_the_edit):
    assert after_the_edit["taken_back"] == "09-26"  # the morning after the 25th


def test_this_mornings_run_for_yesterday_does_not_stand_for_tonights(after_the_edit):
    assert after_the_edit["late"] == "09-24"


@pytest.mark.parametrize("dag_id", ["scheduler_was_down", "moved_into_the_past"])
def test_a_dag_that_was_on_at_its_first_payday_pays_however_late(after_payday, dag_id):
    assert after_payday[dag_id] == "09-25"


def test_a_first_run_after_an_outage_covers_every_day_of_it(after_payday):
    assert after_payday["days"] == "09-24"


@pytest.mark.parametrize("dag_id", ["deployed_after_payday", "was_paused", "corrected"])
def test_a_dag_that_is_turned_on_the_day_after_payday_does_not_pay_again(after_payday, dag_id):
    assert after_payday[dag_id] == "10-23"
