"""An incident from its alert to its all-clear, and which gaps share one."""

from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from tests.alerts.support import FRIDAY, MONDAY, NOW, SATURDAY, SUNDAY, check_error, closed_day, report
from tests.notifications.support import bot, pings, tell, titles, webhook

COMPLETE = "✅ Now complete for 2026-03-06: 24 of 24 hours"
THIRTY_GATES = [{"dag_id": f"dag_{dag}", "task_id": f"gate_{task}"} for dag in range(10) for task in range(3)]


def later(minutes=0, **duration):
    return {"checked_at": NOW + timedelta(minutes=minutes, **duration)}


def failed(day=FRIDAY, minutes=0, days=0, **arguments):
    error = check_error(day, **arguments)
    error.checked_at = NOW + timedelta(minutes=minutes, days=days)
    return error


def test_a_bot_posts_once_edits_as_hours_arrive_and_replies_in_the_thread(slack, airflow):
    tell(bot(), report(missing=[13, 14]), report(missing=[14]))
    [alert] = slack.messages
    assert alert.channel == "#data"
    assert "Missing: 13:00-15:00 UTC" in alert.edits[0].plain()
    assert "Missing: 14:00-15:00 UTC" in alert.plain()
    assert airflow.variables

    tell(bot(), report())
    assert titles(slack) == [COMPLETE, COMPLETE]
    assert slack.messages[1].thread_ts == alert.ts
    assert slack.requests == ["chat.postMessage", "chat.update", "chat.update", "chat.postMessage"]
    assert airflow.open_incidents == []


def test_a_webhook_gets_one_alert_and_one_all_clear(slack, airflow):
    tell(webhook(), report(missing=[13, 14]), report(missing=[14]), report(), report())
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 22 of 24 hours present", COMPLETE]
    assert airflow.open_incidents == []


@pytest.mark.parametrize("notifier", [bot, webhook])
@pytest.mark.parametrize("outcome", [report(missing=[1]), check_error(), check_error(None)])
def test_a_retry_a_clear_or_another_run_repeats_nothing(slack, notifier, outcome):
    tell(notifier(), outcome, outcome)
    tell(notifier(), outcome, run_id="run_2")
    assert len(slack.requests) == 1


@pytest.mark.parametrize(
    "found",
    [
        pytest.param(report(), id="complete"),
        pytest.param(report(pending=[22, 23]), id="pending"),
        pytest.param(closed_day(), id="closed day"),
        pytest.param(report(missing=[3, 4], allow_missing=2), id="tolerated"),
        pytest.param(report(missing=[3], pending=[23], allow_missing=1), id="tolerated so far"),
    ],
)
def test_silence(slack, airflow, found):
    tell(bot(mention="@here"), found)
    assert (slack.requests, airflow.variables) == ([], {})


def test_an_incident_closes_day_by_day(slack, airflow):
    tell(bot(), report(FRIDAY, 3, missing=[23, 30, 31, 50]))
    for found, count in [(report(MONDAY), 68), (report(SUNDAY), 69), (report(SATURDAY, missing=[7], **later()), 70)]:
        tell(bot(), found, run_id="recovery")
        assert titles(slack) == [f"🔴 Missing data for 2026-03-06 to 2026-03-08: {count} of 72 hours present"]
    tell(bot(), report(FRIDAY, **later()), report(SATURDAY, **later()), run_id="recovery")
    assert titles(slack) == ["✅ Now complete for 2026-03-06 to 2026-03-08: 72 of 72 hours"] * 2
    assert airflow.open_incidents == []


def test_a_longer_run_closes_each_incident_in_its_window(slack, airflow):
    tell(bot(), report(FRIDAY, missing=[1]), report(SUNDAY, missing=[1]), report(FRIDAY, 4))
    friday, sunday, *replies = slack.messages
    assert [reply.thread_ts for reply in replies] == [friday.ts, sunday.ts]
    assert airflow.open_incidents == []


