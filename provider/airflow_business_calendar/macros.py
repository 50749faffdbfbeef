"""Which day a run is for. Call these with a task's context, or as ``macros.business_calendar.<name>()``."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, tzinfo
from functools import wraps
from typing import Any

from jinja2 import pass_context

from airflow_business_calendar.calendars import Calendar, as_calendar
from airflow_business_calendar.clock import Window, as_date, zone_name
from airflow_business_calendar.rules import Period, period_for
from airflow_business_calendar.timetables.calendar import calendar_timetable_in, working_calendar_of
from airflow_business_calendar.timetables.run_facts import window_without_gate


@pass_context
def business_date(context: Any = None, timezone: str | tzinfo | None = None) -> date:
    """The business date of the run.

    :param context: The task's context. Left out, it is the running task's.
    :param timezone: Under a ``CalendarTimetable``, the zone of ``conf["data_day"]``: the gate's or else the
        schedule's if left out. Under any other timetable, the zone in which the date is read, the DAG's if left out.

    >>> from airflow.sdk import task
    >>> @task
    ... def publish(**context):
    ...     print(f"Publishing the figures for {business_date(context)}")
    """
    from airflow_business_calendar.operators.day_operator import business_date_of_task  # The scheduler needs no tasks.

    return business_date_of_task(_or_current(context), timezone)


@pass_context
def data_window(context: Any = None, timezone: str | tzinfo | None = None) -> Window:
    """The time whose data the run is to handle. In a task that follows a gate, it is what the gate checked.

    :param context: The task's context. Left out, it is the running task's.
    :param timezone: The zone of the window's ``days``. Left out, it is the gate's, or with no gate the schedule's.

    >>> from airflow.sdk import task
    >>> @task
    ... def load(**context):
    ...     for day in data_window(context, "Asia/Tokyo").days:
    ...         print(f"Loading {day}")
    """
    from airflow_business_calendar.operators.gates import window_of_gates  # The plugin loads this module everywhere.

    context = _or_current(context)
    if window := window_of_gates(context):
        return replace(window, timezone=zone_name(timezone)) if timezone else window
    return window_without_gate(context, timezone)


@pass_context
def business_period(context: Any = None, timezone: str | tzinfo | None = None) -> Period:
    """The business month, from the timetable's ``base_day``, that holds the run's business date.

    :param context: The task's context. Left out, it is the running task's.
    :param timezone: As for :func:`business_date`.

    >>> from airflow.sdk import task
    >>> @task
    ... def close_the_books(**context):
    ...     month = business_period(context)
    ...     print(f"Closing {month.start} to {month.end}")
    """
    context = _or_current(context)
    timetable = calendar_timetable_in(context["dag"].timetable)
    return period_for(business_date(context, timezone), timetable.base_day if timetable else 1)


def _takes_context_first(function: Callable[..., date]) -> Callable[..., date]:
    """Jinja passes the context before a macro's own arguments. Python code may do the same, or leave it out."""

    @pass_context
    @wraps(function)
    def macro(*arguments: Any, **keywords: Any) -> date:
        if arguments and isinstance(arguments[0], Mapping):
            return function(*arguments[1:], context=arguments[0], **keywords)
        return function(*arguments, **keywords)

    return macro


@_takes_context_first
def add_business_days(
    n: int, day: date | str | None = None, calendar: str | Calendar | None = None, *, context: Any = None
) -> date:
    """The working day ``n`` working days after the run's business date, such as a settlement date.

    :param n: Negative counts back. 0 is the day itself, open or closed.
    :param day: The day to count from. Left out, it is the run's business date.
    :param calendar: A calendar or its id. Left out, it is that of the DAG's ``CalendarTimetable``.
    :param context: The task's context. Left out, it is the running task's.

    >>> add_business_days(2, "2026-09-18", "JP")
    datetime.date(2026, 9, 25)
    """
    start = business_date(context) if day is None else as_date(day, "day")
    if calendar is None:
        calendar = working_calendar_of(_or_current(context)["dag"], way_out="Give calendar=, such as 'US'.")
    return as_calendar(calendar).add_working_days(start, n)


@_takes_context_first
def previous_business_day(
    day: date | str | None = None, calendar: str | Calendar | None = None, *, context: Any = None
) -> date:
    """The last working day before the run's business date.

    :param day: The day to look back from. Left out, it is the run's business date.
    :param calendar: A calendar or its id. Left out, it is that of the DAG's ``CalendarTimetable``.
    :param context: The task's context. Left out, it is the running task's.

    >>> previous_business_day("2026-09-24", "JP")
    datetime.date(2026, 9, 18)
    """
    return add_business_days(-1, day, calendar, context=context)


def _or_current(context: Any) -> Any:
    if isinstance(context, str | tzinfo):
        raise TypeError(f"{context!r} is not a task's context. Outside a template, write timezone={context!r}.")
    if context is not None:
        return context
    from airflow.sdk import get_current_context

    return get_current_context()
