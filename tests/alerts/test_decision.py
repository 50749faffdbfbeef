"""When people are pinged, reminded and told that it is over."""

import json
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from airflow_business_calendar.alerts import Alerter, DeliveryError, Observation, read_incidents
from airflow_business_calendar.alerts.decision import PingPolicy
from airflow_business_calendar.clock import DAY, HOUR, Window
from airflow_business_calendar.feeds.ledger import Finding, GateRun, GateState
from airflow_business_calendar.tools.pages import DagInfo, GateTask, health_of_feeds
from tests.alerts.support import (
    FRIDAY,
    MONDAY,
    NOW,
    SATURDAY,
    SUNDAY,
    TASK,
    DictStore,
    ListChannel,
    at,
    check_error,
    closed_day,
    notify,
    observation,
    report,
)

DAILY = PingPolicy(remind_every=DAY)
DEADLINE = at(SATURDAY, 1)


@pytest.fixture
def channel():
    channel, variables = ListChannel(), DictStore()

    def tell(outcome, run_id="run_1", dag_id="etl", **arguments):
        return notify(variables, channel, outcome, TASK._replace(dag_id=dag_id, run_id=run_id), **arguments)

    channel.tell, channel.variables = tell, variables
    return channel


def lookups(recheck=None, states=None):
    return SimpleNamespace(
        check=recheck or (lambda window: report(window=window, checked_at=NOW)),
        task_states=lambda tasks: {task: states for task in tasks if states},
        missed_runs=lambda own, known: [],
    )


def pings(channel):
    return [event.kind for event in channel if event.pings]


def test_a_weeks_outage_under_an_hourly_dag_is_one_incident_a_reminder_each_day_and_one_all_clear(channel):
    hours = [Window(at(FRIDAY, 0) + n * HOUR, at(FRIDAY, 1) + n * HOUR) for n in range(7 * 24 + 1)]
    for window in hours[:-1]:
        channel.tell(report(window=window, missing=[0]), str(window), policy=DAILY)
    recheck = lookups(lambda window: report(window=window, checked_at=hours[-1].end + HOUR))
    channel.tell(report(window=hours[-1]), "last", policy=DAILY, lookups=recheck)
    assert (pings(channel), channel.kinds.count("resolved")) == (["opened", *["reminder"] * 6], 1)
    assert "Owed: 168 runs in 1 DAG\n• etl / gate, held back for 2026-03-06 to 2026-03-12." in channel[-1].news.plain()


@pytest.mark.parametrize(("first", "second", "expected"), [([23], [0], 1), ([22], [0], 2), ([23], [1], 2)])
def test_a_gap_joins_however_much_later_unless_a_good_delivery_lies_between(channel, first, second, expected):
    channel.tell(report(FRIDAY, missing=first))
    channel.tell(report(SATURDAY, missing=second, checked_at=NOW), "run_2")
    assert len(pings(channel)) == expected


@pytest.mark.parametrize(("between", "expected"), [(closed_day(SATURDAY), 1), (report(SATURDAY), 2)])
def test_a_closed_day_is_no_good_delivery(channel, between, expected):
    for found in (report(FRIDAY, missing=range(24)), between, report(SUNDAY, missing=range(24))):
        channel.tell(found, str(found.window))
    assert len(pings(channel)) == expected


def test_a_daily_run_that_starts_a_little_early_still_reminds(channel):
    assert channel.tell(report(missing=[1]), policy=DAILY) == pytest.approx(DEADLINE + DAY, abs=HOUR / 4)
    for hours in (12, 23.9, 24, 47.8):
        channel.tell(report(SATURDAY), "run_2", now=DEADLINE + hours * HOUR, policy=DAILY)
    assert pings(channel) == ["opened", "reminder", "reminder"]
    assert channel[-1].news.title.startswith("Reminder: Missing data for 2026-03-06")


def test_after_holds_a_destination_back_until_the_gap_is_that_overdue(channel):
    policy = PingPolicy(after=2 * HOUR)
    assert channel.tell(report(missing=[23]), policy=policy) == DEADLINE + 2 * HOUR
    assert channel == []
    channel.tell(report(SATURDAY), "run_2", now=DEADLINE + 2 * HOUR, policy=policy)
    assert channel.kinds == ["opened"]


def test_one_gates_after_does_not_hold_back_another_gates_alert_to_the_same_destination(channel):
    channel.tell(report(missing=[23]), dag_id="patient", policy=PingPolicy(after=2 * HOUR))
    channel.tell(report(missing=[23]), dag_id="urgent")
    assert channel.kinds == ["opened"]


