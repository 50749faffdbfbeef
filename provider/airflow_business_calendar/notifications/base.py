"""What every notifier of a gate does, whichever channel it delivers to."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseNotifier

from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables, make_thread_safe
from airflow_business_calendar.alerts import Alerter, Channel, DeliveryError, Incident, Lookups, Observation
from airflow_business_calendar.alerts.decision import PingPolicy
from airflow_business_calendar.alerts.incident import Incidents
from airflow_business_calendar.alerts.wording import Style, notice_event
from airflow_business_calendar.clock import get_zone
from airflow_business_calendar.feeds import CompletenessReport, PartitionCheckError
from airflow_business_calendar.feeds.options import as_duration
from airflow_business_calendar.notifications.observations import callback_observations, observe, running_task
from airflow_business_calendar.stored import incidents as stored
from airflow_business_calendar.version_compat import conf

if TYPE_CHECKING:
    from airflow.sdk import Context

REMIND_EVERY = timedelta(hours=24)

_SHORTEST_REMINDER = timedelta(minutes=1)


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
        ...     report = check_partitions("s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_report(context, report)
        """
        with self._logging_failure():
            next_at = self.tell(context, observe(context, running_task(context), report, gate=context.get("task")))
            return next_at is None or next_at > datetime.now(UTC)
        return False

    def on_check_error(self, context: Context, error: PartitionCheckError) -> None:
        """Say, once, that the running task could not check. It never raises.

        :param context: The running task's context.
        :param error: Why it could not.

        >>> def check_exports(**context):
        ...     try:
        ...         check_partitions("s3://exports/%Y-%m-%d/%H/", day="2026-03-06")
        ...     except PartitionCheckError as error:
        ...         MissingHoursSlackNotifier(slack_webhook_conn_id="hook").on_check_error(context, error)
        """
        with self._logging_failure():
            self.tell(context, observe(context, running_task(context), error, gate=context.get("task")))

    def notify(self, context: Context) -> None:
        """Act as a task's or a DAG's callback. It never raises.

        :param context: The callback's context.

        >>> hook = MissingHoursSlackNotifier(slack_webhook_conn_id="hook")
        >>> dag = DAG("etl", on_failure_callback=hook, on_success_callback=hook)
        """
        with self._logging_failure():
            for seen, lookups in callback_observations(context):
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
            inherited: list[Incident] = []
            leftovers: dict[str, Any] = {}
            with self._logging_failure():
                for record in self._earlier_records(context, alerter.channel, seen):
                    inherited += map(_with_topics_told, stored.INCIDENTS.load(record.data, Incidents).incidents)
                    leftovers |= record.leftovers
            is_stored, next_at = alerter.notify(seen, now, lookups=lookups, inherited=inherited)
            for key, rest in leftovers.items() if is_stored else ():
                if rest:
                    alerter.variables.set(key, json.dumps(rest))
                else:
                    alerter.variables.delete(key)
            return next_at
        return now

    def announce(self, context: Context, title: str, details: Mapping[str, str], advice: str) -> bool:
        """Send a message that belongs to no incident. It never raises; False means that it should be sent again.

        :meta private:
        """
        with self._logging_failure():
            channel, event = self._channel(context), notice_event(title, details, advice, self._style())
            for recipient in channel.subscribers(failed_check=False):
                try:
                    channel.deliver(event, recipient)
                except DeliveryError as error:
                    if not error.unconfirmed:
                        raise
            return True
        return False

    def address(self, context: Context) -> str:
        """Equal for notifiers that reach the same people.

        :meta private:
        """
        with self._logging_failure():
            channel = self._channel(context)
            return stored.digest(channel.destination, channel.subscribers(failed_check=False))
        return repr(self)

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


def _with_topics_told(incident: Incident) -> Incident:
    """Mark an earlier release's incident as told in full, so that its days and causes cause no new ping."""
    revision = "" if incident.is_open else incident.revision
    told = {name: replace(it, topics=incident.topics, revision=revision) for name, it in incident.told.items()}
    return replace(incident, told=told)
