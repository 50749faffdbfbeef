"""Which day a run is for. Call these with a task's context, or as ``macros.business_calendar.<name>()``."""

from __future__ import annotations

from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from jinja2 import pass_context

from airflow_business_calendar.rules import period_for
from airflow_business_calendar.schedule import which_day
from airflow_business_calendar.timetables.calendar import calendar_timetable_in
from airflow_business_calendar.timetables.run_facts import run_in, with_inferred_interval

if TYPE_CHECKING:
    from datetime import date

    from airflow_business_calendar.clock import Window
    from airflow_business_calendar.rules import Period


@pass_context
def business_date(context: Any = None, timezone: str | tzinfo | None = None) -> date:
    """The business date of the run.

    :param context: The task's context. Left out, it is the running task's.
    :param timezone: Under a ``CalendarTimetable``, the zone of ``conf["data_day"]``, UTC if left out.
        Under any other timetable, the zone in which the date is read, the DAG's if left out.
    """
    context = _or_current(context)
    run, dag = run_in(context), context["dag"]
    if timetable := calendar_timetable_in(dag.timetable):
        return which_day.business_date_of(run, timetable.schedule, timezone or "UTC")
    return which_day.plain_business_date(with_inferred_interval(run, dag.timetable), timezone or dag.timezone)


@pass_context
def data_window(context: Any = None, timezone: str | tzinfo = "UTC") -> Window:
    """The time whose data the run is to handle. ``timezone`` says where its days begin."""
    context = _or_current(context)
    run, dag = run_in(context), context["dag"]
    if timetable := calendar_timetable_in(dag.timetable):
        return which_day.window_of(run, timetable.schedule, timezone)
    return which_day.plain_window(with_inferred_interval(run, dag.timetable), timezone)


@pass_context
def business_period(context: Any = None, timezone: str | tzinfo | None = None) -> Period:
    """The business month, from the timetable's ``base_day``, that holds the run's business date."""
    context = _or_current(context)
    timetable = calendar_timetable_in(context["dag"].timetable)
    return period_for(business_date(context, timezone), timetable.base_day if timetable else 1)


def _or_current(context: Any) -> Any:
    if isinstance(context, str | tzinfo):
        raise TypeError(f"{context!r} is not a task's context. Outside a template, write timezone={context!r}.")
    if context is not None:
        return context
    from airflow.sdk import get_current_context

    return get_current_context()
