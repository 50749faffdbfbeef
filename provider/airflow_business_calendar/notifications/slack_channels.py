"""Delivery to Slack, as a bot or through a webhook. The hooks and ``slack_sdk`` load with the first message."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from http.client import HTTPException, InvalidURL
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow.providers.common.compat.sdk import AirflowNotFoundException

from airflow_business_calendar.alerts import DeliveryError, Message, MessageGoneError, Post

if TYPE_CHECKING:
    from slack_sdk import WebClient, WebhookClient

_BACKOFF_SECONDS = (0.5, 1, 2, 4, 8, 12)
_MAX_RETRY_AFTER_SECONDS = 20
# A DAG's callback runs in the DAG processor, which by default allows a file 50 seconds.
_RETRY_FOR_SECONDS = 30

_GONE = {"message_not_found", "cant_update_message", "edit_window_closed", "channel_not_found"}
_TRANSIENT = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_WAYS_OUT = {
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Check the channel's name, and invite the bot if it is private.",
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


class BotChannel:
    def __init__(self, conn_id: str, channel: str) -> None:
        self._conn_id = conn_id
        self._channel = channel

    def post(self, message: Message, reply_to: Post | None = None) -> Post:
        where = {"channel": reply_to.channel_id, "thread_ts": reply_to.ts} if reply_to else {"channel": self._channel}
        data = _deliver(lambda: self._call("chat.postMessage", where | _new(message)))
        return Post(data["channel"], data["ts"])

    def edit(self, post: Post, message: Message) -> None:
        body = {"channel": post.channel_id, "ts": post.ts, "parse": "none", **message._asdict()}
        _deliver(lambda: self._call("chat.update", body))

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


class WebhookChannel:
    def __init__(self, conn_id: str) -> None:
        self._conn_id = conn_id

    def post(self, message: Message, reply_to: Post | None = None) -> None:
        if reply_to:
            raise DeliveryError("a webhook cannot reply in a thread")
        _deliver(lambda: self._call(_new(message)))

    def edit(self, post: Post, message: Message) -> None:  # noqa: ARG002
        raise MessageGoneError("a webhook cannot edit a message")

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


def _deliver(call: Callable[[], _Answer]) -> Mapping[str, Any]:
    """Make the call, and again while it fails in a way that may pass. That can post twice, which beats never."""
    give_up_at = monotonic() + _RETRY_FOR_SECONDS
    for backoff in _BACKOFF_SECONDS:
        try:
            return _attempt(call)
        except _TransientError as error:
            wait = min(error.retry_after, _MAX_RETRY_AFTER_SECONDS) if error.retry_after is not None else backoff
            if monotonic() + wait > give_up_at:
                raise
            sleep(wait)
    return _attempt(call)


class _TransientError(DeliveryError):
    def __init__(self, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


def _attempt(call: Callable[[], _Answer]) -> Mapping[str, Any]:
    # Only the type of a foreign exception is passed on, since its text can hold a secret.
    try:
        answer = call()
    except AirflowNotFoundException:
        raise DeliveryError("the Airflow connection does not exist, or has no password") from None
    except InvalidURL:
        raise DeliveryError("the URL is malformed. Check the connection.") from None
    except (OSError, HTTPException) as error:
        raise _TransientError(
            f"Slack could not be reached ({type(getattr(error, 'reason', error)).__name__})"
        ) from None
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
        return _TransientError(reason, int(retry_after) if retry_after.isdecimal() else None)
    return MessageGoneError(reason) if code in _GONE else DeliveryError(reason)
