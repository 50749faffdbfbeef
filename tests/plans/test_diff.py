import json
import re
import shlex
import sys
from pathlib import Path

import pendulum
import pytest

from airflow_business_calendar.tools.loading import load_dag
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS
from tests.plans.scheduler import deploy

pytestmark = pytest.mark.slow

NEW_YORK = "America/New_York"
PAYDAY = 'CalendarTimetable("FED", rules=[simple_rule(day={}, shift="next")], exclude_dates={})'
FROM_END = 'CalendarTimetable("FED", rules=[nth_business_day_from_end(n) for n in (3, 4, 5)], exclude_dates={})'
CRON = f'CronTriggerTimetable("{{}}", timezone="{NEW_YORK}")'
EVERY_DAY = f'CalendarTimetable("ALL", timezone="{NEW_YORK}", {{}})'


def at(text):
    return pendulum.parse(text, tz=NEW_YORK)


class Edit:
    """An edit of the DAG `pay`, as diff sees it and as the scheduler lives it."""

    def __init__(self, cli, dag_file):
        self._cli, self._dag_file = cli, dag_file

    def __call__(self, old, new, now, start_date="2026-11-01T00:00", catchup=False, task=""):
        self._now = at(now)
        for name, timetable, start, catches_up in (
            ("old.py", old, "2026-11-01T00:00", False),
            ("new.py", new, start_date, catchup),
        ):
            start_code = f'pendulum.parse("{start}", tz="{NEW_YORK}").in_timezone("{NEW_YORK}")'
            code = f'with DAG("pay", schedule={timetable}, start_date={start_code}, catchup={catches_up}):\n'
            self._dag_file(code + f"    {task or 'pass'}", name)
        self.result = self._cli("diff old.py new.py --json --to 2027-03-20 --now", self._now.isoformat())
        assert self.result.err == ""
        self.changes = {change["kind"]: change for change in self.result.json["changes"]}
        self.harm = sorted(set(self.changes) & {"repeated", "lost", "uncovered"})
        assert self.result.status == (1 if self.harm else 0)
        return self

    def text(self):
        return self._cli("diff old.py new.py --now", self._now.isoformat(), fits=False)

    def real_runs(self, since, until):
        dags = (load_dag(Path(name), None) for name in ("old.py", "new.py"))
        done, made = deploy(*dags, self._now, at(until))
        return [run for run in done + made if run.run_at >= at(since)]

    def real_times(self, since, until):
        return [run.run_at.in_timezone(NEW_YORK).format("MM-DD HH:mm") for run in self.real_runs(since, until)]

    def start_date_advised(self):
        return re.search(r'pendulum\.parse\("(.*?)"\)', self.changes["repeated"]["fix"])[1]


@pytest.fixture
def edit(cli, dag_file):
    return Edit(cli, dag_file)


def test_closing_a_payday_that_has_run_pays_nobody_twice(edit):
    edit(PAYDAY.format(24, []), PAYDAY.format(24, ["2026-12-24"]), "2026-12-24T12:00")
    assert edit.changes == {}
    assert edit.result.json["notes"][0]["message"] == (
        "The new schedule plans Mon 2026-12-28 09:00, but that run is not made, "
        "since the one of Thu 2026-12-24 09:00 stands for it."
    )
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-24 09:00", "01-25 09:00"]


def test_a_later_payday_waits_for_the_next_month(edit):
    assert list(edit(PAYDAY.format(24, []), PAYDAY.format(28, []), "2026-12-24T12:00").changes) == ["moved"]
    assert "plans Mon 2026-12-28 09:00, but that run is not made" in edit.result.json["notes"][0]["message"]
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-24 09:00", "01-28 09:00"]


def test_a_run_that_moves_past_another_is_left_out(edit):
    on_days = 'CalendarTimetable("FED", rules=[simple_rule(day=day, shift="next") for day in {}])'.format
    assert edit(on_days([14, 22]), on_days([22, 28]), "2026-12-15T12:00").harm == []
    assert "plans Mon 2026-12-28 09:00, but that run is not made" in edit.result.json["notes"][0]["message"]
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-14 09:00", "12-22 09:00", "01-22 09:00", "01-28 09:00"]


