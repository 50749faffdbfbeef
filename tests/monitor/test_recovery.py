"""Which days a recovery DAG starts, from a gate's history and real files."""

import os
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import time_machine
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.execution_time import comms, task_runner
from airflow.timetables.interval import CronDataIntervalTimetable

from airflow_business_calendar import (
    CalendarTimetable,
    Due,
    Feed,
    MissingHoursSlackNotifier,
    PartitionCheckError,
    PartitionCompletenessSensor,
    recovery_dag,
    upstream_run,
)
from airflow_business_calendar.clock import Window
from airflow_business_calendar.operators.run_history import RUN_IDS, RunIds, record_unplanned_run
from airflow_business_calendar.version_compat import AirflowSkipException
from tests.alerts.support import waits  # noqa: F401
from tests.contexts import context_of
from tests.notifications.support import Supervisor

NOW = datetime(2026, 3, 12, 6, tzinfo=UTC)
FRIDAY, SATURDAY, SUNDAY, MONDAY = (date(2026, 3, day) for day in (6, 7, 8, 9))
PATTERN = "s3://orders/%Y-%m-%d/%H/"


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(NOW, tick=False) as clock:
        yield clock


@pytest.fixture(autouse=True)
def supervisor(monkeypatch):
    monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", supervisor := Supervisor(), raising=False)
    return supervisor


