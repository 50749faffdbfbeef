"""The stored format, sweeping, and a store that fails."""

import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar.alerts import DeliveryError, MessageRef, lock, read_incidents, summarize
from airflow_business_calendar.alerts.periods import periods_from_json, periods_of, periods_to_json
from airflow_business_calendar.alerts.records import Records
from airflow_business_calendar.alerts.store import IncidentStore, scope_of
from airflow_business_calendar.clock import HOUR
from tests.alerts.support import (
    FRIDAY,
    MONDAY,
    NOW,
    SATURDAY,
    SOURCE,
    SUNDAY,
    TASK,
    DictStore,
    ListChannel,
    at,
    check_error,
    notify,
    observation,
    open_incidents,
    record_names,
    report,
)

VERSION_2 = Path(__file__).with_name("variables_v2.json")


@pytest.fixture
def frozen():
    """A gap and a failed check, and the lock and the inbox entry of a task that was killed."""
    return DictStore({key: json.dumps(value) for key, value in json.loads(VERSION_2.read_text()).items()})


def test_version_2_opens_whole(frozen):
    gap, failed_check = read_incidents(frozen)
    assert summarize(gap) == "Missing data for 2026-03-06 to 2026-03-08: 69 of 72 hours present"
    assert (gap.days, gap.waiting[0].task, gap.deliveries["all"].message) == (
        (FRIDAY, SUNDAY),
        TASK,
        MessageRef("C1", "1"),
    )
    assert (failed_check.days, failed_check.reasons) == ((MONDAY,), ("access denied",))
    [stored] = (json.loads(text) for key, text in frozen.items() if key.endswith("-incidents"))
    assert [gap.to_json(), failed_check.to_json()] == stored["incidents"]


def test_the_next_task_takes_over_from_one_that_was_killed(frozen, waits):
    channel = ListChannel()
    notify(frozen, channel, report(FRIDAY, 4, checked_at=NOW + HOUR))
    assert 4 < sum(waits) < 6
    assert channel.kinds == ["resolved", "resolved"]
    assert "gate_that_was_killed" in channel[0].news.plain()
    assert record_names(frozen) == ["incidents", "index"]


def test_a_task_that_gives_up_waiting_leaves_the_lock_and_its_news(frozen, waits, monkeypatch):
    [key] = (key for key in frozen if key.endswith("-lock"))

    def sleep_while_the_holder_works(seconds):
        waits.append(seconds)
        frozen[key] = json.dumps({"version": 2, "holder": "another", "renewals": len(waits)})

    monkeypatch.setattr(lock, "sleep", sleep_while_the_holder_works)
    channel = ListChannel()
    assert notify(frozen, channel, report(FRIDAY - timedelta(5), missing=[1], checked_at=NOW + 9 * HOUR)) is False
    assert (json.loads(frozen[key])["holder"], channel) == ("another", [])
    assert sum(waits) < 9

    monkeypatch.setattr(lock, "sleep", waits.append)
    notify(frozen, channel, report(MONDAY + timedelta(1)))
    assert (channel[0].kind, channel[0].days) == ("opened", (FRIDAY - timedelta(5),))


@pytest.mark.parametrize("text", ["", "not json", "[]", '{"version": 2}', '{"version": 3}'])
def test_a_record_that_cannot_be_read_repeats_the_alert(frozen, text, caplog):
    variables, channel = DictStore(dict.fromkeys(frozen, text)), ListChannel()
    assert read_incidents(variables) == []
    notify(variables, channel, report(FRIDAY, 3, missing=[50]))
    assert channel.kinds == ["opened"]
    assert "an alert may be repeated" in caplog.text


@pytest.mark.parametrize("broken", [["get"], ["set"], ["delete"], ["get", "set", "delete"]])
def test_a_failing_store_holds_back_no_alert(broken):
    def fail(*_):
        raise ConnectionError

    variables, channel = DictStore(), ListChannel()
    for method in broken:
        setattr(variables, method, fail)
    notify(variables, channel, report(missing=[1]))
    notify(variables, channel, check_error(SATURDAY))
    assert channel.kinds == ["opened", "could_not_check"]


def test_a_read_that_fails_under_the_lock_erases_no_open_incident():
    variables = DictStore()
    notify(variables, ListChannel(), report(missing=[1]))

    def fail_under_the_lock(key):
        if key.endswith("-incidents") and "lock" in record_names(variables):
            raise ConnectionError
        return dict.get(variables, key)

    variables.get = fail_under_the_lock
    notify(variables, ListChannel(), report(MONDAY, missing=[1]))
    assert [incident.days for incident in open_incidents(variables)] == [(FRIDAY,), (MONDAY,)]


