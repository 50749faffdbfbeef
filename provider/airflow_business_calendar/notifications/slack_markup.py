"""Slack's message format. Other people's text goes only into ``plain`` blocks, where it can neither ping nor format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from airflow_business_calendar.alerts.events import Chart, Part, Quote, Text, Tone

Block = dict[str, Any]

_MAX_SECTION = 3000
_MAX_MENTIONS = 20

_ICONS = {
    Tone.MISSING: ":red_circle:",
    Tone.UNKNOWN: ":warning:",
    Tone.PARTLY_RESOLVED: ":large_yellow_circle:",
    Tone.RESOLVED: ":white_check_mark:",
}
# What Slack would take for formatting or an emoji. An underscore inside a word is neither.
_FORMATTING = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])|:[a-z+-][\w+-]*:")

_MENTIONS = {
    r"<!(here|channel|everyone)(?:\|[^<>]*)?>|[@!]?(here|channel|everyone)": "<!{}>",
    r"<@([UW][A-Z0-9]{2,20})(?:\|[^<>]*)?>|@?([UW](?=.*\d)[A-Z0-9]{2,20})": "<@{}>",
    r"<!subteam\^(S[A-Z0-9]{2,20})(?:\|[^<>]*)?>|@?(S(?=.*\d)[A-Z0-9]{2,20})": "<!subteam^{}>",
}


class Message(NamedTuple):
    text: str
    """The one line of a notification."""
    blocks: list[Block]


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


def as_message(text: Text, mention: str = "") -> Message:
    icon = _ICONS[text.tone]
    if _FORMATTING.search(text.title):
        heading = [_section(f"{icon} {mention}".rstrip()), _plain_section(text.title)]
    else:
        heading = [_section(f"{icon} *{escaped(text.title)}* {mention}".rstrip())]
    blocks = [
        *heading,
        _plain_section(text.source),
        *(block for part in text.parts for block in _blocks(part)),
        *_link(text.url, "Open the task" if "/tasks/" in text.url else "Open Airflow"),
        _small_print(text.tasks),
    ]
    return Message(f"{escaped(text.title)} ({escaped(text.tasks)}) {mention}".rstrip(), blocks)


def escaped(text: str) -> str:
    return escape(text, quote=False)


def _blocks(part: Part) -> list[Block]:
    if isinstance(part, Quote):
        return [_plain_section("\n".join(part.lines))]
    if isinstance(part, Chart):
        return [_section("```" + "\n".join(part.rows) + "```"), _small_print(part.legend)]
    return [_section("\n".join(part.lines("*{}:*")))]


def _section(markup: str) -> Block:
    return {"type": "section", "text": _marked_up(markup)}


def _plain_section(text: str) -> Block:
    return {"type": "section", "text": _plain(text)}


def _small_print(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text)]}


def _link(url: str, label: str) -> list[Block]:
    """A block with the link, or none where Slack would refuse the whole message for its length."""
    markup = f"<{escaped(url).replace('|', '%7C')}|{label}>"
    return [_section(markup)] if len(markup) <= _MAX_SECTION else []


def _marked_up(markup: str) -> Block:
    # Without verbatim, Slack turns a bare @channel into a ping.
    return {"type": "mrkdwn", "text": markup, "verbatim": True}


def _plain(text: str) -> Block:
    # Slack asks for these three entities in every text object, plain ones too, and decodes them for display.
    text = escaped(text)
    if len(text) > _MAX_SECTION:
        text = re.sub(r"&\w*$", "", text[: _MAX_SECTION - 1]) + "…"
    return {"type": "plain_text", "text": text or " ", "emoji": False}
