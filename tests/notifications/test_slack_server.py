"""The stand-in refuses what Slack documents that it refuses, and pings whom Slack would."""

import pytest
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from demo.slack_server import BOT_TOKEN, WEBHOOK_TOKEN


def text(content, kind="mrkdwn", **more):
    return {"type": kind, "text": content, **more}


def block(kind, **parts):
    return {"text": "x", "blocks": [{"type": kind, **parts}]}


def call(slack, body, method="chat.postMessage"):
    """Slack's error code, or None."""
    try:
        WebClient(BOT_TOKEN, base_url=f"{slack.url}/api/").api_call(method, json={"channel": "#data", **body})
    except SlackApiError as error:
        return error.response["error"]
    return None


@pytest.mark.parametrize(
    ("body", "limit", "code"),
    [
        (lambda n: {"text": "x" * n}, 4000, "msg_too_long"),
        (lambda n: {"blocks": [{"type": "divider"}] * n}, 50, "invalid_blocks"),
        (lambda n: block("section", text=text("x" * n)), 3000, "invalid_blocks"),
        (lambda n: block("header", text=text("x" * n, "plain_text")), 150, "invalid_blocks"),
        (lambda n: block("section", fields=[text("x" * n)]), 2000, "invalid_blocks"),
        (lambda n: block("section", fields=[text("x")] * n), 10, "invalid_blocks"),
        (lambda n: block("context", elements=[text("x")] * n), 10, "invalid_blocks"),
    ],
)
def test_limits(slack, body, limit, code):
    assert [call(slack, body(limit)), call(slack, body(limit + 1))] == [None, code]
    hook = WebhookClient(f"{slack.url}/services/{WEBHOOK_TOKEN}")
    assert [hook.send_dict(body(n)).body for n in (limit, limit + 1)] == ["ok", code]
    assert len(slack.messages) == 2


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({}, "no_text"),
        ({"text": "x", "channel": ""}, "channel_not_found"),
        (block("section", text=text("")), "invalid_blocks"),
        (block("header", text=text("x")), "invalid_blocks"),
        (block("section", text=text("x", emoji=True)), "invalid_blocks"),
        (block("section", text=text("x", "plain_text", verbatim=True)), "invalid_blocks"),
        (block("no such kind", text=text("x")), "invalid_blocks"),
    ],
)
def test_malformed_messages(slack, body, code):
    assert call(slack, body) == code


def test_an_edit_needs_the_channels_id(slack):
    call(slack, {"text": "x"})
    assert call(slack, {"text": "y", "ts": slack.messages[0].ts}, "chat.update") == "channel_not_found"


@pytest.mark.parametrize(
    ("body", "pings"),
    [
        ({"text": "<!channel> <@U012|ann>"}, {"!channel", "@U012"}),
        (block("section", text=text("@here")), {"!here"}),
        (block("section", text=text("<!here>", verbatim=True)), {"!here"}),
        (block("section", text=text("@here &lt;!channel&gt;", verbatim=True)), set()),
        (block("section", text=text("@here", "plain_text")), set()),
    ],
)
def test_pings(slack, body, pings):
    call(slack, body)
    assert slack.messages[0].pings() == pings
