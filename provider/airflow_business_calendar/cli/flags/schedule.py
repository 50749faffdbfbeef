"""From the flags of ``preview`` and ``explain`` to a plan."""

from __future__ import annotations

import re
import warnings
from argparse import ArgumentTypeError, Namespace
from datetime import timedelta
from typing import Any

from airflow_business_calendar.calendars import NO_CALENDAR
from airflow_business_calendar.cli.flags import values
from airflow_business_calendar.cli.flags.expressions import as_code, calendar_code, evaluate, is_expression
from airflow_business_calendar.cli.plans.plan import CalendarPlan, DagDetails, Plan
from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.schedule import Schedule, build_schedule, market_close, market_open
from airflow_business_calendar.schedule.checks import check_schedule, schedule_warnings

_CALENDAR_OPTIONS = ("weekend", "categories", "beyond_data")
_PLAIN = ("hour", "minute", "timezone", "base_day", "run_on", "base_time", "cron", "every", "anchor", "data_interval")
_ALL = ("calendar", *_CALENDAR_OPTIONS, "exclude_dates", "include_dates", "rules", "at", *_PLAIN)

_MARKET_TIME = re.compile(r"(open|close)(?:([+-])(.*))?")


def plan_from(args: Namespace, terminal: Terminal) -> Plan:
    """The plan of the DAG file, or else of the flags, with the warnings that parsing such a DAG would give."""
    plan = _plan_in_file(args) if args.file else CalendarPlan(_schedule(args), DagDetails(args.dag_id))
    if isinstance(plan, CalendarPlan):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            check_schedule(plan.schedule, args.now)
        messages = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
        for message in [*messages, *schedule_warnings(plan.schedule, args.now)]:
            terminal.complain("warning", message)
    return plan


def _plan_in_file(args: Namespace) -> Plan:
    if given := [name for name in _ALL if getattr(args, name) is not None]:
        flag = "--" + given[0].replace("_", "-")
        raise ValueError(f"{str(args.file)!r} is taken as a DAG file, so {flag} would have no effect. Give only one.")
    from airflow_business_calendar.cli.plans.dag_files import one_dag, plan_of

    return plan_of(one_dag(args.file, args.dag_id, verbose=args.verbose), args.now)


def _schedule(args: Namespace) -> Schedule:
    arguments = {name: value for name in _PLAIN if (value := getattr(args, name)) is not None}
    options = {name: getattr(args, name) for name in _CALENDAR_OPTIONS}
    if args.calendar is not None or any(value is not None for value in options.values()):
        arguments["calendar_id"] = evaluate(
            calendar_code(NO_CALENDAR if args.calendar is None else args.calendar, **options)
        )
    return build_schedule(
        exclude_dates=_items(args.exclude_dates),
        include_dates=_items(args.include_dates),
        rules=args.rules and [evaluate(as_code(text)) for text in args.rules],
        at=args.at and [_time_of_day(item) for item in _items(args.at)],
        **arguments,
    )


def _items(texts: list[str] | None) -> list[Any]:
    """The values of a repeated flag, each a list with commas or an expression."""
    found = [evaluate(as_code(text)) if is_expression(text) else values.words(text) for text in texts or ()]
    return [item for each in found for item in (each if isinstance(each, list) else [each])]


def _time_of_day(item: Any) -> Any:
    """``close+15m`` as a market time. Anything else is left to the schedule."""
    if not isinstance(item, str) or not (match := _MARKET_TIME.fullmatch(item.lower())):
        return item
    event, sign, amount = match.groups()
    try:
        offset = values.duration(amount) if sign else timedelta()
    except ArgumentTypeError as error:
        raise ValueError(f"--at {item}: {error}") from None
    return (market_open if event == "open" else market_close)(-offset if sign == "-" else offset)