def test_a_destination_that_was_held_back_hears_nothing_of_a_gap_that_is_filled_in_time(channel):
    channel.tell(report(missing=[23]), policy=PingPolicy(after=2 * HOUR))
    channel.tell(report(checked_at=NOW), dag_id="other", policy=PingPolicy(after=2 * HOUR))
    assert channel == []


@pytest.mark.parametrize(("was_told", "kinds"), [(False, ["opened"]), (True, ["opened", "reminder"])])
def test_a_mute_pings_nobody_until_it_ends(channel, was_told, kinds):
    muted = PingPolicy(remind_every=HOUR, muted_until=NOW)
    channel.tell(report(missing=[1]), policy=PingPolicy() if was_told else muted)
    assert channel.tell(report(missing=[1]), now=NOW - HOUR, policy=muted) == NOW
    assert len(channel) == was_told
    channel.tell(report(missing=[1]), now=NOW, policy=muted)
    assert pings(channel) == kinds


@pytest.mark.parametrize(("state", "is_owed"), [(GateState.HELD_BACK, True), (GateState.PASSED, False)])
def test_a_later_check_turns_the_message_green_and_names_what_is_owed(channel, state, is_owed):
    channel.tell(report(missing=[1]), state=state)
    channel.tell(report(MONDAY), "run_2", lookups=lookups())
    assert channel.kinds == ["opened", "resolved"]
    assert ("etl / gate, held back for 2026-03-06. Clear the task." in channel[-1].news.plain()) is is_owed


def test_an_old_gap_that_can_no_longer_be_checked_does_not_keep_a_later_alert_red(channel):
    def recheck(window):
        if window.days == (FRIDAY,):
            raise check_error(reason="the file has been overwritten since")
        return report(window=window, checked_at=NOW)

    channel.tell(report(FRIDAY, missing=[1]))
    channel.tell(report(SUNDAY, missing=[1]), "run_2")
    channel.tell(report(MONDAY), "run_3", lookups=lookups(recheck))
    assert channel[-1].news.title == "Now complete for 2026-03-08: 24 of 24 hours"


def test_a_closure_that_is_added_to_the_calendar_ends_the_incident(channel):
    channel.tell(report(missing=range(24)))
    channel.tell(report(MONDAY), "run_2", lookups=lookups(lambda window: replace(closed_day(), checked_at=NOW)))
    assert channel[-1].news.title == "Nothing is owed any more for 2026-03-06"


def test_marking_the_gate_successful_accepts_its_gap(channel):
    channel.tell(report(missing=[1]))
    still_missing = lookups(lambda window: report(window=window, missing=[0], checked_at=NOW), "success")
    channel.tell(report(MONDAY), "run_2", lookups=still_missing)
    assert channel[-1].news.title == "Gap accepted for 2026-03-06: 23 of 24 hours, 1 accepted"
    assert "Owed" not in channel[-1].news.plain()


def test_a_run_that_failed_while_the_channel_was_down_is_named_though_the_data_has_come(channel):
    def refuse(*_):
        raise DeliveryError("down")

    channel.deliver = refuse
    channel.tell(report(missing=[1]), dag_id="a")
    del channel.deliver
    channel.tell(report(checked_at=NOW), dag_id="b")
    assert pings(channel) == channel.kinds == ["owed"]
    assert "a / gate, held back for 2026-03-06" in channel[0].news.plain()


def test_no_message_advises_a_clear_that_would_load_twice(channel):
    seen = observation(report(FRIDAY, 3, missing=[1, 50]))
    run = replace(seen.finding.run, recovered_until=NOW + DAY)
    Alerter(variables=channel.variables, channel=channel).notify(
        replace(seen, finding=replace(seen.finding, run=run)), NOW
    )
    channel.tell(report(FRIDAY, checked_at=NOW), "recovery")
    channel.tell(report(MONDAY), "run_2", now=NOW + 2 * DAY, lookups=lookups())
    assert "recovery loads what was held back, but not while its DAG is paused. Do not clear" in channel[0].news.plain()
    assert 'for 2026-03-07 to 2026-03-08. Trigger a run for it with "data_day"' in channel[-1].news.plain()


def test_the_advice_for_some_hours_does_not_load_their_whole_day(channel):
    channel.tell(report(missing=[20]))
    channel.tell(report(window=Window(at(FRIDAY, 0), at(FRIDAY, 12)), checked_at=NOW), "morning")
    channel.tell(report(checked_at=NOW), dag_id="other")
    assert 'Trigger a run for it with "data_window".' in channel[-1].news.plain()


