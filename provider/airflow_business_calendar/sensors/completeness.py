"""Waits until every partition of a window has arrived."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NoReturn

from airflow.sdk import BaseSensorOperator, Context

from airflow_business_calendar.alerts import Observation
from airflow_business_calendar.clock import ZERO, to_utc
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError, Table, spec_of
from airflow_business_calendar.feeds.ledger import Finding, GateRun, GateState
from airflow_business_calendar.feeds.report import CheckOutcome
from airflow_business_calendar.feeds.run_history import RECOVERY_PREFIX
from airflow_business_calendar.feeds.wait import TABLE_INTERVAL, PollingPolicy, PollResult, WaitState
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.notifications.assets_and_metrics import (
    check_partition_keys,
    describe_outlets,
    send_metrics,
)
from airflow_business_calendar.notifications.base import observe, running_task, with_gate_settings
from airflow_business_calendar.notifications.notify import NotifierArgument, as_notifiers
from airflow_business_calendar.operators.gates import load_expects_other_data, shares_a_load
from airflow_business_calendar.operators.partition_check import BasePartitionOperator
from airflow_business_calendar.operators.run_history import GateLookups, promised_recovery_days, record_unplanned_run
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.sensors import NO_TIMEOUT, given_timeout, safe_resume_time
from airflow_business_calendar.stored.report import WAITING_XCOM_KEY, XCOM_KEY
from airflow_business_calendar.validation import as_choice, as_duration
from airflow_business_calendar.version_compat import (
    AirflowException,
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSensorTimeout,
    AirflowSkipException,
    AirflowTaskTimeout,
    conf,
)

_LONGEST_BACKOFF = timedelta(hours=1)


class MissingHoursError(AirflowFailException):
    """The deadline has passed with partitions missing. Airflow does not retry it.

    :param report: What the gate found, kept as ``report``.

    >>> report = Feed("sales", f"file://{Path.cwd()}/%Y%m%d.csv", every="day").check(day="2026-03-02")
    >>> print(MissingHoursError(report))
    0 of 1 days present for 2026-03-02 in sales; missing Mon 2026-03-02...
    """

    def __init__(self, report: CompletenessReport) -> None:
        super().__init__(report)
        self.report = report


class PartitionCompletenessSensor(BasePartitionOperator, BaseSensorOperator):
    """Succeeds as soon as every expected partition is present, and decides at the data's own deadline if not.

    Whatever the outcome, the report is pushed under the XCom key ``completeness``. In a run with
    ``conf={"accept_missing": true}``, a gap passes.
    It takes the arguments of :class:`BasePartitionOperator`, and these:

    :param on_missing: What the task does when partitions are missing at the end of its wait.
    :param notifier: One notifier or a list of them, for a gap, for its end, and for a check that cannot run.
    :param keep_waiting: How long to wait for late data after the deadline, when the alert has gone out.
    :param deferrable: Wait in the triggerer instead of holding a worker.
    :param timeout: Left out, nothing but the deadline ends the wait.
    :param poke_interval: Left out, it is a minute for files, and five minutes for a table.
    :param partition_keys: Emit one event of each outlet for each complete day, keyed by its date (Airflow 3.3).

    >>> logs = Feed("logs", "s3://logs/%Y/%m/%d/%H/", arrival_delay=timedelta(minutes=30))
    >>> with DAG("daily_etl", schedule=CalendarTimetable("ALL", hour=2)):
    ...     gate = PartitionCompletenessSensor(task_id="wait", feed=logs, deferrable=True)
    """

    holds_back = True

    def __init__(
        self,
        *,
        on_missing: Literal["fail", "skip", "continue"] = "fail",
        notifier: NotifierArgument = None,
        keep_waiting: timedelta | None = None,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        timeout: timedelta | float | None = None,
        poke_interval: timedelta | float | None = None,
        partition_keys: bool = False,
        **kwargs: Any,
    ) -> None:
        if poke_interval is None:
            is_table = isinstance(getattr(kwargs.get("feed"), "key_pattern", None), Table)
            poke_interval = TABLE_INTERVAL if is_table else 60
        super().__init__(timeout=NO_TIMEOUT if timeout is None else timeout, poke_interval=poke_interval, **kwargs)
        self.on_missing = as_choice(on_missing, ("fail", "skip", "continue"), "on_missing")
        self.notifiers = as_notifiers(notifier)
        self.keep_waiting = ZERO if keep_waiting is None else as_duration(keep_waiting, "keep_waiting")
        self.deferrable = deferrable
        check_partition_keys(partition_keys, self.outlets)
        self.partition_keys = partition_keys
        self.has_fixed_feed = not spec_of(self.feed).is_templated

    @cached_property
    def recovery_days(self) -> int | None:
        """How long recovery goes on loading what this gate owes. ``recovery_dag`` sets it, or else the monitor says.

        :meta private:
        """
        return promised_recovery_days(self)

    def lookups(self, context: Context) -> GateLookups:
        """What its notifiers can find out about the feed's other gaps and runs.

        :meta private:
        """
        return GateLookups(self, context)

    def poke(self, context: Context) -> bool:
        """Whether the window is complete now. ``execute`` plans its own polls, around the deadline."""
        return self.check(context).complete

    def execute(self, context: Context) -> dict[str, Any]:
        now = datetime.now(UTC)
        self._enter_run(context)
        first_try_at = context["ti"].get_first_reschedule_date(context) if self.reschedule else None
        with self._notifying_of_failed_check(context):
            feed, report = self._expected_report(context, now)
            policy = self._polling_policy(context, to_utc(first_try_at or now))
            wait = WaitState(feed=feed, policy=policy, report=report, next_poll=now)
            self._warn_if_cut_short(report.deadline - now)
            store = StoreHook(self.access)
            result = wait.poll(store, now, is_rescheduled=first_try_at is not None)
            if result is PollResult.WAIT and wait.latest:
                self._push(context, WAITING_XCOM_KEY, wait.latest)
            waited = first_try_at is not None
            while not self._publish(context, wait, result, waited=waited):
                self._pause(wait, store.access)
                result, waited = wait.poll(store, datetime.now(UTC)), True
            return self._finish(context, wait, result)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        with self._notifying_of_failed_check(context):
            wait, result = WaitState.from_event(event)
            # A wait of version 1 has no feed_id.
            wait.report = replace(wait.report, feed_id=wait.report.feed_id or spec_of(self._connected_feed()).identity)
            if not self._publish(context, wait, result, waited=True):
                self._defer(wait, self.access)
            return self._finish(context, wait, result)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        if next_method != "__fail__":
            return super().resume_execution(next_method, next_kwargs, context)
        if (next_kwargs or {}).get("error") == "Trigger timeout":
            self._notify_of_stop(context)
            raise AirflowTaskTimeout(f"execution_timeout={self.execution_timeout} ran out while the task was deferred")
        try:
            # The trigger crashed, and the sensors' base class would let soft_fail turn that into a skip.
            return super(BaseSensorOperator, self).resume_execution(next_method, next_kwargs, context)
        except Exception as crash:
            self._notify_of_crash(context, crash)
            raise

    def _enter_run(self, context: Context) -> None:
        """Skip in a run that recovers another gate's load, or else leave what recovery needs to know of this run."""
        dag_run = context.get("dag_run")
        recovered = (dag_run.conf or {}).get("recover") if dag_run else None
        if recovered and dag_run and dag_run.run_id.startswith(RECOVERY_PREFIX):
            tasks = context["dag"].task_dict
            if recovered in tasks and not shares_a_load(tasks[self.task_id], tasks[recovered]):
                raise AirflowSkipException(f"this run loads only what {recovered} held back")
        try:
            record_unplanned_run(self, context)
        except Exception as error:
            self.log.warning("Recovery may not learn of this run: %s", safe_text(repr(error)))

    def _polling_policy(self, context: Context, started_at: datetime) -> PollingPolicy:
        interval = timedelta(seconds=self.poke_interval)
        longest_backoff = self.max_wait or max(interval, _LONGEST_BACKOFF)
        return PollingPolicy(
            started_at=started_at,
            interval=interval,
            longest_interval=longest_backoff if self.exponential_backoff else interval,
            keep_waiting=ZERO if _accepts_missing(context) else self.keep_waiting,
            timeout=given_timeout(self.timeout),
            retries_every_error=self.silent_fail,
        )

    def _warn_if_cut_short(self, until_deadline: timedelta) -> None:
        waits_in_one_go = self.deferrable or not self.reschedule
        if self.execution_timeout and self.execution_timeout < until_deadline and waits_in_one_go:
            self.log.warning(
                "execution_timeout=%s ends before the data's deadline, so Airflow may stop this task before it can "
                "report a gap. Give it execution_timeout=None.",
                self.execution_timeout,
            )

    def _publish(self, context: Context, wait: WaitState, result: PollResult, *, waited: bool) -> bool:
        """Record and announce what a poll found, and say whether that ends the wait."""
        if result is PollResult.INCOMPLETE and _accepts_missing(context):
            wait.report = replace(wait.report, accepted=True)
        if result is not PollResult.WAIT:
            self._push(context, XCOM_KEY, wait.report)
            send_metrics(context, wait.report, waited=waited)
            wait.remind_at = self._notify(context, wait.report, self._state_after(wait.report, result))
        is_over = result not in (PollResult.WAIT, PollResult.ALERT)
        log = self.log.warning if wait.report.markers_only else self.log.info
        log("%s", wait.report if is_over else wait.status)
        return is_over

    def _state_after(self, report: CompletenessReport, result: PollResult) -> GateState:
        if result is PollResult.ALERT:
            return GateState.WAITING
        continues = self.on_missing == "continue" and result is not PollResult.TIMED_OUT
        return GateState.PASSED if report.complete or report.accepted or continues else GateState.HELD_BACK

    def _notify(self, context: Context, outcome: CheckOutcome, state: GateState) -> datetime | None:
        """Tell every notifier, and say when one of them next has something to send."""
        if not self.notifiers:
            return None
        seen, lookups = observe(context, running_task(context), outcome, state, self), self.lookups(context)
        times = [notifier.tell(context, seen, lookups) for notifier in self.notifiers]
        return min(filter(None, times), default=None)

    def _push(self, context: Context, key: str, outcome: CheckOutcome) -> None:
        """Leave an outcome in XCom, with its feed. If that fails, the wait and its alerts go on."""
        if isinstance(outcome, PartitionCheckError):
            self._name_the_feed_in(outcome)
        try:
            context["ti"].xcom_push(key, outcome.to_json())
        except Exception:
            self.log.exception("The XCom %r could not be stored", key)

    def _pause(self, wait: WaitState, access: StoreAccess) -> None:
        if self.deferrable:
            self._defer(wait, access)
        # A rescheduled task remembers nothing, so it could neither time an outage nor compare two listings.
        if self.reschedule and not wait.needs_memory:
            raise AirflowRescheduleException(safe_resume_time(wait.next_poll))
        time.sleep(wait.seconds_to_next_poll(datetime.now(UTC)))

    def _defer(self, wait: WaitState, access: StoreAccess) -> NoReturn:
        from airflow_business_calendar.triggers.completeness import CompletenessTrigger

        wait.next_poll = safe_resume_time(wait.next_poll)
        # Airflow applies execution_timeout only while a task is on a worker.
        time_left = None
        if self.execution_timeout:
            time_left = max(wait.policy.started_at + self.execution_timeout - datetime.now(UTC), timedelta(seconds=1))
        trigger = CompletenessTrigger(wait.to_json(), access.to_json())
        self.defer(trigger=trigger, method_name="execute_complete", timeout=time_left)

    def _finish(self, context: Context, wait: WaitState, result: PollResult) -> dict[str, Any]:
        report, is_soft = wait.report, self.soft_fail or self.never_fail
        if not report.expected and not load_expects_other_data(context):
            raise AirflowSkipException(f"{report.title} delivers nothing for {report.window}")
        if result is PollResult.TIMED_OUT:
            message = f"timeout={wait.policy.timeout} ran out before the deadline, {report.deadline}: {report}"
            raise (AirflowSkipException if is_soft else AirflowSensorTimeout)(message)
        if self._state_after(report, result) is GateState.PASSED:
            describe_outlets(context, self.outlets, report, partition_keys=self.partition_keys)
            return report.to_json()
        if self.on_missing == "skip" or is_soft:
            raise AirflowSkipException(str(report))
        raise MissingHoursError(report)

    @contextmanager
    def _notifying_of_failed_check(self, context: Context) -> Iterator[None]:
        try:
            yield
        except PartitionCheckError as error:
            self._publish_failed_check(context, error)
            if self.never_fail:
                raise AirflowSkipException(str(error)) from error
            raise
        except (Exception, AirflowTaskTimeout) as error:
            # Airflow's own exceptions are how a gate skips, fails or pauses once it has said what it found.
            if not isinstance(error, AirflowException):
                self._notify_of_stop(context)
            raise

    def _notify_of_stop(self, context: Context) -> None:
        """Say that the load is owed, when the last try ends with no outcome, as at its ``execution_timeout``."""
        ti, now = context["ti"], datetime.now(UTC)
        if self.notifiers and getattr(ti, "try_number", 1) > getattr(ti, "max_tries", 0):
            with suppress(PartitionCheckError):
                _, report = self._expected_report(context, now)
                run = GateRun(
                    task=running_task(context), window=report.window, state=GateState.HELD_BACK, checked_at=now
                )
                for notifier in self.notifiers:
                    notifier.tell(context, Observation(with_gate_settings(Finding(self.feed_ref(), run), self)))

    def _notify_of_crash(self, context: Context, crash: Exception) -> None:
        """Report a crashed trigger as "could not check". Neither ``soft_fail`` nor ``never_fail`` skips the task."""
        try:
            _, report = self._expected_report(context, datetime.now(UTC))
            reason = f"the trigger crashed ({crash}). The triggerer's log has the cause."
            raise PartitionCheckError(report.source, report.window, reason)
        except PartitionCheckError as error:
            self._publish_failed_check(context, error)

    def _publish_failed_check(self, context: Context, error: PartitionCheckError) -> None:
        self._push(context, XCOM_KEY, error)
        self._notify(context, error, GateState.HELD_BACK)


def _accepts_missing(context: Context) -> bool:
    """Whether whoever triggered this run accepted its gaps. A form or a template may have made text of the answer."""
    dag_run = context.get("dag_run")
    given = (dag_run.conf or {}).get("accept_missing") if dag_run else None
    answer = str(given).strip().lower()
    if answer not in ("true", "false", "none", ""):
        raise ValueError(f"the run's conf has accept_missing={given!r}. Give true or false.")
    return answer == "true"
