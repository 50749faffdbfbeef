"""Waits until every hour of a window is in S3."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from airflow.exceptions import AirflowRescheduleException
from airflow.providers.common.compat.sdk import (
    AirflowFailException,
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseSensorOperator,
    conf,
)

from airflow_business_calendar.clock import to_utc
from airflow_business_calendar.operators.partition_base import BasePartitionOperator
from airflow_business_calendar.partitions import CompletenessReport, PartitionCheckError
from airflow_business_calendar.partitions.listing import as_check_error
from airflow_business_calendar.partitions.spec import ZERO, as_choice, as_duration
from airflow_business_calendar.partitions.watch import Patience, Verdict, Watch
from airflow_business_calendar.sensors.waits import NO_TIMEOUT, given_timeout, safe_return

if TYPE_CHECKING:
    from collections.abc import Sequence

    from airflow.sdk import Context

    from airflow_business_calendar.notifications.slack import MissingHoursSlackNotifier

XCOM_KEY = "completeness"

_LONGEST_BACKOFF = timedelta(hours=1)


class MissingHoursError(AirflowFailException):
    """The deadline has passed with hours missing. Airflow does not retry it."""

    def __init__(self, report: CompletenessReport) -> None:
        super().__init__(report)
        self.report = report


class PartitionCompletenessSensor(BasePartitionOperator, BaseSensorOperator):
    """Succeeds as soon as every expected hour is present, and decides at the data's own deadline if they are not.

    Whatever the outcome, the report is pushed under the XCom key ``completeness``.
    It takes the arguments of :class:`BasePartitionOperator`, and these:

    :param on_missing: What the task does when hours are missing at the end of its wait.
    :param notifier: One notifier or a list of them, to be told of a gap, of its end, and of a check that cannot run.
    :param keep_waiting: How long to wait for late data after the deadline, when the notifier has been told.
    :param deferrable: Wait in the triggerer instead of holding a worker.
    :param timeout: Left out, nothing but the deadline ends the wait.
    """

    def __init__(
        self,
        *,
        on_missing: Literal["fail", "skip", "continue"] = "fail",
        notifier: MissingHoursSlackNotifier | Sequence[MissingHoursSlackNotifier] | None = None,
        keep_waiting: timedelta | None = None,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        timeout: timedelta | float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(timeout=NO_TIMEOUT if timeout is None else timeout, **kwargs)
        self.on_missing = as_choice(on_missing, ("fail", "skip", "continue"), "on_missing")
        self.notifiers = _as_notifiers(notifier)
        self.keep_waiting = ZERO if keep_waiting is None else as_duration(keep_waiting, "keep_waiting")
        self.deferrable = deferrable

    def poke(self, context: Context) -> bool:
        """Whether the window is complete now. ``execute`` plans its own looks, around the deadline."""
        return self._check_once(context, datetime.now(UTC)).complete

    def execute(self, context: Context) -> dict[str, Any]:
        now = datetime.now(UTC)
        first_try_at = context["ti"].get_first_reschedule_date(context) if self.reschedule else None
        with self._telling_of_failed_check(context):
            spec, report = self._question(context, now)
            watch = Watch(spec=spec, patience=self._patience(to_utc(first_try_at or now)), report=report, next_look=now)
            self._warn_if_cut_short(report.deadline - now)
            connect = self._connector()
            verdict = watch.look(connect, now, last_hour_first=first_try_at is not None)
            while not self._is_over(context, watch, verdict):
                self._pause(watch)
                verdict = watch.look(connect, datetime.now(UTC))
            return self._finish(watch, verdict)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        with self._telling_of_failed_check(context):
            if "error" in event:
                raise PartitionCheckError.from_json(event)
            watch, verdict = Watch.from_json(event["watch"]), Verdict(event["verdict"])
            if not self._is_over(context, watch, verdict):
                self._defer(watch)
            return self._finish(watch, verdict)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        if next_method != "__fail__":
            return super().resume_execution(next_method, next_kwargs, context)
        # The trigger crashed, and the base class would let soft_fail turn that into a skip.
        with self._telling_of_failed_check(context):
            _, report = self._question(context, datetime.now(UTC))
            with as_check_error(report.source, report.window):
                return super(BaseSensorOperator, self).resume_execution(next_method, next_kwargs, context)

    def _patience(self, started_at: datetime) -> Patience:
        interval = timedelta(seconds=self.poke_interval)
        return Patience(
            started_at=started_at,
            interval=interval,
            longest_interval=(self.max_wait or max(interval, _LONGEST_BACKOFF))
            if self.exponential_backoff
            else interval,
            keep_waiting=self.keep_waiting,
            timeout=given_timeout(self.timeout),
            retries_every_error=self.silent_fail,
        )

    def _warn_if_cut_short(self, until_deadline: timedelta) -> None:
        if self.execution_timeout and self.execution_timeout < until_deadline and not self.reschedule:
            self.log.warning(
                "execution_timeout=%s ends before the data's deadline, so Airflow may stop this task before it can "
                "report a gap. Give it execution_timeout=None.",
                self.execution_timeout,
            )

    def _is_over(self, context: Context, watch: Watch, verdict: Verdict) -> bool:
        """Publish what a look found, and say whether that ends the wait."""
        if verdict is not Verdict.WAIT:
            context["ti"].xcom_push(XCOM_KEY, watch.report.to_json())
            if False in [notifier.on_report(context, watch.report) for notifier in self.notifiers]:
                watch.alerted = None  # So the next look tells them again.
        is_over = verdict not in (Verdict.WAIT, Verdict.ALERT)
        self.log.info("%s", watch.report if is_over else watch.status)
        return is_over

    def _pause(self, watch: Watch) -> None:
        if self.deferrable:
            self._defer(watch)
        # A rescheduled task remembers nothing, so it could not tell a short outage from a lasting one.
        if self.reschedule and not watch.is_timing_an_outage:
            raise AirflowRescheduleException(safe_return(watch.next_look))
        time.sleep(watch.seconds_to_next_look(datetime.now(UTC)))

    def _defer(self, watch: Watch) -> NoReturn:
        from airflow_business_calendar.triggers.completeness import CompletenessTrigger

        watch.next_look = safe_return(watch.next_look)
        self.defer(trigger=CompletenessTrigger(watch.to_json(), asdict(self._access)), method_name="execute_complete")

    def _finish(self, watch: Watch, verdict: Verdict) -> dict[str, Any]:
        report, is_soft = watch.report, self.soft_fail or self.never_fail
        if not report.expected:
            raise AirflowSkipException(f"the source delivers no hour of {report.window}")
        if verdict is Verdict.TIMED_OUT:
            message = f"timeout={watch.patience.timeout} ran out before the deadline, {report.deadline}: {report}"
            raise (AirflowSkipException if is_soft else AirflowSensorTimeout)(message)
        if report.complete or self.on_missing == "continue":
            return report.to_json()
        if self.on_missing == "skip" or is_soft:
            raise AirflowSkipException(str(report))
        raise MissingHoursError(report)

    @contextmanager
    def _telling_of_failed_check(self, context: Context) -> Iterator[None]:
        try:
            yield
        except PartitionCheckError as error:
            context["ti"].xcom_push(XCOM_KEY, error.to_json() | {"checked_at": datetime.now(UTC).isoformat()})
            for notifier in self.notifiers:
                notifier.on_check_error(context, error)
            if self.never_fail:
                raise AirflowSkipException(str(error)) from error
            raise


def _as_notifiers(notifier: Any) -> list[MissingHoursSlackNotifier]:
    notifiers = [] if notifier is None else list(notifier) if isinstance(notifier, list | tuple) else [notifier]
    for item in notifiers:
        if isinstance(item, type) or not (hasattr(item, "on_report") and hasattr(item, "on_check_error")):
            raise ValueError(
                f"notifier is {item!r}, which cannot be told a report. Give a MissingHoursSlackNotifier(...), "
                "or pass any other notifier as on_failure_callback=."
            )
    return notifiers