def test_under_cron_it_repeats_the_month_unless_start_date_moves(edit):
    old, new, now = PAYDAY.format(24, []), CRON.format("0 9 28 * *"), "2026-12-24T12:00"
    assert edit(old, new, now).harm == ["repeated"]
    assert edit.changes["repeated"]["message"].startswith(
        "The period from 2026-12-01 to 2026-12-31 has had its run, on Thu 2026-12-24 09:00, "
        "and would run again on Mon 2026-12-28 09:00."
    )
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-24 09:00", "12-28 09:00", "01-28 09:00"]

    assert edit(old, new, now, start_date=edit.start_date_advised()).harm == []
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-24 09:00", "01-28 09:00"]


def test_a_run_that_a_closure_moves_into_the_past_starts_at_once(edit):
    assert edit(FROM_END.format([]), FROM_END.format(["2026-12-29"]), "2026-12-24T12:00").harm == []
    assert "12-28 09:00 moves to Tue 2026-12-22 09:00 (which starts at once)" in edit.changes["moved"]["message"]
    assert edit.real_times("2026-12-01", "2026-12-31") == ["12-23 09:00", "12-24 09:00", "12-22 09:00"]


def test_under_cron_it_is_lost_unless_it_is_deployed_later(edit):
    old, new = CRON.format("0 9 23,24,28 * *"), CRON.format("0 9 22,23,24 * *")
    assert edit(old, new, "2026-12-24T12:00").harm == ["lost"]
    assert edit.real_times("2026-12-01", "2026-12-31") == ["12-23 09:00", "12-24 09:00"]
    fix = edit.changes["lost"]["fix"]
    assert fix.startswith("Deploy between Mon 2026-12-28 09:00 and ")
    command = shlex.split(re.search("`(airflow backfill .*?)`", fix)[1])
    assert [pendulum.parse(command[-3]), pendulum.parse(command[-1])] == [at("2026-12-22T09:00")] * 2

    assert edit(old, new, "2026-12-28T09:05").harm == []
    assert edit.real_times("2026-12-01", "2026-12-31") == ["12-23 09:00", "12-24 09:00", "12-28 09:00"]


def test_from_cron_to_the_night_after_each_business_day_keeps_every_run(edit):
    edit(CRON.format("0 3 * * *"), EVERY_DAY.format('hour=27, data_interval="business_day"'), "2026-12-10T12:00")
    assert list(edit.changes) == ["moved"]
    assert "Fri 2026-12-11 03:00 gets the business date 2026-12-10" in edit.changes["moved"]["message"]
    assert edit.real_times("2026-12-10", "2026-12-13") == ["12-10 03:00", "12-11 03:00", "12-12 03:00"]


def test_from_cron_to_whole_days_covers_the_morning(edit):
    new = EVERY_DAY.format('hour=9, data_interval="days_since_previous_run"')
    assert list(edit(CRON.format("0 9 * * *"), new, "2026-12-10T12:00").changes) == ["moved"]
    assert edit.real_runs("2026-12-11", "2026-12-12")[0].start == at("2026-12-10")


def test_from_cron_to_the_time_since_the_previous_run_covers_the_morning(edit):
    new = EVERY_DAY.format('hour=9, data_interval="since_previous_run"')
    assert edit(CRON.format("0 9 * * *"), new, "2026-12-10T12:00").harm == []
    assert edit.real_runs("2026-12-11", "2026-12-12")[0].start == at("2026-12-10")


def test_a_short_move_of_the_afternoon_run_does_not_repeat_it(edit):
    edit(EVERY_DAY.format('at=["09:00", "15:00"]'), EVERY_DAY.format('at=["09:00", "15:30"]'), "2026-12-10T15:05")
    assert list(edit.changes) == ["moved"]
    assert "plans Thu 2026-12-10 15:30, but that run is not made" in edit.result.json["notes"][0]["message"]
    assert edit.real_times("2026-12-10", "2026-12-11") == ["12-10 09:00", "12-10 15:00"]


