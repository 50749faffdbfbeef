"""The command as a process: its streams, its exit status and what it imports."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from airflow import __version__ as airflow_version

from airflow_business_calendar.wording import printable
from tests.cli.export import PATTERN
from tests.cli.test_manual import PAGE

BIN = Path(sys.executable).parent


def process(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "required: COMMAND"),
        ("frobnicate", "invalid choice"),
        ("preview --cal JP", "unrecognized arguments: --cal"),
        ("preview --calendar DE-BAY", "Did you mean 'DE-BY'"),
        ("preview --calendar \"get_calendar('JP')\" --weekend sun", "finished calendar"),
        ("preview --calendar JP --calendar US", "--calendar/--calendar-id: it is given twice"),
        ("explain 2026-01-05 --calendar JP --calendar-id US", "given twice"),
        ("preview --hour 0 --hour 3", "--hour: it is given twice"),
        ("preview --month --month 2026-01", "--month: it is given twice"),
        ("preview --weekend fri --weekend sat", "once, with commas"),
        ("preview --rule 'nth_business_day(5, months=[3], months=[9])'", "months is given twice"),
        (f"status '{PATTERN}' --day 2026-03-01 --day 2026-03-02", "--day: it is given twice"),
        (f"observe '{PATTERN}' --days 14 --days 7", "--days: it is given twice"),
        ("preview --hour 48", "-47 to 47"),
        ("preview --cron @daily", "cron= and every= need a calendar_id"),
        ("preview --calendar ALL --every 5", "Give units"),
        ("preview --at close+soon", "Give units"),
        ("preview --now 2026-01-01T09:00", "names no instant"),
        ("preview --month 2026-13", "not a month"),
        ("preview --month 2026-01 --past", "whole month"),
        ("preview -n 10001", "1 to 10,000"),
        ("preview --from 2026-01-01 --to 2026-01-05 -n 2", "--count would have no effect"),
        ("preview --from 2026-02-01 --to 2026-01-01", "Swap them"),
        ("preview --to 2001-01-01", "in the past"),
        ("preview --calendar ALL --cron '* * * * *' --from 2026-01-01 --to 2999-01-01", "limit of 10,000 runs"),
        ("preview --from 9999-12-31", "9999"),
        ("preview --rule month_end", "unknown preset"),
        ("preview --rule 'nth_business_day(5'", "never closed"),
        ("preview --rule 'nth_business_day()'", "missing 1 required"),
        ("preview --rule 'simple_rule(shift=prev)'", "needs quotes"),
        ("preview --rule 'verbose_rule(kind=Kind.NO)'", "Kind has only"),
        ("preview --rule 'print(1)'", "there is no print()"),
        ("preview --rule 'date(2026, 1, 1).today()'", "neither a plain value nor a call"),
        ("preview --exclude-dates 'read_dates(\"nowhere.csv\")'", "nowhere.csv"),
        ("explain 2026-02-30", "not a date"),
        ("preview --calendars-file nowhere.yaml", "no such file"),
        (f"status '{PATTERN}'", "give one window"),
        (f"status '{PATTERN}' --day 2026-03-01 --from 2026-03-01 --to 2026-03-02", "give one window"),
        (f"status '{PATTERN}' --from 2001-01-01 --to 2026-01-01", "limit of 5 years"),
        (f"status '{PATTERN}' --day 2026-03-01 --optional-hours 24", "0 to 23"),
        (f"status '{PATTERN}' --day 2026-03-01 --timezone Asia/Tokyo", "key_timezone='UTC'"),
        ("status 's3://a/timezone=%H\n/' --day 2026-03-01", "'s3://a/timezone=%H\\n/' has no year"),
        (f"observe '{PATTERN}' --days 0", "1 to 366"),
    ],
)
def test_bad_input_gets_one_line(cli, line, words):
    assert words in cli(line).refusal


@pytest.mark.parametrize("command", ["", "calendars", "preview", "explain", "status", "observe", "check"])
def test_help(cli, command):
    result = cli(f"{command} --help")
    assert (result.status, result.out.startswith(f"usage: business-calendar {command}")) == (0, True)


def test_escape_sequences_are_spelled_out():
    assert printable("山の日\x1b[2J\r") == "山の日\\x1b[2J\\r"


@pytest.mark.slow
def test_only_dag_files_need_airflow(s3, tmp_path):
    (calendars := tmp_path / "calendars.yaml").write_text("BANK: {base: FED}")
    result = process(
        sys.executable,
        "-c",
        f"""if True:
        import io, sys
        sys.modules.update(airflow=None, pendulum=None)
        from airflow_business_calendar.cli.main import run
        def loads(*argv):
            assert run(argv, io.StringIO(), sys.stderr) in (0, 1)
            return {{"rich", "holidays", "boto3", "pandas", "matplotlib"}} & set(sys.modules)
        assert loads("--help") == set()
        assert loads("preview", "--calendar", "JP") == loads("explain", "2026-01-01") == {{"rich", "holidays"}}
        company = ("--calendars-file", {str(calendars)!r}, "--calendar", "company:BANK")
        assert loads("explain", "2026-01-01", *company) == {{"rich", "holidays"}}
        assert "matplotlib" not in loads("status", {PATTERN!r}, "--day", "2026-03-01") | loads("observe", {PATTERN!r})
        """,
    )
    assert (result.returncode, result.stderr) == (0, "")


NOISY = """
    import atexit, os, subprocess, sys
    print("printed")
    os.write(1, b"written")
    subprocess.run([sys.executable, "-c", "print('child')"])
    atexit.register(print, "at exit")
    dag = DAG("noisy", schedule="0 */5 * * *")