class Platform:
    """A feed on a disk, and the runs of its gate as Airflow would tell a task about them."""

    def __init__(self, folder, pattern="%Y-%m-%d-%H", **options):
        self.folder, self.states, self.xcoms, self.pulled = folder, {}, {}, []
        self.first_polls, self.confs, self.dates, self.loads, self.told = {}, {}, {}, {}, []
        self.run_count, self.listings, self.others = 100, 0, {}
        self.feed = Feed("orders", f"file://{folder}/{pattern}", **options)

    def deliver(self, *days, hours=range(24), text="data"):
        for name in (f"{day}-{hour:02}" for day in days for hour in hours):
            self.write(name, text)

    def write(self, name, text="data"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        os.utime(self.folder / name, (0, 0))

    def run(self, run_id, first, last=None, state=None):
        window = first if isinstance(first, Window) else Window.of_days(first, last or first, self.feed.timezone)
        report = self.feed.check(start=window.start, end=window.end)
        self.states[run_id] = state or ("success" if report.complete else "failed")
        self.xcoms[run_id] = report.to_json()

    def schedule(self, day, state=None):
        """The run that checks a day under ``@daily``."""
        run_id = f"scheduled__{day + timedelta(1)}"
        self.dates[run_id] = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(1)
        self.run(run_id, day, state=state)
        return run_id

    def gate(self, schedule=None):
        with DAG("etl", schedule=schedule, start_date=datetime(2026, 1, 1, tzinfo=UTC)):
            return PartitionCompletenessSensor(task_id="gate", feed=self.feed, notifier=Listener(self.told))

    def plan(self, gate=None, **arguments):
        task = recovery_dag(gate or self.gate(), **arguments).get_task("plan")
        self.started = task.execute({"ti": self, "dag_run": SimpleNamespace(run_after=NOW, conf={})})
        return [run["trigger_run_id"] for run in self.started]

    def get_dr_count(self, dag_id):
        return self.run_count

    def get_task_states(self, dag_id, task_ids, logical_dates=None, run_ids=None):
        [task_id] = task_ids
        if task_id in self.others:
            return {
                run_id: {task_id: of_run["gate"]}
                for run_id, of_run in self.others[task_id]
                .get_task_states(dag_id, ["gate"], logical_dates, run_ids)
                .items()
            }
        self.listings += not (logical_dates or run_ids)
        return {
            run_id: {task_id: state}
            for run_id, state in (self.states if task_id == "gate" else self.loads).items()
            if (not logical_dates or self.dates.get(run_id) in logical_dates) and (not run_ids or run_id in run_ids)
        }

    def xcom_pull(self, dag_id, task_ids, run_id, key, map_indexes=None):
        if task_ids in self.others:
            return self.others[task_ids].xcom_pull(dag_id, "gate", run_id, key)
        self.pulled.append(run_id)
        xcoms = {"completeness": self.xcoms, "completeness_so_far": self.first_polls, "completeness_conf": self.confs}
        return xcoms[key].get(run_id)


class Listener(MissingHoursSlackNotifier):
    """Keeps the note of each run that recovery gives up on."""

    def __init__(self, told):
        super().__init__(slack_webhook_conn_id="hook")
        self.told = told

    def tell(self, context, seen, lookups=None):
        self.told.append(seen.finding.run.note)


@pytest.fixture
def platform(tmp_path):
    return Platform(tmp_path)


@pytest.fixture
def filled(platform):
    """Friday's gate has failed, and the files have come since."""
    platform.run("scheduled__2026-03-07", FRIDAY)
    platform.deliver(FRIDAY)
    return platform


def test_a_week_is_loaded_by_one_run(tmp_path):
    platform = Platform(tmp_path, "%G-W%V", every="week")
    platform.run("scheduled__2026-03-09", date(2026, 3, 2), SUNDAY)
    assert platform.plan() == []
    platform.write("2026-W10")
    assert platform.plan() == ["recovery__2026-03-02T00:00"]
    assert platform.started[0]["conf"] == {"data_window": "2026-03-02T00:00:00+00:00/2026-03-09T00:00:00+00:00"}


@pytest.mark.parametrize("options", [{"manifest": "files.txt", "list_files": True}, {"min_files": 3}], ids=str)
def test_a_day_is_recovered_once_all_of_its_files_are_there(tmp_path, options):
    platform = Platform(tmp_path, "%Y-%m-%d/", every="day", **options)
    platform.write(f"{FRIDAY}/files.txt", "a\nb")
    platform.write(f"{FRIDAY}/a")
    platform.run("scheduled__2026-03-07", FRIDAY)
    assert platform.plan() == []
    platform.write(f"{FRIDAY}/b")
    assert platform.plan() == ["recovery__2026-03-06"]


@pytest.mark.parametrize("pattern", ["rates.csv", "rates*"])
def test_an_undated_file_is_loaded_for_the_day_of_its_writing_and_no_other(tmp_path, pattern):
    platform = Platform(tmp_path, pattern, every="day", dated_by="modified", due=Due("07:00"))
    platform.run("scheduled__2026-03-06", FRIDAY)
    platform.run("scheduled__2026-03-09", MONDAY)
    assert platform.plan() == []
    platform.write("rates.csv")
    os.utime(tmp_path / "rates.csv", (datetime(2026, 3, 9, 11, tzinfo=UTC).timestamp(),) * 2)
    assert platform.plan() == ["recovery__2026-03-09"]


def test_an_empty_file_in_a_gap_starts_no_load_and_the_real_ones_do_once_they_have_settled(tmp_path, clock):
    platform = Platform(tmp_path, "%Y-%m-%d/", every="day")
    platform.run("scheduled__2026-03-07", FRIDAY)
    platform.write(f"{FRIDAY}/empty", "")
    assert platform.plan() == []
    platform.write(f"{FRIDAY}/real")
    os.utime(tmp_path / f"{FRIDAY}/real", (NOW.timestamp(),) * 2)
    assert platform.plan() == []
    clock.shift(timedelta(minutes=10))
    assert platform.plan() == ["recovery__2026-03-06"]


def test_a_tokyo_day_is_loaded_once_when_it_is_complete_in_tokyo(tmp_path):
    platform = Platform(tmp_path, timezone="Asia/Tokyo", key_timezone="Asia/Tokyo")
    platform.deliver(FRIDAY, hours=range(9, 24))  # with Saturday's first nine, all of the UTC day
    platform.deliver(SATURDAY)
    platform.run("scheduled__2026-03-06", FRIDAY)
    assert platform.plan() == []
    platform.deliver(FRIDAY)
    assert platform.plan() == ["recovery__2026-03-06"]
    platform.states["recovery__2026-03-06"] = None
    assert platform.plan() == []
    platform.run("recovery__2026-03-06", FRIDAY)
    assert platform.plan() == []


def test_each_day_of_a_weekend_is_loaded_when_it_is_complete(platform):
    platform.deliver(FRIDAY, SUNDAY, MONDAY)
    platform.run("scheduled__2026-03-09", FRIDAY, SUNDAY)
    assert platform.plan() == ["recovery__2026-03-06", "recovery__2026-03-08"]


def test_a_daily_file_is_loaded_only_for_the_days_on_which_one_comes(tmp_path):
    platform = Platform(tmp_path, "%Y%m%d.csv", every="day", expected_on="FED", due=Due("07:00", business_days=1))
    platform.run("scheduled__2026-03-09", FRIDAY, SUNDAY)
    platform.write("20260306.csv")
    assert platform.plan() == ["recovery__2026-03-06"]


@pytest.mark.parametrize(("track_changes", "runs"), [(True, ["recovery__2026-03-07"]), (False, [])])
def test_a_rewritten_day_is_loaded_again(tmp_path, track_changes, runs):
    platform = Platform(tmp_path, track_changes=track_changes)
    platform.deliver(FRIDAY, SATURDAY)
    platform.run("scheduled__2026-03-09", FRIDAY, SATURDAY)
    assert platform.plan() == []
    platform.deliver(SATURDAY, hours=[5], text="corrected")
    assert platform.plan() == runs


def test_each_rewrite_is_one_more_run(tmp_path, clock):
    platform = Platform(tmp_path, track_changes=True)
    platform.deliver(FRIDAY)
    platform.run("scheduled__2026-03-07", FRIDAY)
    for text, run_id in [("corrected", "recovery__2026-03-06"), ("corrected again", "recovery__2026-03-06__2")]:
        clock.shift(60)
        platform.deliver(FRIDAY, hours=[5], text=text)
        assert platform.plan() == [run_id]
        platform.run(run_id, FRIDAY)
        assert platform.plan() == []


@pytest.mark.parametrize("run_id", ["scheduled__2026-03-07", "manual__2026-03-11", "by hand"])
def test_a_day_that_someone_has_cleared_or_run_by_hand_is_left_alone(filled, run_id):
    filled.run(run_id, FRIDAY, state="running")
    assert filled.plan() == []
    filled.run(run_id, FRIDAY)
    assert filled.plan() == []


def test_a_cleared_run_that_has_not_started_owes_nothing_and_a_manual_one_delays_nothing(filled):
    filled.states["manual__2026-03-11"] = None
    assert filled.plan() == ["recovery__2026-03-06"]
    filled.states["scheduled__2026-03-07"] = None
    del filled.xcoms["scheduled__2026-03-07"]
    assert filled.plan() == []


def test_a_scheduled_run_that_waits_for_today_holds_up_nothing(filled):
    filled.states["scheduled__2026-03-12"] = "deferred"
    assert filled.plan() == ["recovery__2026-03-06"]


@pytest.mark.parametrize(("state", "runs"), [("skipped", 1), ("success", 0), ("deferred", 0)])
def test_a_gate_that_skipped_is_recovered_and_one_that_continued_or_still_waits_is_not(platform, state, runs):
    platform.run("scheduled__2026-03-07", FRIDAY, state=state)
    platform.deliver(FRIDAY)
    assert len(platform.plan()) == runs


def test_a_failed_check_is_recovered_and_a_gate_killed_before_its_first_poll_is_told(platform):
    error = PartitionCheckError(platform.feed.key_pattern, Window.of_days(FRIDAY, FRIDAY), "denied")
    platform.states = {"scheduled__2026-03-07": "failed", "scheduled__2026-03-08": "failed"}
    platform.xcoms = {"scheduled__2026-03-07": error.to_json()}
    platform.deliver(FRIDAY, SATURDAY)
    assert platform.plan() == ["recovery__2026-03-06"]
    assert platform.told == ["Its gate ended before it knew its window. Clear the task."]


def test_an_hour_is_loaded_as_an_hour_whatever_other_hours_passed(platform):
    def hour(number):
        start = datetime(2026, 3, 6, number, tzinfo=UTC)
        return Window(start, start + timedelta(hours=1))

    platform.run("scheduled__2026-03-06T06", hour(5))
    platform.deliver(FRIDAY)
    platform.run("scheduled__2026-03-06T07", hour(6))
    assert platform.plan() == ["recovery__2026-03-06T05:00"]
    assert platform.started[0]["conf"] == {"data_window": "2026-03-06T05:00:00+00:00/2026-03-06T06:00:00+00:00"}
    platform.run("manual__2026-03-06", hour(5))
    assert platform.plan() == []


def test_a_recovery_run_whose_gate_fails_is_tried_twice_more(filled):
    for run_id in ("recovery__2026-03-06", "recovery__2026-03-06__2", "recovery__2026-03-06__3"):
        assert filled.plan() == [run_id]
        filled.run(run_id, FRIDAY, state="failed")
    assert filled.plan() == []


@pytest.mark.parametrize("state", ["upstream_failed", "skipped", "failed"])
def test_recovery_runs_that_never_reach_the_gate_do_not_go_on_for_ever(filled, state):
    for _ in range(3):
        [run_id] = filled.plan()
        filled.states[run_id] = state
    assert filled.plan() == []
    assert filled.told[0].startswith("Recovery has given up")


@pytest.mark.parametrize("state", ["failed", "skipped"], ids=["killed", "dagrun_timeout"])
def test_a_gate_that_was_stopped_while_it_waited_is_recovered(platform, state):
    platform.run("scheduled__2026-03-07", FRIDAY, state=state)
    platform.first_polls, platform.xcoms = platform.xcoms, {}
    platform.deliver(FRIDAY)
    assert platform.plan() == ["recovery__2026-03-06"]


@pytest.mark.parametrize(
    ("run_id", "day", "runs"), [("manual__2026-03-11", MONDAY, 1), ("scheduled__2026-03-08", FRIDAY, 0)]
)
def test_a_gate_that_waits_holds_up_its_own_days_only(filled, run_id, day, runs):
    filled.run(run_id, day, state="deferred")
    filled.first_polls[run_id] = filled.xcoms.pop(run_id)
    assert len(filled.plan()) == runs


@pytest.mark.parametrize("run_id", ["scheduled__2026-02-01", "scheduled__2026-03-01"])
def test_every_day_of_a_monthly_run_is_loaded_once_though_it_looks_back_two_weeks(tmp_path, run_id):
    platform = Platform(tmp_path, "%Y-%m-%d", every="day")
    february = [date(2026, 2, day) for day in range(1, 29)]
    platform.run(run_id, february[0], february[-1])
    platform.dates[run_id] = datetime.fromisoformat(f"{run_id[-10:]}T00:00Z")
    monthly = CronDataIntervalTimetable("@monthly", "UTC") if run_id.endswith("02-01") else "@monthly"
    for day in february:
        platform.write(str(day))
    assert platform.plan(platform.gate(monthly)) == [f"recovery__{day}" for day in february]
    for day in february:
        platform.run(f"recovery__{day}", day)
    assert platform.plan(platform.gate(monthly)) == []


def test_it_looks_back_so_many_days_and_reads_no_old_report(filled):
    filled.states |= {"scheduled__2025-01-01": "failed", "scheduled__2025-01-02": "failed"}
    assert (filled.plan(days=6), filled.plan(days=5)) == (["recovery__2026-03-06"], [])
    assert "scheduled__2025-01-01" not in filled.pulled


def test_the_held_back_windows_tolerance_counts_and_not_each_days(tmp_path):
    platform = Platform(tmp_path, "%Y-%m-%d", every="day", allow_missing=1)
    platform.run("scheduled__2026-03-09", FRIDAY, SUNDAY)
    assert platform.plan() == []
    platform.write(str(FRIDAY))
    assert platform.plan() == ["recovery__2026-03-06"]


def test_the_days_of_a_pause_are_loaded_but_not_those_before_the_first_run_or_after_the_latest(platform):
    days = [date(2026, 3, day) for day in range(1, 12)]
    platform.deliver(*days)
    platform.schedule(days[2])
    platform.schedule(days[5], state="upstream_failed")
    platform.schedule(days[6], state="skipped")  # by a branch
    platform.xcoms.clear()
    platform.schedule(days[8])
    expected = [f"recovery__2026-03-0{day}" for day in (4, 5, 6, 8)]
    assert sorted(platform.plan(platform.gate("@daily"))) == expected


def test_a_pause_that_began_before_it_looks_back_is_loaded_as_far_as_it_does(platform):
    platform.deliver(*(date(2026, 3, day) for day in range(1, 12)))
    platform.schedule(date(2026, 1, 20), state="success")
    platform.schedule(date(2026, 3, 11))
    assert sorted(platform.plan(platform.gate("@daily"), days=2)) == ["recovery__2026-03-10"]


@pytest.fixture
def counting(platform, supervisor, monkeypatch):
    """Airflow also answers which run came before a date."""

    def send(msg, otherwise=supervisor.send):
        if not isinstance(msg, comms.GetPreviousDagRun):
            return otherwise(msg)
        earlier = [(time, run_id) for run_id, time in platform.dates.items() if time < msg.logical_date]
        time, run_id = max(earlier, default=(None, ""))
        times = dict.fromkeys(["logical_date", "run_after", "data_interval_end"], time)
        return SimpleNamespace(dag_run=time and SimpleNamespace(run_type=run_id.split("__")[0], **times))

    monkeypatch.setattr(supervisor, "send", send)
    platform.deliver(*(date(2026, 3, day) for day in range(1, 12)))
    return platform


@pytest.mark.parametrize(
    ("runs", "days"),
    [
        ({"04T09:00": "success", "05T09:00": "success", "06T09:00": "success"}, []),
        ({"04T09:00": "success", "07T16:41": "success"}, [4, 5]),
        ({"04T09:00": "success", "07T03:00": "success", "08T03:00": "failed"}, [4, 5, 7]),
        ({"04T23:59": "success", "06T00:01": "success"}, [4]),  # Two minutes' delay loses a day.
        ({"04T09:00": "failed", "05T09:02": "success"}, [3]),
        ({"04T09:00": "skipped", "05T09:02": "success"}, []),  # by a branch
    ],
)
def test_what_a_timedelta_left_out_is_loaded(counting, runs, days):
    for time, state in runs.items():
        run_id, run_at = f"scheduled__2026-03-{time}", datetime.fromisoformat(f"2026-03-{time}Z")
        counting.dates[run_id] = run_at
        counting.run(run_id, run_at.date() - timedelta(1), state=state)
        if state == "skipped":
            del counting.xcoms[run_id]
    counting.dates["manual__2026-03-01"] = datetime(2026, 3, 1, tzinfo=UTC)
    assert sorted(counting.plan(counting.gate(timedelta(days=1)))) == [f"recovery__2026-03-0{day}" for day in days]


def test_only_the_hours_that_a_timedelta_left_out_are_loaded(counting):
    def at(hour):
        return datetime(2026, 3, 6, hour, tzinfo=UTC)

    for hour in (6, 14):
        counting.dates[f"scheduled__2026-03-06T{hour:02}"] = at(hour)
        counting.run(f"scheduled__2026-03-06T{hour:02}", Window(at(hour - 6), at(hour)))
    counting.plan(counting.gate(timedelta(hours=6)))
    assert [run["conf"] for run in counting.started] == [{"data_window": str(Window(at(6), at(8)))}]


def test_the_days_of_a_pause_under_a_calendar_timetable_are_loaded(platform):
    platform.deliver(*(date(2026, 3, day) for day in range(1, 12)))
    platform.schedule(date(2026, 3, 4))
    platform.schedule(MONDAY)
    gate = platform.gate(CalendarTimetable("US", hour=0, timezone="UTC"))
    assert sorted(platform.plan(gate)) == [f"recovery__2026-03-0{day}" for day in (5, 6, 7, 8)]


def test_each_tenant_is_recovered_with_its_own_conf(platform):
    template = Feed("orders", f"file://{platform.folder}/{{{{ dag_run.conf['site'] }}}}/%Y-%m-%d", every="day")
    for site in ("us", "eu"):
        platform.write(f"{site}/{FRIDAY if site == 'us' else MONDAY}")
        platform.feed = template.replace(key_pattern=f"file://{platform.folder}/{site}/%Y-%m-%d")
        platform.run(f"manual__2026-03-07_{site}", FRIDAY)
        platform.confs[f"manual__2026-03-07_{site}"] = {"site": site}
    platform.feed = template
    assert platform.plan() == []
    platform.write(f"eu/{FRIDAY}")
    assert platform.plan() == ["recovery__2026-03-06"]
    assert platform.started[0]["conf"] == {"site": "eu", "data_day": "2026-03-06"}


def test_a_day_that_cannot_be_checked_delays_no_other_and_is_told(filled, monkeypatch):
    def check(gate, context, window):
        if window.days == (SATURDAY,):
            raise PartitionCheckError("source", window, "access denied")
        return filled.feed.check(start=window.start, end=window.end)

    filled.run("scheduled__2026-03-08", SATURDAY)
    monkeypatch.setattr(PartitionCompletenessSensor, "check", check)
    assert filled.plan() == ["recovery__2026-03-06"]
    assert filled.told[0].startswith("Recovery cannot check it")


HELD = "scheduled__2026-03-07"


def second_feed(platform, pattern="rates-%Y-%m-%d", every="day", **options):
    """The feed and the runs of the gate ``other``."""
    platform.others["other"] = Platform(platform.folder, pattern, every=every, **options)
    return platform.others["other"]


def before_one_load(platform, schedule=None, **arguments):
    gate = platform.gate(schedule)
    with gate.dag:
        other = PartitionCompletenessSensor(task_id="other", feed=platform.others["other"].feed, **arguments)
        [gate, other] >> BaseOperator(task_id="load")
    return gate, other


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_day_waits_for_both_gates_of_its_load_and_is_then_loaded_once(filled, zone):
    rates = second_feed(filled, timezone=zone)
    rates.run(HELD, FRIDAY)
    gates = before_one_load(filled)
    assert [filled.plan(gate) for gate in gates] == [[], []]
    rates.write(f"rates-{FRIDAY}")
    # Airflow makes one run of an id, whichever gate's recovery asks first.
    assert [filled.plan(gate) for gate in gates] == [["recovery__2026-03-06"]] * 2
    for each in (filled, rates):
        each.run("recovery__2026-03-06", FRIDAY)
    assert ([filled.plan(gate) for gate in gates], filled.told) == ([[], []], [])


def test_a_weekly_and_an_hourly_gate_start_the_same_run(platform):
    rates, monday = second_feed(platform, "rates-%G-W%V", every="week"), date(2026, 3, 2)
    for each in (platform, rates):
        each.run("scheduled__2026-03-09", monday, SUNDAY)
    platform.deliver(*(monday + timedelta(days) for days in range(7)))
    rates.write("rates-2026-W10")
    assert [platform.plan(gate) for gate in before_one_load(platform)] == [["recovery__2026-03-02T00:00"]] * 2


@pytest.mark.parametrize(("expected_on", "days"), [(None, [FRIDAY, SATURDAY, SUNDAY]), ("FED", [FRIDAY])])
def test_a_weekday_feed_that_held_back_the_other_gates_weekend_has_that_loaded_too(tmp_path, expected_on, days):
    platform = Platform(tmp_path, "%Y%m%d.csv", every="day", expected_on="FED", timezone="UTC")
    rates = second_feed(platform, expected_on=expected_on, timezone="UTC")
    for day in days:
        rates.write(f"rates-{day}")
    for each in (platform, rates):
        each.run("scheduled__2026-03-09", FRIDAY, SUNDAY)
    platform.write("20260306.csv")
    assert platform.plan(before_one_load(platform)[0]) == [f"recovery__{day}" for day in days]


def test_of_a_pause_only_the_days_that_both_gates_have_are_loaded(platform):
    rates = second_feed(platform)
    platform.deliver(*(date(2026, 3, day) for day in range(1, 12)))
    for day in (FRIDAY, SUNDAY, MONDAY):
        rates.write(f"rates-{day}")
    for day in (FRIDAY, MONDAY):
        platform.schedule(day)
    assert (platform.plan(before_one_load(platform, "@daily")[0]), platform.told) == (["recovery__2026-03-08"], [])


def test_the_other_gates_tolerance_also_counts_for_the_held_back_window(platform):
    rates = second_feed(platform, allow_missing=1)
    for each in (platform, rates):
        each.run("scheduled__2026-03-09", FRIDAY, SUNDAY)
    platform.deliver(FRIDAY, SATURDAY, SUNDAY)
    rates.write(f"rates-{SUNDAY}")
    assert platform.plan(before_one_load(platform)[0]) == ["recovery__2026-03-08"]


def test_every_instance_of_a_mapped_gate_is_waited_for(filled):
    gate = filled.gate()
    feeds = [Feed(name, f"file://{filled.folder}/{name}-%Y-%m-%d", every="day") for name in ("us", "eu")]
    with gate.dag:
        [gate, PartitionCompletenessSensor.partial(task_id="other").expand(feed=feeds)] >> BaseOperator(task_id="load")
    second_feed(filled).write(f"us-{FRIDAY}")
    assert filled.plan(gate) == []
    filled.write(f"eu-{FRIDAY}")
    assert filled.plan(gate) == ["recovery__2026-03-06"]


def test_a_gate_that_continues_or_expects_nothing_is_not_waited_for(filled):
    second_feed(filled)
    assert filled.plan(before_one_load(filled, on_missing="continue")[0]) == ["recovery__2026-03-06"]
    second_feed(filled, starts=MONDAY)
    assert filled.plan(before_one_load(filled)[0]) == ["recovery__2026-03-06"]


@pytest.mark.parametrize(("has_load_between", "runs"), [(True, ["recovery__2026-03-06"]), (False, [])])
def test_a_later_gate_is_waited_for_unless_the_load_may_make_its_data(filled, has_load_between, runs):
    gate = filled.gate()
    with gate.dag:
        other = PartitionCompletenessSensor(task_id="other", feed=second_feed(filled).feed)
        (gate >> BaseOperator(task_id="load") if has_load_between else gate) >> other
    assert filled.plan(gate) == runs


def test_it_says_to_clear_if_the_other_gate_has_passed_and_its_files_are_gone(filled):
    second_feed(filled).run(HELD, FRIDAY, state="success")
    assert filled.plan(before_one_load(filled)[0]) == []
    assert filled.told == ["other has passed, but would hold back a recovery run. Clear the task gate instead."]


def test_it_says_to_clear_if_the_other_gate_would_check_another_month(filled):
    rates = second_feed(filled, "rates-%Y-%m", every="month")
    for month in ("02", "03"):
        rates.write(f"rates-2026-{month}")
    rates.run(HELD, date(2026, 2, 1), date(2026, 2, 28))
    assert filled.plan(before_one_load(filled)[0]) == []
    assert filled.told == ["In a recovery run, other would check another window. Clear the task gate instead."]


def two_gates(platform, *, joined):
    gate, rates = platform.gate(), second_feed(platform)
    rates.write(f"rates-{FRIDAY}")
    with gate.dag:
        other = PartitionCompletenessSensor(task_id="other", feed=rates.feed)
        loads = [gate >> BaseOperator(task_id="load"), other >> BaseOperator(task_id="load_other")]
        if joined:
            loads >> BaseOperator(task_id="report")
    return gate, other


def test_another_gate_with_a_load_of_its_own_skips_in_a_recovery_run(filled):
    gate, other = two_gates(filled, joined=False)
    filled.loads["scheduled__2026-03-07"] = "success"
    [run_id] = filled.plan(gate)
    with pytest.raises(AirflowSkipException, match="loads only what gate held back"):
        other.execute({"dag": gate.dag, "dag_run": SimpleNamespace(run_id=run_id, conf=filled.started[0]["conf"])})


def test_it_starts_nothing_that_would_repeat_another_gates_load(filled):
    assert filled.plan(two_gates(filled, joined=True)[0]) == ["recovery__2026-03-06"]
    filled.loads["scheduled__2026-03-07"] = "success"
    assert filled.plan(two_gates(filled, joined=True)[0]) == []
    assert filled.told == ["Recovery would repeat the task load_other. Clear the task gate instead."]


@pytest.mark.parametrize("task_id", [None, "load"])
def test_a_dependant_waits_for_the_held_back_run_and_takes_no_recovery_run_for_it(filled, task_id):
    # Recovery may have loaded only one of that run's days.
    upstream, held_back = CalendarTimetable("US", hour=2, timezone="UTC"), datetime(2026, 3, 9, 2, tzinfo=UTC)
    recovered = recovery_dag(filled.gate(upstream)).get_task("recover").partial_kwargs["logical_date"]
    runs = {held_back: "failed", recovered: "success"}

    def count(logical_dates, states, **_):
        return sum(runs.get(it) in states for it in logical_dates)

    find = upstream_run(upstream)
    sensor = ExternalTaskSensor(task_id="wait", external_dag_id="etl", external_task_id=task_id, execution_date_fn=find)
    context = context_of(CalendarTimetable("US", hour=9), "2026-03-09T13:00")
    context["ti"] = Mock(task=sensor, get_dr_count=count, get_ti_count=count, get_task_states=lambda **_: {})
    assert (recovered, sensor.poke(context)) == (None, False)
    runs[held_back] = "success"  # by the backfill that the manual gives
    assert sensor.poke(context)


def test_a_dag_with_35000_runs_is_asked_only_for_recent_ones(platform):
    platform.run_count, gate = 35_000, platform.gate("@daily")
    for day in (FRIDAY, SATURDAY):
        platform.schedule(day)
    assert platform.plan(gate) == []
    platform.deliver(FRIDAY, SATURDAY)
    platform.run("by hand", SATURDAY)
    record_unplanned_run(gate, {"dag_run": SimpleNamespace(run_type="manual", run_id="by hand", conf={})})
    assert platform.plan(gate) == ["recovery__2026-03-06"]
    platform.run("recovery__2026-03-06", FRIDAY)
    assert (platform.plan(gate), platform.listings) == ([], 0)


def test_a_gate_learns_of_a_recovery_dag_in_another_file(platform):
    assert platform.gate().recovery_days is None
    platform.plan(days=7)
    assert platform.gate().recovery_days == 7


def test_a_notifiers_templates_see_the_gates_dag_and_not_the_recovery_dag(platform, monkeypatch):
    monkeypatch.setattr(Listener, "tell", lambda self, context, seen: self.told.append(context["dag"].dag_id))
    platform.states["scheduled__2026-03-08"] = "failed"
    platform.plan()
    assert platform.told == ["etl"]


def test_version_1_of_the_record_of_runs_opens():
    stored = {"version": 1, "run_ids": ["by hand"], "is_started": True}
    assert RUN_IDS.load(stored, RunIds) == RunIds(("by hand",), is_started=True)


def test_the_dag_takes_a_dags_arguments_and_the_gates_access():
    with DAG("etl"):
        gate = PartitionCompletenessSensor(
            task_id="gate", key_pattern=PATTERN, aws_conn_id="lake", region_name="eu-west-1"
        )
    dag = recovery_dag(gate, dag_id="mend", tags=["data"])
    assert (dag.dag_id, set(dag.tags), dag.max_active_runs) == ("mend", {"data"}, 1)
    assert dag.get_task("plan").gate.access == gate.access


def gate_with(**arguments):
    with DAG("etl"):
        return PartitionCompletenessSensor(task_id="gate", **arguments)


def mapped_gate():
    with DAG("etl"):
        return PartitionCompletenessSensor.partial(task_id="gate").expand(key_pattern=[PATTERN])


@pytest.mark.parametrize(
    ("make_gate", "days", "message"),
    [
        (lambda: "gate", 14, "Give one PartitionCompletenessSensor"),
        (mapped_gate, 14, "not mapped"),
        (lambda: PartitionCompletenessSensor(task_id="gate", key_pattern=PATTERN), 14, "is in no DAG"),
        (lambda: gate_with(feed=Feed("statement", "s3://bank/%Y-%m.pdf", every="month")), 14, "is monthly"),
        (lambda: gate_with(key_pattern=PATTERN, day="{{ ds }}"), 14, "would not check the day"),
        (lambda: gate_with(key_pattern=PATTERN), 0, "from 1 to 366"),
        (lambda: gate_with(key_pattern=PATTERN), timedelta(14), "from 1 to 366"),
    ],
)
def test_what_it_cannot_recover_fails_at_parse_time(make_gate, days, message):
    with pytest.raises(ValueError, match=message):
        recovery_dag(make_gate(), days)