def test_a_gap_that_no_alert_has_named_is_a_new_alert(slack):
    tell(bot(), report(FRIDAY, 3, missing=[30]), report(SUNDAY, missing=[1], **later()))
    assert titles(slack)[1:] == ["🔴 Missing data for 2026-03-08: 23 of 24 hours present"]


def test_a_gap_after_the_all_clear_is_a_new_alert(slack):
    tell(bot(), report(missing=[1]), report(), report(missing=[1]))
    assert titles(slack)[2:] == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present"]


@pytest.mark.parametrize(
    ("passing", "title"),
    [
        (report(missing=[1], allow_missing=1), "✅ Now complete enough for 2026-03-06: 23 of 24 hours, 1 tolerated"),
        (closed_day(), "✅ Nothing is owed any more for 2026-03-06"),
    ],
)
def test_a_gap_that_is_now_tolerated_or_no_longer_expected_is_not_called_complete(slack, airflow, passing, title):
    tell(bot(), report(missing=[1]), passing)
    assert titles(slack)[1] == title
    assert airflow.open_incidents == []


def test_thirty_gates_in_ten_dags_are_one_message_one_ping_and_one_all_clear(slack):
    for number, ids in enumerate(THIRTY_GATES):
        tell(bot(mention="@here"), report(missing=[13], **later(10 * number)), **ids)
    [alert] = slack.messages
    assert "Held up: 30 tasks in 10 DAGs\n• dag_0 / gate_0\n• dag_0 / gate_1" in alert.plain()
    for ids in THIRTY_GATES:
        tell(bot(mention="@here"), report(**later(days=1)), **ids)
    assert (titles(slack), pings(slack)) == ([COMPLETE, COMPLETE], 1)
    assert "Owed: 29 runs in 10 DAGs\n• dag_0 / gate_1, held back for 2026-03-06. Clear" in slack.messages[1].plain()


def test_thirty_gates_that_are_denied_access_are_one_ping_which_the_fix_clears(slack):
    for ids in THIRTY_GATES:
        tell(bot(mention="@here"), failed(), **ids)
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]
    for ids in THIRTY_GATES:
        tell(bot(mention="@here"), report(**later(5)), **ids)
    assert (titles(slack), pings(slack)) == (["✅ The check works again"] * 2, 1)


@pytest.mark.parametrize(
    ("notifier", "other"),
    [
        pytest.param(bot(mention="@here"), {"source": "s3://other/%Y%m%d%H"}, id="source"),
        pytest.param(bot(mention="@here"), {"feed_id": "another connection"}, id="feed"),
        pytest.param(bot(mention="@here", channel="#other"), {}, id="channel"),
        pytest.param(bot(mention="U012AB3CD"), {}, id="mention"),
    ],
)
def test_each_feed_and_destination_has_its_own_message_and_ping(slack, notifier, other):
    tell(bot(mention="@here"), report(missing=[1]))
    tell(notifier, report(missing=[1], **other), dag_id="other")
    assert len(slack.messages) == pings(slack) == 2


def test_a_lenient_gate_does_not_clear_a_strict_ones_alert(slack):
    tell(bot(), report(missing=[1]))
    tell(bot(), report(missing=[1], allow_missing=1), report(feed_id="without min_bytes"), task_id="lenient")
    assert slack.requests == ["chat.postMessage"]


def test_a_gate_with_a_later_deadline_does_not_make_a_gap_pending(slack):
    tell(bot(), report(missing=[23]))
    tell(bot(), report(pending=[23]), task_id="patient")
    assert slack.requests == ["chat.postMessage"]


@pytest.mark.parametrize(("minutes", "expected"), [(59, 1), (61, 2), (24 * 60, 2)])
def test_a_new_gap_joins_only_within_an_hour_of_the_ping(slack, minutes, expected):
    tell(bot(mention="@here"), report(FRIDAY, missing=[1], **later()))
    tell(bot(mention="@here"), report(SATURDAY, missing=[2], **later(minutes)), run_id="run_2")
    assert len(slack.messages) == pings(slack) == expected
    assert "2026-03-07" in slack.messages[-1].text