def test_the_advice_to_accept_a_gap_names_its_day_too(channel):
    channel.tell(report(missing=[20]))
    channel.tell(report(missing=[20], accepted=True, checked_at=NOW), dag_id="other")
    assert 'trigger a run for it with "data_day" and "accept_missing".' in channel[-1].news.plain()
    assert "accepted only for another run. When the data is in, clear the task." in channel[-1].news.plain()


def test_an_alert_says_so_if_the_gate_let_the_gap_through(channel):
    channel.tell(report(missing=[20]), state=GateState.PASSED)
    assert "No run is held back, so a load may have gone ahead without the data." in channel[0].news.plain()


def test_one_unmounted_disk_under_fifty_feeds_is_one_ping_and_one_all_clear(channel):
    sources = [f"file:///mnt/feed_{number}/%Y%m%d%H" for number in range(50)]
    for number, source in enumerate(sources):
        error = check_error(reason=f"the folder /mnt/feed_{number} does not exist", source=source)
        channel.tell(error, dag_id=f"dag_{number}", now=NOW + number * HOUR / 4)
    assert (pings(channel), channel[-1].status.title) == (["opened"], "Could not check 2026-03-06 in 50 feeds")
    for number, source in enumerate(sources):
        channel.tell(report(source=source, checked_at=NOW + DAY), dag_id=f"dag_{number}")
    assert channel.kinds.count("resolved") == 1


@pytest.mark.parametrize(
    "other", [check_error(source="s3://other/%Y%m%d%H"), check_error(source="s3://exports/b/%Y%m%d%H", reason="gone")]
)
def test_another_cause_is_another_ping(channel, other):
    channel.tell(check_error())
    channel.tell(other, dag_id="other", now=NOW + 2 * HOUR)
    assert len(pings(channel)) == 2


def test_a_check_outside_any_gate_opens_the_incident_that_the_gate_joins_and_closes_it(channel):
    def check(outcome):
        seen = Observation.of(outcome, Finding.of(outcome, now=NOW))
        Alerter(variables=channel.variables, channel=channel).notify(seen, outcome.checked_at, lookups=lookups())

    check(report(window=Window(at(FRIDAY, 5), at(FRIDAY, 6)), missing=[0]))
    channel.tell(report(missing=[5]))
    check(report(MONDAY))
    assert (pings(channel), channel.kinds[-1]) == (["opened"], "resolved")
    assert "etl / gate, held back for 2026-03-06" in channel[-1].news.plain()


def test_an_edit_of_a_shared_feeds_checks_takes_the_incident_along_for_all_its_gates(channel):
    def tell(outcome, dag_id, run_id):
        seen = observation(outcome, TASK._replace(dag_id=dag_id, run_id=run_id))
        seen = replace(seen, finding=replace(seen.finding, run=replace(seen.finding.run, has_fixed_feed=True)))
        recheck = lookups(lambda window: report(window=window, checked_at=NOW, feed_id=outcome.feed_id))
        Alerter(variables=channel.variables, channel=channel).notify(seen, outcome.checked_at, lookups=recheck)

    for dag_id in ("daily", "monthly"):
        tell(report(missing=[1], feed_id="before"), dag_id, "run_1")
    tell(report(MONDAY, feed_id="after"), "daily", "run_2")
    assert "Owed: 2 runs in 2 DAGs" in channel[-1].news.plain()


def with_friday_never_run():
    never_ran = GateRun(task=TASK, window=Window.of_days(FRIDAY, FRIDAY), state=GateState.NEVER_RAN, checked_at=NOW)
    missed = lookups()
    missed.missed_runs = lambda own, known: [Finding(own.feed, never_ran)]
    return missed


def test_an_alerts_title_names_only_the_days_that_it_counts(channel):
    channel.tell(report(SATURDAY, missing=[3], checked_at=NOW), "run_2", lookups=with_friday_never_run())
    assert channel[0].news.title == "Missing data for 2026-03-07: 23 of 24 hours present"


def test_the_load_of_one_dags_missed_day_hides_no_other_dags_owed_run_on_the_page(channel):
    channel.tell(report(MONDAY, checked_at=NOW), "run_2", lookups=with_friday_never_run())
    channel.tell(report(checked_at=NOW + HOUR), "backfill")
    held_back = GateTask("other", "gate", "run_1", -1, "failed", NOW, json.dumps(report(missing=[3]).to_json()))
    incidents = [incident.ledger for incident in read_incidents(channel.variables)]
    [feed], _ = health_of_feeds([held_back], dict.fromkeys(["etl", "other"], DagInfo()), NOW, incidents=incidents)
    assert (feed.status, held_back.ref in [owed.run.task for owed in feed.ledger.owed]) == ("missing", True)


