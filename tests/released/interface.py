"""Describes the package's interface as plain data, so that a release's can be frozen and later ones compared with it.

To freeze a release, run this on its commit: ``python -m tests.released.interface tests/released/COMMIT.json``.
"""

import dataclasses
import enum
import inspect
import io
import json
import os
import re
import shlex
import sys
import tempfile
from contextlib import chdir, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import airflow_business_calendar as package
from airflow_business_calendar.cli.main import run
from airflow_business_calendar.provider_info import get_provider_info
from demo.s3_server import S3Server

REQUIRED = "required"
SPECIAL_METHODS = ("__init__", "__and__", "__or__", "__invert__", "__contains__", "__call__", "__iter__", "__len__")


def describe_name(name):
    value = getattr(package, name)
    if inspect.isclass(value) and issubclass(value, enum.Enum):
        return {"values": {member.name: member.value for member in value}}
    if inspect.isclass(value):
        return {"bases": _public_bases(value), "members": _members(value)}
    if callable(value):
        return {"parameters": parameters_of(value)}
    return {"values": {key: item if isinstance(item, str) else None for key, item in _as_mapping(value).items()}}


def _as_mapping(constant):
    return {"value": constant} if isinstance(constant, str) else constant


def _is_ours(cls):
    return cls.__module__.startswith(package.__name__)


def _public_bases(cls):
    """What ``isinstance`` and ``except`` can rely on."""
    names = [
        base.__name__ for base in cls.__mro__[1:] if base.__module__ == "builtins" or base.__name__ in dir(package)
    ]
    return sorted(names)


def _members(cls):
    """Each public member that this package defines: a method's parameters, or None for an attribute."""
    members = {}
    for owner in filter(_is_ours, reversed(cls.__mro__)):
        if "__dataclass_fields__" in vars(owner):  # an operator inherits Airflow's fields, which are not ours to keep
            members |= {field.name: None for field in dataclasses.fields(owner) if not field.name.startswith("_")}
        for name in vars(owner):
            if not name.startswith("_") or name in SPECIAL_METHODS:
                value = getattr(cls, name, None)
                is_method = inspect.isfunction(value) or inspect.ismethod(value)
                members[name] = parameters_of(value) if is_method else None
    return members


def parameters_of(function):
    return [
        [parameter.name, parameter.kind.name, _default(parameter.default)]
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]


def _default(value):
    if value is inspect.Parameter.empty:
        return REQUIRED
    return re.sub(r" at 0x\w+", "", repr(value))


def instance_attributes():
    """The arguments that can be read back from an instance, as cluster policies and subclasses do."""
    pattern = "s3://bucket/%Y-%m-%d/%H/"
    instances = [
        package.CalendarTimetable("JP"),
        package.WorkingDaySensor(task_id="a", calendar_id="JP"),
        package.BranchWorkingDayOperator(task_id="b", follow_task_ids_if_true="x", follow_task_ids_if_false="y"),
        package.PartitionCompletenessSensor(task_id="c", key_pattern=pattern),
        package.PartitionCheckOperator(task_id="d", key_pattern=pattern),
        package.MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data"),
    ]
    attributes = {}
    for instance in instances:
        constructors = [vars(cls).get("__init__") for cls in type(instance).__mro__ if _is_ours(cls)]
        arguments = {name for init in filter(None, constructors) for name in inspect.signature(init).parameters}
        attributes[type(instance).__name__] = sorted(name for name in arguments if hasattr(instance, name))
    return attributes


def import_paths():
    """The modules and classes that Airflow lists or stores."""
    info = get_provider_info()
    listed = [path for kind in ("sensors", "operators", "triggers") for path in info[kind][0]["python-modules"]]
    stored = ["timetables.calendar.CalendarTimetable", "triggers.completeness.CompletenessTrigger"]
    classes = [getattr(package, name) for name in package.__all__]
    in_listed = [f"{cls.__module__}.{cls.__name__}" for cls in classes if getattr(cls, "__module__", None) in listed]
    return sorted([*in_listed, *info["notifications"], *info["cli"], *(f"{package.__name__}.{p}" for p in stored)])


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


def describe_release():
    commands = dict.fromkeys(line.split()[0] for line in COMMAND_LINES)
    with sample_world():
        answers = {line: answer_to(line) for line in COMMAND_LINES}
    return {
        "names": {name: describe_name(name) for name in package.__all__},
        "instance_attributes": instance_attributes(),
        "import_paths": import_paths(),
        "flags": {command: flags_of(command) for command in ["", *commands]},
        "answers": answers,
    }


if __name__ == "__main__":
    import tests.conftest  # noqa: F401  (a scratch Airflow home and dummy credentials)

    Path(sys.argv[1]).write_text(json.dumps(describe_release(), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
