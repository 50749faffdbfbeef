"""What holds for any order of reports."""

from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_business_calendar.alerts import Alerter, read_incidents
from airflow_business_calendar.alerts.grouping import add_observation
from airflow_business_calendar.alerts.incident import Told
from airflow_business_calendar.clock import HOUR, Window
from tests.alerts.support import FRIDAY, NOW, TASK, DictStore, ListChannel, at, notify, observation, report

HOURS = 4
MIDNIGHT = at(FRIDAY, 0)

checks = st.fixed_dictionaries(
    {
        "hours": st.lists(st.integers(0, HOURS), min_size=2, max_size=2, unique=True).map(sorted),
        "absent": st.sets(st.integers(0, HOURS - 1)),
        "minutes_later": st.sampled_from([1, 45, 90]),
        "task_id": st.sampled_from("ab"),
        "backfill": st.sampled_from([None, None, "a backfill"]),
    }
)


def observations(history):
    now = NOW
    for number, check in enumerate(history):
        now += timedelta(minutes=check["minutes_later"])
        first, end = check["hours"]
        missing = [hour - first for hour in sorted(check["absent"]) if first <= hour < end]
        found = report(window=Window(MIDNIGHT + first * HOUR, MIDNIGHT + end * HOUR), missing=missing, checked_at=now)
        task = TASK._replace(task_id=check["task_id"], run_id=str(number))
        yield replace(observation(found, task), backfill=check["backfill"], audience={"all": timedelta(0)})


@settings(max_examples=60)
@given(st.lists(checks, max_size=7))
def test_no_gap_is_hidden_and_each_incident_has_one_ping_and_one_all_clear(history):
    variables, channel = DictStore(), ListChannel()
    alerter = Alerter(variables=variables, channel=channel)
    for seen in observations(history):
        assert alerter.notify(seen, seen.finding.run.checked_at) is None
        gaps = {period.start for period in seen.finding.periods if period.absent}
        shown = [it for it in read_incidents(variables) if it.is_open and it.backfill in (None, seen.backfill)]
        assert gaps <= {period.start for incident in shown for period in incident.awaited if incident.pinged_at}

    all_there = report(window=Window(MIDNIGHT, MIDNIGHT + HOURS * HOUR), checked_at=NOW + timedelta(1))
    alerter.notify(observation(all_there), all_there.checked_at)
    pinged = sorted(event.key for event in channel if event.pings)
    assert pinged == sorted(set(pinged)) == sorted(event.key for event in channel if event.kind == "resolved")


@settings(max_examples=60)
@given(st.lists(checks, max_size=7))
def test_replaying_any_earlier_report_changes_nothing(history):
    incidents, so_far = [], []
    for seen in observations(history):
        told = Told(pinged_at=seen.finding.run.checked_at)
        incidents = [it if it.pinged_at else it.with_told("all", told) for it in add_observation(incidents, seen)]
        so_far.append(seen)
        assert add_observation(incidents, seen) == incidents
        for earlier in so_far:
            replayed = add_observation(incidents, earlier)
            assert [(it.key, it.is_open, it.awaited) for it in replayed] == [
                (it.key, it.is_open, it.awaited) for it in incidents
            ]


def test_hourly_gates_that_each_tolerate_an_hour_do_not_clear_the_days_outage():
    variables, channel = DictStore(), ListChannel()
    notify(variables, channel, report(missing=[3, 4, 5], allow_missing=1))
    for hour in (3, 4, 5):
        window = Window(at(FRIDAY, hour), at(FRIDAY, hour + 1))
        found = report(window=window, missing=[0], allow_missing=1, checked_at=NOW)
        notify(variables, channel, found, TASK._replace(dag_id="hourly", run_id=str(hour)))
    assert channel.kinds == ["opened"]
    notify(variables, channel, report(missing=[3], allow_missing=1, checked_at=NOW + HOUR))
    assert channel[-1].news.title == "Now complete enough for 2026-03-06: 23 of 24 hours, 1 tolerated"


def test_one_day_runs_that_each_tolerate_an_hour_clear_a_weekends_incident():
    variables, channel = DictStore(), ListChannel()
    notify(variables, channel, report(FRIDAY, 3, missing=[3, 27, 51], allow_missing=1))
    for number in range(3):
        found = report(FRIDAY + timedelta(number), missing=[3], allow_missing=1, checked_at=NOW)
        notify(variables, channel, found, TASK._replace(run_id=f"recovery {number}"))
    assert channel.kinds[-1] == "resolved"


@pytest.mark.parametrize(("still_missing", "last_kind"), [([9], "updated"), ([], "owed")])
def test_a_held_back_run_is_told_though_its_gap_was_filled_before_anyone_heard_of_it(still_missing, last_kind):
    variables, channel, hourly = DictStore(), ListChannel(), TASK._replace(dag_id="hourly")
    notify(variables, channel, report(missing=[3, 9]))
    notify(variables, channel, report(missing=still_missing, checked_at=NOW))
    told_before = len(channel)
    for _ in range(2):
        notify(variables, channel, report(window=Window(at(FRIDAY, 3), at(FRIDAY, 4)), missing=[0]), hourly, NOW)
    assert channel.kinds[told_before:] == [last_kind]
    assert "• hourly / gate" in channel[-1].status.plain()
    assert [gap.start.hour for it in read_incidents(variables) for gap in it.awaited] == still_missing


def test_a_gap_joins_the_outage_that_it_adjoins_and_not_another_that_has_just_pinged():
    variables, channel = DictStore(), ListChannel()
    notify(variables, channel, report(window=Window(MIDNIGHT, at(FRIDAY, 4)), missing=[3]))
    later = report(window=Window(at(FRIDAY, 8), at(FRIDAY, 10)), missing=[1], checked_at=NOW)
    notify(variables, channel, later, TASK._replace(run_id="later"))
    notify(variables, channel, report(missing=[3, 4], checked_at=NOW + HOUR / 2), TASK._replace(dag_id="daily"))
    assert [[gap.start.hour for gap in it.awaited] for it in read_incidents(variables)] == [[3, 4], []]