def test_news_that_keeps_coming_during_slow_deliveries_is_sent_by_the_next_healthy_run(waits):
    variables, slow = DictStore(), ListChannel()
    others = IncidentStore(Records(variables), scope_of(SOURCE, slow.destination))

    def deliver_while_another_task_gives_up(event, *_):
        slow.append(event)
        waits.append(8)
        news = observation(report(FRIDAY - timedelta(len(slow)), missing=[1]))
        others.submit(replace(news, recipients=("all",)))

    slow.deliver = deliver_while_another_task_gives_up
    notify(variables, slow, report(missing=[1]))
    notify(variables, later := ListChannel(), report(MONDAY))
    assert [event.days for event in [*slow, *later]] == [(FRIDAY - timedelta(days),) for days in range(4)]


def test_a_task_killed_while_it_sends_leaves_the_alert_to_the_next():
    variables, channel, left_behind = DictStore(), ListChannel(), DictStore()
    channel.deliver = lambda *_: left_behind.update(variables)
    notify(variables, channel, report(missing=[1]))
    notify(left_behind, later := ListChannel(), report(MONDAY))
    assert [(event.days, event.pings) for event in later] == [((FRIDAY,), True)]


def test_a_holder_whose_inbox_entry_was_overwritten_leaves_its_gap_though_it_is_killed(monkeypatch):
    variables, left_behind = DictStore(), DictStore()

    def overwrite_the_entry(seconds):
        [key] = (key for key in variables if "-inbox-" in key)
        variables[key] = json.dumps({"version": 2, "observations": {}})

    def keep_the_state_at_the_first_renewal(key, value):
        variables[key] = value
        if json.loads(value).get("renewals") == 2:
            left_behind.update(variables)

    variables.set = keep_the_state_at_the_first_renewal
    with monkeypatch.context() as while_it_signs:
        while_it_signs.setattr(lock, "sleep", overwrite_the_entry)
        notify(variables, ListChannel(), report(missing=[1]))
    notify(left_behind, later := ListChannel(), report(MONDAY))
    assert [(event.days, event.pings) for event in later] == [((FRIDAY,), True)]


@pytest.mark.parametrize("earlier", [[], [report(missing=[1])], [report(missing=[1]), report()]])
def test_a_healthy_run_reads_three_records_writes_none_and_does_not_pause(earlier, waits):
    variables, reads = DictStore(), []
    for found in earlier:
        notify(variables, ListChannel(), found)
    waits.clear()
    variables.get = lambda key: reads.append(key) or dict.get(variables, key)
    variables.set = variables.delete = lambda *_: pytest.fail("it wrote")
    assert notify(variables, channel := ListChannel(), report(MONDAY))
    assert (len(reads), waits, channel) == (3, [], [])


@pytest.mark.parametrize("source", ["s3://exports/%Y-%m-%d/%H/", "s3://another-feed/%Y%m%d%H"])
@pytest.mark.parametrize(("history", "days"), [([report(missing=[1])], 90), ([report(missing=[1]), report()], 35)])
def test_any_run_sweeps_what_is_old_or_orphaned(history, days, source):
    variables = DictStore()
    for found in history:
        notify(variables, ListChannel(), found)
    notify(variables, ListChannel(), report(MONDAY, source=source), now=NOW + timedelta(days - 1))
    assert record_names(variables) == ["incidents", "index"]
    notify(variables, ListChannel(), report(MONDAY, source=source), now=NOW + timedelta(days + 1))
    assert variables == {}


def test_what_a_killed_task_left_is_swept_too(frozen):
    notify(
        frozen,
        ListChannel(),
        report(source="s3://other/%Y%m%d%H"),
        TASK._replace(dag_id="other"),
        now=NOW + timedelta(91),
    )
    assert frozen == {}


def test_an_all_clear_that_could_not_be_sent_is_sent_before_it_is_swept():
    def fail(*_):
        raise DeliveryError("down")

    variables, broken = DictStore(), ListChannel()
    notify(variables, ListChannel(), report(missing=[1]))
    broken.deliver = fail
    notify(variables, broken, report())
    notify(variables, channel := ListChannel(), report(MONDAY), now=NOW + timedelta(50))
    assert (channel.kinds, open_incidents(variables), variables) == (["resolved"], [], {})


def test_periods_are_stored_as_they_are_and_in_few_rows():
    periods = periods_of(report(FRIDAY, 365, missing=[30]))
    half_hour_clock_change = replace(periods[0], start=at(FRIDAY, 0) - HOUR / 2, end=at(FRIDAY, 0) + HOUR / 2)
    rows = periods_to_json([half_hour_clock_change, *periods])
    assert periods_from_json(rows) == (half_hour_clock_change, *periods)
    assert len(rows) == 4
