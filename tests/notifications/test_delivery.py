"""Slack's faults and limits, and other people's text."""

import json
import logging
from datetime import date, timedelta

import pytest

from airflow_business_calendar import Feed
from demo.slack_server import BOT_TOKEN, WEBHOOK_TOKEN
from tests.alerts.support import FRIDAY, MONDAY, NOW, check_error, report
from tests.notifications.support import bot, pings, tell, titles, webhook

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
        pytest.param(lambda slack: slack.rate_limit(4, times=2), [4, 4], 1, id="429"),
        pytest.param(lambda slack: slack.rate_limit(3600), [], 0, id="429 for an hour"),
        pytest.param(lambda slack: slack.rate_limit(7, times=9), [7], 0, id="lasting 429"),
        pytest.param(lambda slack: slack.fail(500, times=3), [0.5, 1, 2], 1, id="500"),
        pytest.param(lambda slack: slack.fail(503, times=9), [0.5, 1, 2, 4], 0, id="lasting 503"),
        pytest.param(lambda slack: slack.drop_connection(), [0.5], 1, id="dropped"),
        pytest.param(lambda slack: slack.refuse("internal_error"), [0.5], 1, id="internal_error"),
        pytest.param(lambda slack: slack.refuse("rate_limited"), [0.5], 1, id="rate_limited"),
        pytest.param(lambda slack: slack.refuse("not_in_channel"), [], 0, id="refused"),
        pytest.param(lambda slack: slack.fail(403), [], 0, id="403"),
    ],
)
def test_what_may_pass_is_retried_for_under_ten_seconds(slack, waits, notifier, fault, expected_waits, delivered):
    fault(slack)
    tell(notifier(), GAP)
    assert 1 <= sum(waits) - sum(expected_waits) <= 1.5  # two pauses for the record
    assert sum(waits) < 10
    assert (len(slack.requests), len(slack.messages)) == (len(expected_waits) + 1, delivered)


@both
@pytest.mark.parametrize("status", [504, 0], ids=["504", "no answer"])
def test_a_post_whose_answer_is_lost_is_sent_at_most_twice_and_pings_once(slack, notifier, status):
    slack.lose_answer(status, times=99)
    tell(notifier(mention="@here"), GAP, GAP, report(MONDAY), now=GAP.checked_at)
    assert (len(slack.messages), pings(slack)) == (2, 1)
    tell(notifier(mention="@here"), report(), report())
    assert [title[0] for title in titles(slack)] == ["🔴", "🔴", "✅", "✅"]


def test_an_alert_of_which_no_copy_is_known_to_have_arrived_is_sent_again_after_an_hour(slack):
    slack.fail(504, times=2)
    for minutes, messages in [(0, 0), (59, 0), (61, 1), (200, 1)]:
        tell(bot(mention="@here"), GAP, now=NOW + timedelta(minutes=minutes))
        assert len(slack.messages) == pings(slack) == messages


@pytest.mark.parametrize("code", ["restricted_action_non_threadable_channel", "restricted_action_thread_locked"])
def test_an_all_clear_that_may_not_go_into_the_thread_goes_to_the_channel(slack, code):
    tell(bot(), GAP)
    slack.allow()
    slack.refuse(code)
    tell(bot(), report(), report(MONDAY))
    assert [(title[0], it.thread_ts) for title, it in zip(titles(slack), slack.messages, strict=True)] == [
        ("✅", None)
    ] * 2


def test_a_message_in_a_channel_that_is_inactive_counts_as_gone(slack):
    tell(bot(), GAP)
    slack.refuse("is_inactive")
    tell(bot(), report())
    assert [title[0] for title in titles(slack)] == ["🔴", "✅"]


def test_a_message_that_is_refused_holds_up_no_other(slack):
    tell(bot(), GAP, report(MONDAY, missing=[1]))
    slack.refuse("invalid_blocks")
    tell(bot(), report(FRIDAY, 4))
    assert [title[0] for title in titles(slack)] == ["🔴", "✅", "✅"]


def test_a_deleted_message_is_posted_anew_without_a_ping_and_gets_the_all_clear(slack, airflow):
    tell(bot(mention="@here"), GAP)
    slack.delete(slack.messages[0])
    tell(bot(mention="@here"), report(missing=[1]), report())
    alert, all_clear = slack.messages
    assert ("23 of 24" in alert.edits[0].text, alert.edits[0].pings()) == (True, set())
    assert (all_clear.thread_ts, airflow.open_incidents) == (alert.ts, [])


