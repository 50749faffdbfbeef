"""Tells Slack about hours that are really missing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import BaseNotifier, Variable

from airflow_business_calendar.alerts import Alerter, Channel, DeliveryError, Gate, Ledger, parse_mention
from airflow_business_calendar.clock import get_zone, zone_name
from airflow_business_calendar.notifications.outcomes import Outcome, callback_outcomes, running_gate
from airflow_business_calendar.notifications.slack_channels import BotChannel, WebhookChannel
from airflow_business_calendar.partitions import CompletenessReport, PartitionCheckError

if TYPE_CHECKING:
    from airflow.sdk import Context

_SECRET = re.compile(r"xox[a-z][-.]|xapp-|://|T[A-Z0-9]+/B[A-Z0-9]+/")


class MissingHoursSlackNotifier(BaseNotifier):
    """One Slack message for each window with missing hours, kept up to date until the all-clear.

    Give it to ``PartitionCompletenessSensor`` as ``notifier=``, or use it as a task's or a DAG's callback.
    A Slack failure is logged, and never changes a task's outcome.

    :param slack_conn_id: a Slack API connection with a bot token. A bot edits its message as hours arrive.
    :param channel: the name or id of the channel in which the bot posts (templated).
    :param slack_webhook_conn_id: an incoming webhook connection, in place of the two above.
    :param display_timezone: a zone whose times are shown beside UTC.
    :param mention: whom a new alert pings: ``"@here"``, ``"@channel"``, member ids or user group ids (templated).
    """

    # template_fields stays empty: Airflow renders those in place, and one instance may serve many tasks.

    def __init__(
        self,
        *,
        slack_conn_id: str | None = None,
        channel: str | None = None,
        slack_webhook_conn_id: str | None = None,
        display_timezone: str | tzinfo | None = None,
        mention: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        _check_destination(slack_conn_id, channel, slack_webhook_conn_id)
        mentions = mention if isinstance(mention, list | tuple) else [mention or ""]
        parse_mention([str(name) for name in mentions if not _is_template(name)])
        self.slack_conn_id = slack_conn_id
        self.channel = channel
        self.slack_webhook_conn_id = slack_webhook_conn_id
        self.display_timezone = None if display_timezone is None else zone_name(display_timezone)
        self.mention = mention

    def __repr__(self) -> str:
        # Airflow stores this text for default_args, where an address would make a new DAG version on each parse.
        names = ("slack_conn_id", "channel", "slack_webhook_conn_id", "display_timezone", "mention")
        arguments = ", ".join(f"{name}={value!r}" for name in names if (value := getattr(self, name)))
        return f"{type(self).__name__}({arguments})"

    def on_report(self, context: Context, report: CompletenessReport) -> bool:
        """Alert, edit, give the all-clear or stay quiet, as the running task's report calls for.

        Never raises. False means that Slack could not be told.
        """
        with self._logging_failure():
            self._tell(context, running_gate(context), report)
            return True
        return False

    def on_check_error(self, context: Context, error: PartitionCheckError) -> None:
        """Say, once, that the running task could not check. Never raises."""
        with self._logging_failure():
            self._tell(context, running_gate(context), error)

    def notify(self, context: Context) -> None:
        """Act as a task's or a DAG's callback. Never raises."""
        with self._logging_failure():
            for gate, outcome in callback_outcomes(context):
                with self._logging_failure():
                    self._tell(context, gate, outcome)

    def _tell(self, context: Context, gate: Gate, outcome: Outcome) -> None:
        channel, destination = self._destination(context)
        marker = outcome.marker if isinstance(outcome, CompletenessReport) else None
        alerter = Alerter(
            gate=gate,
            ledger=Ledger(_Variables(), gate, f"{outcome.source} {marker}" if marker else outcome.source, destination),
            channel=channel,
            display_zone=get_zone(self.display_timezone) if self.display_timezone else None,
            mention=self._mention(context),
        )
        if isinstance(outcome, PartitionCheckError):
            alerter.on_check_error(outcome)
        else:
            alerter.on_report(outcome)

    def _destination(self, context: Context) -> tuple[Channel, str]:
        """Where to post, and a name that tells it from other notifiers' destinations."""
        if self.slack_webhook_conn_id:
            return WebhookChannel(self.slack_webhook_conn_id), f"webhook {self.slack_webhook_conn_id}"
        name = str(self._rendered(self.channel, context)).strip()
        return BotChannel(str(self.slack_conn_id), name), f"bot {self.slack_conn_id} {name.removeprefix('#')}"

    def _mention(self, context: Context) -> str:
        try:
            return parse_mention(self._rendered(self.mention, context))
        except Exception as error:
            self.log.warning("An alert will ping nobody: %s", error)
            return ""

    def _rendered(self, value: Any, context: Context) -> Any:
        if not _is_template(value):
            return value
        return self.render_template(value, context, self.get_template_env(dag=context.get("dag")))

    @contextmanager
    def _logging_failure(self) -> Iterator[None]:
        try:
            yield
        except DeliveryError as error:
            self.log.error("%r could not deliver a message: %s", self, str(error))
        except Exception:
            self.log.exception("%r failed", self)


class _Variables:
    """Airflow Variables as the ledger's store."""

    def get(self, key: str) -> str | None:
        value: str | None = Variable.get(key, default=None)
        return value

    def set(self, key: str, value: str) -> None:
        Variable.set(key, value, description="An open alert of MissingHoursSlackNotifier, deleted at its all-clear.")

    def delete(self, key: str) -> None:
        Variable.delete(key)


def _is_template(value: object) -> bool:
    return "{{" in str(value) or "{%" in str(value)


def _check_destination(slack_conn_id: str | None, channel: str | None, slack_webhook_conn_id: str | None) -> None:
    given = {"slack_conn_id": slack_conn_id, "channel": channel, "slack_webhook_conn_id": slack_webhook_conn_id}
    for name, value in given.items():
        if value is not None and not isinstance(value, str):
            raise ValueError(f"{name} is a {type(value).__name__}. Give one name, as text.")
        if value and _SECRET.search(value):
            raise ValueError(
                f"{name} looks like a token or a URL. Keep secrets in an Airflow connection, and give only names here."
            )
        if name != "channel" and _is_template(value):
            raise ValueError(f"{name} is {value!r}, but only channel and mention are templated. Give a plain id.")
    if bool(slack_conn_id) == bool(slack_webhook_conn_id):
        raise ValueError(
            f"{'two connections are' if slack_conn_id else 'no connection is'} given. "
            "Give either slack_conn_id= and channel= for a bot, or slack_webhook_conn_id= for a webhook."
        )
    if slack_conn_id and not (channel and channel.strip("# ")):
        raise ValueError(
            f"the bot of slack_conn_id={slack_conn_id!r} needs a channel. Add one, such as channel='#data'."
        )
    if channel and not _is_template(channel) and re.search(r"[\s,]", channel.strip()):
        raise ValueError(f"channel is {channel!r}, which is not one channel. Give one name or id, such as '#data'.")
    if slack_webhook_conn_id and channel:
        raise ValueError(
            f"channel is {channel!r}, but a webhook always posts to the channel that it was made for. "
            "Leave channel out, or use a bot with slack_conn_id=."
        )
