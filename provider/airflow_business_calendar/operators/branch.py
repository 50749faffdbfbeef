"""Branches on whether a day is a working day."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from airflow.sdk import Context

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.operators.day_arguments import DayArguments, check_literal_day
from airflow_business_calendar.version_compat import BaseBranchOperator


class BranchWorkingDayOperator(BaseBranchOperator):
    """Follows one branch on the days that a calendar and rules select, and the other on the rest.

    :param follow_task_ids_if_true: The tasks or groups to follow on a selected day.
    :param follow_task_ids_if_false: Those to follow on any other day.
    :param calendar_id: A calendar or its id. Left out, it is that of the DAG's ``CalendarTimetable``.
    :param rules: Preset names or rules, which may be written as text. Left out, every working day is selected.
    :param base_day: The day on which a business month opens: 1, or the DAG's when the calendar is the DAG's.
    :param timezone: Where the day begins. Left out, it is the calendar's zone, or the DAG timetable's.
    :param day: The date to ask about (templated). Left out or empty, it is the run's business date.
    :param use_task_logical_date: False asks about today instead of the run's business date, so a late run or a
        backfill can then take another branch than the original run.

    >>> with DAG("ledger", schedule=CalendarTimetable("GBLO", hour=18)):
    ...     is_month_end = BranchWorkingDayOperator(
    ...         task_id="is_month_end",
    ...         rules=["last_business_day_of_month"],
    ...         follow_task_ids_if_true="close_the_books",
    ...         follow_task_ids_if_false="post_the_day",
    ...     )
    """

    template_fields: Sequence[str] = ("day",)

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        calendar_id: str | Calendar | None = None,
        rules: Iterable[Any] | None = None,
        base_day: int | None = None,
        timezone: str | tzinfo | None = None,
        day: date | str | None = None,
        use_task_logical_date: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if day is not None and not use_task_logical_date:
            raise ValueError("day= and use_task_logical_date=False each name the day to ask about. Keep one.")
        check_literal_day(day)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.day = day
        self.use_task_logical_date = use_task_logical_date
        self.day_arguments = DayArguments(calendar_id, rules, base_day, timezone)
        if days := self.day_arguments.checked(self.get_dag()):
            self.calendars_in_use = days.selected.calendars

    def choose_branch(self, context: Context) -> str | Iterable[str]:
        selected, clock = self.day_arguments.resolve(context["dag"])
        if self.use_task_logical_date:
            day = self.day_arguments.day_in_question(self.day, context, clock)
        else:
            day = clock.day_at(datetime.now(UTC))
        self.log.info("%s: %s", day, selected.explain(day).reason)
        return self.follow_task_ids_if_true if day in selected else self.follow_task_ids_if_false
