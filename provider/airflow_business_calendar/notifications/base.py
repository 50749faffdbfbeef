"""What every notifier does, whatever its channel: learn from a context what gates have found, and pass that on."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier

from airflow_business_calendar.airflow_internals.names import XCom
from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables, make_thread_safe
from airflow_business_calendar.alerts import Alerter, Channel, DeliveryError, Lookups, Observation
from airflow_business_calendar.alerts.decision import PingPolicy
from airflow_business_calendar.alerts.wording import Style, notice_event
from airflow_business_calendar.clock import get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.ledger import Finding, GateRun, GateState, TaskRef
from airflow_business_calendar.feeds.report import CheckOutcome, outcome_from_json
from airflow_business_calendar.feeds.run_history import is_gate
from airflow_business_calendar.stored import incidents as stored
from airflow_business_calendar.stored.report import XCOM_KEY
from airflow_business_calendar.validation import as_duration
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS, conf

if TYPE_CHECKING:
    from airflow.sdk import Context

REMIND_EVERY = timedelta(hours=24)

_SHORTEST_REMINDER = timedelta(minutes=1)
_CLOCK_SKEW = timedelta(minutes=1)

log = logging.getLogger(__name__)


class GateNotifier(BaseNotifier):
    """Keeps a channel up to date with a feed's incidents. A subclass says which channel."""

    # template_fields stays empty: Airflow renders those in place, and one instance may serve many tasks.

    display_timezone: str | None = None

    def __init__(self, remind_every: timedelta | None, after: timedelta | None) -> None:
        super().__init__()
        self.remind_every = None if remind_every is None else as_duration(remind_every, "remind_every")
        self.after = timedelta(0) if after is None else as_duration(after, "after")
        if self.remind_every is not None and self.remind_every < _SHORTEST_REMINDER:
            raise ValueError(f"remind_every is {remind_every!r}. Give a minute or more, or None for no reminders.")

    def on_report(self, context: Context, report: CompletenessReport) -> bool:
        """Alert, edit, give the all-clear or stay quiet, as the running task's report calls for.

        It never raises; False means that something is still unsent.

        :param context: The running task's context.
        :param report: What the task found.

        >>> def check_exports(**context):
        ...     report = check_partitions(s3_client, "s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_report(context, report)
        """
        with self._logging_failure():
            next_at = self.tell(context, observe(context, running_task(context), report, None, context.get("task")))
            return next_at is None or next_at > datetime.now(UTC)
        return False

    def on_check_error(self, context: Context, error: PartitionCheckError) -> None:
        """Say, once, that the running task could not check. It never raises.

        :param context: The running task's context.
        :param error: Why it could not.

        >>> def check_exports(**context):
        ...     try:
        ...         check_partitions(s3_client, "s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     except PartitionCheckError as error:
        ...         MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_check_error(context, error)
        """
        with self._logging_failure():
            self.tell(context, observe(context, running_task(context), error, None, context.get("task")))

    def notify(self, context: Context) -> None:
        """Act as a task's or a DAG's callback. It never raises.

        :param context: The callback's context.

        >>> hook = MissingHoursSlackNotifier(slack_webhook_conn_id="hook")
        >>> dag = DAG("etl", on_failure_callback=hook, on_success_callback=hook)
        """
        with self._logging_failure():
            for seen, lookups in _callback_observations(context):
                self.tell(context, seen, lookups)

    def tell(self, context: Context, seen: Observation, lookups: Lookups | None = None) -> datetime | None:
        """Send what an observation makes due, and say when there will next be something to send. It never raises.

        :meta private:
        """
        now = datetime.now(UTC)
        with self._logging_failure():
            make_thread_safe()
            alerter = Alerter(
                variables=AirflowVariables(),
                channel=self._channel(context),
                policy=PingPolicy(after=self.after, remind_every=self.remind_every),
                style=self._style(),
                team=getattr(context.get("dag_run"), "team_name", None),
            )
            earlier = []
            with self._logging_failure():
                earlier = self._earlier_records(context, alerter.channel, seen)
            return alerter.notify(seen, now, lookups=lookups, earlier=earlier)
        return now

    def announcers(self, context: Context) -> dict[str, Callable[[str, Mapping[str, str], str], bool]]:
        """A function for each recipient that sends it a message outside any incident, and says whether that worked.

        Each is under a name that is the same for all notifiers that reach those people.

        :meta private:
        """
        with self._logging_failure():
            channel = self._channel(context)
            return {
                stored.digest(channel.destination, recipient): partial(self._announce, channel, recipient)
                for recipient in channel.subscribers(failed_check=False)
            }
        return {}

    def _announce(self, channel: Channel, recipient: str, title: str, details: Mapping[str, str], advice: str) -> bool:
        try:
            channel.deliver(notice_event(title, details, advice, self._style()), recipient)
        except DeliveryError as error:
            self.log.error("%r could not deliver a message: %s", self, error.reason)
            return error.unconfirmed
        return True

    def _style(self) -> Style:
        base_url = conf.get("api", "base_url", fallback=None) or Style.base_url
        return Style(base_url, get_zone(self.display_timezone or "UTC"))

    @abstractmethod
    def _channel(self, context: Context) -> Channel: ...

    def _earlier_records(self, context: Context, channel: Channel, seen: Observation) -> list[stored.EarlierRecord]:
        """What earlier releases stored about the observation's source."""
        task, is_rerun = seen.finding.run.task, getattr(context.get("ti"), "try_number", 1) > 1
        rerun = [*task.gate, task.run_id] if task and is_rerun else None
        return stored.find_version_2(AirflowVariables().get, channel.destination, seen.finding.feed.source, rerun)

    def _timing(self) -> list[str]:
        """The arguments for ``repr`` that say when it pings."""
        given = {"remind_every": self.remind_every != REMIND_EVERY, "after": bool(self.after)}
        return [f"{name}={getattr(self, name)!r}" for name in given if given[name]]

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.log.exception("%r failed", self)


