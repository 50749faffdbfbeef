import io
import sys
from datetime import datetime, timedelta
from inspect import signature
from pathlib import Path
from types import SimpleNamespace

import pytest

from airflow_business_calendar import Feed, macros
from airflow_business_calendar.cli.main import run
from airflow_business_calendar.feeds.keyword_form import SHARED_OPTIONS
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.tools.loading import load_dag
from tests.cli.export import HOUR, LAG, PATTERN, at, hours, key, steady, upload

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)
FLAGS = "--days 4 --now 2026-03-05T09:00Z"
OBSERVE = f"observe '{PATTERN}' {FLAGS}"


def test_it_finds_the_lag_of_the_last_file(cli, s3):
    upload(s3, steady(4, timedelta(minutes=5)))
    for hour, time in steady(4).items():
        s3.put("exports", key(hour, 1), last_modified=time)
    result = cli(f"{OBSERVE} --json")
    recommended = result.json["recommended"]
    assert (result.status, result.json["lag"]["median_minutes"]) == (0, 108)
    assert (recommended["arrival_delay_minutes"], recommended["buffer_minutes"]) == (108, 72)
    assert recommended["run_at_utc"] == "03:00"


def test_the_json_has_the_usual_lag_and_the_day_that_a_run_checks(cli, s3):
    upload(s3, steady(4))
    answer = cli(f"{OBSERVE} --json").json
    assert (answer["usual_lag"]["median_minutes"], answer["recommended"]["days_back"]) == (108, 1)


def test_the_code_for_hours_in_s3_has_the_keyword_form(cli, s3):
    upload(s3, steady(4))
    code = cli(f"{OBSERVE} --json").json["code"]
    assert 'schedule = CalendarTimetable("ALL", hour=3)' in code
    assert f'task_id="wait_for_data",\n        key_pattern="{PATTERN}",' in code


def test_the_code_gives_a_gate_only_keywords_that_it_takes():
    assert signature(Feed).parameters.keys() & signature(BasePartitionOperator.__init__).parameters == SHARED_OPTIONS


def test_with_a_marker_it_times_the_marker(cli, s3):
    upload(s3, steady(4))
    for hour in hours(4):
        s3.put("exports", f"123456/{hour:%Y%m%d%H}.done", last_modified=hour + 4 * HOUR)
    assert cli(f"{OBSERVE} --json --marker-pattern %Y%m%d%H.done").json["lag"]["median_minutes"] == 180


def test_the_replay_counts_a_day_as_the_gate_does(cli, s3):
    upload(s3, steady(4))
    s3.put("exports", "123456/123456_2026-03-02_5#0.json.gz", b"", hours(4)[31])
    s3.put("exports", "123456/123456_2026-03-03_5#1.json.gz.tmp", last_modified=hours(4)[55])
    assert cli(f"{OBSERVE} --json").json["recommended"]["replay"]["gaps"] == ["2026-03-02", "2026-03-03"]


def test_the_settings_in_use_are_replayed_too(cli, s3):
    upload(s3, steady(4))
    text = cli(f"{OBSERVE} --arrival-delay 30m").text
    assert "would have raised 4 false alarms in 4 days" in text
    assert "That would have raised 0 false alarms in 4 days" in text
    assert "less than a week of history" in text


@pytest.mark.parametrize(
    ("minutes", "settle", "outcome"),
    [
        ((50, 58, 66), 0, "files_after_deadline"),
        ((50, 58, 66), 5, "files_after_deadline"),
        ((50, 58, 66), 10, "false_alarms"),
        ((50, 58), 10, None),
        ((59,), 180, None),
        ((61,), 180, "false_alarms"),
    ],
)
def test_settle_is_replayed_as_the_gate_applies_it(cli, s3, minutes, settle, outcome):
    """The last hour's files come ``minutes`` after midnight, and the deadline is 01:00."""
    upload(s3, {hour: time for hour, time in steady(1, 0 * HOUR).items() if hour.hour < 23})
    coming = [at(2) + n * MINUTE for n in minutes]
    options = f"'{PATTERN}' --buffer 1h --settle {settle}m --json"

    def put_up_to(now):
        while coming and coming[0] <= now:
            s3.put("exports", key(at(1, 23), len(coming)), last_modified=coming.pop(0))

    now = at(2, 1)
    while True:
        put_up_to(now)
        report = cli(f"status {options} --day 2026-03-01 --now {now.isoformat()}")
        deadline = datetime.fromisoformat(report.json["deadline"])
        if report.status == 0 or now >= deadline:
            break
        now = deadline
    assert outcome == ("false_alarms" if report.status else "files_after_deadline" if coming else None)

    put_up_to(at(3))
    replay = cli(f"observe {options} --days 1 --now 2026-03-02T09:00Z").json["current"]["replay"]
    alerts = replay["false_alarms"] + replay["unusually_late"]
    assert (bool(alerts), bool(replay["files_after_deadline"])) == (
        report.status == 1,
        outcome == "files_after_deadline",
    )


