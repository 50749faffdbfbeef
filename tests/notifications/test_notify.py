"""Airflow's own notifiers as channels, by the manual's recipes."""

import copy
import json
import logging
import threading
from datetime import timedelta

import pagerduty
import pytest
import time_machine
from airflow.providers.slack.notifications.slack_webhook import SlackWebhookNotifier
from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, BaseNotifier

from airflow_business_calendar import Notify, PartitionCompletenessSensor
from airflow_business_calendar.alerts import Observation, alerter
from airflow_business_calendar.feeds.ledger import FeedRef, Finding, GateRun, GateState
from airflow_business_calendar.notifications.base import running_task
from tests.alerts.support import FRIDAY, MONDAY, NOW, SATURDAY, SOURCE, check_error, report
from tests.notifications.stand_ins import json_endpoint, mail_server
from tests.notifications.support import as_a_gate, bot, tell
from tests.notifications.test_wiring import task_context
from tests.test_docs import ROOT, samples

GAP = report(missing=[13, 14])
MISSING = "Missing data for 2026-03-06: 22 of 24 hours present"
COMPLETE = "Now complete for 2026-03-06: 24 of 24 hours"
HOSTILE = "<img src=x> & {{ 1+1 }} {% raw %} <!channel>"

calls = []


class Record(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, name, text="{{ gap.summary }}"):
        super().__init__()
        self.name, self.text = name, text

    def notify(self, context):
        calls.append((self.name, self.text))


@pytest.fixture(autouse=True)
def _forget_calls():
    calls.clear()


@pytest.fixture(scope="module")
def recipes():
    names = {}
    for sample in samples(ROOT / "docs" / "alerts.md"):
        exec(sample, names)
    return names


@pytest.fixture
def mailbox(monkeypatch):
    with mail_server() as (mailbox, connection):
        monkeypatch.setenv("AIRFLOW_CONN_SMTP_DEFAULT", connection)
        yield mailbox


@pytest.fixture
def pages(monkeypatch):
    with json_endpoint() as (bodies, url):
        # Airflow's hook offers no way to give PagerDuty's client another address.
        monkeypatch.setattr(pagerduty.EventsApiV2Client, "url", property(lambda _: url, lambda *_: None))
        assert pagerduty.EventsApiV2Client("dummy").normalize_url("/v2/enqueue") == f"{url}/v2/enqueue"
        connection = {"conn_type": "pagerduty_events", "password": "dummy"}
        monkeypatch.setenv("AIRFLOW_CONN_PAGERDUTY_EVENTS_DEFAULT", json.dumps(connection))
        yield bodies


def html_of(mail):
    return mail.get_body(("html",)).get_content()


@pytest.mark.slow
def test_one_mail_opens_an_incident_and_one_ends_it(recipes, mailbox):
    for found in (GAP, report(missing=[14]), report(), report()):
        for dag_id in ("etl", "other"):
            tell(recipes["by_mail"], found, dag_id=dag_id)
    assert mailbox.subjects == [f"[data] {MISSING}", f"[data] {COMPLETE}"]
    assert "Missing: 13:00-15:00 UTC" in html_of(mailbox[0])
    assert 'href="https://airflow.example.com/dags/etl/runs/run_1/tasks/gate"' in html_of(mailbox[0])


@pytest.mark.slow
def test_a_page_opens_and_resolves_by_the_incidents_key(recipes, pages):
    tell(recipes["by_pager"], GAP, report(MONDAY, missing=[1]), report(), report(MONDAY))
    assert [page["event_action"] for page in pages] == ["trigger"] * 3 + ["resolve"] * 2
    friday, reminder, monday, *resolved = (page["dedup_key"] for page in pages)
    assert reminder == friday
    assert friday != monday
    assert resolved == [friday, monday]
    assert pages[0]["payload"]["summary"] == MISSING


