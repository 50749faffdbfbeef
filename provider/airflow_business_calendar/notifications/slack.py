"""Tells Slack about data that is really missing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import timedelta, tzinfo
from typing import TYPE_CHECKING, Any

from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables
from airflow_business_calendar.alerts import Channel, Observation
from airflow_business_calendar.clock import zone_name
from airflow_business_calendar.notifications.base import REMIND_EVERY, GateNotifier
from airflow_business_calendar.notifications.slack_channels import BotChannel, SlackChannel, WebhookChannel
from airflow_business_calendar.notifications.slack_markup import parse_mention
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.incidents import VERSION_1_PREFIX, EarlierRecord, find_version_1

if TYPE_CHECKING:
    from airflow.sdk import Context

_SECRET = re.compile(r"xox[a-z][-.]|xapp-|://|T[A-Z0-9]+/B[A-Z0-9]+/")


class MissingHoursSlackNotifier(GateNotifier):
    """One Slack message for each outage of a feed, however many gates meet it, kept up to date until the all-clear.

    Give it to ``PartitionCompletenessSensor`` as ``notifier=``, or use it as a task's or a DAG's callback.
    A Slack failure is logged, and never changes a task's outcome.

    :param slack_conn_id: a Slack API connection with a bot token. A bot edits its message as data arrives.
    :param channel: the name or id of the channel in which the bot posts (templated).
    :param slack_webhook_conn_id: an incoming webhook connection, in place of the two above.
    :param display_timezone: a zone whose times are shown beside UTC.
    :param mention: whom a new alert pings: ``"@here"``, ``"@channel"``, member ids or user group ids (templated).
    :param remind_every: how often to ping again while the incident is open. None is never.
    :param after: say nothing until a gap is this overdue, or checks have failed for this long.

    >>> slack = MissingHoursSlackNotifier(slack_conn_id="slack", channel="#data", mention="@here")
    >>> gate = PartitionCompletenessSensor(task_id="wait", key_pattern="s3://exports/%Y-%m-%d/%H/", notifier=slack)
    """

    def __init__(
        self,
        *,
        slack_conn_id: str | None = None,
        channel: str | None = None,
        slack_webhook_conn_id: str | None = None,
        display_timezone: str | tzinfo | None = None,
        mention: str | Sequence[str] | None = None,
        remind_every: timedelta | None = REMIND_EVERY,
        after: timedelta | None = None,
    ) -> None:
        super().__init__(remind_every, after)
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
        arguments = [f"{name}={value!r}" for name in names if (value := getattr(self, name))]
        return f"{type(self).__name__}({', '.join([*arguments, *self._timing()])})"

    def _channel(self, context: Context) -> SlackChannel:
        if self.slack_webhook_conn_id:
            return WebhookChannel(self.slack_webhook_conn_id, self._mention(context))
        name = str(self._rendered(self.channel, context)).strip()
        return BotChannel(str(self.slack_conn_id), name, self._mention(context))

    def _earlier_records(self, context: Context, channel: Channel, seen: Observation) -> list[EarlierRecord]:
        records, variables = super()._earlier_records(context, channel, seen), AirflowVariables()
        run = seen.finding.run
        keys = variables.keys(VERSION_1_PREFIX)
        # Where Variables cannot be listed, each day takes a look-up, so a healthy run skips them.
        is_routine = (
            getattr(context.get("dag_run"), "run_type", None) == "scheduled"
            and getattr(context.get("ti"), "try_number", None) == 1
            and not getattr(context.get("task"), "keep_waiting", None)
            and not any(period.absent for period in seen.finding.periods)
            and not run.error
        )
        if run.task and (not is_routine if keys is None else keys):
            days = run.window.days if run.window else ()
            where = channel.destination, self._mention(context), run.task
            records += find_version_1(variables.get, *where, vars(seen.finding.feed), days, run.checked_at)
        return records

    def _mention(self, context: Context) -> str:
        try:
            return parse_mention(self._rendered(self.mention, context))
        except Exception as error:
            self.log.warning("An alert will ping nobody: %s", safe_text(str(error)))
            return ""

    def _rendered(self, value: Any, context: Context) -> Any:
        if not _is_template(value):
            return value
        return self.render_template(value, context, self.get_template_env(dag=context.get("dag")))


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
