"""Tells Slack about data that is really missing. The hooks and ``slack_sdk`` load with the first message."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from functools import cached_property, partial
from html import escape
from http.client import HTTPException, InvalidURL
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.error import URLError

from airflow_business_calendar.airflow_internals.supervisor import AirflowVariables
from airflow_business_calendar.alerts import Channel, DeliveryError, Observation
from airflow_business_calendar.alerts.decision import EventKind
from airflow_business_calendar.alerts.incident import MessageRef
from airflow_business_calendar.alerts.wording import AlertEvent, Chart, Part, Quote, Text, Tone
from airflow_business_calendar.clock import zone_name
from airflow_business_calendar.notifications.base import REMIND_EVERY, GateNotifier
from airflow_business_calendar.safe_text import safe_text
from airflow_business_calendar.stored.incidents import VERSION_1_PREFIX, EarlierRecord, find_version_1
from airflow_business_calendar.validation import is_template
from airflow_business_calendar.version_compat import AirflowNotFoundException

if TYPE_CHECKING:
    from airflow.sdk import Context

_SECRET = re.compile(r"xox[a-z][-.]|xapp-|://|T[A-Z0-9]+/B[A-Z0-9]+/")
_MAX_MENTIONS = 20
_MENTIONS = {
    r"<!(here|channel|everyone)(?:\|[^<>]*)?>|[@!]?(here|channel|everyone)": "<!{}>",
    r"<@([UW][A-Z0-9]{2,20})(?:\|[^<>]*)?>|@?([UW](?=.*\d)[A-Z0-9]{2,20})": "<@{}>",
    r"<!subteam\^(S[A-Z0-9]{2,20})(?:\|[^<>]*)?>|@?(S(?=.*\d)[A-Z0-9]{2,20})": "<!subteam^{}>",
}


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
        parse_mention([str(name) for name in mentions if not is_template(name)])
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
        name = str(self._rendered(self.channel, context)).strip() if self.slack_conn_id else None
        return SlackChannel(str(self.slack_conn_id or self.slack_webhook_conn_id), name, self._mention(context))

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
            where = channel.destination, self._mention(context), run.task.gate
            records += find_version_1(variables.get, *where, vars(seen.finding.feed), days, run.checked_at)
        return records

    def _mention(self, context: Context) -> str:
        try:
            return parse_mention(self._rendered(self.mention, context))
        except Exception as error:
            self.log.warning("An alert will ping nobody: %s", safe_text(str(error)))
            return ""

    def _rendered(self, value: Any, context: Context) -> Any:
        if not is_template(str(value)):  # It may be a list.
            return value
        return self.render_template(value, context, self.get_template_env(dag=context.get("dag")))


def _check_destination(slack_conn_id: str | None, channel: str | None, slack_webhook_conn_id: str | None) -> None:
    given = {"slack_conn_id": slack_conn_id, "channel": channel, "slack_webhook_conn_id": slack_webhook_conn_id}
    for name, value in given.items():
        if value is not None and not isinstance(value, str):
            raise ValueError(f"{name} is a {type(value).__name__}. Give one name, as text.")
        if value and _SECRET.search(value):
            raise ValueError(
                f"{name} looks like a token or a URL. Keep secrets in an Airflow connection, and give only names here."
            )
        if name != "channel" and is_template(value):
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
    if channel and not is_template(channel) and re.search(r"[\s,]", channel.strip()):
        raise ValueError(f"channel is {channel!r}, which is not one channel. Give one name or id, such as '#data'.")
    if slack_webhook_conn_id and channel:
        raise ValueError(
            f"channel is {channel!r}, but a webhook always posts to the channel that it was made for. "
            "Leave channel out, or use a bot with slack_conn_id=."
        )


def parse_mention(mention: str | Sequence[str] | None) -> str:
    """Slack's markup for the people to ping, given as a list or separated by spaces or commas."""
    parts = mention if isinstance(mention, list | tuple) else [mention or ""]
    names = [name for part in parts for name in re.findall(r"<[^<>]*>|[^\s,]+", str(part))]
    if len(names) > _MAX_MENTIONS:
        raise ValueError(f"mention has {len(names)} names, and the limit is {_MAX_MENTIONS}. Mention a user group.")
    return " ".join(dict.fromkeys(map(_mention_markup, names)))


