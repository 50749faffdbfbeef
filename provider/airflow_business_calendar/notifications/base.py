"""What every notifier of a gate does, whichever channel it delivers to."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from airflow.sdk import BaseNotifier

from airflow_business_calendar.alerts import Alerter, Channel, Observation, TaskRef
from airflow_business_calendar.clock import get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.notifications.outcomes import Outcome, backfill_of, callback_outcomes, running_task
from airflow_business_calendar.notifications.variables import AirflowVariables, sweep_version_1_records

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_business_calendar.alerts.version_1 import Version1Records


class GateNotifier(BaseNotifier):
    """Keeps a channel up to date with a feed's incidents. A subclass says which channel."""

    # template_fields stays empty: Airflow renders those in place, and one instance may serve many tasks.

    display_timezone: str | None = None

    def on_report(self, context: Context, report: CompletenessReport) -> bool:
        """Alert, edit, give the all-clear or stay quiet, as the running task's report calls for.

        The sensor calls it. It never raises; False means that something is still unsent.

        :param context: The running task's context.
        :param report: What the task found.

        >>> def check_exports(**context):
        ...     report = check_partitions("s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_report(context, report)
        """
        with self._logging_failure():
            return self._notify(context, running_task(context), report)
        return False

    def on_check_error(self, context: Context, error: PartitionCheckError) -> None:
        """Say, once, that the running task could not check. The sensor calls it. It never raises.

        :param context: The running task's context.
        :param error: Why it could not.

        >>> def check_exports(**context):
        ...     try:
        ...         check_partitions("s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     except PartitionCheckError as error:
        ...         MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_check_error(context, error)
        """
        with self._logging_failure():
            self._notify(context, running_task(context), error)

    def notify(self, context: Context) -> None:
        """Act as a task's or a DAG's callback. It never raises.

        :param context: The callback's context.

        >>> hook = MissingHoursSlackNotifier(slack_webhook_conn_id="hook")
        >>> dag = DAG("etl", on_failure_callback=hook, on_success_callback=hook)
        """
        with self._logging_failure():
            for task, outcome in callback_outcomes(context):
                with self._logging_failure():
                    self._notify(context, task, outcome)

    @abstractmethod
    def _channel(self, context: Context) -> Channel: ...

    def _version_1_records(self, context: Context, seen: Observation) -> Version1Records | None:  # noqa: ARG002
        return None

    def _notify(self, context: Context, task: TaskRef, outcome: Outcome) -> bool:
        channel, now = self._channel(context), datetime.now(UTC)
        if isinstance(outcome, PartitionCheckError):
            seen = Observation.of_error(task, outcome, now)
        else:
            seen = Observation.of_report(task, outcome)
            seen = replace(seen, report=outcome.to_json() if channel.wants_report else None)
        if seen.is_bad_news:
            seen = replace(seen, backfill=backfill_of(context, task))
        if old_records := self._version_1_records(context, seen):
            seen = replace(seen, inherited=old_records.incidents())

        zone = get_zone(self.display_timezone) if self.display_timezone else None
        is_sent = Alerter(variables=AirflowVariables(), channel=channel, now=now, display_zone=zone).notify(seen)

        if old_records and is_sent:
            old_records.delete()
            if seen.is_bad_news:
                sweep_version_1_records()
        return is_sent

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.log.exception("%r failed", self)