def test_a_run_that_never_ran_is_told_once_and_also_while_variables_fail(channel):
    missed = with_friday_never_run()
    for _ in range(2):
        channel.tell(report(MONDAY), "run_2", lookups=missed, now=NOW)
    channel.variables.get = None
    channel.tell(report(MONDAY), "run_2", lookups=missed, now=NOW)
    assert [event.news.title for event in channel] == ["Not loaded: 2026-03-06"] * 2


def test_not_loaded_follows_what_is_loaded_and_turns_green_by_edits(channel):
    never_ran = GateRun(task=TASK, window=Window.of_days(FRIDAY, SATURDAY), state=GateState.NEVER_RAN, checked_at=NOW)
    missed = lookups()
    missed.missed_runs = lambda own, known: [Finding(own.feed, never_ran)]
    channel.tell(report(MONDAY, checked_at=NOW), "run_2", lookups=missed)
    for day in (FRIDAY, SATURDAY, SUNDAY):
        channel.tell(report(day, checked_at=NOW + HOUR), f"recovery__{day}")
    assert [(event.status.tone, event.status.title) for event in channel] == [
        ("partly_resolved", "Not loaded: 2026-03-06 to 2026-03-07"),
        ("partly_resolved", "Not loaded: 2026-03-07"),
        ("resolved", "Nothing is owed any more for 2026-03-06 to 2026-03-07"),
    ]
    assert [(event.news, event.pings, event.message) for event in channel[1:]] == [(None, False, ("C1", "1"))] * 2


@pytest.mark.parametrize(("task_state", "tone"), [(None, "partly_resolved"), ("success", "resolved")])
def test_not_loaded_turns_green_for_a_gate_that_is_marked_successful_and_not_for_a_clear(channel, task_state, tone):
    channel.tell(report(MONDAY, checked_at=NOW), "run_2", lookups=with_friday_never_run())
    changed = lookups()
    changed.task_states = lambda tasks: dict.fromkeys(tasks, task_state)
    channel.tell(report(SUNDAY, checked_at=NOW + HOUR), "run_3", lookups=changed)
    assert (channel.kinds, channel[-1].status.tone) == (["owed", "updated"], tone)


def test_an_alert_that_is_over_stops_advising_a_clear_once_its_run_has_loaded(channel):
    channel.tell(report(missing=[1]))
    channel.tell(report(checked_at=NOW), dag_id="other")
    channel.tell(report(checked_at=NOW + HOUR))
    assert ["Clear the task." in event.status.plain() for event in channel] == [False, True, False]
    assert (channel[-1].kind, channel[-1].news) == ("updated", None)


@pytest.mark.parametrize(("checked_before", "expected"), [("before", 1), ("after", 2), (None, 2)])
def test_a_gate_that_had_an_open_alerts_feed_before_an_edit_joins_that_alert(channel, checked_before, expected):
    channel.tell(report(missing=[1], feed_id="before"), dag_id="daily")
    seen = observation(report(missing=[1], feed_id="after", checked_at=NOW), TASK._replace(dag_id="monthly"))
    seen = replace(seen, finding=replace(seen.finding, run=replace(seen.finding.run, has_fixed_feed=True)))
    earlier = lookups()
    earlier.feed_id_at = {DEADLINE: checked_before}.get
    Alerter(variables=channel.variables, channel=channel).notify(seen, NOW, lookups=earlier)
    assert len(pings(channel)) == expected


def test_the_page_knows_the_window_of_a_run_that_was_cleared_after_a_failed_check_and_then_killed(channel):
    channel.tell(check_error(FRIDAY))
    tasks = [
        GateTask(*TASK, "failed", NOW, None),
        GateTask("etl", "gate", "run_2", -1, "success", NOW, json.dumps(report(SATURDAY).to_json()), True),
    ]
    incidents = [incident.ledger_for_pages for incident in read_incidents(channel.variables)]
    [feed], _ = health_of_feeds(tasks, {"etl": DagInfo()}, NOW, incidents=incidents)
    assert [owed.windows for owed in feed.ledger.owed] == [(Window.of_days(FRIDAY, FRIDAY),)]


