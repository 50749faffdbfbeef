"""Branches on whether a day is a working day."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from airflow.sdk import Context

from airflow_business_calendar.operators.day_operator import DayOperator
from airflow_business_calendar.version_compat import BaseBranchOperator


class BranchWorkingDayOperator(DayOperator, BaseBranchOperator):
    """Follows one branch on the days that a calendar and rules select, and the other on the rest.

    It takes ``calendar_id``, ``rules``, ``base_day``, ``timezone`` and ``day`` as :class:`DayOperator` does, and these:

    :param follow_task_ids_if_true: The tasks or groups to follow on a selected day.
    :param follow_task_ids_if_false: Those to follow on any other day.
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

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        use_task_logical_date: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if self.day is not None and not use_task_logical_date:
            raise ValueError("day= and use_task_logical_date=False each name the day to ask about. Keep one.")
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.use_task_logical_date = use_task_logical_date

    def choose_branch(self, context: Context) -> str | Iterable[str]:
        selected, clock = self.days_in(context["dag"])
        day = self.day_in_question(context, clock) if self.use_task_logical_date else clock.day_at(datetime.now(UTC))
        self.log.info("%s: %s", day, selected.explain(day).reason)
        return self.follow_task_ids_if_true if day in selected else self.follow_task_ids_if_false
