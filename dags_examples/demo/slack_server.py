"""A stand-in for Slack on loopback: ``chat.postMessage``, ``chat.update`` and an incoming webhook.

The real ``slack_sdk`` talks to it over HTTP. It refuses what Slack documents that it refuses, and fails on request.
"""

from __future__ import annotations

import json
import re
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, NamedTuple, Self
from xml.sax.saxutils import unescape
from zlib import crc32

BOT_TOKEN = "xoxb-dummy"
WEBHOOK_TOKEN = "T0/B0/DUMMY"
WEBHOOK_CHANNEL = "#webhook"

MAX_BLOCKS = 50
MAX_TEXT = 4000
MAX_BLOCK_TEXT = {"header": 150, "section": 3000, "context": 3000}
MAX_FIELD_TEXT = 2000
MAX_PARTS = 10

Json = dict[str, Any]

_MENTION = re.compile(r"<((?:!|@)[^>|]+)[^>]*>")
_BARE_MENTION = re.compile(r"(?<!\w)@(?:here|channel|everyone)\b")
_EMOJI = {":red_circle:": "🔴", ":large_yellow_circle:": "🟡", ":white_check_mark:": "✅", ":warning:": "⚠️"}


@dataclass
class Message:
    """A message as it stands now. ``edits`` holds its earlier versions, oldest first."""

    channel: str
    ts: str
    text: str
    blocks: list[Json]
    thread_ts: str | None = None
    edits: list[Message] = field(default_factory=list)

    def as_posted(self) -> Message:
        """Its first version, which is the only one that can notify anybody."""
        return self.edits[0] if self.edits else self

    def plain(self) -> str:
        """What a reader sees, for a terminal. Slack decodes ``&amp;``, ``&lt;`` and ``&gt;``, and no other entity."""
        parts = [part for block in self.blocks for part in _texts(block)] or [{"type": "mrkdwn", "text": self.text}]
        return "\n".join(unescape(_unmark(p["text"]) if p["type"] == "mrkdwn" else p["text"]) for p in parts)

    def pings(self) -> set[str]:
        """Whom the message would notify, such as ``!here`` or ``@U012AB3CD``."""
        marked = [part for block in self.blocks for part in _texts(block) if part["type"] == "mrkdwn"]
        found = {name for text in (self.text, *(part["text"] for part in marked)) for name in _MENTION.findall(text)}
        parsed = " ".join(part["text"] for part in marked if not part.get("verbatim"))
        return found | {"!" + name[1:] for name in _BARE_MENTION.findall(parsed)}


class _Reply(NamedTuple):
    """An HTTP response. Status 0 closes the connection without one."""

    status: int
    body: Json | str = ""
    retry_after: int | None = None


class _Refused(Exception):
    """Slack's error code for a request that it does not accept."""


class _LostAnswer(NamedTuple):
    """The request is carried out, and then this is sent in place of its answer."""

    reply: _Reply


