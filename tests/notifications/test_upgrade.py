"""Incidents that earlier releases stored."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from airflow_business_calendar.airflow_internals import supervisor
from airflow_business_calendar.alerts import read_incidents
from airflow_business_calendar.alerts.incident import MessageRef
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.stored.incidents import digest
from demo.slack_server import Message
from tests.alerts.support import FRIDAY, MONDAY, NOW, SOURCE, SUNDAY, TASK, at, check_error, report, summary
from tests.notifications.support import bot, tell, titles


def frozen(version):
    """Each holds a gap from Friday to Sunday and a failed check for Monday."""
    return json.loads((Path(__file__).parents[1] / "alerts" / f"variables_v{version}.json").read_text())


@pytest.fixture(autouse=True, params=["listing", "no listing"])
def _listing(request, monkeypatch):
    if request.param == "no listing":
        monkeypatch.setattr(supervisor, "AIRFLOW_V_3_3_PLUS", False)


@pytest.fixture
def store(airflow, slack, monkeypatch):
    def store(version, *, inbox=False):
        for key, value in frozen(version).items():
            # The sample of version 2 was sent to a channel named "list", with the recipient "all".
            key, text = (it.replace(digest(SOURCE, "list"), SCOPE) for it in (key, json.dumps(value)))
            if inbox or "inbox" not in key:
                airflow.variables[key] = text.replace('"all"', '""').replace("265c700be4e7", WAITING)
        monkeypatch.setitem(slack._channels, "C1", "#data")
        ids = ["0", "1"] if version == 1 else ["1", "2"]
        slack.messages += [Message("#data", ts, "an alert", []) for ts in ids]
        return ids

    return store


SCOPE = digest(SOURCE, "bot slack data")
WAITING = digest("bot slack data", ["etl", "gate", -1, "run_1"])[:12]


def old_keys(airflow):
    return [key for key in airflow.variables if "alerts" in key and not key.endswith("index")]


def absent(incident):
    return {period.start: (period.state, period.reason) for period in incident.periods.entries if period.absent}


@pytest.mark.parametrize("version", [1, 2])
def test_it_opens_whole(store, airflow, version):
    ids = store(version)
    tell(bot(), report(FRIDAY + timedelta(9), pending=range(24)))
    gap, failed_check = airflow.open_incidents
    assert (gap.runs[0].task, gap.feeds[0].source, gap.windows) == (TASK, SOURCE, (Window.of_days(FRIDAY, SUNDAY),))
    assert (gap.checked_at, len(gap.periods.entries)) == (at(MONDAY, 1), 72)
    assert {period.due_at - period.end for period in gap.periods.entries} == {HOUR}
    unfinished, last = ("missing", "too small or still changing"), {at(SUNDAY, 23): ("pending", "")}
    if version == 1:
        first = {at(FRIDAY, 5): ("accepted", ""), at(SUNDAY, 2): ("missing", ""), at(SUNDAY, 3): unfinished}
        assert "a.gz" in gap.advice[0]
    else:
        first = {at(FRIDAY, 5): ("missing", ""), at(SUNDAY, 2): unfinished}
        assert failed_check.reasons == ("access denied",)
    assert absent(gap) == first | last
    assert (failed_check.runs[0].task, failed_check.days) == (TASK, (MONDAY,))
    assert [it.told[""].message for it in (gap, failed_check)] == [MessageRef("C1", ts) for ts in ids]
    assert old_keys(airflow) == []


@pytest.mark.parametrize("version", [1, 2])
def test_its_incidents_get_their_all_clears_in_their_threads(store, slack, airflow, version):
    ids = store(version)
    tell(bot(mention="@here"), *[report(FRIDAY, 4, checked_at=NOW + HOUR)] * 2)
    assert sorted(titles(slack)[:2]) == [
        "✅ Now complete for 2026-03-06 to 2026-03-09: 72 of 72 hours",
        "✅ The check works again",
    ]
    assert [message.thread_ts for message in slack.messages] == [None, None, *ids]
    assert (airflow.open_incidents, old_keys(airflow)) == ([], [])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("outcome", [report(SUNDAY, missing=[2], checked_at=NOW), check_error(MONDAY)])
def test_what_it_had_alerted_about_does_not_ping_again(store, slack, outcome, version):
    store(version)
    tell(bot(), outcome, now=NOW)
    assert [message.thread_ts for message in slack.messages].count(None) == 2


def test_what_could_not_be_sent_is_sent_later(store, slack):
    store(1)
    slack.fail(times=99)
    tell(bot(), report(FRIDAY, 4))
    slack._faults.clear()
    tell(bot(), report(MONDAY + timedelta(1)))
    assert [message.thread_ts for message in slack.messages] == [None, None, "0", "1"]


def test_the_news_of_a_task_that_was_killed_is_told(store, slack, airflow):
    store(2, inbox=True)
    tell(bot(), report(FRIDAY, 4, checked_at=NOW + HOUR))
    assert "etl / gate_that_was_killed, held back for 2026-03-06" in "".join(it.plain() for it in slack.messages)
    assert old_keys(airflow) == []


def test_a_pattern_that_is_corrected_after_the_upgrade_closes_its_alert(store, airflow):
    store(2)
    tell(bot(), report(FRIDAY, 4, checked_at=NOW + HOUR, source="s3://corrected/%Y%m%d%H"), try_number=2)
    assert (airflow.open_incidents, old_keys(airflow)) == ([], [])


def test_a_healthy_scheduled_run_reads_three_variables_at_most(airflow):
    tell(bot(), report(), try_number=1)
    assert airflow.variables == {}
    assert len(airflow.keys_read) == 2  # and one listing, where there is one


def test_version_3_opens_whole():
    gap, failed_check = read_incidents({key: json.dumps(value) for key, value in frozen(3).items()})
    assert summary(gap) == "Missing data for 2026-03-06 to 2026-03-08: 69 of 72 hours present"
    assert (gap.runs[0].task, gap.told["all"].message, gap.pinged_at) == (TASK, MessageRef("C1", "1"), at(MONDAY, 1))
    assert absent(gap) == {
        at(FRIDAY, 5): ("missing", "no files"),
        at(SUNDAY, 2): ("missing", "files too small"),
        at(SUNDAY, 23): ("pending", "not due yet"),
    }
    assert (failed_check.days, failed_check.reasons, failed_check.cause) == (
        (MONDAY,),
        ("access denied",),
        "s3://exports",
    )
