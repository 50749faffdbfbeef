import io
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar.cli.main import run
from airflow_business_calendar.cli.plans.dag_files import one_dag
from tests.cli.export import HOUR, LAG, PATTERN, at, hours, key, steady, upload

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


def test_with_a_marker_it_times_the_marker(cli, s3):
    upload(s3, steady(4))
    for hour in hours(4):
        s3.put("exports", f"{hour:%Y%m%d%H}.done", last_modified=hour + 4 * HOUR)
    assert cli(f"{OBSERVE} --json --marker-pattern %Y%m%d%H.done").json["lag"]["median_minutes"] == 180


def test_the_settings_in_use_are_replayed_too(cli, s3):
    upload(s3, steady(4))
    text = cli(f"{OBSERVE} --arrival-delay 30m").text
    assert "would have raised 4 false alarms in 4 days" in text
    assert "That would have raised 0 false alarms in 4 days" in text
    assert "less than a week of history" in text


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
    assert answer == {"dags": ["daily_load"], "findings": [], "ignored": [], "errors": [], "unchecked": []}
    assert one_dag(path, None, verbose=False).tasks[0].arrival_delay == lag


def test_a_pattern_survives_python_and_jinja(cli, s3, tmp_path):
    odd = "a\"b'\\{{ x }}{#"
    for hour, time in steady(4).items():
        s3.put("exports", f"{odd}{hour:%Y%m%d%H}", last_modified=time)
    (path := tmp_path / "pasted.py").write_text(
        cli(f"observe {FLAGS} --json", f"s3://exports/{odd}%Y%m%d%H").json["code"]
    )
    (gate,) = one_dag(path, None, verbose=False).tasks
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
    assert run(["observe", PATTERN, *FLAGS.split()], out, err) == 0
    assert "Listing: 96 keys" in err.getvalue()
    assert out.getvalue().isascii()