class SlackServer:
    """Use as a context manager. ``messages`` holds every post and reply, ``requests`` the method of every call."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.requests: list[str] = []
        self._channels: dict[str, str] = {}
        self._faults: deque[_Reply | _Refused | _LostAnswer | None] = deque()
        self._serial = count(1)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()

    @property
    def bot_connection(self) -> str:
        """An Airflow connection for the bot, as JSON text."""
        return json.dumps({"conn_type": "slack", "password": BOT_TOKEN, "extra": {"base_url": f"{self.url}/api/"}})

    @property
    def webhook_connection(self) -> str:
        """An Airflow connection for the webhook, as JSON text."""
        return json.dumps({"conn_type": "slackwebhook", "host": f"{self.url}/services", "password": WEBHOOK_TOKEN})

    # Each fault is spent on one coming request, in the order in which they were asked for.

    def rate_limit(self, retry_after: int = 1, times: int = 1) -> None:
        self._faults.extend([_Reply(429, {"ok": False, "error": "ratelimited"}, retry_after)] * times)

    def fail(self, status: int = 500, times: int = 1) -> None:
        self._faults.extend([_Reply(status, "server error")] * times)

    def drop_connection(self, times: int = 1) -> None:
        self._faults.extend([_Reply(0)] * times)

    def lose_answer(self, status: int = 504, times: int = 1) -> None:
        """Take the request, and then answer with this status, or with none if it is 0."""
        self._faults.extend([_LostAnswer(_Reply(status, "gateway timeout"))] * times)

    def refuse(self, error: str, times: int = 1) -> None:
        """Answer ``ok: false`` with this error code, or on the webhook, status 400."""
        self._faults.extend([_Refused(error)] * times)

    def allow(self, times: int = 1) -> None:
        """Let requests through ahead of a later fault."""
        self._faults.extend([None] * times)

    def delete(self, message: Message) -> None:
        with self._lock:
            self.messages.remove(message)

    def reset(self) -> None:
        """Forget all messages, requests and unspent faults."""
        with self._lock:
            self.messages.clear()
            self.requests.clear()
            self._faults.clear()

    def answer(self, path: str, authorization: str | None, payload: Json) -> _Reply:
        method = path.removeprefix("/api/") if path.startswith("/api/") else "webhook"
        with self._lock:
            self.requests.append(method)
            fault = self._faults.popleft() if self._faults else None
            try:
                if isinstance(fault, _Refused):
                    raise fault
                if isinstance(fault, _Reply):
                    return fault
                is_webhook = method == "webhook"
                reply = self._webhook(path, payload) if is_webhook else self._api(method, authorization, payload)
                return fault.reply if fault else reply
            except _Refused as error:
                return (
                    _Reply(400, str(error)) if method == "webhook" else _Reply(200, {"ok": False, "error": str(error)})
                )

    def _webhook(self, path: str, payload: Json) -> _Reply:
        if path != f"/services/{WEBHOOK_TOKEN}":
            return _Reply(404, "no_service")
        self._post(WEBHOOK_CHANNEL, payload)
        return _Reply(200, "ok")

    def _api(self, method: str, authorization: str | None, payload: Json) -> _Reply:
        if authorization != f"Bearer {BOT_TOKEN}":
            raise _Refused("invalid_auth" if authorization else "not_authed")
        if not (channel := payload.get("channel")):
            raise _Refused("channel_not_found")
        if method == "chat.postMessage":
            message = self._post(self._channels.get(channel) or "#" + channel.lstrip("#"), payload)
        elif method == "chat.update":
            message = self._update(channel, payload)
        else:
            raise _Refused("unknown_method")
        channel_id = f"C{crc32(message.channel.encode()):010d}"
        self._channels[channel_id] = message.channel
        return _Reply(200, {"ok": True, "channel": channel_id, "ts": message.ts})

    def _post(self, channel: str, payload: Json) -> Message:
        # Slack posts to the channel itself when the thread's parent is gone.
        parent = self._find(channel, payload.get("thread_ts"))
        message = Message(channel, f"1700000000.{next(self._serial):06d}", *_content(payload), parent and parent.ts)
        self.messages.append(message)
        return message

    def _update(self, channel_id: str, payload: Json) -> Message:
        if channel_id not in self._channels:
            raise _Refused("channel_not_found")
        if not (message := self._find(self._channels[channel_id], payload.get("ts"))):
            raise _Refused("message_not_found")
        text, blocks = _content(payload)
        message.edits.append(Message(message.channel, message.ts, message.text, message.blocks, message.thread_ts))
        message.text, message.blocks = text, blocks
        return message

    def _find(self, channel: str, ts: str | None) -> Message | None:
        return next((message for message in self.messages if (message.channel, message.ts) == (channel, ts)), None)


def _handler_for(slack: SlackServer) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])) or "{}")
            reply = slack.answer(self.path, self.headers["Authorization"], payload)
            if not reply.status:
                return
            is_json = isinstance(reply.body, dict)
            body = (json.dumps(reply.body) if is_json else str(reply.body)).encode()
            self.send_response(reply.status)
            self.send_header("Content-Type", f"{'application/json' if is_json else 'text/plain'}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            if reply.retry_after is not None:
                self.send_header("Retry-After", str(reply.retry_after))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler


def _content(payload: Json) -> tuple[str, list[Json]]:
    text, blocks = payload.get("text") or "", payload.get("blocks") or []
    if not text and not blocks:
        raise _Refused("no_text")
    if len(text) > MAX_TEXT:
        raise _Refused("msg_too_long")
    if len(blocks) > MAX_BLOCKS or not all(map(_is_valid, blocks)):
        raise _Refused("invalid_blocks")
    return text, blocks


def _is_valid(block: Json) -> bool:
    kind, texts, fields = block.get("type"), list(_texts(block)), block.get("fields", [])
    if kind == "divider":
        return True
    if kind not in MAX_BLOCK_TEXT or not texts or len(fields or block.get("elements", [])) > MAX_PARTS:
        return False
    types = {"plain_text"} if kind == "header" else {"plain_text", "mrkdwn"}
    return all(
        part.get("type") in types
        and 0 < len(part.get("text", "")) <= (MAX_FIELD_TEXT if part in fields else MAX_BLOCK_TEXT[kind])
        and ("emoji" if part["type"] == "mrkdwn" else "verbatim") not in part
        for part in texts
    )


def _texts(block: Json) -> Iterator[Json]:
    if "text" in block:
        yield block["text"]
    yield from block.get("fields", [])
    yield from block.get("elements", [])


def _unmark(text: str) -> str:
    for code, emoji in _EMOJI.items():
        text = text.replace(code, emoji)
    text = re.sub(r"<(http[^>|]+)\|([^>]+)>", r"\2: \1", text)
    text = _MENTION.sub(lambda match: "@" + match[1][1:], text)
    return re.sub(r"\*([^*\n]+)\*", r"\1", text).replace("```", "").replace("`", "")