@pytest.mark.slow
def test_teams_gets_a_card_and_its_url_is_never_logged(recipes, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    with json_endpoint() as (bodies, url):
        for path in ("broken/s3cret?sig=s3cret", "workflow"):
            monkeypatch.setenv("AIRFLOW_CONN_TEAMS", json.dumps({"conn_type": "generic", "password": f"{url}/{path}"}))
            tell(recipes["by_teams"], GAP)
    refused, taken = bodies
    assert refused == taken
    assert taken["attachments"][0]["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": MISSING}]
    assert "500 Server Error" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize(
    "html", [None, "<b>{{ gap.text }}</b>", "{{ gap.report.source if gap.report else gap.text | e }}"]
)
def test_a_stores_text_is_neither_a_template_nor_markup(mailbox, html, native):
    notify = Notify(SmtpNotifier(from_email="a@example.com", to="b@example.com", html_content=html))
    context = task_context() | {"dag": DAG("etl", render_template_as_native_obj=native)}
    as_a_gate(notify, context, report(missing=range(24), source=HOSTILE, feed=HOSTILE, nearby_keys=(HOSTILE,)))
    as_a_gate(notify, context, check_error(reason=HOSTILE))
    assert HOSTILE in mailbox.subjects[0]
    assert mailbox.subjects[1] == "Could not check 2026-03-06"
    for mail in mailbox:
        assert "&lt;img src=x&gt; &amp; {{ 1+1 }} {% raw %}" in html_of(mail)
        assert "<img" not in html_of(mail)


def test_a_stores_text_cannot_ping_through_airflows_slack_notifier(slack):
    tell(Notify(SlackWebhookNotifier(slack_webhook_conn_id="hook", text="{{ gap.text }}")), check_error(reason=HOSTILE))
    [message] = slack.messages
    assert (message.pings(), HOSTILE in message.plain()) == (set(), True)


def test_a_bare_mention_in_a_stores_text_cannot_ping_from_a_block_of_airflows_slack_notifier(slack):
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": "{{ gap.text }}"}}]
    notifier = SlackWebhookNotifier(slack_webhook_conn_id="hook", text="{{ gap.summary }}", blocks=blocks)
    tell(Notify(notifier), check_error(reason="no key @here or @channel for me@example.com"))
    [message] = slack.messages
    assert (message.pings(), "me@example.com" in message.plain()) == (set(), True)


def test_a_notifier_that_hangs_holds_up_neither_the_others_nor_the_task(monkeypatch):
    is_answering = threading.Event()

    class Hanging(Record):
        def notify(self, context):
            if is_answering.is_set():
                super().notify(context)
            is_answering.wait()

    monkeypatch.setattr(alerter, "_WAIT_FOR_ANSWER_SECONDS", 1)
    notify = Notify(on_gap=[Hanging("mail"), Record("pager")])
    assert as_a_gate(notify, task_context(), GAP) is False
    assert calls == [("pager", MISSING)]
    is_answering.set()
    tell(notify, report(MONDAY), report(MONDAY))
    assert calls == [("pager", MISSING), ("mail", MISSING)]


@pytest.mark.slow
def test_one_notifiers_failure_stops_no_other_and_is_made_up_for_later(recipes, mailbox):
    notify = Notify(on_gap=[recipes["mail"], Record("typo", "{{ gpa.summary }}"), Record("pager")])
    mailbox.is_full = True
    assert as_a_gate(notify, task_context(), GAP) is False
    assert (mailbox, calls) == ([], [("pager", MISSING)])
    mailbox.is_full = False
    tell(notify, report(MONDAY), report(MONDAY))
    assert (mailbox.subjects, calls) == ([f"[data] {MISSING}"], [("pager", MISSING)])


def test_a_notice_is_sent_to_each_notifier_apart_so_that_one_that_fails_neither_stops_nor_repeats_another():
    notify = Notify(on_gap=[Record("typo", "{{ gpa.summary }}"), Record("pager")])
    announcers = notify.announcers(task_context())
    assert [send("A run was not made", {"etl": "etl"}, "look.") for send in announcers.values()] == [False, True]
    assert calls == [("pager", "A run was not made")]
    assert Notify(Record("pager")).announcers(task_context()).keys() < announcers.keys()