@pytest.mark.parametrize(
    ("flags", "days"),
    [
        ("--arrival-delay 30m", 4),
        ("--arrival-delay 30m --min-bytes 1", 4),
        ("--arrival-delay 30m --settle 10m", 4),
        ("--arrival-delay 30m --settle 2h", 0),
        ("--arrival-delay 1h48m", 0),
        ("--arrival-delay 30m --marker-pattern %Y%m%d%H.done", 0),
    ],
)
def test_a_delay_that_ends_between_an_hours_first_file_and_its_last(cli, s3, flags, days):
    upload(s3, steady(4, 5 * MINUTE))
    for hour, time in steady(4).items():
        s3.put("exports", key(hour, 1), last_modified=time)
        if "marker" in flags:
            s3.put("exports", f"123456/{hour:%Y%m%d%H}.done", last_modified=time)
    line = f"{OBSERVE} {flags} --buffer 2h"
    assert len(cli(f"{line} --json").json["current"]["replay"]["partial_if_started_early"]) == days
    assert ("could have passed on partial data" in cli(line).text) == bool(days)


@pytest.mark.parametrize(
    ("conf", "day"),
    [(None, "2026-03-08"), ({"data_day": ""}, "2026-03-08"), ({"data_day": "2026-02-01"}, "2026-02-01")],
)
def test_the_code_for_a_slow_source_lets_data_day_win(cli, s3, tmp_path, conf, day):
    upload(s3, steady(4, 30 * HOUR))
    (path := tmp_path / "pasted.py").write_text(cli(f"{OBSERVE} --json").json["code"])
    dag = load_dag(path, None)
    dates = {"run_after": at(10, 7), "logical_date": None, "data_interval_start": None, "data_interval_end": None}
    context = {
        "dag": dag,
        "dag_run": SimpleNamespace(**dates, run_type="manual", run_id="manual", conf=conf),
        "macros": SimpleNamespace(business_calendar=macros, timedelta=timedelta),
    }
    assert dag.tasks[0].render_template(dag.tasks[0].day, context) == day


def test_a_slowdown_is_said_in_words(cli, s3):
    upload(s3, steady(4) | {hour: time + 3 * HOUR for hour, time in steady(4).items() if hour >= at(3, 12)})
    assert "Warning: The source has been slower since 2026-03-03" in cli(OBSERVE).text


@pytest.mark.parametrize(
    ("lag", "flags"),
    [
        (LAG, ""),
        (LAG, "--timezone Asia/Kolkata --key-timezone UTC --settle 5m --min-bytes 1 --optional-hours 2-3"),
        (LAG, "--expected-on 'ALL | NONE' --rule \"verbose_rule(frequency=Frequency.DAILY)\" --requester-pays"),
        (timedelta(minutes=70), "--timezone Europe/Berlin --key-timezone UTC"),
        (timedelta(hours=30), ""),
    ],
)
def test_the_code_to_paste_is_a_dag_that_check_finds_clean(cli, s3, tmp_path, lag, flags):
    upload(s3, steady(4, lag))
    code = cli(f"{OBSERVE} {flags} --json").json["code"]
    assert cli(f"{OBSERVE} {flags}", fits=lag == LAG).out.endswith(code + "\n")
    (path := tmp_path / "pasted.py").write_text(code)
    answer = cli("check --json", path).json
    assert {name: found for name, found in answer.items() if found} == {"dags": ["daily_load"]}
    assert load_dag(path, None).tasks[0].arrival_delay == lag


def test_a_pattern_survives_python_and_jinja(cli, s3, tmp_path):
    odd = "a\"b'\\{{ x }}{#"
    for hour, time in steady(4).items():
        s3.put("exports", f"{odd}{hour:%Y%m%d%H}", last_modified=time)
    (path := tmp_path / "pasted.py").write_text(
        cli(f"observe {FLAGS} --json", f"s3://exports/{odd}%Y%m%d%H").json["code"]
    )
    (gate,) = load_dag(path, None).tasks
    assert gate.render_template(gate.key_pattern, {}) == f"s3://exports/{odd}%Y%m%d%H"


def test_too_little_history(cli, s3):
    upload(s3, steady(1))
    result = cli(OBSERVE)
    assert (result.status, "too little history" in result.text, "DAG" in result.out) == (1, True, False)


def test_a_pattern_that_matches_nothing(cli, s3, tmp_path):
    upload(s3, steady(1))
    result = cli(f"observe 's3://exports/123456/%Y%m%d%H' {FLAGS} --plot", tmp_path / "a.png")
    assert (result.status, key(at(1)) in result.out, "nothing to draw" in result.err) == (1, True, True)


def test_the_picture(cli, s3, tmp_path):
    for hour, time in steady(4).items():
        s3.put("exports", f"$^$/{hour:%Y%m%d%H}", last_modified=time)
    assert cli(f"observe 's3://exports/$^$/%Y%m%d%H' {FLAGS} --plot", tmp_path / "a.png").status == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_that_cannot_be_saved_is_refused_before_the_listing(cli, monkeypatch):
    assert "ends in one of .png" in cli(f"{OBSERVE} --plot a.txt").refusal
    assert "no folder 'nowhere'" in cli(f"{OBSERVE} --plot", Path("nowhere/a.png")).refusal
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "[plots]" in cli(f"{OBSERVE} --plot a.png").refusal


def test_a_terminal_gets_progress_and_an_ascii_one_plain_shades(s3, monkeypatch):
    class Screen(io.StringIO):
        encoding = "ascii"

        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    upload(s3, steady(4))
    out, err = Screen(), Screen()
    assert run(["observe", PATTERN, *FLAGS.split(), "--no-volume"], out, err) == 0
    assert "Working" in err.getvalue()
    assert out.getvalue().isascii()