def _mention_markup(name: str) -> str:
    for pattern, markup in _MENTIONS.items():
        if match := re.fullmatch(pattern, name):
            return markup.format(match[1] or match[2])
    raise ValueError(
        f"mention has {name!r}, which would ping nobody: Slack needs an id, not a name. Give '@here', '@channel', "
        "a member id such as 'U012AB3CD' (profile > Copy member ID) or a user group id such as 'S012AB3CD'."
    )


# Delivery

_TRANSIENT = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
# Slack says of these two that a part of the call may have succeeded.
_UNCONFIRMED = {"internal_error", "fatal_error"}
_GATEWAY_TIMEOUT = 504
_CANNOT_EDIT = {"message_not_found", "cant_update_message", "edit_window_closed", "channel_not_found", "is_inactive"}
_WAYS_OUT = {
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Check the channel's name, and invite the bot if it is private.",
    "is_archived": "Give a channel that is not archived.",
    "missing_scope": "Give the bot the chat:write scope.",
    "invalid_auth": "Check the token in the connection's password.",
    "no_service": "Check the webhook in the connection's password.",
}

# slack_sdk logs the text of exceptions, which can quote the token or the webhook's URL.
_MUTED = logging.Logger("slack_sdk", level=logging.CRITICAL + 1)


class _Answer(NamedTuple):
    status: int
    headers: Mapping[str, Any]
    data: Mapping[str, Any]


class _GoneError(DeliveryError):
    """The message was deleted, or can no longer be edited."""


@dataclass(frozen=True)
class SlackChannel:
    """A bot's channel, or a webhook. A recipient is a mention's markup: different people get a message each."""

    conn_id: str
    name: str | None
    """None for a webhook. That is never told where its message is, so it neither edits nor replies."""
    mention: str

    @property
    def destination(self) -> str:
        return f"webhook {self.conn_id}" if self.name is None else f"bot {self.conn_id} {self.name.removeprefix('#')}"

    def subscribers(self, *, failed_check: bool) -> Sequence[str]:  # noqa: ARG002
        return [self.mention]

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:  # noqa: ARG002
        return list(subscribed)

    def deliver(self, event: AlertEvent, recipient: str) -> MessageRef | None:
        mention, message = recipient if event.pings else "", event.message
        is_edited = message is not None and self._edit(message, as_message(event.status))
        if event.kind is EventKind.RESOLVED or (event.kind is EventKind.REMINDER and is_edited):
            if event.news:
                # A stray copy of the alert stays red, so its all-clear must not be hidden in another copy's thread.
                is_hidden = event.has_stray_copy and event.kind is EventKind.RESOLVED
                self._post(as_message(event.news, mention), message if is_edited and not is_hidden else None)
        elif not is_edited and (event.news or (message and event.is_open)):
            return self._post(as_message(event.news or event.status, mention))
        return message

    def _post(self, content: Message, thread: MessageRef | None = None) -> MessageRef | None:
        """Post in the thread or, where that is refused for any reason, in the channel."""
        body = {"unfurl_links": False, "unfurl_media": False, **content._asdict()}
        if self.name is None:
            self._request("", body)
            return None
        where = {"channel": thread.channel_id, "thread_ts": thread.message_id} if thread else {"channel": self.name}
        try:
            data = self._request("chat.postMessage", where | body)
        except DeliveryError as error:
            if error.transient or not thread:
                raise
            return self._post(content)
        return MessageRef(data["channel"], data["ts"])

    def _edit(self, message: MessageRef, content: Message) -> bool:
        body = {"channel": message.channel_id, "ts": message.message_id, "parse": "none", **content._asdict()}
        try:
            self._request("chat.update", body)
        except _GoneError:
            return False
        except DeliveryError as error:
            error.unconfirmed = False  # Editing twice does no harm.
            raise
        return True

    def _request(self, method: str, body: dict[str, Any]) -> Mapping[str, Any]:
        # Only the type of a foreign exception is passed on, since its text can hold a secret.
        try:
            answer = self._call(method, body)
        except AirflowNotFoundException:
            raise DeliveryError("the Airflow connection does not exist, or has no password") from None
        except InvalidURL:
            raise DeliveryError("the URL is malformed. Check the connection.") from None
        except (OSError, HTTPException) as error:
            # urllib wraps what goes wrong before the request is out. Anything else came while it awaited the answer.
            reason = f"Slack could not be reached ({type(getattr(error, 'reason', error)).__name__})"
            raise DeliveryError(reason, transient=True, unconfirmed=not isinstance(error, URLError)) from None
        except Exception as error:
            reason = f"the request could not be made ({type(error).__name__}). Check the connection."
            raise DeliveryError(reason) from None
        if not answer.data.get("ok"):
            raise _refusal(answer)
        return answer.data

    def _call(self, method: str, body: dict[str, Any]) -> _Answer:
        from slack_sdk.errors import SlackApiError

        if self.name is None:
            reply = self._client.send_dict(body)
            return _Answer(reply.status_code, reply.headers, {"ok": reply.status_code == 200, "error": reply.body})
        try:
            reply = self._client.api_call(method, json=body)
        except SlackApiError as error:
            reply = error.response
        return _Answer(reply.status_code, reply.headers, reply.data if isinstance(reply.data, dict) else {})

    @cached_property
    def _client(self) -> Any:
        from airflow.providers.slack.hooks.slack import SlackHook
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook

        if self.name is None:
            return SlackWebhookHook(slack_webhook_conn_id=self.conn_id, retry_handlers=[], logger=_MUTED).client
        return SlackHook(slack_conn_id=self.conn_id, retry_handlers=[], logger=_MUTED).client


