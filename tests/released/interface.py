"""Describes the installed package's interface as plain data, so that a release's can be compared with today's."""

import enum
import inspect
import io
import json
import os
import re
import shlex
import tempfile
from contextlib import chdir, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from unittest import mock

import airflow_business_calendar as package
from airflow_business_calendar.cli.main import run
from demo.s3_server import S3Server

REQUIRED = "required"
WORKED_OUT = "worked out"  # None or a sentinel: the signature does not say what happens without the argument


def parameters_of(callable_):
    """Each parameter's position, or None if it is keyword-only, and its default."""
    parameters = [each for each in inspect.signature(callable_).parameters.values() if each.name != "self"]
    return {
        each.name: {"position": None if each.kind is each.KEYWORD_ONLY else position, "default": _default(each.default)}
        for position, each in enumerate(parameters)
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def _default(value):
    if value is inspect.Parameter.empty:
        return REQUIRED
    value = value.value if isinstance(value, enum.Enum) else value
    return repr(value) if isinstance(value, str | int | float | timedelta) else WORKED_OUT


def arguments_of(cls):
    """The parameters of a class, with those that it hands on to its bases in this package."""
    arguments = {}
    for owner in reversed(cls.__mro__):
        if owner.__module__.startswith(package.__name__) and "__init__" in vars(owner):
            arguments |= parameters_of(owner.__init__)
    return arguments


def values_of(constant):
    if inspect.isclass(constant):
        return {member.name: member.value for member in constant}
    items = {"value": constant} if isinstance(constant, str) else constant
    return {key: item if isinstance(item, str) else None for key, item in items.items()}


def bases_of(cls):
    """What ``except`` can rely on."""
    return sorted(base.__name__ for base in cls.__mro__ if base.__module__ == "builtins" and base is not object)


def member_of(name, member):
    """A method's parameters, or None for an attribute. Raises AttributeError if the class has no such member."""
    cls = getattr(package, name)
    if inspect.isroutine(found := getattr(cls, member, None)) and callable(found):
        return parameters_of(found)
    if not hasattr(cls, member) and not any(member in inspect.get_annotations(owner) for owner in cls.__mro__):
        getattr(_instance_of(name), member)
    return None


def _instance_of(name):
    if name == "CalendarTimetable":
        return package.CalendarTimetable("JP")
    if name == "Calendar":
        return package.get_calendar("JP")
    if name == "Period":
        return package.period_for(date(2026, 3, 1))
    raise AttributeError(name)


def output_of(line):
    out, err = io.StringIO(), io.StringIO()
    with mock.patch.dict(os.environ, COLUMNS="500"):
        status = run(shlex.split(line), out, err)
    return status, out.getvalue() or err.getvalue()


def flags_of(command):
    _, text = output_of(f"{command} --help")
    usages = re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE)
    return sorted(flag for usage in usages for flag in re.findall(r"(?:^|, )(--?[a-z][a-z-]*)", usage))


def answer_to(line):
    """A command's exit status, and the path and type of each field in its JSON."""
    status, text = output_of(f"{line} --json --now 2026-03-15T01:30Z")
    assert status in (0, 1), text
    return {"status": status, "fields": sorted(set(_fields(json.loads(text), "")))}


def _fields(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{'DATE' if re.match(r'[0-9]{4}-', key) else key}")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


DAG_FILE = """
from datetime import UTC, datetime
from airflow.sdk import DAG
from airflow_business_calendar import CalendarTimetable

uneven = DAG("uneven", schedule="*/7 * * * *")
ignored = DAG("ignored", schedule="*/7 * * * *")
daily = DAG("daily", schedule=CalendarTimetable("JP"), start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=True)
"""
PATTERN = "s3://released/%Y-%m-%d/%H/"
COMMAND_LINES = [
    "calendars bavaria",
    "preview --calendar JP",
    "preview --calendar JP --month 2026-03 --data-interval business_day",
    "preview dags/three.py --dag-id daily",
    "preview dags/three.py --dag-id uneven",
    "explain 2026-03-19 --calendar JP --rule 'nth_business_day(14)'",
    "explain 2026-03-20 --calendar JP",
    f"status {PATTERN} --day 2026-03-05",
    f"status {PATTERN} --from 2026-03-06 --to 2026-03-15 --min-bytes 2 --settle 1h",
    f"status {PATTERN} --from 2026-03-14 --to 2026-03-15 --settle 2h",
    "status s3://released/%Y-%m-%dT%H/ --day 2026-03-05",
    f"observe {PATTERN} --arrival-delay 5m --buffer 5m",
    "observe s3://released/%Y-%m-%dT%H/",
    "check dags --ignore uneven-step:ignored",
]


@contextmanager
def sample_world():
    """A working directory with DAG files, and an S3 with two weeks of an export that has a gap and an outage."""
    first_hour, hour = datetime(2026, 3, 1, tzinfo=UTC), timedelta(hours=1)
    with tempfile.TemporaryDirectory() as folder, S3Server() as s3:
        (Path(folder) / "dags").mkdir()
        (Path(folder) / "dags" / "three.py").write_text(DAG_FILE)
        (Path(folder) / "dags" / "broken.py").write_text("from airflow.sdk import DAG, Nothing")
        s3.create_bucket("released")
        for n in set(range(14 * 24 + 1)) - {133, 134}:
            start, lag = first_hour + n * hour, timedelta(minutes=900 if 230 <= n < 234 else 20)
            s3.put("released", f"{start:%Y-%m-%d/%H}/part.gz", last_modified=start + hour + lag)
        with mock.patch.dict(os.environ, AWS_ENDPOINT_URL=s3.endpoint_url), chdir(folder):
            yield
