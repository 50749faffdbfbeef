"""The notifier as a task's and as a DAG's callback, and its arguments."""

import copy
import re
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import time_machine
from airflow.sdk import DAG, BaseOperator
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

from airflow_business_calendar import MissingHoursError, MissingHoursSlackNotifier, PartitionCompletenessSensor
from airflow_business_calendar.version_compat import AIRFLOW_V_3_1_PLUS
from demo.s3_server import S3Server
from tests.alerts.support import NOW, SOURCE, check_error, report
from tests.notifications.support import as_a_gate, bot, tell, titles

GAP = report(missing=[13, 14])
needs_3_1 = pytest.mark.skipif(not AIRFLOW_V_3_1_PLUS, reason="the DAG processor reads XComs from Airflow 3.1")


class OwnGate(PartitionCompletenessSensor):
    pass


with DAG("etl", user_defined_macros={"team": "sales"}) as dag:
    OwnGate(task_id="gate", key_pattern=SOURCE)
    PartitionCompletenessSensor.partial(task_id="mapped").expand(key_pattern=[SOURCE] * 3)
    BaseOperator(task_id="load")


@pytest.fixture(autouse=True)
def _at_the_deadline():
    with time_machine.travel(GAP.checked_at):
        yield


def task_context(task_id="gate", state="failed", map_index=-1, **more):
    task = dag.get_task(task_id)
    ids = {"dag_id": "etl", "task_id": task_id, "run_id": "run_1", "map_index": map_index}
    ti = RuntimeTaskInstance.model_construct(**ids, task=task, state=state)
    return {"dag": dag, "task": task, "ti": ti, "run_id": "run_1", **more}


def dag_context():
    return {"dag": dag, "run_id": "run_1", "reason": "task_failure"}


@pytest.mark.slow
def test_as_the_sensors_notifier(slack, airflow, monkeypatch):
    gate = PartitionCompletenessSensor(
        task_id="gate", key_pattern=SOURCE, day="2026-03-06", settle=timedelta(0), notifier=bot()
    )
    ti = SimpleNamespace(dag_id="etl", task_id="gate", run_id="run_1", map_index=-1, xcom_push=lambda *_, **__: None)
    with S3Server() as s3:
        monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", s3.connection)
        s3.create_bucket("exports")
        for hour in range(23):
            s3.put("exports", f"2026-03-06/{hour:02}/part-0")
        with pytest.raises(MissingHoursError):
            gate.execute({"ti": ti})
        assert "Missing: 23:00-24:00 UTC" in slack.messages[0].plain()
        s3.put("exports", "2026-03-06/23/part-0")
        slack.fail(times=5)
        assert gate.execute({"ti": ti})["complete"]
        gate.execute({"ti": ti})
    assert (slack.messages[1].thread_ts, airflow.open_incidents) == (slack.messages[0].ts, [])


def test_as_a_tasks_callbacks(slack, airflow):
    bot()(task_context(exception=MissingHoursError(GAP)))
    assert titles(slack) == ["🔴 Missing data for 2026-03-06: 22 of 24 hours present"]
    airflow.xcoms["gate", -1] = report().to_json()
    bot()(task_context(state="success"))
    assert (slack.messages[1].thread_ts, airflow.open_incidents) == (slack.messages[0].ts, [])


def test_a_tasks_callback_tells_of_a_check_that_could_not_run(slack):
    bot()(task_context(exception=check_error()))
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]


@pytest.mark.parametrize("state", ["skipped", "success"])
def test_a_gate_that_skips_or_continues_alerts_from_that_callback(slack, airflow, state):
    airflow.xcoms["mapped", 2] = GAP.to_json()
    bot()(task_context("mapped", state, map_index=2))
    assert [message.text[-18:] for message in slack.messages] == ["(etl / mapped [2])"]