def test_under_cron_the_afternoon_run_repeats_unless_start_date_moves(edit):
    old, new = CRON.format("0 9,15 * * *"), CRON.format("0 9,17 * * *")
    assert edit(old, new, "2026-12-10T15:05").harm == ["repeated"]
    assert edit.real_times("2026-12-10", "2026-12-11") == ["12-10 09:00", "12-10 15:00", "12-10 17:00"]
    assert edit(old, new, "2026-12-10T15:05", start_date=edit.start_date_advised()).harm == []
    assert edit.real_times("2026-12-10", "2026-12-11T12:00") == ["12-10 09:00", "12-10 15:00", "12-11 09:00"]


def test_from_daily_to_hourly_without_catchup_keeps_the_chain(edit):
    old, new = (
        EVERY_DAY.format(f'{time}, data_interval="since_previous_run"') for time in ("hour=9", "cron='@hourly'")
    )
    assert edit(old, new, "2026-12-10T16:05").harm == []
    assert "Thu 2026-12-10 16:00 (which starts at once)" in edit.changes["added"]["message"]
    first = edit.real_runs("2026-12-10T10:00", "2026-12-11")[0]
    assert (first.start, first.end) == (at("2026-12-10T09:00"), at("2026-12-10T16:00"))


def test_the_same_under_cron_breaks_the_chain_unless_catchup_is_on(edit):
    old, new = (f'CronDataIntervalTimetable("{cron}", timezone="{NEW_YORK}")' for cron in ("0 9 * * *", "0 * * * *"))
    assert edit(old, new, "2026-12-10T16:05").harm == ["uncovered"]
    assert "Thu 2026-12-10 09:00 to Thu 2026-12-10 15:00" in edit.changes["uncovered"]["message"]
    assert "catchup=True" in edit.changes["uncovered"]["fix"]
    assert edit.real_runs("2026-12-10T10:00", "2026-12-11")[0].start == at("2026-12-10T15:00")
    assert edit(old, new, "2026-12-10T16:05", catchup=True).harm == []
    assert edit.real_runs("2026-12-10T10:00", "2026-12-11")[0].start == at("2026-12-10T09:00")


@pytest.mark.skipif(AIRFLOW_V_3_2_PLUS, reason="only an older scheduler moves on from a run that it did not make")
def test_a_run_whose_logical_date_is_taken_is_lost_and_the_next_is_made(edit):
    new = f'CronDataIntervalTimetable("0 9 * * *", timezone="{NEW_YORK}")'
    assert "lost" in edit(CRON.format("0 9 * * *"), new, "2026-12-10T12:00").harm
    assert edit.real_times("2026-12-10", "2026-12-13T12:00") == ["12-10 09:00", "12-12 09:00", "12-13 09:00"]
    assert "2026-12-11" in edit.changes["lost"]["message"]
    assert "2026-12-12" not in edit.changes["lost"]["message"]


@pytest.mark.parametrize("hour", [33, 34])
def test_a_time_that_moves_onto_or_before_the_last_run_loses_no_date(edit, hour):
    assert edit(EVERY_DAY.format(f"hour={hour}"), EVERY_DAY.format("hour=9"), "2026-12-10T12:00").harm == []
    assert [run.business_date.day for run in edit.real_runs("2026-12-10", "2026-12-12")] == [9, 10, 11]


def test_a_lost_run_whose_logical_date_is_taken_is_started_with_conf(edit):
    intervals = 'CronDataIntervalTimetable("0 9 1 * *", timezone="America/New_York")'
    # December's interval has the logical date of the run of 1 December, so no run loads December.
    assert edit(CRON.format("0 9 1 * *"), intervals, "2026-12-10T12:00").harm == ["lost", "uncovered"]
    assert edit.real_times("2026-12-01", "2027-02-28") == ["12-01 09:00", "02-01 09:00"]
    fix = edit.changes["lost"]["fix"]
    assert """`airflow dags trigger --conf '{"business_date": "2027-01-01"}' pay`""" in fix
    assert fix.endswith("clear any dependant afterwards.")


def test_cron_runs_that_only_get_the_evening_before_as_their_date_are_no_repeats(edit):
    assert edit(CRON.format("0 1 * * 2-6"), 'CalendarTimetable("FED", hour=25)', "2026-12-09T12:00").harm == []
    assert edit.real_times("2026-12-09", "2026-12-12") == ["12-09 01:00", "12-10 01:00", "12-11 01:00"]


