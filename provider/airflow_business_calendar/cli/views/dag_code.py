"""The advice as a DAG to paste."""

from __future__ import annotations

import re
from collections.abc import Mapping

from airflow_business_calendar.analysis.arrivals.advice import Advice
from airflow_business_calendar.analysis.words import timedelta_code
from airflow_business_calendar.cli.flags.expressions import evaluate, names_in

_TEMPLATED = ("key_pattern", "bucket_name", "marker_pattern")
_FROM_DATETIME = {"date", "timedelta"}
_WIDTH = 80
_EARLIER_DAY = """\
# Give this day to the tasks that load, too: data_window() is a later one.
day = (
    "{{ (dag_run.conf or {}).get('data_day') or "
    "macros.business_calendar.business_date() - macros.timedelta(days=DAYS) }}"
)"""


def dag_code(advice: Advice, options: Mapping[str, str], timezone: str, *, requester_pays: bool) -> str:
    """``options`` are the sensor's arguments that the user gave, each as Python."""
    sensor = {"task_id": "'wait_for_data'", **options}
    sensor |= {name: _literal(evaluate(options[name])) for name in _TEMPLATED if name in options}
    sensor |= {"arrival_delay": timedelta_code(advice.arrival_delay), "buffer": timedelta_code(advice.buffer)}
    if advice.days_back > 1:
        sensor["day"] = "day"
    if requester_pays:
        sensor["requester_pays"] = "True"
    sensor["deferrable"] = "True"

    timetable = ["'ALL'", f"hour={advice.run_at.hour}"]
    timetable += [f"minute={advice.run_at.minute}"] * bool(advice.run_at.minute)
    timetable += [f"timezone={timezone!r}"] * (timezone != "UTC")

    names = {name for code in sensor.values() for name in names_in(code)} - {"day"}
    ours = {"CalendarTimetable", "PartitionCompletenessSensor"} | names - _FROM_DATETIME
    return "\n".join(
        [
            _import("datetime", names & _FROM_DATETIME),
            "",
            "from airflow.sdk import DAG",
            _import("airflow_business_calendar", ours),
            "",
            *[_EARLIER_DAY.replace("DAYS", str(advice.days_back))] * (advice.days_back > 1),
            f"schedule = CalendarTimetable({', '.join(map(_double_quoted, timetable))})",
            'with DAG("daily_load", schedule=schedule):',
            "    PartitionCompletenessSensor(",
            *(f"        {name}={_double_quoted(code)}," for name, code in sensor.items()),
            "    )",
        ]
    )


def _literal(text: str) -> str:
    """Python for text that Airflow will render, and must leave as it is."""
    return repr(re.sub(r"\{(?=[{%#])", "{{ '{' }}", text))


def _double_quoted(code: str) -> str:
    return code if '"' in code or "\\" in code else code.replace("'", '"')


def _import(module: str, names: set[str]) -> str:
    line = f"from {module} import {', '.join(sorted(names))}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"from {module} import (", *(f"    {name}," for name in sorted(names)), ")"])
