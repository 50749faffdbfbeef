"""What ``WorkingDaySensor`` and ``BranchWorkingDayOperator`` share: a day, and the calendar to look it up in."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Any, NamedTuple

from airflow.sdk import BaseOperator

from airflow_business_calendar.calendars import Calendar, as_calendar
from airflow_business_calendar.clock import as_date, zone_name
from airflow_business_calendar.rules import SelectedDays, select_days
from airflow_business_calendar.rules.builders import build_rules
from airflow_business_calendar.schedule.arguments import resolve_zone
from airflow_business_calendar.schedule.stops import data_end_warning
from airflow_business_calendar.schedule.times import BusinessClock
from airflow_business_calendar.timetables.calendar import calendar_timetable_in, timetable_of
from airflow_business_calendar.timetables.run_facts import business_date_in_context, cadence_of, run_in


class Days(NamedTuple):
    selected: SelectedDays
    clock: BusinessClock


class DayOperator(BaseOperator):
    """A task that asks a calendar about one day.

    Without a calendar of its own it takes the DAG's, with its zone, roll-over and base day but not its rules.

    :param calendar_id: A calendar or its id. Left out, it is that of the DAG's ``CalendarTimetable``.
    :param rules: Preset names or rules, which may be written as text. Left out, every working day is selected.
    :param base_day: The day on which a business month opens: 1, or the DAG's when the calendar is the DAG's.
    :param timezone: Where the day begins. Left out, it is the calendar's zone, or the DAG timetable's.
    :param day: The date to ask about (templated). Left out or empty, it is the run's business date.
    """

    template_fields: Sequence[str] = ("day",)
    calendars_in_use: tuple[Calendar, ...] = ()  # Empty until ``check_days`` has run.

    def __init__(
        self,
        *,
        calendar_id: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int | None = None,
        timezone: str | tzinfo | None = None,
        day: date | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(day, date | int) or (isinstance(day, str) and day.strip() and "{" not in day):
            as_date(day, "day")  # Only a template or another task's output has to wait for the run.
        self.day = day
        self._calendar = None if calendar_id is None else as_calendar(calendar_id)
        self._rules = None if rules is None else build_rules(rules)
        self._base_day = base_day
        self._timezone = None if timezone is None else zone_name(timezone)
        if self._calendar is not None or self.get_dag() is not None:
            self.check_days(self.get_dag())

    def check_days(self, dag: Any) -> None:
        """Refuse rules that would lose a day, and warn of a calendar that ends soon."""
        days = self.days_in(dag)
        days.selected.validate()
        self.calendars_in_use = days.selected.calendars
        today = days.clock.day_at(datetime.now(UTC))
        # The timetable warns of its own calendar.
        calendars = days.selected.calendars if self._calendar is not None else days.selected.calendars[1:]
        if warning := data_end_warning(calendars, today, "this task fails on later days"):
            warnings.warn(warning, stacklevel=2)

    def days_in(self, dag: Any) -> Days:
        if self._calendar is not None:
            calendar, base_day, clock = self._calendar, 1, BusinessClock(resolve_zone(self._timezone, self._calendar))
        else:
            timetable = timetable_of(dag, way_out="Give the task a calendar_id, such as 'US'.")
            calendar, base_day = timetable.calendar, timetable.base_day
            clock = BusinessClock(self._timezone or timetable.timezone, timetable.schedule.clock.roll_over)
        return Days(select_days(calendar, self._rules, base_day if self._base_day is None else self._base_day), clock)

    def day_in_question(self, context: Any, clock: BusinessClock) -> date:
        """The rendered ``day`` or, if that is empty, the run's business date."""
        if self.day is not None and str(self.day).strip():
            return as_date(self.day, "day")
        in_dag, here = (business_date_of_task(context, zone) for zone in (None, clock.timezone))
        if calendar_timetable_in(context["dag"].timetable) or here == in_dag:
            return in_dag
        if self._timezone:
            return here
        raise ValueError(
            f"this run is on {in_dag} in the DAG's zone, but on {here} in {clock.timezone}, the calendar's. Say which "
            f"day is meant. For {in_dag}, give the task day='{{{{ macros.business_calendar.business_date() }}}}'. "
            f"For {here}, give it timezone={clock.timezone!r}."
        )


def check_late_tasks(dag: Any) -> None:
    """Check the tasks that were made with no DAG to take a calendar from, and joined this one later."""
    for task in dag.tasks:
        if isinstance(task, DayOperator) and not task.calendars_in_use:
            task.check_days(dag)


def business_date_of_task(context: Any, timezone: str | tzinfo | None) -> date:
    """The run's business date. If ``conf`` names a window, it is the date of the run that would have loaded that."""
    dag, feed = context["dag"], None
    if context.get("task") and calendar_timetable_in(dag.timetable) and (run := run_in(context)).conf_window("UTC"):
        from airflow_business_calendar.operators.gates import deciding_feed, gates_before  # They load the feeds.

        feed = deciding_feed(gates_before(dag.get_task(context["task"].task_id)), cadence_of(dag), run.instant)
    return business_date_in_context(context, timezone, feed)