def test_the_same_dates_counted_from_the_month_before_are_no_change(edit):
    on_fed = 'CalendarTimetable("FED", rules=[{}])'.format
    after_month_end = on_fed("business_days_after(nth_business_day_from_end(0), 2)")
    assert edit(after_month_end, on_fed("nth_business_day(2)"), "2026-12-20T12:00").changes == {}
    assert edit.real_times("2026-12-01", "2027-01-31") == ["12-02 09:00", "01-05 09:00"]


def test_a_monthly_cron_has_its_month_too(edit):
    assert edit(CRON.format("0 9 1 * *"), CRON.format("0 9 5 * *"), "2026-12-02T12:00").harm == ["repeated"]
    assert len(edit.real_times("2026-12-01", "2026-12-31")) == 2


RRULE = 'CalendarTimetable("FED", rules=[rrule("FREQ=MONTHLY;BYMONTHDAY={}", "2026-01-01", if_missing="skip")])'
QUARTERLY = 'CalendarTimetable("FED", rules=[nth_business_day(20, months={})])'


@pytest.mark.parametrize(
    ("old", "new", "period", "runs"),
    [
        (RRULE.format(23), CRON.format("0 9 29 * *"), "2026-12-01 to 2026-12-31", ["12-23", "12-29"]),
        (CRON.format("0 9 * * 5#3"), CRON.format("0 9 * * 1#4"), "2026-12-01 to 2026-12-31", ["12-18", "12-28"]),
        (
            CRON.format("0 9 10,23 * *"),
            CRON.format("0 9 10,28 * *"),
            "2026-12-01 to 2026-12-31",
            ["12-10", "12-23", "12-28"],
        ),
        (
            CRON.format("0 9 28 2,5,8,11 *"),
            CRON.format("0 9 29 3,6,9,12 *"),
            "2026-10-01 to 2026-12-31",
            ["11-28", "12-29"],
        ),
        (CRON.format("0 9 28 11 *"), CRON.format("0 9 28 12 *"), "2026-01-01 to 2026-12-31", ["11-28", "12-28"]),
    ],
)
def test_a_schedule_that_names_no_period_can_repeat_one_too(edit, old, new, period, runs):
    now = "2026-12-24T12:00"
    assert edit(old, new, now).harm == ["repeated"]
    assert edit.changes["repeated"]["message"].startswith(f"The period from {period} has had its run")
    assert edit.real_times("2026-11-28", "2026-12-31") == [f"{day} 09:00" for day in runs]
    assert edit(old, new, now, start_date=edit.start_date_advised()).harm == []
    assert edit.real_times("2026-11-28", "2026-12-31") == [f"{day} 09:00" for day in runs[:-1]]


@pytest.mark.parametrize(
    ("old", "new", "runs"),
    [
        (RRULE.format(23), RRULE.format(28), ["12-23"]),
        (RRULE.format(23), PAYDAY.format(29, []), ["12-23"]),
        (CRON.format("0 9 28 2,5,8,11 *"), QUARTERLY.format([3, 6, 9, 12]), ["11-28"]),
    ],
)
def test_a_calendar_timetable_repeats_no_period_however_either_schedule_is_written(edit, old, new, runs):
    assert edit(old, new, "2026-12-24T12:00").harm == []
    assert edit.real_times("2026-11-28", "2026-12-31") == [f"{day} 09:00" for day in runs]


def test_the_advised_start_date_keeps_a_cron_string_in_its_zone(cli, dag_file):
    code = 'dag = DAG("pay", schedule="0 9 {} * *", start_date={})'
    start_date = f'pendulum.datetime(2026, 1, 1, tz="{NEW_YORK}")'
    line = f"diff {dag_file(code.format(23, start_date), 'old.py')} new.py --json --now 2026-12-24T12:00Z"
    dag_file(code.format(28, start_date), "new.py")
    advised = re.search("`(.*)`", cli(line).json["changes"][0]["fix"])[1]

    dag_file(code.format(28, advised), "new.py")
    (moved,) = cli(line).json["changes"]
    assert {pair["new"]["utc"][11:16] for pair in moved["runs"]} == {"14:00", "13:00"}  # winter and summer


def test_a_second_payday_in_the_month_repeats_nothing(edit):
    assert edit(CRON.format("0 9 10 * *"), CRON.format("0 9 10,28 * *"), "2026-12-24T12:00").harm == []


