"""Edits deployed on a running scheduler make the runs that diff predicted.

The scheduler's clock cannot be moved. So the old DAG catches up to an end_date that stands for the time of the
deployment, and the new one catches up from there. Only the edit without catchup happens by the real clock.
"""

import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pendulum
import pytest

pytestmark = pytest.mark.e2e

FILE = """
import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import *

def dag(dag_id, schedule, start, end, catchup):
    dates = dict(start_date=pendulum.parse(start), end_date=end and pendulum.parse(end))
    with DAG(dag_id, schedule=schedule, catchup=catchup, **dates) as made:
        EmptyOperator(task_id="work")
    globals()[dag_id] = made
"""
PAYDAY = 'CalendarTimetable("FED", rules=[simple_rule(day={}, shift="next")], exclude_dates={})'
FROM_END = 'CalendarTimetable("FED", rules=[nth_business_day_from_end(n) for n in (3, 4, 5)], exclude_dates={})'
CRON = 'CronTriggerTimetable("{}", timezone="UTC")'
DAILY = 'CalendarTimetable("ALL", {})'
DEPLOYED_AT = "2025-12-24T15:05:00+00:00"
LAST_DAY = "2025-12-31"

# The old timetable, the new one, the start_date, and the harm that the edit does.
EDITS = {
    "diff_closed_payday": (PAYDAY.format(24, []), PAYDAY.format(24, ["2025-12-24"]), "2025-12-01", []),
    "diff_later_payday": (PAYDAY.format(24, []), PAYDAY.format(29, []), "2025-12-01", []),
    "diff_later_cron": (CRON.format("0 9 24 * *"), CRON.format("0 9 29 * *"), "2025-12-01", ["repeated"]),
    "diff_same_instant": (DAILY.format("hour=33"), DAILY.format("hour=9"), "2025-12-23", []),
    "diff_from_the_end": (FROM_END.format([]), FROM_END.format(["2025-12-29"]), "2025-12-01", []),
    "diff_daily_to_rule": (
        'CalendarTimetable("FED")',
        'CalendarTimetable("FED", rules=[simple_rule(day=26, shift="prev")])',
        "2025-12-22",
        [],
    ),
    "diff_to_hour_27": (
        CRON.format("0 3 * * *"),
        DAILY.format('hour=27, data_interval="business_day"'),
        "2025-12-23",
        [],
    ),
    "diff_to_whole_days": (
        CRON.format("0 9 * * *"),
        DAILY.format('hour=9, data_interval="days_since_previous_run"'),
        "2025-12-23",
        [],
    ),
    "diff_afternoon": (DAILY.format('at=["09:00", "15:00"]'), DAILY.format('at=["09:00", "15:30"]'), "2025-12-23", []),
}


def code(dag_id, timetable, start, end, catchup=True):
    return f"dag({dag_id!r}, {timetable}, {start!r}, {end!r}, {catchup})\n"


def business_calendar(*arguments):
    main = "import sys; from airflow_business_calendar.cli.main import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", main, *map(str, arguments)], capture_output=True, check=False)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def predicted(old_code, new_code, now, last_day):
    """For each DAG, the harm that diff names, and its runs as (run time, logical date) once the changes are applied."""
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old.py"), Path(folder, "new.py")
        old.write_text(FILE + old_code)
        new.write_text(FILE + new_code)
        plan = business_calendar("plan", old, "--json", "--from", "2025-12-01", "--to", last_day)
        diff = business_calendar("diff", old, new, "--json", "--now", now, "--to", last_day)

    def key(run):
        return pendulum.parse(run["utc"]), pendulum.parse(run["logical_date"])

    runs = {dag["dag_id"]: set(map(key, dag["runs"])) for dag in plan["dags"]}
    harm = {dag_id: [] for dag_id in runs}
    for change in diff["changes"]:
        dag_id, kind = change["dag_id"], change["kind"]
        if change["fix"]:
            harm[dag_id].append(kind)
        if kind in ("removed", "lost", "moved"):
            runs[dag_id] -= {key(pair["old"]) for pair in change["runs"]}
        if kind in ("added", "repeated", "moved"):
            runs[dag_id] |= {key(pair["new"]) for pair in change["runs"]}
    return harm, runs


def deploy(stage, name, dags_code):
    (stage.airflow.home / "dags" / name).write_text(FILE + dags_code)
    stage.airflow.cli("dags", "reserialize")


def real_runs(stage, dag_id):
    return {(pendulum.parse(run["run_after"]), pendulum.parse(run["logical_date"])) for run in stage.api.runs(dag_id)}


def wait_for_run_at(stage, dag_id, run_at):
    stage.api.wait_for(f"{dag_id} to reach {run_at}", lambda: any(at >= run_at for at, _ in real_runs(stage, dag_id)))


def test_the_edits_do_what_diff_predicts(stage):
    # The hourly runs fall half an hour from now, so that none comes due while this test is at work.
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    morning = now - timedelta(hours=7, minutes=30)
    chain = 'data_interval="since_previous_run"'
    daily = DAILY.format(f"hour={morning.hour}, minute={morning.minute}, {chain}")
    hourly = DAILY.format(f'cron="{morning.minute} * * * *", {chain}')
    since = (morning - timedelta(days=1)).isoformat()
    old_live, new_live = (code("diff_to_hourly", timetable, since, None, False) for timetable in (daily, hourly))

    def side(index, end):
        return "".join(code(dag_id, edit[index], edit[2], end) for dag_id, edit in EDITS.items())

    harm, runs = predicted(side(0, None), side(1, None), DEPLOYED_AT, LAST_DAY)
    assert harm == {dag_id: edit[3] for dag_id, edit in EDITS.items()}
    live_harm, live_runs = predicted(old_live, new_live, now.isoformat(), (now + timedelta(days=1)).date())
    assert live_harm == {"diff_to_hourly": []}

    deploy(stage, "edited.py", side(0, DEPLOYED_AT) + old_live)
    for dag_id in [*EDITS, "diff_to_hourly"]:
        stage.api.unpause(dag_id)
    for dag_id in EDITS:
        last = max(at for at, _ in runs[dag_id] if at <= pendulum.parse(DEPLOYED_AT))
        wait_for_run_at(stage, dag_id, last.replace(second=0))  # The new schedule's run can be a second after it.
    wait_for_run_at(stage, "diff_to_hourly", morning)

    # Each goes on to its first run of January, which shows that it has made all of December's.
    ends = {
        dag_id: "2026-01-31" if edit[2] == "2025-12-01" or "FED" in edit[1] else "2026-01-01T12:00"
        for dag_id, edit in EDITS.items()
    }
    new_dags = "".join(code(dag_id, new, start, ends[dag_id]) for dag_id, (_, new, start, _) in EDITS.items())
    deploy(stage, "edited.py", new_dags + new_live)
    end = pendulum.parse(LAST_DAY)
    for dag_id in EDITS:
        wait_for_run_at(stage, dag_id, end)
        assert {run for run in real_runs(stage, dag_id) if run[0] < end} == {r for r in runs[dag_id] if r[0] < end}
    wait_for_run_at(stage, "diff_to_hourly", now - timedelta(minutes=30))
    caught_up = {run for run in real_runs(stage, "diff_to_hourly") if run[0] <= now}
    assert caught_up == {run for run in live_runs["diff_to_hourly"] if run[0] <= now}
    assert (now - timedelta(minutes=30), morning) in caught_up