def _refusal(answer: _Answer) -> DeliveryError:
    # A proxy's error page can quote the URL, so anything but one of Slack's codes is dropped.
    code = str(answer.data.get("error"))
    code = code if re.fullmatch(r"[a-z_]{1,60}", code) else ""
    reason = f"Slack answered {code or f'with status {answer.status}'}. {_WAYS_OUT.get(code, '')}".rstrip()
    if answer.status == 429 or answer.status >= 500 or code in _TRANSIENT:
        retry_after = str(answer.headers.get("Retry-After"))
        return DeliveryError(
            reason,
            transient=True,
            retry_after=max(int(retry_after), 1) if retry_after.isdecimal() else None,
            unconfirmed=answer.status == _GATEWAY_TIMEOUT or code in _UNCONFIRMED,
        )
    return (_GoneError if code in _CANNOT_EDIT else DeliveryError)(reason)


# Markup. Other people's text goes only into plain blocks, where it can neither ping nor format.

Block = dict[str, Any]

_MAX_SECTION = 3000
_ICONS = {
    Tone.MISSING: ":red_circle:",
    Tone.UNKNOWN: ":warning:",
    Tone.PARTLY_RESOLVED: ":large_yellow_circle:",
    Tone.RESOLVED: ":white_check_mark:",
}
# What Slack would take for formatting or an emoji. An underscore inside a word is neither.
_FORMATTING = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])|:[a-z+-][\w+-]*:")
_escaped = partial(escape, quote=False)


class Message(NamedTuple):
    text: str
    """The one line of a notification."""
    blocks: list[Block]


def as_message(text: Text, mention: str = "") -> Message:
    icon = _ICONS[text.tone]
    if _FORMATTING.search(text.title):
        heading = [_marked_up(f"{icon} {mention}".rstrip()), _plain(text.title)]
    else:
        heading = [_marked_up(f"{icon} *{_escaped(text.title)}* {mention}".rstrip())]
    link = f"<{_escaped(text.url).replace('|', '%7C')}|{'Open the task' if '/tasks/' in text.url else 'Open Airflow'}>"
    blocks = [
        *heading,
        _plain(text.source),
        *(block for part in text.parts for block in _blocks(part)),
        *([_marked_up(link)] if len(link) <= _MAX_SECTION else []),  # For a longer one, Slack refuses the message.
        _small_print(text.tasks),
    ]
    return Message(f"{_escaped(text.title)} ({_escaped(text.tasks)}) {mention}".rstrip(), blocks)


def _blocks(part: Part) -> list[Block]:
    if isinstance(part, Quote):
        return [_plain("\n".join(part.lines))]
    if isinstance(part, Chart):
        return [_marked_up("```" + "\n".join(part.rows) + "```"), _small_print(part.legend)]
    return [_marked_up(f"*{part.label}:* {part.text}".rstrip() if part.label else part.text)]


def _marked_up(markup: str) -> Block:
    # Without verbatim, Slack turns a bare @channel into a ping.
    return {"type": "section", "text": {"type": "mrkdwn", "text": markup, "verbatim": True}}


def _plain(text: str) -> Block:
    # Slack asks for these three entities in every text object, plain ones too, and decodes them for display.
    text = _escaped(text)
    if len(text) > _MAX_SECTION:
        text = re.sub(r"&\w*$", "", text[: _MAX_SECTION - 1]) + "…"
    return {"type": "section", "text": {"type": "plain_text", "text": text or " ", "emoji": False}}


def _small_print(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text)["text"]]}