def test_hourly_intervals_that_move_by_half_an_hour_repeat_nothing(edit):
    old, new = (EVERY_DAY.format(f'cron="{minute} * * * *", data_interval="since_previous_run"') for minute in (0, 30))
    assert edit(old, new, "2026-12-10T16:05").harm == []
    first = edit.real_runs("2026-12-10T16:05", "2026-12-11")[0]
    assert (first.start, first.end) == (at("2026-12-10T16:00"), at("2026-12-10T16:30"))


def test_a_long_history_does_not_hide_the_latest_run(edit, monkeypatch):
    monkeypatch.setattr("airflow_business_calendar.tools.diff.deployment.MOST_RUNS_COMPARED", 500)
    edit(CRON.format("0 * * * *"), CRON.format("0 9 15 * *"), "2026-12-24T12:05", catchup=True)
    assert edit.changes["removed"]["runs"][0]["old"]["local"] == "2026-12-24T13:00:00-05:00"
    assert list(edit.changes) == ["removed"]


def test_a_start_date_that_breaks_a_chain_is_called_out(edit):
    chain = EVERY_DAY.format('data_interval="since_previous_run"')
    assert edit(chain, chain, "2026-12-10T12:00", start_date="2026-12-12T09:00").harm == ["uncovered"]
    assert "Thu 2026-12-10 09:00 to Sat 2026-12-12 09:00" in edit.changes["uncovered"]["message"]


def test_a_gate_goes_on_from_its_last_window_unless_a_start_date_lies_between(edit):
    old = 'CalendarTimetable("FED", cron="0 9 * * 1")'
    new = 'CalendarTimetable("FED")'
    gate = 'PartitionCompletenessSensor(task_id="wait", key_pattern="s3://exports/%Y/%m/%d/%H/")'
    assert edit(old, new, "2026-12-10T12:00", task=gate).harm == []
    assert edit(old, new, "2026-12-10T12:00", start_date="2026-12-10T00:00").harm == []
    assert edit(old, new, "2026-12-10T12:00", start_date="2026-12-10T00:00", task=gate).harm == ["uncovered"]
    assert "Sun 2026-12-06 19:00 to Tue 2026-12-08 19:00" in edit.changes["uncovered"]["message"]


MONTH_END_TASKS = [
    'BranchWorkingDayOperator(task_id="is_end", rules=["last_business_day_of_month"], '
    'follow_task_ids_if_true="close", follow_task_ids_if_false=[])',
    'WorkingDaySensor(task_id="is_end", rules=["last_business_day_of_month"], if_closed="skip")',
]
OPEN, LAST_DAY_CLOSED = 'CalendarTimetable("FED")', 'CalendarTimetable("FED", exclude_dates=["2026-12-31"])'


@pytest.mark.parametrize("task", MONTH_END_TASKS, ids=["branch", "sensor"])
def test_closing_the_last_day_on_the_evening_before_loses_the_month_end_branch(edit, cli, task):
    assert edit(OPEN, LAST_DAY_CLOSED, "2026-12-30T08:00", task=task).harm == []
    assert edit(OPEN, LAST_DAY_CLOSED, "2026-12-30T20:00", task=task).harm == ["lost"]
    lost = edit.changes["lost"]
    assert "'is_end', for 2026-12-01 to 2026-12-31, would never run: its day is Wed 2026-12-30" in lost["message"]
    assert "--task-regex=is_end --downstream --start-date 2026-12-30T14:00:00+00:00" in lost["fix"]

    for name in ("old", "new"):
        Path(f"{name}.json").write_text(cli(f"plan {name}.py --json --now 2026-12-31T01:00Z").out)
    assert cli("diff old.json new.json --json --now 2026-12-31T01:00Z").json["changes"][0] == lost


def test_reopening_the_last_day_repeats_the_month_end_branch(edit):
    assert edit(LAST_DAY_CLOSED, OPEN, "2026-12-30T20:00", task=MONTH_END_TASKS[0]).harm == ["repeated"]
    assert edit.changes["repeated"]["fix"] == "Deploy after the run for Mon 2027-01-04."
    assert edit(LAST_DAY_CLOSED, OPEN, "2027-01-04T09:05", task=MONTH_END_TASKS[0]).harm == []


