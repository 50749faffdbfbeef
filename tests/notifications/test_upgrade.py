"""Incidents that were stored in format version 1."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from airflow_business_calendar.alerts import MessageRef
from airflow_business_calendar.alerts.periods import State
from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.notifications import variables
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS
from demo.slack_server import Message
from tests.alerts.support import FRIDAY, MONDAY, NOW, SOURCE, SUNDAY, TASK, at, check_error, report
from tests.notifications.support import bot, tell, titles

FROZEN = json.loads((Path(__file__).parents[1] / "alerts" / "variables_v1.json").read_text())


@pytest.fixture(autouse=True, params=["listing", "no listing"])
def listing(request, monkeypatch):
    if request.param == "no listing":
        monkeypatch.setattr(variables, "AIRFLOW_V_3_3_PLUS", False)
    with time_machine.travel(NOW):
        yield request.param == "listing" and AIRFLOW_V_3_3_PLUS


@pytest.fixture
def stored(airflow, slack, monkeypatch):
    airflow.variables.update({key: json.dumps(value) for key, value in FROZEN.items()})
    monkeypatch.setitem(slack._channels, "C1", "#data")
    slack.messages += [Message("#data", "0", "the alert", []), Message("#data", "1", "could not check", [])]


def old_keys(airflow):
    return [key for key in airflow.variables if "." in key]


def test_version_1_opens_whole(stored, airflow):
    tell(bot(), report(FRIDAY + timedelta(9), pending=range(24)))
    gap, failed_check = airflow.open_incidents
    assert (gap.waiting[0].task, gap.source, gap.windows) == (TASK, SOURCE, (Window.of_days(FRIDAY, SUNDAY),))
    assert (gap.checked_at, gap.nearby_keys, len(gap.periods)) == (at(MONDAY, 1), ("a.gz",), 72)
    assert {period.due_at - period.end for period in gap.periods} == {HOUR}
    assert {period.start: period.state for period in gap.periods if period.state is not State.PRESENT} == {
        at(FRIDAY, 5): State.TOLERATED,
        at(SUNDAY, 2): State.MISSING,
        at(SUNDAY, 3): State.UNFINISHED,
        at(SUNDAY, 23): State.PENDING,
    }
    assert (failed_check.waiting[0].task, failed_check.days) == (TASK, (MONDAY,))
    assert [it.deliveries[""].message for it in (gap, failed_check)] == [MessageRef("C1", "0"), MessageRef("C1", "1")]
    assert old_keys(airflow) == []


def test_its_incidents_get_their_all_clears_in_their_threads(stored, slack, airflow):
    tell(bot(mention="@here"), report(FRIDAY, 4), report(FRIDAY, 4))
    assert (
        titles(slack)
        == ["✅ Now complete for 2026-03-06 to 2026-03-08: 72 of 72 hours", "✅ The check works again"] * 2
    )
    assert [message.thread_ts for message in slack.messages] == [None, None, "0", "1"]
    assert (airflow.open_incidents, old_keys(airflow)) == ([], [])


@pytest.mark.parametrize("outcome", [report(SUNDAY, missing=[2], checked_at=NOW), check_error(MONDAY)])
def test_what_it_had_alerted_about_does_not_ping_again(stored, slack, outcome):
    tell(bot(mention="@here"), outcome)
    assert [message.pings() for message in slack.messages if message.pings()] == []


def test_its_records_stay_until_their_news_is_sent(stored, slack, airflow):
    slack.fail(times=99)
    tell(bot(), report(FRIDAY, 4))
    assert len(old_keys(airflow)) == len(FROZEN)


def test_orphans_are_swept_where_keys_can_be_listed(stored, airflow, listing):
    tell(bot(), report(missing=[1]), dag_id="renamed")
    assert len(old_keys(airflow)) == len(FROZEN)
    with time_machine.travel(NOW + timedelta(91)):
        tell(bot(), report(missing=[1]), dag_id="renamed")
    assert len(old_keys(airflow)) == (0 if listing else len(FROZEN))


def test_beside_a_secrets_backend_a_healthy_run_asks_for_no_key_with_a_dot(airflow, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", "airflow.secrets.environment_variables.EnvironmentVariablesBackend")
    tell(bot(), report(), try_number=1)
    assert airflow.keys_read
    assert [key for key in airflow.keys_read if "." in key or "_" in key] == []
