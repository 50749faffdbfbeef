"""Waits for a working day."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from airflow.sdk import BaseSensorOperator, Context, PokeReturnValue

from airflow_business_calendar.operators.day_operator import DayOperator, Days
from airflow_business_calendar.schedule.arguments import check_times
from airflow_business_calendar.schedule.times import RunTime, first_opening
from airflow_business_calendar.sensors import NO_TIMEOUT, given_timeout, safe_resume_time
from airflow_business_calendar.times_of_day import ParsedTimes, TimeOfDay, parse_times
from airflow_business_calendar.validation import as_choice
from airflow_business_calendar.version_compat import AirflowFailException, AirflowSkipException, conf


class WorkingDaySensor(DayOperator, BaseSensorOperator):
    """Waits until the first selected day on or after ``day`` has begun, and returns that date in ISO form.

    It takes ``calendar_id``, ``rules``, ``base_day``, ``timezone`` and ``day`` as :class:`DayOperator` does, and these:

    :param at: Wait for this time on that day, such as ``"09:00"`` or ``market_close()``. A ``run_at`` wins.
    :param if_closed: What to do when ``day`` itself is not selected.
    :param deferrable: Sleep in the triggerer instead of holding a worker.
    :param timeout: Left out, the wait has no limit.

    >>> with DAG("settlement", schedule="@daily"):
    ...     banks_open = WorkingDaySensor(task_id="banks_open", calendar_id="USNY & EUTA", timezone="UTC", at="09:00")
    """

    def __init__(
        self,
        *,
        at: TimeOfDay | None = None,
        if_closed: Literal["wait", "skip", "fail"] = "wait",
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        timeout: timedelta | float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(timeout=NO_TIMEOUT if timeout is None else timeout, **kwargs)
        self.at = at
        self.if_closed = as_choice(if_closed, ("wait", "skip", "fail"), "if_closed")
        self.deferrable = deferrable
        if self.calendars_in_use:
            self._checked_at(self.days_in(self.get_dag()))

    def execute(self, context: Context) -> Any:
        # Asked before the first poke, so that silent_fail cannot turn a bad date into an endless wait.
        opening = self._opening(context)
        self.log.info("The first selected day is %s; it is there at %s.", opening.day, opening.at.isoformat())
        if self.deferrable and datetime.now(UTC) < opening.at:
            from airflow.providers.standard.triggers.temporal import DateTimeTrigger

            self.defer(
                trigger=DateTimeTrigger(moment=safe_resume_time(opening.at)),
                method_name="execute_complete",
                timeout=given_timeout(self.timeout),
            )
        return super().execute(context)

    def poke(self, context: Context) -> PokeReturnValue:
        opening = self._opening(context)
        return PokeReturnValue(is_done=datetime.now(UTC) >= opening.at, xcom_value=opening.day.isoformat())

    def execute_complete(self, context: Context, event: object = None) -> Any:
        opening = self._opening(context)
        if isinstance(event, datetime) and event < opening.at:
            return self.execute(context)  # The day was closed while the task slept.
        return opening.day.isoformat()

    def _opening(self, context: Context) -> RunTime:
        selected, clock = days = self.days_in(context["dag"])
        day = self.day_in_question(context, clock)
        if self.if_closed != "wait" and day not in selected:
            skip = self.if_closed == "skip" or self.soft_fail or self.never_fail
            message = f"{day} is not selected on the calendar {selected.calendar.label}: {selected.explain(day).reason}"
            raise (AirflowSkipException if skip else AirflowFailException)(message)
        return first_opening(day, self._checked_at(days), selected, clock)

    def _checked_at(self, days: Days) -> ParsedTimes | None:
        at = None if self.at is None else parse_times([self.at], "at=")
        for times in filter(None, (at, *days.selected.rule_times)):
            check_times(times, days.clock, days.selected.calendar)
        return at