def test_a_gate_whose_timeout_ends_its_wait_before_the_deadline_is_told(slack, airflow):
    airflow.xcoms["gate", -1] = report(pending=[23]).to_json()
    bot()(task_context(exception=TimeoutError()))
    assert titles(slack) == ["🔴 Held back before the deadline for 2026-03-06: 23 of 24 hours present"]


def test_other_failures_are_passed_over(slack, airflow):
    bot()(task_context(exception=TimeoutError()))
    airflow.xcoms["gate", -1] = airflow.xcoms["load", -1] = GAP.to_json()
    bot()(task_context("load", exception=ValueError()))
    airflow.xcoms["gate", -1] = report().to_json()
    bot()(dag_context())
    assert slack.requests == []


@needs_3_1
@pytest.mark.parametrize("context", [dag_context, lambda: task_context("load", reason="task_failure")])
def test_as_a_dags_callbacks(slack, airflow, context):
    airflow.xcoms = {("gate", -1): GAP.to_json(), ("mapped", 2): check_error().to_json()}
    bot()(context())
    assert [message.text for message in slack.messages] == [
        "Missing data for 2026-03-06: 22 of 24 hours present (etl / gate)",
        "Could not check 2026-03-06 (etl / mapped [2])",
    ]
    airflow.xcoms = dict.fromkeys(airflow.xcoms, report(checked_at=NOW).to_json())
    bot()(context())
    assert [reply.thread_ts for reply in slack.messages[2:]] == [message.ts for message in slack.messages[:2]]
    assert airflow.open_incidents == []


@needs_3_1
@pytest.mark.parametrize(("restarted", "alerts"), [(timedelta(hours=5), 0), (timedelta(hours=-1), 2)])
def test_a_cleared_run_does_not_tell_again_what_its_gates_found_before(slack, airflow, restarted, alerts):
    failed_check = check_error().to_json() | {"checked_at": GAP.checked_at.isoformat()}
    airflow.xcoms = {("gate", -1): GAP.to_json(), ("mapped", 0): failed_check}
    bot()(dag_context() | {"dag_run": SimpleNamespace(clear_number=1, start_date=GAP.checked_at + restarted)})
    assert len(slack.messages) == alerts


def test_gates_that_differ_only_in_their_marker_have_an_incident_each(slack):
    tell(bot(), report(missing=range(24), marker="s3://exports/%Y-%m-%d/%H/_EU", nearby_keys=("a",)), map_index=0)
    tell(bot(), report(marker="s3://exports/%Y-%m-%d/%H/_US"), map_index=1)
    (alert,) = slack.messages
    assert "Missing data for 2026-03-06: 0 of 24" in alert.plain()


def test_the_sensor_learns_whether_slack_was_told(slack):
    slack.fail(times=5)
    assert [as_a_gate(bot(), task_context(), GAP) for _ in range(2)] == [False, True]


@needs_3_1
def test_one_gates_trouble_does_not_silence_the_next(slack, airflow):
    airflow.xcoms = {
        ("gate", -1): {"version": 99},
        ("mapped", 0): GAP.to_json(),
        ("mapped", 1): check_error(source="s3://other/%Y%m%d%H").to_json(),
    }
    slack.refuse("invalid_blocks")
    bot()(dag_context())
    assert titles(slack) == ["⚠️ Could not check 2026-03-06"]


@pytest.mark.skipif(AIRFLOW_V_3_1_PLUS, reason="only Airflow 3.0 hangs")
@pytest.mark.parametrize("context", [dag_context, task_context])
def test_the_dag_processor_of_airflow_3_0_is_asked_for_nothing(airflow, context):
    asked = []
    airflow.send = asked.append
    bot()(context())
    assert asked == []


def test_wired_three_ways_it_tells_once(slack, airflow):
    notifier = bot()
    for found, ending in [(GAP, {"exception": MissingHoursError(GAP)}), (report(), {"state": "success"})]:
        airflow.xcoms["gate", -1] = found.to_json()
        tell(notifier, found)
        notifier(task_context(**ending))
        notifier(dag_context())
    assert slack.requests == ["chat.postMessage", "chat.update", "chat.postMessage"]


