"""The stored format, and a store that fails."""

import json
from pathlib import Path

import pytest

from airflow_business_calendar.alerts import DeliveryError, Ledger, Post
from airflow_business_calendar.alerts.incident import State, hours_from_json, hours_to_json
from airflow_business_calendar.clock import HOUR, Window
from tests.alerts.support import (
    FRIDAY,
    GATE,
    MONDAY,
    SATURDAY,
    SOURCE,
    SUNDAY,
    DictStore,
    ListChannel,
    alerter,
    at,
    check_error,
    report,
)

FROZEN = json.loads(Path(__file__).with_name("variables_v1.json").read_text())
WEEKEND = "20260306T000000-20260309T000000"


@pytest.fixture
def frozen():
    return DictStore({key: json.dumps(value) for key, value in FROZEN.items()})


def test_version_1_opens_whole(frozen):
    ledger = Ledger(frozen, GATE, SOURCE, "bot slack data")
    [incident] = ledger.incidents_touching(Window.of_days(SUNDAY, SUNDAY))
    assert (incident.gate, incident.source, incident.window) == (GATE, SOURCE, Window.of_days(FRIDAY, SUNDAY))
    assert (incident.checked_at, incident.due_after, incident.nearby_keys) == (at(MONDAY, 1), HOUR, ("a.gz",))
    assert (incident.told, incident.post) == (True, Post("C1", "0"))
    assert len(incident.hours) == 72
    assert {hour: state for hour, state in incident.hours.items() if state is not State.PRESENT} == {
        at(FRIDAY, 5): State.TOLERATED,
        at(SUNDAY, 2): State.MISSING,
        at(SUNDAY, 3): State.UNFINISHED,
        at(SUNDAY, 23): State.PENDING,
    }
    assert ledger.outbox() == [WEEKEND]
    [check] = ledger.failed_checks()
    assert (check.gate, check.source, check.window) == (GATE, SOURCE, Window.of_days(MONDAY, MONDAY))
    assert (check.told, check.post, len(check.reason_digest)) == (True, Post("C1", "1"), 20)


def test_this_release_writes_version_1():
    store, channel, seen = DictStore(), ListChannel(), {}

    def fail(*_):
        seen.update(store)
        raise DeliveryError

    gaps = {"missing": [5, 50, 51], "pending": [71], "undersized": (at(SUNDAY, 3),), "nearby_keys": ("a.gz",)}
    alerter(store, channel).on_report(report(FRIDAY, 3, **gaps))
    alerter(store, channel).on_check_error(check_error(MONDAY))
    channel.edit = fail
    with pytest.raises(DeliveryError):
        alerter(store, channel).on_report(report(FRIDAY, missing=[5], allow_missing=1))
    written = {key: json.loads(text) for key, text in seen.items()}
    [turn] = (value for key, value in written.items() if key.endswith(".turn"))
    turn["holder"] = "0" * len(turn["holder"])
    assert written == FROZEN


def test_the_turn_of_a_killed_run_holds_the_next_for_thirty_seconds_and_no_other(frozen, pauses):
    channel = ListChannel()
    channel.post(("alert", []))
    channel.post(("could not check", []))
    alerter(frozen, channel).on_report(report(FRIDAY, 4))
    assert sum(pauses) == 30
    assert [message.thread_ts for message in channel] == [None, None, "0", "1"]
    assert frozen == {}


@pytest.mark.parametrize("text", ["", "not json", "[]", '{"version": 1}', '{"version": 2}'])
def test_a_record_that_cannot_be_read_repeats_the_alert(frozen, text, caplog):
    store, channel = DictStore(dict.fromkeys(frozen, text)), ListChannel()
    alerter(store, channel).on_report(report(FRIDAY, 3, missing=[50]))
    assert len(channel) == 1
    assert "an alert may be repeated" in caplog.text


@pytest.mark.parametrize("broken", [["get"], ["set"], ["delete"], ["get", "set", "delete"]])
def test_a_failing_store_holds_back_no_alert(broken):
    def fail(*_):
        raise ConnectionError

    store, channel = DictStore(), ListChannel()
    for method in broken:
        setattr(store, method, fail)
    alerter(store, channel).on_report(report(missing=[1]))
    alerter(store, channel).on_check_error(check_error(SATURDAY))
    assert [message.text.split()[0] for message in channel] == ["Missing", "Could"]


def test_a_run_killed_while_it_posts_leaves_the_alert_to_the_next():
    store, channel = DictStore(), ListChannel()
    left_behind = DictStore()
    channel.post = lambda *_: left_behind.update(store)
    alerter(store, channel).on_report(report(missing=[1]))
    alerter(left_behind, later := ListChannel()).on_report(report(MONDAY))
    assert [message.text for message in later] == ["Missing data for 2026-03-06: 23 of 24 hours present (etl / gate)"]


def test_an_incident_deleted_by_hand_leaves_nothing_that_spoils_the_next():
    store, channel = DictStore(), ListChannel()
    alerter(store, channel).on_report(report(FRIDAY, 3, missing=[1, 30]))
    del store[next(key for key in store if ".incident." in key)]
    alerter(store, channel).on_report(report(FRIDAY, 3, missing=[31]))
    alerter(store, channel).on_report(report(SATURDAY))
    assert "72 of 72" in channel[2].text
    assert store == {}


def test_a_quiet_day_writes_nothing_and_does_not_pause(pauses):
    store, reads = DictStore(), []
    store.get, store.set, store.delete = reads.append, pytest.fail, pytest.fail
    alerter(store, ListChannel()).on_report(report())
    assert (len(reads), pauses) == (4, [])


def test_the_hours_of_a_half_hour_clock_change_are_stored_as_they_are():
    hours = dict.fromkeys([at(FRIDAY, 0), at(FRIDAY, 0) + HOUR / 2, at(FRIDAY, 1) + HOUR / 2], State.MISSING)
    assert hours_from_json(hours_to_json(hours)) == hours
