"""A mute that the Feeds page has stored, as alerts meet it."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from airflow_business_calendar.alerts.decision import MUTE_PREFIX, Mute, mute_key
from airflow_business_calendar.clock import HOUR
from airflow_business_calendar.feeds.ledger import FeedRef
from tests.alerts.support import SATURDAY, TASK, DictStore, ListChannel, at, check_error, notify, report, waits  # noqa: F401

FROZEN = Path(__file__).with_name("mute_v1.json").read_text()
UNTIL = at(SATURDAY, 12)
GAP = report(missing=[1], feed_id="one")
KEY = mute_key(FeedRef.of(GAP))


def pings(channel):
    return [event.kind for event in channel if event.pings]


def test_the_frozen_sample_opens_whole_under_its_key():
    mute = Mute(UNTIL, "vendor maintenance", "admin", datetime(2026, 3, 6, 9, 30, tzinfo=UTC))
    assert Mute.from_text(FROZEN) == Mute.from_text(mute.to_text()) == mute
    assert KEY == "business-calendar-mute-0e4065c646bbe67dc536"


@pytest.mark.parametrize("outcome", [GAP, check_error()])
def test_a_muted_feed_pings_nobody_until_the_mute_ends(outcome):
    variables, channel = DictStore({mute_key(FeedRef.of(outcome)): FROZEN}), ListChannel()
    assert notify(variables, channel, outcome, now=UNTIL - HOUR) == UNTIL
    assert channel == []
    for now in (UNTIL, UNTIL + HOUR):
        notify(variables, channel, outcome, now=now)
    assert pings(channel) == ["opened"]


def test_a_gap_that_was_told_before_pings_again_when_its_mute_is_ended():
    variables, channel = DictStore(), ListChannel()
    notify(variables, channel, GAP)
    variables[KEY] = Mute(UNTIL, "", "admin", UNTIL).to_text()
    notify(variables, channel, GAP, now=UNTIL)
    assert pings(channel) == ["opened", "reminder"]


def test_a_gap_that_is_filled_and_loaded_during_the_mute_is_never_told():
    variables, channel = DictStore({KEY: FROZEN}), ListChannel()
    notify(variables, channel, GAP)
    for now in (UNTIL - HOUR, UNTIL + HOUR):
        notify(variables, channel, report(feed_id="one", checked_at=now))
    assert channel == []


@pytest.mark.parametrize(
    "stored",
    [{mute_key(FeedRef.of(report(feed_id="other"))): FROZEN}, {KEY: "{"}, {KEY: "[1]"}, {KEY: '{"version": 2}'}],
)
def test_another_feeds_mute_or_a_damaged_one_silences_nothing(stored):
    channel = ListChannel()
    notify(DictStore(stored), channel, GAP)
    assert pings(channel) == ["opened"]


def test_a_mute_that_cannot_be_fetched_silences_nothing_and_a_healthy_run_fetches_none():
    class NoMutes(DictStore):
        def get(self, key):
            if key.startswith(MUTE_PREFIX):
                asked.append(key)
                raise ConnectionError
            return super().get(key)

    variables, channel, asked = NoMutes(), ListChannel(), []
    notify(variables, channel, GAP)
    notify(variables, channel, report(feed_id="one", checked_at=UNTIL))
    asked.clear()
    notify(variables, channel, report(SATURDAY, feed_id="one"), TASK._replace(run_id="run_2"))
    assert (channel.kinds, asked) == (["opened", "resolved"], [])
