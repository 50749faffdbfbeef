"""The cache on disk: it never changes an answer, whatever happens to it."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import holidays
import pytest

from airflow_business_calendar.calendars import cache
from airflow_business_calendar.calendars.settings import CACHE_FOLDER_VARIABLE, configured_cache_folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def ask(folder):
    """A cached function whose answer says how often it has really run."""
    calls = []

    @cache.on_disk
    def ask(question="a"):
        calls.append(question)
        return [question, len(calls)]

    return ask


def only_entry(folder):
    (entry,) = folder.iterdir()
    return entry


def test_an_answer_is_kept_as_json_for_this_user_alone(ask, folder):
    assert [ask(), ask()] == [["a", 1], ["a", 1]]
    assert json.loads(only_entry(folder).read_text().splitlines()[1]) == ["a", 1]
    assert (folder.stat().st_mode & 0o777, only_entry(folder).stat().st_mode & 0o777) == (0o700, 0o600)
    assert ask("b") == ["b", 2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data.replace(b'"a"', b'"b"'),
        lambda data: data.partition(b"\n")[2],
        lambda data: b"\0\xff" * 1_000_000,
    ],
)
def test_a_damaged_entry_is_replaced(ask, folder, damage):
    ask()
    only_entry(folder).write_bytes(damage(only_entry(folder).read_bytes()))
    assert [ask(), ask()] == [["a", 2], ["a", 2]]


def test_an_entry_under_anothers_name_is_not_used(ask, folder):
    ask("a")
    first = only_entry(folder)
    ask("b")
    (second,) = set(folder.iterdir()) - {first}
    shutil.copy(first, second)
    assert ask("b") == ["b", 3]


@pytest.mark.parametrize("replace", [os.mkfifo, Path.mkdir, lambda entry: entry.symlink_to("../moved")])
def test_only_a_plain_file_is_an_entry(ask, folder, replace):
    ask()
    entry = only_entry(folder)
    entry.rename(folder.parent / "moved")
    replace(entry)
    assert ask() == ["a", 2]
    assert only_entry(folder) == entry


@pytest.mark.parametrize(("target", "mode"), [(only_entry, 0o660), (only_entry, 0o606), (Path, 0o770), (Path, 0o1777)])
def test_what_others_may_write_is_not_trusted(ask, folder, target, mode):
    ask()
    target(folder).chmod(mode)
    assert ask() == ["a", 2]


def test_another_users_folder_is_neither_read_nor_written(ask, folder, monkeypatch):
    ask()
    before, owner = only_entry(folder).read_bytes(), os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    assert ask() == ["a", 2]
    assert only_entry(folder).read_bytes() == before


def test_a_read_only_disk_is_read_and_its_refusals_do_no_harm(ask, monkeypatch):
    ask()
    real_open = os.open

    def read_only_open(path, flags, *args, **kwargs):
        if flags & os.O_CREAT:
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *args, **kwargs)

    monkeypatch.setattr(os, "open", read_only_open)
    assert [ask(), ask("b"), ask("b")] == [["a", 1], ["b", 2], ["b", 3]]


def test_the_next_process_that_writes_removes_old_entries_and_nothing_else(ask, folder):
    ask("old")
    old, someone_elses = only_entry(folder), folder / ("0" * 32)
    ask("recent")
    someone_elses.touch()
    for file in (old, someone_elses):
        os.utime(file, (0, 0))

    cache._remove_old_entries.cache_clear()
    ask("new")
    assert (old.exists(), someone_elses.exists()) == (False, True)
    assert [ask("recent"), ask("old")] == [["recent", 2], ["old", 4]]


def test_a_folder_that_cannot_be_made(ask, folder):
    folder.write_text("a file")
    assert [ask(), ask()] == [["a", 1], ["a", 2]]


@pytest.mark.parametrize("library", ["holidays", "pandas_market_calendars", "exchange_calendars", "pandas", "tzdata"])
def test_an_upgrade_makes_every_entry_unused(ask, monkeypatch, library):
    ask()
    upgraded = {**cache._installed(), library: ("99.0", 1)}
    assert upgraded.keys() == cache._installed().keys()
    monkeypatch.setattr(cache, "_installed", lambda: upgraded)
    assert ask() == ["a", 2]


def test_a_process_that_outlives_an_upgrade_stores_nothing(ask, folder, monkeypatch):
    monkeypatch.setattr(holidays, "__version__", "0.1")
    assert ask() == ["a", 1]
    assert not folder.exists()


@pytest.mark.parametrize("records", [[], ["holidays-0.111.dist-info", "holidays-0.112.dist-info"]])
def test_a_library_whose_version_cannot_be_told_turns_it_off(tmp_path, monkeypatch, records):
    for name in ["holidays", *records]:
        (tmp_path / name).mkdir()
    (origin := tmp_path / "holidays" / "__init__.py").touch()
    monkeypatch.setattr(cache, "find_spec", {"holidays": SimpleNamespace(origin=str(origin))}.get)
    assert cache._installed.__wrapped__() is None


@pytest.mark.parametrize(
    ("value", "expected"),
    [("", "/home/a/.cache/airflow-business-calendar"), ("~/here", "/home/a/here"), ("Off", None), ("here", None)],
)
def test_the_setting(monkeypatch, value, expected):
    monkeypatch.setenv("HOME", "/home/a")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(CACHE_FOLDER_VARIABLE, value)
    assert configured_cache_folder() == (expected and Path(expected))


def start(folder, code, env=None, **options):
    """A new interpreter, which prints `answer` and the libraries that it loaded."""
    script = (
        "import json, sys\nfrom datetime import date\nfrom airflow_business_calendar.calendars import *\n"
        f"{textwrap.dedent(code)}\n"
        "print(json.dumps([repr(answer), sorted({'holidays', 'pandas'} & set(sys.modules))]))"
    )
    env = {**os.environ, CACHE_FOLDER_VARIABLE: str(folder), **(env or {})}
    return subprocess.Popen([sys.executable, "-c", script], env=env, stdout=subprocess.PIPE, **options)


def finish(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


EVERYTHING = """
    answer = []
    for name, options in {calendars!r}:
        calendar = get_calendar(name, **options)
        answer += [calendar.to_payload(), calendar.timezone, calendar.first_day, calendar.last_day]
        answer.append(calendar.definition.source.name)
        for day in get_calendar("ALL").working_days(date(2026, 1, 1), date(2027, 1, 31)):
            answer += [calendar.why_closed(day), calendar.holiday_name(day), calendar.is_weekend(day)]
            answer += [calendar.is_estimated(day), calendar.has_sessions and calendar.session(day)]