@pytest.mark.parametrize(("broken", "is_left"), [(["get"], False), (["deliver"], False), (["get", "deliver"], True)])
def test_a_missed_run_that_can_be_neither_told_nor_stored_is_left_to_the_gates_next_run(channel, broken, is_left):
    def fail(*_):
        raise DeliveryError("down")

    missed = with_friday_never_run()
    missed.leave_to_next_run = Mock()
    for method in broken:
        setattr(channel if method == "deliver" else channel.variables, method, fail)
    channel.tell(report(MONDAY), "run_2", lookups=missed, now=NOW)
    assert missed.leave_to_next_run.called is is_left


def test_an_owed_run_that_is_first_found_after_an_edit_is_told_as_the_edited_feeds(channel):
    held_back = observation(report(missing=[1], feed_id="before")).finding
    missed = lookups(lambda window: report(window=window, missing=[0], checked_at=NOW, feed_id="after"))
    missed.missed_runs = lambda own, known: [replace(held_back, run=replace(held_back.run, has_fixed_feed=True))]
    channel.tell(report(MONDAY, feed_id="after"), "run_2", lookups=missed)
    assert (pings(channel), channel[0].days) == (["opened"], (FRIDAY,))


def test_an_all_clear_that_could_not_be_sent_before_an_edit_is_sent_after_it(channel):
    def refuse(*_):
        raise DeliveryError("down")

    channel.tell(report(missing=[1], feed_id="before"))
    channel.deliver = refuse
    channel.tell(report(feed_id="before", checked_at=NOW))
    del channel.deliver
    seen = observation(report(MONDAY, feed_id="after", checked_at=NOW + HOUR), TASK._replace(run_id="run_2"))
    seen = replace(seen, finding=replace(seen.finding, run=replace(seen.finding.run, has_fixed_feed=True)))
    Alerter(variables=channel.variables, channel=channel).notify(seen, NOW + HOUR)
    assert channel.kinds == ["opened", "resolved"]


def test_a_run_that_was_killed_while_it_waited_is_not_owed_once_another_has_loaded_its_day(channel):
    channel.tell(report(missing=[1]), state=GateState.WAITING)
    channel.tell(report(checked_at=NOW), "recovery", lookups=lookups(states="failed"))
    assert (channel.kinds, "Owed" in channel[-1].news.plain()) == (["opened", "resolved"], False)


@pytest.mark.parametrize("own_day", [FRIDAY, MONDAY])
def test_an_old_report_of_a_gap_that_has_been_filled_is_no_alert_about_missing_data(channel, own_day):
    missed = lookups()
    missed.missed_runs = lambda own, known: [observation(report(missing=[1])).finding]
    channel.tell(report(own_day, checked_at=NOW), dag_id="other", lookups=missed)
    assert [(event.kind, event.status.tone) for event in channel] == [("owed", "resolved")]


def test_an_unsent_alert_joins_the_one_that_shows_all_its_remaining_gaps(channel):
    def refuse(*_):
        raise DeliveryError("down")

    channel.tell(report(FRIDAY, missing=[1]))
    channel.deliver = refuse
    channel.tell(report(FRIDAY, 3, missing=[1, 60], checked_at=NOW), dag_id="weekly")
    del channel.deliver
    channel.tell(report(SUNDAY, checked_at=NOW + HOUR), "run_2")
    assert (pings(channel), len(read_incidents(channel.variables))) == (["opened"], 1)
    assert "Held up: 2 tasks in 2 DAGs" in channel[-1].status.plain()


@pytest.mark.parametrize(("between", "expected"), [(check_error(SATURDAY), 1), (report(SATURDAY), 2)])
def test_an_earlier_gap_joins_across_time_that_no_run_could_check(channel, between, expected):
    channel.tell(between, "saturday", now=at(SUNDAY, 1))
    channel.tell(report(SUNDAY, missing=[0]), "sunday")
    channel.tell(report(FRIDAY, missing=[23], checked_at=NOW), "friday")
    assert sum(event.pings and event.status.tone == "missing" for event in channel) == expected


def test_a_failed_check_that_is_heard_of_after_the_all_clear_is_told_as_an_owed_run(channel):
    channel.tell(check_error(FRIDAY), now=DEADLINE)
    channel.tell(report(FRIDAY, checked_at=NOW))
    channel.tell(check_error(SATURDAY), "run_2", now=DEADLINE + DAY)
    assert (channel.kinds, channel[-1].news.title) == (["opened", "resolved", "owed"], "Not loaded: 2026-03-07")
