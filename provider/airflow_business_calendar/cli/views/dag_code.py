"""The advice of ``observe`` as Python to paste."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import Any, NamedTuple

from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.feed import FEED_OPTIONS
from airflow_business_calendar.tools.observe.advice import Advice, DelayAdvice

_TEMPLATED = ("key_pattern", "marker_pattern")
_TIMING = ("arrival_delay", "buffer", "due")
_WIDTH = 80
_WORKING_DAYS_IN_ANY_MONTH = 10
_OWN_DAY = """\
# data_window() gives this day to the tasks after the gate.
day = (
    "{{ (dag_run.conf or {}).get('data_day') or "
    "macros.business_calendar.EXPRESSION }}"
)"""


class _Schedule(NamedTuple):
    calendar: str
    at: time
    options: Mapping[str, object]
    day: str | None
    """A macro's call that gives the day to check, where the run's own window is not that day."""


def settings_code(advice: Advice) -> str:
    """The arguments to give a feed that is already in a DAG file."""
    return "\n".join(f"{name}={_code(value)}," for name, value in _settings(advice).items())


def dag_code(advice: Advice, feed: Feed, given: Mapping[str, Any]) -> str:
    """A DAG that starts at the deadline. ``given`` are the feed's arguments from the command line."""
    arguments = {name: value for name, value in given.items() if name not in _TIMING} | _settings(advice)
    arguments |= {name: _never_rendered(arguments[name]) for name in _TEMPLATED if name in arguments}
    # Other settings of the store may be secrets, and belong in a connection.
    store_options = arguments.pop("store_options", {})
    charges = {"requester_pays": True} if store_options.get("requester_pays") else {}

    body = ["# --store-option is left out: put those settings in a connection."] if store_options != charges else []
    if spec_of(feed).source.scheme == "s3" and set(arguments) <= {"key_pattern", *FEED_OPTIONS}:
        source = _as_code(arguments | charges)
    else:
        arguments = {"name": "my_feed"} | arguments | ({"store_options": charges} if charges else {})
        body += _call("feed = Feed", _as_code(arguments))
        source = {"feed": "feed"}
    if schedule := _schedule(advice, feed, given.get("expected_on", "ALL")):
        body += _dag(schedule, source, feed)
    return "\n".join([*_imports("\n".join(body)), *body])


def _settings(advice: Advice) -> dict[str, Any]:
    if isinstance(advice, DelayAdvice):
        return {"arrival_delay": advice.arrival_delay, "buffer": advice.buffer}
    return {"due": advice.due, "settle": advice.settle} if advice.settle else {"due": advice.due}


def _schedule(advice: Advice, feed: Feed, calendar: str) -> _Schedule | None:
    """None where no simple schedule is sure to check each partition once it is due."""
    if isinstance(advice, DelayAdvice):
        day = f"business_date() - macros.timedelta(days={advice.days_back})" if advice.days_back > 1 else None
        return _Schedule("ALL", advice.run_at, {}, day)
    at, later = time.fromisoformat(advice.due.at), advice.due.business_days
    if feed.every == "month":
        options = {"rules": [f"nth_business_day({later})"], "data_interval": "previous_period"}
        return _Schedule(calendar, at, options, None) if 1 <= later <= _WORKING_DAYS_IN_ANY_MONTH else None
    if feed.every == "week":
        return None
    if later == 1:
        return _Schedule(calendar, at, {}, None)
    # A rule can select a closed day, which no count of working days leads back to.
    return None if feed.rules else _Schedule(calendar, at, {}, f"add_business_days({-later})")


def _dag(schedule: _Schedule, source: Mapping[str, str], feed: Feed) -> list[str]:
    timetable: dict[str, object] = {"hour": schedule.at.hour}
    if schedule.at.minute:
        timetable["minute"] = schedule.at.minute
    if feed.timezone != "UTC" or schedule.calendar != "ALL":
        timetable["timezone"] = feed.timezone
    keywords = [f"{name}={code}" for name, code in _as_code({**timetable, **schedule.options}).items()]
    timetable_arguments = ", ".join([_code(schedule.calendar), *keywords])
    one_line = f"schedule = CalendarTimetable({timetable_arguments})"
    if len(one_line) <= _WIDTH:
        lines = [one_line]
    else:
        lines = _call(
            "schedule = CalendarTimetable",
            _as_code({"calendar_id": schedule.calendar, **timetable, **schedule.options}),
        )

    sensor = {"task_id": '"wait_for_data"', **source}
    if schedule.day:
        lines.insert(0, _OWN_DAY.replace("EXPRESSION", schedule.day))
        sensor["day"] = "day"
    lines.append(f'with DAG("{"monthly" if feed.every == "month" else "daily"}_load", schedule=schedule):')
    return lines + [f"    {line}" for line in _call("PartitionCompletenessSensor", sensor | {"deferrable": "True"})]


def _call(function: str, arguments: Mapping[str, str]) -> list[str]:
    return [f"{function}(", *(f"    {name}={code}," for name, code in arguments.items()), ")"]


def _as_code(arguments: Mapping[str, object]) -> dict[str, str]:
    return {name: _code(value) for name, value in arguments.items()}


def _code(value: object) -> str:
    match value:
        case timedelta():
            return _timedelta_code(value)
        case date():
            return f'"{value}"'
        case Due():
            calendar_days = f", calendar_days={value.calendar_days}" if value.calendar_days else ""
            return f'Due("{value.at}", business_days={value.business_days}{calendar_days})'
    code = repr(value)
    return code if '"' in code or "\\" in code else code.replace("'", '"')


def _never_rendered(text: str) -> str:
    """Text that Airflow will render, written so that it comes out as it is."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def _imports(code: str) -> list[str]:
    lines = ["from datetime import timedelta", ""] if "=timedelta(" in code else []
    if "with DAG(" in code:
        lines.append("from airflow.sdk import DAG")
    names = [name for name in ("CalendarTimetable", "Due", "Feed", "PartitionCompletenessSensor") if f"{name}(" in code]
    one_line = f"from airflow_business_calendar import {', '.join(names)}"
    if len(one_line) <= _WIDTH:
        return [*lines, one_line, ""]
    return [*lines, "from airflow_business_calendar import (", *(f"    {name}," for name in names), ")", ""]


def _timedelta_code(duration: timedelta) -> str:
    """``timedelta(hours=1, minutes=48)``."""
    hours, rest = divmod(duration.seconds, 3600)
    amounts = {"days": duration.days, "hours": hours, "minutes": rest // 60, "seconds": rest % 60}
    return f"timedelta({', '.join(f'{unit}={amount}' for unit, amount in amounts.items() if amount) or 0})"
