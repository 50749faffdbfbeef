import io
import json
import os
import shlex
import sys
import textwrap
from typing import NamedTuple
from unittest import mock

import pytest

from airflow_business_calendar.cli.main import run
from demo.s3_server import S3Server

PREAMBLE = """
from datetime import UTC, datetime, timedelta

import pendulum
from airflow.sdk import DAG, BaseOperator
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable, MultipleCronTriggerTimetable

from airflow_business_calendar import *
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """The output without its line breaks."""
        return " ".join(self.out.split())

    @property
    def refusal(self):
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def cli(monkeypatch):
    """Runs a command line, at 80 columns and without colour, and checks that its output fits."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def cli(line, *more, fits=True):
        out, err = io.StringIO(), io.StringIO()
        with mock.patch.dict(os.environ):  # The command takes the process for its own.
            status = run([*shlex.split(line), *map(str, more)], out, err)
        if fits and "--json" not in line:
            assert [row for row in out.getvalue().splitlines() if len(row) > 80] == []
        return Result(status, out.getvalue(), err.getvalue())

    return cli


@pytest.fixture
def dag_file(tmp_path, monkeypatch):
    """Writes a DAG file into the working directory."""
    monkeypatch.chdir(tmp_path)
    # Python takes a file that is rewritten within a second, at the same size, for the one that it has compiled.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def dag_file(code, name="dag.py"):
        (tmp_path / name).write_text(PREAMBLE + textwrap.dedent(code))
        return name

    return dag_file


@pytest.fixture(scope="package")
def s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.endpoint_url)
    s3_server.create_bucket("exports")
    return s3_server
