"""Slack's faults and limits, and other people's text."""

import json
import logging
from datetime import date

import pytest

from demo.slack_server import BOT_TOKEN, WEBHOOK_TOKEN
from tests.alerts.support import FRIDAY, MONDAY, check_error, report
from tests.notifications.support import bot, tell, titles, webhook

GAP = report(missing=[1, 2])
both = pytest.mark.parametrize("notifier", [bot, webhook])


@pytest.fixture
def logged(caplog, capfd):
    """Everything logged so far, whichever way this Airflow logs."""
    caplog.set_level(logging.DEBUG)
    return lambda: caplog.text + "".join(capfd.readouterr())


@both
@pytest.mark.parametrize(
    ("fault", "expected_waits", "delivered"),
    [
        pytest.param(lambda slack: slack.rate_limit(7, times=2), [7, 7], 1, id="429"),
        pytest.param(lambda slack: slack.rate_limit(3600), [20], 1, id="429 for an hour"),
        pytest.param(lambda slack: slack.rate_limit(3600, times=9), [20], 0, id="lasting 429"),
        pytest.param(lambda slack: slack.fail(500, times=3), [0.5, 1, 2], 1, id="500"),
        pytest.param(lambda slack: slack.fail(503, times=9), [0.5, 1, 2, 4, 8, 12], 0, id="lasting 503"),
        pytest.param(lambda slack: slack.drop_connection(), [0.5], 1, id="dropped"),
        pytest.param(lambda slack: slack.refuse("internal_error"), [0.5], 1, id="internal_error"),
        pytest.param(lambda slack: slack.refuse("not_in_channel"), [], 0, id="refused"),
        pytest.param(lambda slack: slack.fail(403), [], 0, id="403"),
    ],
)
def test_what_may_pass_is_retried_for_a_while(slack, waits, notifier, fault, expected_waits, delivered):
    fault(slack)
    tell(notifier(), GAP)
    assert (waits, len(slack.requests), len(slack.messages)) == (expected_waits, len(expected_waits) + 1, delivered)


def test_a_deleted_message_is_posted_anew_without_a_ping_and_gets_the_all_clear(slack, airflow):
    tell(bot(mention="@here"), GAP)
    slack.delete(slack.messages[0])
    tell(bot(mention="@here"), report(missing=[1]), report())
    alert, all_clear = slack.messages
    assert ("23 of 24" in alert.edits[0].text, alert.edits[0].pings()) == (True, set())
    assert (all_clear.thread_ts, airflow.variables) == (alert.ts, {})


def test_the_all_clear_of_a_deleted_message_goes_to_the_channel(slack):
    tell(bot(), GAP)
    slack.delete(slack.messages[0])
    tell(bot(), report())
    assert [(message.text[:12], message.thread_ts) for message in slack.messages] == [("Now complete", None)]


@both
@pytest.mark.parametrize("later", [GAP, report(MONDAY)], ids=["the same day", "another day"])
def test_an_undelivered_alert_is_sent_by_a_later_run(slack, notifier, later):
    slack.fail(times=7)
    tell(notifier(mention="@here"), GAP)
    assert slack.messages == []
    tell(notifier(mention="@here"), later, later, run_id="run_2")
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 22 of 24 hours present @here"]
    assert "/runs/run_1/" in slack.messages[0].plain()


@pytest.mark.parametrize(("notifier", "allowed"), [(bot, 0), (bot, 1), (webhook, 0)])
def test_an_undelivered_all_clear_is_sent_by_a_later_run(slack, airflow, notifier, allowed):
    tell(notifier(), GAP)
    slack.allow(allowed)
    slack.fail(times=7)
    tell(notifier(), report())
    assert len(slack.messages) == 1
    tell(notifier(), report(MONDAY), report(MONDAY))
    assert titles(slack)[1:] == ["✅ Now complete for 2026-03-06: 24 of 24 hours"]
    assert airflow.variables == {}


def test_an_undelivered_edit_is_made_by_a_later_run(slack):
    tell(bot(), GAP)
    slack.fail(times=7)
    tell(bot(), report(missing=[1]), report(MONDAY))
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present"]