"""


@pytest.mark.slow
def test_standard_output_holds_only_json(dag_file, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "home"))
    result = process(BIN / "business-calendar", "check", dag_file(NOISY), "--json", "--verbose")
    assert (result.returncode, json.loads(result.stdout)["dags"]) == (1, ["noisy"])
    assert all(noise in result.stderr for noise in ("printed", "written", "child", "at exit"))
    assert list(tmp_path.rglob("*.db")) == []


@pytest.mark.slow
def test_a_broken_dag_file_gets_one_line_too(dag_file):
    result = process(BIN / "business-calendar", "preview", dag_file("print('noise'); 1 / 0"))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


@pytest.mark.slow
def test_a_reader_that_leaves_early_is_no_error():
    command = [BIN / "business-calendar", "preview", "-n", "2000", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.skipif(airflow_version.startswith(("3.0.", "3.1.")), reason="providers add commands from Airflow 3.2")
@pytest.mark.slow
def test_as_a_command_of_airflow(dag_file):
    result = process(BIN / "airflow", "business-calendar", "check", "--json", dag_file(NOISY))
    # On Python 3.14, Airflow logs warnings of its own to standard output before any command starts.
    ours = re.sub(r"^.*airflow/cli/cli_config\.py.*\n", "", result.stdout, flags=re.MULTILINE)
    assert (result.returncode, json.loads(ours)["findings"][0]["code"]) == (1, "uneven-step")


@pytest.mark.slow
def test_the_pre_commit_hook_finds_helpers_at_the_top_of_the_dags_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    Path("dags/team").mkdir(parents=True)
    Path("dags/common.py").write_text("CRON = '@daily'")
    Path("dags/team/etl.py").write_text(
        "from airflow.sdk import DAG\nimport common\nd = DAG('a', schedule=common.CRON)"
    )
    (entry,) = re.findall(r"entry: (.*)", (PAGE.parent / "reference" / "cli.md").read_text(encoding="utf-8"))
    assert process(*entry.split(), "dags/team/etl.py").stdout == "Checked 1 DAG: no findings.\n"