def test_gaps_that_keep_joining_do_not_prolong_the_hour(slack):
    for number, day in enumerate([FRIDAY, SATURDAY, SUNDAY]):
        tell(bot(mention="@here"), report(day, missing=[1], **later(40 * number)), run_id=str(day))
    assert pings(slack) == 2


def test_a_webhook_posts_each_new_day_once_and_pings_for_the_first(slack):
    for day in (FRIDAY, SATURDAY, SATURDAY, FRIDAY):
        tell(webhook(mention="@here"), report(day, missing=[1], **later()), run_id=str(day))
    assert titles(slack) == [
        "🔴 Missing data for 2026-03-06: 23 of 24 hours present @here",
        "🔴 Missing data for 2026-03-06 to 2026-03-07: 46 of 48 hours present",
    ]


def backfill(notifier, bad_days, **arguments):
    for number in range(60):
        day = date(2026, 1, 1) + timedelta(number)
        found = report(day, missing=[5] if number in bad_days else [], **later(hours=number))
        tell(notifier, found, run_id=f"backfill__{day}", run_type="backfill", **arguments)


def test_a_backfill_is_one_ping_however_long_it_runs(slack):
    backfill(bot(mention="@here"), range(0, 51, 3))
    assert pings(slack) == 1
    assert titles(slack) == ["🔴 Missing data for 17 days from 2026-01-01 to 2026-02-18: 391 of 408 hours present"]


def test_the_next_backfill_pings_for_its_own_gaps(slack):
    backfill(bot(mention="@here"), [1])
    tell(bot(mention="@here"), report(missing=[1], **later(days=3)), run_type="backfill")
    assert pings(slack) == 2


@pytest.mark.parametrize("day", [FRIDAY, MONDAY], ids=["the same gap", "another"])
def test_a_live_run_never_joins_a_backfills_incident(slack, day):
    tell(bot(mention="@here"), report(missing=[1], **later(1)), run_type="backfill", run_id="backfill__1")
    tell(bot(mention="@here"), report(day, missing=[1], **later()))
    assert len(slack.messages) == pings(slack) == 2


def test_a_report_older_than_what_is_known_changes_nothing(slack):
    old = report(missing=[1, 2, 3], **later())
    tell(bot(), old, report(missing=[1], **later(5)), old, report(**later(4)))
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present"]
    tell(bot(), report(**later(9)), old)
    assert titles(slack) == [COMPLETE, COMPLETE]


def test_an_older_failure_or_an_older_success_changes_nothing(slack):
    tell(bot(), failed(minutes=5), report(**later()))
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]
    tell(bot(), report(**later(9)), failed(minutes=5))
    assert titles(slack) == ["✅ The check works again"] * 2


def test_an_accepted_gap_closes_its_part_and_stays_closed(slack):
    tell(bot(), report(FRIDAY, 2, missing=[1, 30]))
    tell(bot(), report(FRIDAY, missing=[1], accepted=True, **later()), run_id="manual")
    assert titles(slack) == ["🔴 Missing data for 2026-03-06 to 2026-03-07: 46 of 48 hours present"]
    tell(bot(), report(SATURDAY, **later()), run_id="manual_2")
    tell(bot(), report(FRIDAY, 2, missing=[1], **later(5)))
    assert titles(slack) == ["✅ Gap accepted for 2026-03-06 to 2026-03-07: 47 of 48 hours, 1 accepted"] * 2


def test_an_accepted_gap_that_nobody_had_met_is_no_alert(slack, airflow):
    tell(bot(), report(missing=[1], accepted=True))
    assert (slack.requests, airflow.variables) == ([], {})


def test_a_task_that_is_cleared_with_a_corrected_pattern_closes_its_alert(slack, airflow):
    tell(bot(), report(missing=range(24), source="s3://exprots/%Y%m%d%H"), try_number=1)
    tell(bot(), report(**later()), try_number=2)
    assert titles(slack) == [COMPLETE] * 2
    assert airflow.open_incidents == []