@pytest.mark.parametrize("undelivered", [GAP, check_error()])
def test_what_was_over_before_anyone_heard_of_it_is_dropped(slack, airflow, undelivered):
    slack.fail(times=7)
    tell(bot(), undelivered, report())
    assert (slack.messages, airflow.variables) == ([], {})


@pytest.mark.parametrize(
    ("later", "title"),
    [
        (check_error(), "⚠️ Could not check 2026-03-06"),
        (report(MONDAY), "🟡 The check works again. Still unchecked: 2026-03-06"),
    ],
)
def test_an_undelivered_could_not_check_is_told_by_a_later_run(slack, later, title):
    slack.fail(times=7)
    tell(bot(), check_error(FRIDAY), later)
    assert titles(slack) == [title]


@pytest.mark.parametrize(
    ("notifier", "password", "hint"),
    [
        (bot, "xoxb-s3cret", "invalid_auth. Check the token"),
        (bot, "xoxb-s3cret\nsecond line", "Check the connection"),
        (bot, "", "has no password"),
        (webhook, "T0/B0/s3cret", "no_service. Check the webhook"),
        (webhook, "T0/B0/s3cret and a space", "Check the connection"),
    ],
)
def test_a_bad_secret_is_logged_with_the_way_out_but_not_quoted(slack, monkeypatch, logged, notifier, password, hint):
    for name, connection in [("SLACK", slack.bot_connection), ("HOOK", slack.webhook_connection)]:
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(json.loads(connection) | {"password": password}))
    tell(notifier(), GAP)
    log = logged()
    assert hint in log
    assert "s3cret" not in log


@both
def test_no_secret_is_logged_or_stored(slack, airflow, logged, notifier):
    slack.drop_connection(times=7)
    slack.refuse(f"no route to /services/{WEBHOOK_TOKEN} for {BOT_TOKEN}")
    tell(notifier(), GAP, GAP, GAP)
    written = logged() + str(airflow.variables)
    assert written.count("could not deliver") >= 2
    assert BOT_TOKEN not in written
    assert WEBHOOK_TOKEN not in written


def test_a_mistyped_connection_id_is_logged(slack, logged):
    tell(bot(slack_conn_id="slakc"), GAP)
    assert "connection does not exist" in logged()
    assert slack.requests == []


@pytest.mark.parametrize("days", [31, 365])
def test_a_long_window_with_scattered_gaps_is_one_short_message(slack, airflow, days):
    scattered = report(date(2026, 1, 1), days, missing=range(0, days * 24, 7), pending=range(1, days * 24, 7))
    tell(bot(display_timezone="Asia/Kathmandu"), scattered)
    [alert] = slack.messages
    assert len(alert.plain().splitlines()) < 40
    tell(bot(), report(date(2026, 1, 1), days))
    assert (len(slack.messages), airflow.variables) == (2, {})


@pytest.mark.parametrize("character", ["a", "&", "\x00", "語"])
def test_the_longest_keys_ids_and_reasons_fit(slack, character):
    key, name = character * 1024, character * 250
    notifier = bot(mention=[f"S{n:020}" for n in range(20)])
    outcomes = [
        report(missing=range(24), source=key, nearby_keys=(key,) * 50),
        check_error(reason=key * 99, source=key),
    ]
    tell(notifier, *outcomes, report(source=key), dag_id=name, task_id=name, run_id=name)
    assert len(slack.messages) == 4


@both
@pytest.mark.parametrize(
    "text", ["<!channel>", "@here", "<@U012AB3CD>", "<https://example.com|x>", "a&b<c>", "&lt;&copy;", "*a*_b_`c`"]
)
def test_other_peoples_text_pings_nobody_and_reads_as_written(slack, notifier, text):
    gap = report(missing=range(24), source=text, nearby_keys=(text,))
    tell(notifier(), gap, check_error(reason=text, source=text), task_id=text.strip("*`"), run_id=text)
    for message in slack.messages:
        assert message.pings() == set()
        assert message.plain().splitlines().count(text) == 2
    assert len(slack.messages) == 2


def test_a_key_cannot_add_lines_or_control_a_terminal(slack):
    tell(bot(), report(missing=[1], source="a\nNext: b\x1b[2J\u202e"))
    assert slack.messages[0].plain().splitlines()[1] == r"a\nNext: b\x1b[2J\u202e"
