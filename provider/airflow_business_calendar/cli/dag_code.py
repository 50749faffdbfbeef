"""The advice of ``observe`` as Python to paste."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from airflow_business_calendar.due import Due
from airflow_business_calendar.expressions import call_text
from airflow_business_calendar.feeds import spec_of
from airflow_business_calendar.feeds.keyword_form import SHARED_OPTIONS
from airflow_business_calendar.tools.observe import Advice

TIMING = ("arrival_delay", "buffer", "due")
"""The arguments of a feed that the advice replaces."""

_WIDTH = 80
_WORKING_DAYS_IN_ANY_MONTH = 10
_OWN_DAY = """\
# data_window() gives this day to the tasks after the gate.
day = (
    "{{ (dag_run.conf or {}).get('data_day') or "
    "macros.business_calendar.EXPRESSION }}"
)"""


def dag_code(advice: Advice, given: Mapping[str, Any] | None) -> str:
    """A DAG that starts at the deadline, with the feed's ``given`` arguments. Without them, only what to change."""
    if given is None:
        return "\n".join(_keywords(advice.settings))
    arguments = {name: value for name, value in given.items() if name not in TIMING} | advice.settings
    for name in {"key_pattern", "marker_pattern"} & set(arguments):  # Airflow renders these.
        arguments[name] = re.sub(r"\{(?=[{%#])", "{{ '{' }}", arguments[name])
    # Other settings of the store may be secrets, and belong in a connection.
    store_options = arguments.pop("store_options", {})
    charges = {"requester_pays": True} if store_options.get("requester_pays") else {}

    body = ["# --store-option is left out: put those settings in a connection."] if store_options != charges else []
    if spec_of(advice.feed).source.scheme == "s3" and set(arguments) <= SHARED_OPTIONS:
        source = _keywords(arguments | charges)
    else:
        body += _call("feed = Feed", _keywords({"name": "my_feed", **arguments, "store_options": charges or None}))
        source = ["feed=feed,"]
    if _has_simple_schedule(advice):
        body += _dag(advice, given.get("expected_on", "ALL") if advice.feed.due else "ALL", source)
    return "\n".join([*_imports("\n".join(body)), "", *body])


def _has_simple_schedule(advice: Advice) -> bool:
    """Whether a simple schedule is sure to check each partition once it is due."""
    feed = advice.feed
    if feed.every == "month":
        return 1 <= advice.days_later <= _WORKING_DAYS_IN_ANY_MONTH
    # A rule can select a closed day, which no count of working days leads back to.
    return feed.every != "week" and not (feed.due and feed.rules and advice.days_later != 1)


def _dag(advice: Advice, calendar: str, source: list[str]) -> list[str]:
    feed, later, lines = advice.feed, advice.days_later, []
    timetable: dict[str, object] = {"hour": advice.next_run.hour, "minute": advice.next_run.minute or None}
    if feed.timezone != "UTC" or calendar != "ALL":
        timetable["timezone"] = feed.timezone
    if feed.every == "month":
        timetable |= {"rules": [f"nth_business_day({later})"], "data_interval": "previous_period"}
    elif later != 1:  # The run's own window is not the day to check.
        day = f"add_business_days({-later})" if feed.due else f"business_date() - macros.timedelta(days={later})"
        lines, source = [_OWN_DAY.replace("EXPRESSION", day)], [*source, "day=day,"]

    one_line = f"schedule = {call_text('CalendarTimetable', calendar, **timetable)}"
    several = _call("schedule = CalendarTimetable", _keywords({"calendar_id": calendar, **timetable}))
    lines += [one_line] if len(one_line) <= _WIDTH else several
    lines.append(f'with DAG("{"monthly" if feed.every == "month" else "daily"}_load", schedule=schedule):')
    sensor = _call("PartitionCompletenessSensor", ['task_id="wait_for_data",', *source, "deferrable=True,"])
    return lines + [f"    {line}" for line in sensor]


def _imports(code: str) -> list[str]:
    lines = ["from datetime import timedelta", ""] if "=timedelta(" in code else []
    if "with DAG(" in code:
        lines.append("from airflow.sdk import DAG")
    names = [name for name in ("CalendarTimetable", "Due", "Feed", "PartitionCompletenessSensor") if f"{name}(" in code]
    return lines + _call("from airflow_business_calendar import ", [f"{name}," for name in names])


def _call(opening: str, lines: list[str]) -> list[str]:
    return [f"{opening}(", *(f"    {line}" for line in lines), ")"]


def _keywords(arguments: Mapping[str, object]) -> list[str]:
    return [f"{name}={_code(value)}," for name, value in arguments.items() if value is not None]


def _code(value: object) -> str:
    match value:
        case timedelta(days=days, seconds=seconds):
            amounts = {"days": days, "hours": seconds // 3600, "minutes": seconds // 60 % 60, "seconds": seconds % 60}
            return call_text("timedelta", **{unit: amount or None for unit, amount in amounts.items()})
        case date():
            return f'"{value}"'
        case Due():
            return call_text("Due", value.at, business_days=value.business_days)
    code = repr(value)
    return code if '"' in code or "\\" in code else code.replace("'", '"')