def running_task(context: Mapping[str, Any]) -> TaskRef:
    ti = context["ti"]
    return TaskRef(ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index)


def observe(
    context: Mapping[str, Any], task: TaskRef, outcome: CheckOutcome, state: GateState | None, gate: Any
) -> Observation:
    """What a task's outcome means for alerts. ``gate`` is its operator, which knows of its feed and its recovery."""
    if isinstance(outcome, CompletenessReport) and not outcome.feed_id:
        # A report from outside a gate has no feed id, so make one from what it says of its feed.
        identity = stored.digest(outcome.source, outcome.marker, outcome.allow_missing, outcome.window.timezone)
        outcome = replace(outcome, feed_id=identity)
    is_backfill = getattr(context.get("dag_run"), "run_type", None) == "backfill"
    finding = Finding.of(outcome, task, state, now=datetime.now(UTC))
    seen = Observation.of(outcome, with_gate_settings(finding, gate), backfill=task.dag_id if is_backfill else None)
    return replace(seen, with_recovery=partial(with_recovery_of, {(task.dag_id, task.task_id): gate}))


def with_gate_settings(finding: Finding, gate: Any) -> Finding:
    """The finding with its gate's recovery time and ``has_fixed_feed``. An unexpanded mapped operator has neither."""
    run = finding.run
    is_fixed = getattr(gate, "has_fixed_feed", False) and bool(run.task and run.task.map_index < 0)
    return replace(finding, run=replace(_with_recovery(run, gate), has_fixed_feed=is_fixed))


def with_recovery_of(gates: Mapping[tuple[str, str], Any], run: GateRun) -> GateRun:
    """The run with the recovery that its gate has now, if that is among ``gates``, by DAG id and task id."""
    gate = gates.get(run.task[:2]) if run.task else None
    return run if gate is None else _with_recovery(run, gate)


def _with_recovery(run: GateRun, gate: Any) -> GateRun:
    days = None if run.state is GateState.PASSED else getattr(gate, "recovery_days", None)
    return replace(run, recovered_until=run.window.end + timedelta(days) if run.window and days else None)


def _callback_observations(context: Mapping[str, Any]) -> Iterator[tuple[Observation, Lookups | None]]:
    """What the task that called back has found, or each gate in the DAG that did."""

    def ended(task: TaskRef, outcome: CheckOutcome, gate: Any) -> Observation:
        on_missing = getattr(gate, "partial_kwargs", vars(gate)).get("on_missing")
        has_passed = isinstance(outcome, CompletenessReport) and (
            outcome.complete or outcome.accepted or (on_missing == "continue" and not outcome.pending)
        )
        return observe(context, task, outcome, GateState.PASSED if has_passed else GateState.HELD_BACK, gate)

    # Only a DAG's callback has a reason. Its "ti", if any, is just the run's last task.
    if "reason" in context:
        for task, outcome in _dag_outcomes(context["dag"], context["run_id"], context.get("dag_run")):
            yield ended(task, outcome, context["dag"].get_task(task.task_id)), None
    elif own := _raised(context.get("exception")) or _pushed(context):
        gate = context["task"]
        yield ended(running_task(context), own, gate), gate.lookups(context) if hasattr(gate, "lookups") else None


def _raised(error: object) -> CheckOutcome | None:
    outcome = getattr(error, "report", error)
    return outcome if isinstance(outcome, CheckOutcome) else None


def _pushed(context: Mapping[str, Any]) -> CheckOutcome | None:
    ti = context["ti"]
    if not is_gate(context["task"]):
        return None
    # The DAG processor calls back for a task that was killed, and on Airflow 3.0 reading an XCom there hangs.
    if not (AIRFLOW_V_3_1_PLUS or context.get("exception") or ti.state in ("success", "skipped")):
        return None
    pushed = ti.xcom_pull(task_ids=ti.task_id, key=XCOM_KEY, map_indexes=ti.map_index)
    return outcome_from_json(pushed) if pushed else None


def _dag_outcomes(dag: Any, run_id: str, dag_run: Any) -> Iterator[tuple[TaskRef, CheckOutcome]]:
    if not AIRFLOW_V_3_1_PLUS:
        log.warning(
            "No alert is sent: a DAG's callback cannot read XComs before Airflow 3.1. "
            "Give the notifier to the sensor as notifier= instead."
        )
        return
    # Clearing a finished run starts it anew. What its other gates had found was sent then, and may be over by now.
    restarted_at = dag_run and dag_run.clear_number and dag_run.start_date
    for task in filter(is_gate, dag.tasks):
        for map_index, pushed in _pushed_reports(task, run_id):
            try:
                outcome = outcome_from_json(pushed)
            except Exception:
                log.exception("A gate's report cannot be read, so no alert is sent about it")
                continue
            if not (restarted_at and (outcome.checked_at or restarted_at) < restarted_at - _CLOCK_SKEW):
                yield TaskRef(dag.dag_id, task.task_id, run_id, map_index), outcome


def _pushed_reports(task: Any, run_id: str) -> Iterator[tuple[int, Any]]:
    """Each map index of the task that left a report, with that report. An unmapped task has index -1."""
    where = {"key": XCOM_KEY, "dag_id": task.dag_id, "task_id": task.task_id, "run_id": run_id}
    # get_all says how many there are, but not which index each belongs to.
    count = len(XCom.get_all(**where) or ())
    indexes = range(-1, conf.getint("core", "max_map_length", fallback=1024))
    return islice(((index, pushed) for index in indexes if (pushed := XCom.get_one(**where, map_index=index))), count)