def test_a_notifier_is_called_once_whichever_lists_it_is_in():
    key = "{{ gap.key }}"
    for found in (GAP, report()):
        tell(Notify([Record("pager", key), Record("mail", key)], Record("resolve", key)), found)
        tell(Notify(Record("pager", key), [Record("resolve", key)]), found, dag_id="other")
        tell(Notify(Record("sales", key), Record("tell sales", key)), found, dag_id="sales")
    assert [name for name, _ in calls] == ["pager", "mail", "sales", "resolve", "tell sales"]
    assert len({text for _, text in calls}) == 1


def test_a_page_about_an_owed_run_is_resolved_once_that_run_has_passed():
    notify = Notify(Record("page", "{{ gap.key }}"), Record("resolve", "{{ gap.key }}"))
    context = task_context()
    stopped = GateRun(task=running_task(context), window=GAP.window, state=GateState.HELD_BACK, checked_at=NOW)
    with time_machine.travel(NOW):
        notify.tell(context, Observation(Finding(FeedRef(source=SOURCE), stopped)))
    tell(notify, report(MONDAY, checked_at=NOW))
    assert [name for name, _ in calls] == ["page"]
    tell(notify, *[report(checked_at=NOW + timedelta(1))] * 2)
    assert calls == [("page", calls[0][1]), ("resolve", calls[0][1])]


def test_one_who_never_heard_of_the_gap_gets_no_all_clear():
    tell(Notify(Record("pager")), GAP)
    tell(Notify(Record("sales"), Record("tell sales")), report(), dag_id="sales")
    assert calls == [("pager", MISSING)]


def test_a_gap_that_joins_calls_nobody_and_a_later_one_has_a_new_key():
    notify = Notify(Record("pager", "{{ gap.key }}"))
    for day, minutes in [(FRIDAY, 0), (SATURDAY, 30), (MONDAY, 90)]:
        tell(notify, report(day, missing=[1], checked_at=NOW + timedelta(minutes=minutes)), run_id=str(day))
    assert len(calls) == len(set(calls)) == 2


@pytest.mark.parametrize(
    ("on_error", "names"), [(None, ["gap", "over"]), (Record("error"), ["error", "over"]), ([], [])]
)
def test_a_check_that_cannot_run_goes_to_on_error(on_error, names):
    tell(Notify(on_gap=Record("gap"), on_resolved=Record("over"), on_error=on_error), check_error(), report())
    assert [name for name, _ in calls] == names


def test_templates_get_the_gap_and_the_tasks_context():
    text = (
        "{{ gap.feed }}|{{ gap.days | join }}|{{ gap.report.missing | length }}|{{ gap.url }}|{{ team }}|{{ run_id }}"
    )
    as_a_gate(Notify(Record("all", text)), task_context(), report(missing=[1, 2], feed="exports"))
    url = "https://airflow.example.com/dags/etl/runs/run_1/tasks/gate"
    assert calls == [("all", f"exports|2026-03-06|2|{url}|sales|run_1")]


def test_a_report_is_passed_on_and_not_stored(airflow):
    for team in ("data", "sales"):
        tell(Notify(Record(team, "{{ gap.report.missing | length }}")), GAP, dag_id=team)
    assert calls == [("data", "2"), ("sales", "2")]
    assert sum(len(text) for key, text in airflow.variables.items() if "-incidents-" in key) < 2500


def test_a_bare_notifier_on_a_gate_is_for_gaps():
    gate = PartitionCompletenessSensor(task_id="gate", key_pattern=SOURCE, notifier=[Record("bare"), bot()])
    tell(gate.notifiers[0], GAP, GAP, report())
    assert calls == [("bare", MISSING)]


def test_its_text_form_is_the_same_on_every_parse_and_holds_no_argument():
    first, second = (repr(copy.deepcopy(Notify(Record("s3cret", object())))) for _ in range(2))
    assert first == second
    assert "s3cret" not in first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no on_gap and no on_error"),
        ({"on_resolved": Record("a")}, "no on_gap and no on_error"),
        ({"on_gap": Record}, "not an Airflow notifier"),
        ({"on_gap": Record("a"), "on_resolved": [print]}, "on_resolved has <built-in function print>"),
        ({"on_gap": bot()}, "beside Notify"),
    ],
)
def test_bad_arguments_fail_at_parse_time(arguments, message):
    with pytest.raises(ValueError, match=message):
        Notify(**arguments)