"""
FROM_EXCHANGES = [("exchange:XTAL", {}), ("exchange:eurex", {}), ("exchange:XSHG", {"beyond_data": "weekdays"})]
TALLINN = "answer = get_calendar('exchange:XTAL').is_working_day(date(2026, 2, 24))"


@pytest.mark.slow
def test_the_same_answers_without_it_cold_and_warm(tmp_path):
    code = EVERYTHING.format(calendars=FROM_EXCHANGES)
    without, cold, warm = (finish(start(folder, code)) for folder in ("off", tmp_path, tmp_path))
    assert without[0] == cold[0] == warm[0]
    assert (without[1], warm[1]) == (["holidays", "pandas"], [])


@pytest.mark.slow
def test_several_processes_write_at_once(tmp_path):
    code = EVERYTHING.format(calendars=FROM_EXCHANGES[:1])
    answers = [finish(process)[0] for process in [start(tmp_path / "new", code) for _ in range(3)]]
    assert finish(start(tmp_path / "new", code)) == [answers[0], []]
    assert set(answers) == {finish(start("off", code))[0]}
    assert not list(tmp_path.glob("new/*.tmp*"))


@pytest.mark.slow
def test_a_full_disk_leaves_nothing_behind(tmp_path):
    def allow_20_bytes_a_file():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    process = start(tmp_path, TALLINN, {"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=allow_20_bytes_a_file)
    assert finish(process)[0] == "False"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_an_edit_to_our_code_makes_every_entry_unused(tmp_path):
    package = shutil.copytree(Path(cache.__file__).parents[1], tmp_path / "airflow_business_calendar")

    def libraries_loaded():
        return finish(start(tmp_path / "cache", TALLINN, cwd=tmp_path))[1]

    assert [libraries_loaded(), libraries_loaded()] == [["holidays", "pandas"], []]
    with (package / "calendars" / "corrections.py").open("a") as file:
        file.write("# edited\n")
    assert libraries_loaded() == ["holidays", "pandas"]


@pytest.mark.slow
def test_hours_follow_a_change_in_the_zones_rules(tmp_path):
    """Here Tallinn's file in the system's zone database is replaced by Istanbul's."""
    import tzdata

    (tmp_path / "Europe").mkdir()
    shutil.copy(Path(tzdata.__file__).parent / "zoneinfo/Europe/Istanbul", tmp_path / "Europe/Tallinn")
    (tmp_path / "tzdata.zi").write_text("# version 2999a\n")
    code = "answer = get_calendar('exchange:XTAL').session(date(2026, 1, 5)).open.hour"
    assert finish(start(tmp_path / "cache", code))[0] == "8"
    changed = {"PYTHONTZPATH": str(tmp_path)}
    assert finish(start(tmp_path / "cache", code, changed))[0] == "7"


@pytest.mark.slow
def test_a_programs_own_exchange_is_never_kept(tmp_path):
    code = """
        from pandas_market_calendars.calendars.six import SIXExchangeCalendar
        class Ours(SIXExchangeCalendar):
            aliases = ["OURS"]
            weekmask = {weekmask!r}
        answer = get_calendar("exchange:OURS").is_working_day(date(2026, 3, 6))
    """
    answers = [finish(start(tmp_path, code.format(weekmask=days)))[0] for days in ("Thu Fri", "Thu")]
    assert answers == ["True", "False"]


@pytest.mark.slow
def test_a_programs_own_class_under_a_built_in_name_is_neither_kept_nor_corrected(tmp_path):
    ask = 'answer = get_calendar("exchange:EUREX").is_working_day(date(2026, 3, 6))'
    own_class = """
from pandas import Timestamp
from pandas_market_calendars.calendars.eurex import EUREXExchangeCalendar
class Ours(EUREXExchangeCalendar):
    adhoc_holidays = [Timestamp("2026-03-06")]
"""
    assert [finish(start(tmp_path, code))[0] for code in (ask, own_class + ask, ask)] == ["True", "False", "True"]
