"""What is stored, for how long, and a store that fails."""

from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from airflow_business_calendar.alerts import DeliveryError, read_incidents
from airflow_business_calendar.alerts.incident import Periods
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds.ledger import Finding
from tests.alerts.support import (
    FRIDAY,
    MONDAY,
    NOW,
    SATURDAY,
    TASK,
    DictStore,
    ListChannel,
    at,
    check_error,
    notify,
    open_incidents,
    report,
)

NEXT_RUN = TASK._replace(run_id="run_2")


class Counting(DictStore):
    def __init__(self):
        self.calls = []

    def get(self, key):
        self.calls.append("get")
        return super().get(key)

    def set(self, key, value):
        self.calls.append("set")
        super().set(key, value)


def fail(*_):
    raise ConnectionError


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("not json", "Delete it"),
        ("[1]", "Delete it"),
        ('{"version": 3, "incidents": [{}]}', "is damaged"),
        ('{"version": 4}', "Install the same release"),
    ],
)
def test_a_damaged_or_newer_record_is_an_error_that_stops_no_alert_and_is_never_overwritten(text, problem, caplog):
    variables, channel = DictStore(), ListChannel()
    notify(variables, ListChannel(), report(missing=[1]))
    variables.update(dict.fromkeys(variables, text))
    notify(variables, channel, report(missing=[1]))
    assert (channel.kinds, list(variables.values())) == (["opened"], [text, text])
    assert [problem in record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == [True]


@pytest.mark.parametrize("broken", [["get"], ["set"], ["get", "set", "delete"]])
def test_a_failing_store_holds_back_no_alert(broken):
    variables, channel = DictStore(), ListChannel()
    for method in broken:
        setattr(variables, method, fail)
    notify(variables, channel, report(missing=[1]))
    notify(variables, channel, check_error(SATURDAY))
    assert channel.kinds == ["opened", "opened"]


@pytest.mark.parametrize("first_failure", range(4))
@pytest.mark.parametrize("failures", [1, 2, 99])
def test_reads_that_fail_erase_no_open_incident(first_failure, failures):
    variables, channel, reads = DictStore(), ListChannel(), iter(range(999))
    notify(variables, channel, report(missing=[1]))
    variables.get = lambda key: fail() if 0 <= next(reads) - first_failure < failures else dict.get(variables, key)
    notify(variables, channel, report(MONDAY, missing=[1]), NEXT_RUN)
    assert [event.days for event in channel] == [(FRIDAY,), (MONDAY,)]
    stored = [incident.days for incident in open_incidents(variables)]
    is_never_written = failures == 99 and first_failure == 0
    assert stored == ([(FRIDAY,)] if is_never_written else [(FRIDAY,), (MONDAY,)])


def test_a_task_killed_while_it_sends_leaves_the_alert_to_the_next(waits):
    variables, channel, left_behind = DictStore(), ListChannel(), DictStore()
    channel.deliver = lambda *_: left_behind.update(variables)
    notify(variables, channel, report(missing=[1]))
    waits.clear()
    notify(left_behind, later := ListChannel(), report(MONDAY), NEXT_RUN)
    assert [(event.days, event.pings) for event in later] == [((FRIDAY,), True)]
    assert 2.5 < sum(waits) < 6


@pytest.mark.parametrize("earlier", [[], [report(missing=[1])], [report(missing=[1]), report()]])
def test_a_healthy_run_reads_the_record_once_writes_nothing_and_does_not_pause(earlier, waits):
    variables = Counting()
    for found in earlier:
        notify(variables, ListChannel(), found)
    waits.clear()
    variables.calls.clear()
    assert notify(variables, channel := ListChannel(), report(MONDAY), NEXT_RUN) is None
    has_open_incident = len(earlier) == 1  # Then it also asks whether the feed is muted.
    assert (variables.calls, waits, channel) == (["get"] * (1 + has_open_incident), [], [])


def test_an_alert_takes_eight_calls():
    notify(variables := Counting(), ListChannel(), report(missing=[1]))
    assert variables.calls == ["get", "set", "get", "get", "get", "set", "get", "set"]  # also a mute and the copy


def test_what_is_written_during_a_slow_look_up_is_not_overwritten(waits):
    def let_another_task_write(own, known):
        notify(variables, ListChannel(), check_error(MONDAY), NEXT_RUN)
        return []

    variables = DictStore()
    notify(variables, ListChannel(), report(missing=[1]), lookups=SimpleNamespace(missed_runs=let_another_task_write))
    assert [incident.days for incident in open_incidents(variables)] == [(MONDAY,), (FRIDAY,)]


def test_each_team_has_its_own_incident():
    variables, channel = DictStore(), ListChannel()
    for found in (report(missing=[1]), report(missing=[1]), report()):
        for team in ("sales", "risk"):
            notify(variables, channel, found, TASK._replace(dag_id=team), team=team)
    assert (channel.kinds, len(read_incidents(variables))) == (["opened", "opened", "resolved", "resolved"], 2)


@pytest.mark.parametrize("source", ["s3://exports/%Y-%m-%d/%H/", "s3://another-feed/%Y%m%d%H"])
@pytest.mark.parametrize(("history", "days"), [([report(missing=[1])], 90), ([report(missing=[1]), report()], 35)])
def test_any_run_sweeps_what_is_old_or_orphaned(history, days, source):
    variables, began = DictStore(), at(SATURDAY, 1)
    for found in history:
        notify(variables, ListChannel(), found)
    notify(variables, ListChannel(), report(MONDAY, source=source), NEXT_RUN, now=began + timedelta(days - 1))
    assert len(read_incidents(variables)) == 1
    notify(variables, ListChannel(), report(MONDAY, source=source), NEXT_RUN, now=began + timedelta(days + 1))
    assert variables == {}


def test_an_all_clear_that_could_not_be_sent_is_sent_before_it_is_swept():
    def refuse(*_):
        raise DeliveryError("down")

    variables, broken = DictStore(), ListChannel()
    notify(variables, ListChannel(), report(missing=[1]))
    broken.deliver = refuse
    notify(variables, broken, report())
    notify(variables, channel := ListChannel(), report(MONDAY), NEXT_RUN, now=NOW + timedelta(50))
    assert (channel.kinds, variables) == (["resolved"], {})


def test_periods_are_stored_as_they_are_and_in_few_rows():
    periods = Finding.of(report(FRIDAY, 365, missing=[30]), now=NOW).periods
    half_hour_clock_change = replace(periods[0], start=at(FRIDAY, 0) - HOUR / 2, end=at(FRIDAY, 0) + HOUR / 2)
    rows = Periods([half_hour_clock_change, *periods]).to_payload()
    assert Periods.from_payload(rows).entries == (half_hour_clock_change, *periods)
    assert len(rows) == 4


def test_the_record_grows_no_faster_than_the_outage():
    variables, sizes = DictStore(), []
    for hour in range(40):
        window = Window(at(FRIDAY, 0) + hour * HOUR, at(FRIDAY, 1) + hour * HOUR)
        notify(variables, ListChannel(), report(window=window, missing=[0]), TASK._replace(run_id=str(hour)))
        sizes.append(max(map(len, variables.values())))
    assert sizes[39] < 2 * sizes[19]