def test_a_context_that_it_does_not_know_raises_nothing(slack):
    bot()({"dag": dag})
    bot()({"dag": dag, "ti": SimpleNamespace(), "exception": MissingHoursError(GAP)})
    bot()({"dag": dag, "exception": check_error()})
    assert bot().on_report({"ti": SimpleNamespace()}, GAP) is False
    bot().on_check_error({}, check_error())
    assert slack.requests == []


def test_one_notifier_renders_its_templates_anew_for_each_task(slack):
    notifier = bot(channel="#{{ team }}-{{ params.site }}", mention=["{{ params.who }}"])
    for site, who in [("eu", "U012AB3CD"), ("us", "not an id")]:
        as_a_gate(notifier, task_context(params={"site": site, "who": who}), GAP)
    assert [(it.channel, it.pings()) for it in slack.messages] == [("#sales-eu", {"@U012AB3CD"}), ("#sales-us", set())]


def test_its_text_form_is_the_same_on_every_parse():
    assert repr(copy.deepcopy(bot(display_timezone=ZoneInfo("Asia/Tokyo")))) == (
        "MissingHoursSlackNotifier(slack_conn_id='slack', channel='#data', "
        "display_timezone='Asia/Tokyo', remind_every=None)"
    )


BOT = {"slack_conn_id": "slack", "channel": "#data"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no connection is given"),
        (BOT | {"slack_webhook_conn_id": "hook"}, "two connections are given"),
        ({"slack_conn_id": "slack"}, "needs a channel"),
        (BOT | {"channel": " # "}, "needs a channel"),
        (BOT | {"channel": ["#a", "#b"]}, "channel is a list"),
        (BOT | {"channel": "#a,#b"}, "not one channel"),
        ({"slack_webhook_conn_id": "hook", "channel": "#data"}, "a webhook always posts"),
        (BOT | {"slack_conn_id": "{{ var.value.slack }}"}, "only channel and mention are templated"),
        (BOT | {"slack_conn_id": "xoxb-s3cret"}, "looks like a token"),
        (BOT | {"channel": "https://example.com/s3cret"}, "looks like a token"),
        ({"slack_webhook_conn_id": "T012/B012/s3cret"}, "looks like a token"),
        (BOT | {"display_timezone": "Tokio"}, "no time zone 'Tokio'. Did you mean 'Asia/Tokyo'"),
        (BOT | {"mention": "@ann"}, "would ping nobody"),
        (BOT | {"remind_every": 24}, "remind_every is 24"),
        (BOT | {"remind_every": timedelta(0)}, "None for no reminders"),
        (BOT | {"after": -timedelta(hours=1)}, "after is -1 day"),
        (BOT | {"mention": True}, "would ping nobody"),
        (BOT | {"mention": ["@ann", "{{ params.who }}"]}, "would ping nobody"),
        (BOT | {"mention": [f"U0{n}" for n in range(21)]}, "the limit is 20"),
    ],
)
def test_bad_arguments_fail_at_parse_time(arguments, message):
    with pytest.raises(ValueError, match=message) as raised:
        MissingHoursSlackNotifier(**arguments)
    assert "s3cret" not in str(raised.value)


def test_the_manual_shows_real_messages(slack):
    notifier = bot(display_timezone="Europe/Berlin", mention="@here")
    ids = {"dag_id": "daily_etl", "task_id": "wait_for_export"}
    tell(notifier, GAP, **ids)
    shown = [slack.messages[0].plain(), slack.messages[0].text.replace("<!here>", "@here")]
    tell(notifier, report(), **ids)
    shown.append(slack.messages[1].plain())
    page = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text(encoding="utf-8")
    assert re.findall(r"^```text\n(.*?)\n```", page, re.DOTALL | re.MULTILINE) == shown