def test_a_branch_on_a_calendar_of_its_own_is_lost_if_the_dag_no_longer_runs_on_its_day(edit):
    task = MONTH_END_TASKS[0].replace("rules=", 'calendar_id="FED", rules=')
    assert edit(OPEN, LAST_DAY_CLOSED, "2026-12-10T12:00", task=task).harm == ["lost"]
    assert "Thu 2026-12-31, which gets no run" in edit.changes["lost"]["message"]


def test_harmless_edits_are_listed_and_exit_0(edit):
    old, new = PAYDAY.format(15, []), PAYDAY.format(15, ["2027-03-15"])
    assert edit(old, new, "2026-12-10T12:00").text().text == (
        "pay: moved 1 run would change: Mon 2027-03-15 09:00 moves to Tue 2027-03-16 09:00. Times are in "
        "America/New_York. Compared 1 DAG up to 2027-12-10: 1 change, and no run is repeated or lost."
    )
    old = 'CalendarTimetable("FED", exclude_dates=["2027-03-15"])'
    new = 'CalendarTimetable("FED", exclude_dates=["2027-03-16"])'
    changes = edit(old, new, "2026-12-10T12:00").changes
    assert changes["added"]["runs"][0]["new"]["business_date"] == "2027-03-15"
    assert changes["removed"]["runs"][0]["old"]["business_date"] == "2027-03-16"
    assert [len(change["runs"]) for change in changes.values()] == [1, 1]


def test_a_renamed_dag_warns_of_the_run_that_starts_at_once(cli, dag_file):
    for name in ("old", "new"):
        code = f'dag = DAG("{name}", schedule={PAYDAY.format(15, [])}, start_date=datetime(2026, 12, 1, tzinfo=UTC))'
        dag_file(code, f"{name}.py")
    result = cli("diff old.py new.py --now 2026-12-17T00:00Z")
    assert result.status == 0
    assert "Unpausing it starts the run of Tue 2026-12-15 09:00 (America/New_York) at once" in result.text
    assert "old: removed The DAG is gone, and with it 12 runs" in result.text


def test_each_folder_gets_its_own_helper_modules(cli, dag_file, tmp_path):
    for folder, day in (("old", 24), ("new", 28)):
        (tmp_path / folder / "company").mkdir(parents=True)
        (tmp_path / folder / "company" / "days.py").write_text(f"DAY = {day}\n")
        code = f'from company.days import DAY\ndag = DAG("pay", schedule={PAYDAY.format("DAY", [])})'
        dag_file(code, f"{folder}/pay.py")
    assert "2027-01-25 09:00 moves to Thu 2027-01-28" in cli("diff old new --now 2026-12-25T00:00Z", fits=False).text
    assert "company" not in sys.modules


def test_an_edit_of_the_company_calendars_takes_a_saved_plan_and_diff_says_so(cli, dag_file):
    dag_file(f'dag = DAG("pay", schedule={FROM_END.format([]).replace("FED", "company:BANK")})')
    flags = "--calendars-file calendars.yaml --now 2026-12-24T17:00Z"
    Path("calendars.yaml").write_text("BANK: {base: FED}")
    Path("before.json").write_text(cli(f"plan dag.py --json {flags}").out)
    Path("calendars.yaml").write_text("BANK: {base: FED, closed: [2026-12-29]}")

    assert "an edit of that file is not seen" in cli(f"diff dag.py dag.py {flags}").err
    result = cli(f"diff before.json dag.py --json {flags}")
    assert (result.status, result.err, result.json["changes"][0]["kind"]) == (0, "", "moved")


def test_a_broken_new_file_fails_but_mending_an_old_one_does_not(cli, dag_file):
    dag_file('dag = DAG("pay", schedule=CalendarTimetable("FED"))', "good.py")
    dag_file('dag = DAG("pay", schedule=CalendarTimetable("FEDD"))', "bad.py")
    broken = cli("diff good.py bad.py --json")
    assert (broken.status, broken.json["changes"]) == (2, [])
    assert "error: bad.py: It fails to import" in broken.err
    mended = cli("diff bad.py good.py")
    assert mended.status == 0
    assert "warning: bad.py: It fails to import" in mended.err