def test_a_message_that_is_deleted_after_its_all_clear_is_not_posted_anew(slack):
    tell(bot(), GAP)
    tell(bot(), report(), dag_id="other")
    slack.delete(slack.messages[0])
    tell(bot(), report())
    assert (len(slack.messages), slack.requests[-1]) == (1, "chat.update")


def test_the_all_clear_of_a_deleted_message_goes_to_the_channel(slack):
    tell(bot(), GAP)
    slack.delete(slack.messages[0])
    tell(bot(), report())
    assert [(message.text[:12], message.thread_ts) for message in slack.messages] == [("Now complete", None)]


@both
@pytest.mark.parametrize("later", [GAP, report(MONDAY)], ids=["the same day", "another day"])
def test_an_undelivered_alert_is_sent_by_a_later_run(slack, notifier, later):
    slack.fail(times=5)
    tell(notifier(mention="@here"), GAP)
    assert slack.messages == []
    tell(notifier(mention="@here"), later, later, run_id="run_2")
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 22 of 24 hours present @here"]
    assert "/runs/run_1/" in slack.messages[0].plain()


@pytest.mark.parametrize(("notifier", "allowed"), [(bot, 0), (bot, 1), (webhook, 0)])
def test_an_undelivered_all_clear_is_sent_by_a_later_run(slack, airflow, notifier, allowed):
    tell(notifier(), GAP)
    slack.allow(allowed)
    slack.fail(times=5)
    tell(notifier(), report())
    assert len(slack.messages) == 1
    tell(notifier(), report(MONDAY), report(MONDAY))
    assert titles(slack)[1:] == ["✅ Now complete for 2026-03-06: 24 of 24 hours"]
    assert airflow.open_incidents == []


def test_an_undelivered_edit_is_made_by_a_later_run(slack):
    tell(bot(), GAP)
    slack.fail(times=5)
    tell(bot(), report(missing=[1]), report(MONDAY))
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present"]


@pytest.mark.parametrize("undelivered", [GAP, check_error()])
def test_what_was_over_before_anyone_heard_of_it_is_dropped(slack, airflow, undelivered):
    slack.fail(times=5)
    tell(bot(), undelivered, report())
    assert (slack.messages, airflow.open_incidents) == ([], [])


@pytest.mark.parametrize(
    ("later", "title"),
    [
        (check_error(), "⚠️ Could not check 2026-03-06"),
        (report(MONDAY), "🟡 The check works again. Still unchecked: 2026-03-06"),
    ],
)
def test_an_undelivered_could_not_check_is_told_by_a_later_run(slack, later, title):
    slack.fail(times=5)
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
    slack.drop_connection()
    slack.fail(times=4)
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


@pytest.mark.parametrize("days", [31, pytest.param(365, marks=pytest.mark.slow)])
def test_a_long_window_with_scattered_gaps_is_one_short_message(slack, airflow, days):
    scattered = report(date(2026, 1, 1), days, missing=range(0, days * 24, 7), pending=range(1, days * 24, 7))
    tell(bot(display_timezone="Asia/Kathmandu"), scattered)
    [alert] = slack.messages
    assert len(alert.plain().splitlines()) < 40
    tell(bot(), report(date(2026, 1, 1), days))
    assert (len(slack.messages), airflow.open_incidents) == (2, [])


@pytest.mark.slow
def test_a_thousand_shards_over_sixty_days_are_one_short_message(slack, airflow, tmp_path):
    for day in range(60):
        for shard in range(day, 1000, 97):
            (tmp_path / f"{date(2026, 1, 1) + timedelta(day)}-{shard:03}").write_text("data")
    feed = Feed(
        "tables",
        f"file://{tmp_path}/%Y-%m-%d-{{shard:03}}",
        every="day",
        require={"shard": range(1000)},
        settle=timedelta(0),
    )
    tell(bot(), feed.check(start="2026-01-01T00:00Z", end="2026-03-02T00:00Z", now=NOW))
    [alert] = slack.messages
    assert "630 of 60,000 partitions" in alert.text
    assert len(alert.plain().splitlines()) < 20
    assert len(alert.plain()) < 2000
    assert max(map(len, airflow.variables.values())) < 20_000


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
