"""An incident from its alert to its all-clear."""

from datetime import date

import pytest

from tests.alerts.support import FRIDAY, MONDAY, SATURDAY, SUNDAY, check_error, closed_day, report
from tests.notifications.support import bot, tell, titles, webhook

COMPLETE = "✅ Now complete for 2026-03-06: 24 of 24 hours"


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
    assert airflow.variables == {}


def test_a_webhook_gets_one_alert_and_one_all_clear(slack, airflow):
    tell(webhook(), report(missing=[13, 14]), report(missing=[14]), report(), report())
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 22 of 24 hours present", COMPLETE]
    assert airflow.variables == {}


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
    for found, count in [(report(MONDAY), 68), (report(SUNDAY), 69), (report(SATURDAY, missing=[7]), 70)]:
        tell(bot(), found, run_id="recovery")
        assert titles(slack) == [f"🔴 Missing data for 2026-03-06 to 2026-03-08: {count} of 72 hours present"]
    tell(bot(), report(FRIDAY), report(SATURDAY), run_id="recovery")
    assert titles(slack) == ["✅ Now complete for 2026-03-06 to 2026-03-08: 72 of 72 hours"] * 2
    assert airflow.variables == {}


def test_a_longer_run_closes_each_incident_in_its_window(slack, airflow):
    tell(bot(), report(FRIDAY, missing=[1]), report(SUNDAY, missing=[1]), report(FRIDAY, 4))
    friday, sunday, *replies = slack.messages
    assert [reply.thread_ts for reply in replies] == [friday.ts, sunday.ts]
    assert airflow.variables == {}


def test_a_gap_that_no_alert_has_named_is_a_new_alert(slack):
    tell(bot(), report(FRIDAY, 3, missing=[30]), report(SUNDAY, missing=[1]))
    assert titles(slack)[1:] == ["🔴 Missing data for 2026-03-08: 23 of 24 hours present"]


def test_a_gap_after_the_all_clear_is_a_new_alert(slack):
    tell(bot(), report(missing=[1]), report(), report(missing=[1]))
    assert titles(slack)[2:] == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present"]


@pytest.mark.parametrize("passing", [report(missing=[1], allow_missing=1), report(expected=(), present=())])
def test_a_gap_that_is_now_tolerated_or_no_longer_expected_is_not_called_complete(slack, airflow, passing):
    tell(bot(), report(missing=[1]), passing)
    assert titles(slack)[1] == "✅ Now complete enough for 2026-03-06: 23 of 24 hours, 1 tolerated"
    assert airflow.variables == {}


def test_each_dag_task_source_and_channel_has_its_own_incident(slack):
    gap = report(missing=[1])
    tell(bot(), gap, report(missing=[1], source="s3://other/%Y%m%d%H"))
    tell(bot(), gap, dag_id="other")
    tell(bot(), gap, task_id="other")
    tell(bot(channel="#other"), gap)
    tell(bot(channel="data"), gap, report())
    assert [title[0] for title in titles(slack)] == ["✅", "🔴", "🔴", "🔴", "🔴", "✅"]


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
    assert airflow.variables == {}


def test_a_later_day_that_works_names_the_days_still_unchecked(slack, airflow):
    tell(webhook(), *(check_error(date(2026, 3, day)) for day in range(1, 6)), report(FRIDAY))
    assert titles(slack)[5:] == [
        "🟡 The check works again. Still unchecked: 2026-03-01, 2026-03-02, 2026-03-03 and 2 more"
    ]
    assert airflow.variables == {}


def test_a_failed_check_that_turns_into_a_gap_gets_no_all_clear(slack):
    tell(webhook(), check_error(), report(missing=[1]))
    assert [title.split()[1] for title in titles(slack)] == ["Could", "Missing"]


def test_a_failed_check_leaves_an_open_incident_as_it_is(slack):
    tell(bot(), report(missing=[1]), check_error())
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 23 of 24 hours present", "⚠️ Could not check 2026-03-06"]


def test_only_its_own_source_or_run_ends_a_failed_check(slack, airflow):
    tell(bot(), check_error(source="s3://exprots/%Y%m%d%H"), closed_day())
    tell(bot(), report(), run_id="run_2")
    assert len(slack.requests) == 1
    tell(bot(), report())
    assert titles(slack) == ["✅ The check works again"] * 2
    assert airflow.variables == {}
