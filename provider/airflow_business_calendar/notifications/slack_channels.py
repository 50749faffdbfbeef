"""Delivery to Slack, as a bot or through a webhook. The hooks and ``slack_sdk`` load with the first message."""

from __future__ import annotations

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException, InvalidURL
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.error import URLError

from airflow_business_calendar.alerts import AlertEvent, DeliveryError, EventKind, MessageRef
from airflow_business_calendar.notifications.slack_markup import Message, as_message
from airflow_business_calendar.version_compat import AirflowNotFoundException

if TYPE_CHECKING:
    from slack_sdk import WebClient, WebhookClient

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


class _RefusedError(DeliveryError):
    """A refusal by Slack that a retry would not change."""

    def __init__(self, reason: str, code: str) -> None:
        super().__init__(reason)
        self.code = code


class SlackChannel(ABC):
    """A recipient is a mention's markup: gates that ping different people have a message each."""

    def __init__(self, destination: str, mention: str) -> None:
        self.destination = destination
        self.mention = mention

    def __repr__(self) -> str:
        return f"Slack's {self.destination}"

    def subscribers(self, *, failed_check: bool) -> Sequence[str]:  # noqa: ARG002
        return [self.mention]

    def recipients(self, kind: EventKind, subscribed: Collection[str]) -> Sequence[str]:  # noqa: ARG002
        return list(subscribed)

    @abstractmethod
    def deliver(self, event: AlertEvent, recipient: str) -> MessageRef | None: ...


class BotChannel(SlackChannel):
    def __init__(self, conn_id: str, channel: str, mention: str) -> None:
        super().__init__(f"bot {conn_id} {channel.removeprefix('#')}", mention)
        self._conn_id = conn_id
        self._channel = channel

    def deliver(self, event: AlertEvent, recipient: str) -> MessageRef | None:
        mention, message = recipient if event.pings else "", event.message
        is_edited = message is not None and self._edit(message, as_message(event.status))
        if event.kind is EventKind.RESOLVED or (event.kind is EventKind.REMINDER and is_edited):
            if event.news:
                # A stray copy of the alert stays red, so its all-clear must not be hidden in another copy's thread.
                is_hidden = event.has_stray_copy and event.kind is EventKind.RESOLVED
                self._reply(message if is_edited and not is_hidden else None, as_message(event.news, mention))
            return message
        was_deleted = message is not None and not is_edited
        if (was_deleted and event.is_open) or (event.news and not is_edited):
            return self._post(as_message(event.news or event.status, mention))
        return message

    def _post(self, content: Message) -> MessageRef:
        data = _attempt(lambda: self._call("chat.postMessage", {"channel": self._channel} | _new(content)))
        return MessageRef(data["channel"], data["ts"])

    def _reply(self, parent: MessageRef | None, content: Message) -> None:
        """Reply in the thread or, where that is refused for any reason, in the channel."""
        if parent:
            where = {"channel": parent.channel_id, "thread_ts": parent.message_id}
            with suppress(_RefusedError):
                _attempt(lambda: self._call("chat.postMessage", where | _new(content)))
                return
        self._post(content)

    def _edit(self, message: MessageRef, content: Message) -> bool:
        """False if the message was deleted, or can no longer be edited."""
        body = {"channel": message.channel_id, "ts": message.message_id, "parse": "none", **content._asdict()}
        try:
            _attempt(lambda: self._call("chat.update", body))
        except DeliveryError as error:
            if isinstance(error, _RefusedError) and error.code in _CANNOT_EDIT:
                return False
            error.unconfirmed = False  # Editing twice does no harm.
            raise
        return True

    @cached_property
    def _client(self) -> WebClient:
        from airflow.providers.slack.hooks.slack import SlackHook

        return SlackHook(slack_conn_id=self._conn_id, retry_handlers=[], logger=_MUTED).client

    def _call(self, method: str, body: dict[str, Any]) -> _Answer:
        from slack_sdk.errors import SlackApiError

        try:
            response = self._client.api_call(method, json=body)
        except SlackApiError as error:
            response = error.response
        return _Answer(response.status_code, response.headers, response.data if isinstance(response.data, dict) else {})


class WebhookChannel(SlackChannel):
    def __init__(self, conn_id: str, mention: str) -> None:
        super().__init__(f"webhook {conn_id}", mention)
        self._conn_id = conn_id

    def deliver(self, event: AlertEvent, recipient: str) -> None:
        if event.news:
            body = _new(as_message(event.news, recipient if event.pings else ""))
            _attempt(lambda: self._call(body))

    @cached_property
    def _client(self) -> WebhookClient:
        from airflow.providers.slack.hooks.slack_webhook import SlackWebhookHook

        return SlackWebhookHook(slack_webhook_conn_id=self._conn_id, retry_handlers=[], logger=_MUTED).client

    def _call(self, body: dict[str, Any]) -> _Answer:
        response = self._client.send_dict(body)
        return _Answer(
            response.status_code, response.headers, {"ok": response.status_code == 200, "error": response.body}
        )


def _new(message: Message) -> dict[str, Any]:
    return {"unfurl_links": False, "unfurl_media": False, **message._asdict()}


def _attempt(call: Callable[[], _Answer]) -> Mapping[str, Any]:
    # Only the type of a foreign exception is passed on, since its text can hold a secret.
    try:
        answer = call()
    except AirflowNotFoundException:
        raise DeliveryError("the Airflow connection does not exist, or has no password") from None
    except InvalidURL:
        raise DeliveryError("the URL is malformed. Check the connection.") from None
    except (OSError, HTTPException) as error:
        # urllib wraps what goes wrong before the request is out. Anything else happened while it awaited the answer.
        reason = f"Slack could not be reached ({type(getattr(error, 'reason', error)).__name__})"
        raise DeliveryError(reason, transient=True, unconfirmed=not isinstance(error, URLError)) from None
    except Exception as error:
        raise DeliveryError(f"the request could not be made ({type(error).__name__}). Check the connection.") from None
    if not answer.data.get("ok"):
        raise _refusal(answer)
    return answer.data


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
    return _RefusedError(reason, code)