def test_a_task_that_is_made_lenient_leaves_the_alert_open_for_the_others(slack):
    tell(bot(), report(missing=[1]), try_number=1)
    tell(bot(), report(missing=[1]), dag_id="strict", try_number=1)
    tell(bot(), report(missing=[1], allow_missing=1), try_number=2)
    tell(bot(), report(MONDAY), dag_id="strict")
    assert [message.text for message in slack.messages] == [
        "Missing data for 2026-03-06: 23 of 24 hours present (strict / gate)"
    ]


def test_only_a_new_alert_pings(slack):
    tell(bot(mention=["@here", "U012AB3CD"]), report(missing=[1, 2]), report(missing=[1]), report())
    alert, all_clear = slack.messages
    assert [it.pings() for it in (*alert.edits, alert, all_clear)] == [{"!here", "@U012AB3CD"}, set(), set(), set()]


def test_a_check_that_could_not_run_is_another_message_and_follows_its_cause(slack, airflow):
    tell(bot(mention="@here"), check_error(), check_error(reason="no such bucket"))
    [message] = slack.messages
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]
    assert "no such bucket" in message.plain()
    assert "of 24" not in message.plain()
    assert [message.edits[0].pings(), message.pings()] == [{"!here"}, set()]

    tell(bot(), report(), report())
    assert titles(slack) == ["✅ The check works again"] * 2
    assert slack.messages[1].thread_ts == message.ts
    assert airflow.open_incidents == []


def test_a_later_day_that_works_names_the_days_still_unchecked(slack, airflow):
    tell(webhook(), *(check_error(date(2026, 3, day)) for day in range(1, 6)), report(FRIDAY))
    assert titles(slack)[5:] == ["🟡 The check works again. Still unchecked: 2026-03-01 to 2026-03-05"]
    assert airflow.open_incidents == []


@pytest.mark.slow
def test_sixty_failed_checks_are_one_incident(slack):
    for number in range(60):
        day = date(2026, 1, 1) + timedelta(number)
        tell(bot(), failed(day, days=number), run_id=str(day))
    tell(bot(), report(**later(days=61)))
    assert [title[0] for title in titles(slack)] == ["🟡"] * 2
    assert titles(slack)[-1].endswith("Still unchecked: 2026-01-01 to 2026-03-01")


def test_a_webhook_hears_each_reason_of_runs_that_never_knew_their_window(slack):
    tell(webhook(mention="@here"), check_error(None, "the date is malformed"))
    tell(webhook(mention="@here"), check_error(None, "the calendar has ended"), run_id="run_2")
    assert [message.plain().splitlines()[2] for message in slack.messages] == [
        "the date is malformed",
        "the calendar has ended",
    ]
    assert pings(slack) == 1


def test_a_corrected_connection_id_ends_a_failed_check_once_every_gate_has_it(slack):
    error = failed()
    error.feed_id = "with the mistyped id"
    tell(bot(), error)
    tell(bot(), error, dag_id="other")
    tell(bot(), report(MONDAY, **later(5)), run_id="run_2", gate=SimpleNamespace(has_fixed_feed=True))
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]
    tell(bot(), report(**later(5)), dag_id="other")
    assert titles(slack) == ["✅ The check works again"] * 2


def test_a_failed_check_that_turns_into_a_gap_gets_no_all_clear(slack):
    tell(webhook(), check_error(), report(missing=[1]))
    assert [title.split()[1] for title in titles(slack)] == ["Could", "Missing"]


def test_a_failed_check_leaves_an_open_incident_as_it_is(slack):
    tell(bot(), report(missing=[1]), check_error())
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present", "⚠️ Could not check 2026-03-06"]


def test_only_its_own_source_or_run_ends_a_failed_check(slack, airflow):
    tell(bot(), check_error(source="s3://exprots/%Y%m%d%H"))
    tell(bot(), report(SATURDAY, partitions=(), source="s3://exprots/%Y%m%d%H"))
    tell(bot(), report(), run_id="run_2")
    assert len(slack.requests) == 1
    tell(bot(), report())
    assert titles(slack) == ["✅ The check works again"] * 2
    assert airflow.open_incidents == []