class TestSavedPlans:
    NOW = "--now 2026-12-24T18:00Z"

    @pytest.fixture
    def save(self, cli, dag_file):
        def save(name, timetable, flags="", encoding="utf-8"):
            dag_file(f'dag = DAG("pay", schedule={timetable})', f"{name}.py")
            Path(f"{name}.json").write_text(cli(f"plan {name}.py --json {self.NOW} {flags}").out, encoding=encoding)

        return save

    @pytest.mark.parametrize(
        ("old", "new"),
        [
            (PAYDAY.format(24, []), PAYDAY.format(28, [])),
            (PAYDAY.format(24, []), PAYDAY.format(24, ["2026-12-24"])),
            (FROM_END.format([]), FROM_END.format(["2026-12-29"])),
            (CRON.format("0 9 * * *"), CRON.format("0 17 * * *")),
            (CRON.format("0 9 24 * *"), PAYDAY.format(28, [])),
            (CRON.format("0 3 * * *"), EVERY_DAY.format('hour=27, data_interval="business_day"')),
        ],
    )
    def test_either_side_gives_the_same_as_the_files(self, cli, save, old, new):
        save("old", old, "--to 2027-03-31")
        save("new", new, "--to 2027-03-31")
        of_files = cli(f"diff old.py new.py --json {self.NOW} --to 2027-03-20")
        for sides in ("old.json new.py", "old.py new.json", "old.json new.json"):
            result = cli(f"diff {sides} --json {self.NOW} --to 2027-03-20")
            assert (result.status, result.json["changes"]) == (of_files.status, of_files.json["changes"])

    def test_it_shows_what_other_holiday_data_changes(self, cli, save):
        save("old", 'CalendarTimetable("FED")', encoding="utf-16")  # as PowerShell's > saves it
        saved = json.loads(Path("old.json").read_bytes())
        saved["libraries"]["holidays"] = "0.1"
        saved["dags"][0]["runs"] = [run for run in saved["dags"][0]["runs"] if run["day"] != "2027-03-15"]
        Path("older.json").write_text(json.dumps(saved))

        assert cli(f"diff old.json old.py {self.NOW}").text.endswith("no coming run changes.")
        text = cli(f"diff older.json old.py {self.NOW}").text
        assert text.startswith("holidays was 0.1, and is ")
        assert "pay: added 1 run more: Mon 2027-03-15 09:00." in text
        assert "pay: removed 1 run fewer: Mon 2027-03-15 09:00." in cli(f"diff old.py older.json {self.NOW}").text

    def test_days_that_it_does_not_cover_are_not_changes(self, cli, save):
        save("old", 'CalendarTimetable("FED")', "--from 2027-06-01 --to 2027-06-30")
        answer = cli(f"diff old.json old.py --json {self.NOW}").json
        assert answer["changes"] == []
        assert "may go unseen" in answer["notes"][1]["message"]
        assert answer["notes"][2]["message"].startswith("The runs from 2027-07-01 to 2027-12-24 are not compared.")

    def test_one_that_has_run_out_does_not_pass_for_no_change(self, cli, save):
        save("old", 'CalendarTimetable("FED")', "--from 2026-06-01 --to 2026-06-30")
        result = cli(f"diff old.json old.py {self.NOW}")
        assert result.status == 2
        assert "pay could not be compared: in OLD, the saved plan covers only" in result.err

    @pytest.mark.parametrize(
        ("name", "content", "words"),
        [
            ("plan.json", "", "is not a saved plan"),
            ("plan.json", "[1]", "is not a saved plan"),
            ("plan.json", '{"runs": []}', "is not a saved plan"),
            ("plan.json", '{"version": 3}', "this release reads up to 2"),
            ("plan.csv", "dag_id", "--format json"),
        ],
    )
    def test_another_file_is_refused(self, cli, dag_file, name, content, words):
        Path(name).write_text(content)
        assert words in cli(f"diff {name} {dag_file('')}").refusal


def test_a_missing_side_and_a_past_horizon_are_refused(cli, dag_file):
    assert "there is no DAG file or folder 'gone'" in cli(f"diff gone {dag_file('')}").refusal
    assert "is not within" in cli("diff a b --now 2026-12-24T00:00Z --to 2026-12-23").refusal
