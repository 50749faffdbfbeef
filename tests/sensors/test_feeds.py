"""A gate that is given a feed. Tests that take `mode` expect the same of poke, reschedule and deferred mode."""

import json
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

import pytest
from airflow.sdk import DAG

from airflow_business_calendar import (
    CalendarTimetable,
    CompletenessReport,
    Due,
    Feed,
    MissingHoursError,
    PartitionCheckError,
    PartitionCheckOperator,
    PartitionCompletenessSensor,
)
from airflow_business_calendar.version_compat import AirflowTaskTimeout
from tests.contexts import context_of
from tests.sensors.driver import MODES, run
from tests.sensors.flaky_s3 import DENIED
from tests.sensors.gate import BUCKET, SOURCE, hours, night

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)
EXPORT = Feed("export", **SOURCE)
REGIONS = Feed("logs", f"s3://{BUCKET}/{{region}}/%Y%m%d.gz", every="day", require={"region": ["us", "eu"]})
BOTH = pytest.mark.parametrize("operator", [PartitionCompletenessSensor, PartitionCheckOperator])


def wait(gate, feed, mode, start, /, events=(), context=None, **arguments):
    arguments = {"task_id": "gate", "notifier": gate.notifier, "poke_interval": 300, **mode, **arguments}
    context = context or context_of("0 1 * * *", night("01:00"))
    return run(partial(PartitionCompletenessSensor, feed=feed, **arguments), context, start, events)


def arrival(gate, at, key, size=1, written=None):
    return at, lambda: gate.s3.put(BUCKET, key, b"x" * size, written or datetime.now(UTC))


def ending(result):
    return result.state, f"{result.ended:%a %H:%M}"


def test_both_forms_give_one_report_and_one_identity(gate):
    gate.deliver_all_but(5)
    by_feed = wait(gate, EXPORT, {}, night("04:00")).xcom["completeness"]
    assert by_feed | {"summary": ""} == gate.run({}, "04:00").xcom["completeness"] | {"feed": "export", "summary": ""}
    assert (by_feed["version"], len(by_feed["feed_id"])) == (3, 20)


@pytest.mark.parametrize(("arrives", "end"), [(True, ("success", "Tue 11:30")), (False, ("failed", "Tue 12:00"))])
def test_fridays_file_is_awaited_until_the_next_working_day(gate, mode, arrives, end):
    feed = Feed("positions", f"s3://{BUCKET}/%Y%m%d.csv", every="day", expected_on="FED", due=Due("07:00", 1))
    tuesday = context_of(CalendarTimetable("FED", hour=6, timezone="America/New_York"), "2026-01-20T11:00Z")
    events = [arrival(gate, "2026-01-20T11:28Z", "20260116.csv")] if arrives else []
    result = wait(gate, feed, mode, "2026-01-20T11:00Z", events, tuesday)
    assert ending(result) == end
    assert result.xcom["completeness"]["expected"] == ["2026-01-16T05:00:00+00:00"]


def test_every_mode_gives_the_same_report_of_a_feed_that_uses_everything(gate):
    feed = Feed(
        "everything",
        f"s3://{BUCKET}/{{region}}/%Y%m%d/%H/",
        every=timedelta(hours=12),
        require={"region": ["us", "eu"]},
        due=Due("02:00", business_days=1),
        marker_pattern="done/%Y%m%d",
        settle=10 * MINUTE,
        min_volume=0.5,
        volume_calendar="US",
        track_changes=True,
    )
    reports = []
    for mode in MODES.values():
        gate.s3.create_bucket(BUCKET)
        for day in ("0208", "0215", "0222", "0301"):
            for part in ("us/2026{}/00/a", "eu/2026{}/00/a", "us/2026{}/12/a", "eu/2026{}/12/a"):
                size = 1 if part.format(day) == "eu/20260301/00/a" else 10
                gate.s3.put(BUCKET, part.format(day), b"x" * size, datetime(2026, 3, 1, tzinfo=UTC))
        events = [arrival(gate, night("01:20"), "us/20260301/12/b"), arrival(gate, night("01:30"), "done/20260301")]
        reports.append(wait(gate, feed, mode, night("01:00"), events, poke_interval=900).xcom["completeness"])
    assert reports[0] == reports[1] == reports[2]
    reasons = [each.reason for each in CompletenessReport.from_json(reports[0]).partitions]
    assert (reasons, reports[0]["checked_at"]) == ([None, "far below its usual volume", None, None], night("02:00"))


def test_a_region_that_arrives_during_keep_waiting_is_news_though_its_day_is_still_missing(gate):
    events = [arrival(gate, night("01:12"), "us/20260301.gz")]
    wait(gate, REGIONS, MODES["deferred"], night("01:00"), events, keep_waiting=30 * MINUTE)
    assert [time for time, _ in gate.notifier.told] == ["01:00", "01:15", "01:30"]


@pytest.mark.parametrize("mode", ["poke", "deferred"])
@pytest.mark.parametrize(("lands", "end"), [("00:32", "Mon 00:50"), ("00:58", "Mon 01:15")])
def test_an_upload_that_is_dated_by_its_start_settles_from_when_it_was_seen(gate, mode, lands, end):
    feed = Feed("dump", f"s3://{BUCKET}/%Y%m%d/", every="day", settle=15 * MINUTE)
    began = datetime.fromisoformat(night(lands)) - 20 * MINUTE
    result = wait(gate, feed, MODES[mode], night("00:30"), [arrival(gate, night(lands), "20260301/a", written=began)])
    assert ending(result) == ("success", end)


def accepting(value):
    return context_of(
        "0 1 * * *", None, run_after=night("01:00"), conf={"data_day": "2026-03-01", "accept_missing": value}
    )


@pytest.mark.parametrize("on_missing", ["fail", "skip"])
def test_an_accepted_gap_passes_once_nothing_is_pending_and_stays_in_the_report(gate, mode, on_missing):
    gate.deliver_all_but(5, 23)
    result = gate.run(mode, "02:40", context=accepting(True), on_missing=on_missing, keep_waiting=60 * MINUTE)
    assert ending(result) == ("success", "Mon 03:00")
    assert result.value == result.xcom["completeness"]
    assert (result.value["complete"], result.value["accepted"], result.value["missing"]) == (False, True, hours(5, 23))


@pytest.mark.parametrize(
    ("value", "error"),
    [("True", type(None)), ("false", MissingHoursError), (False, MissingHoursError), (1, ValueError)],
)
def test_only_true_accepts_a_gap(gate, value, error):
    assert type(gate.run({}, "04:00", context=accepting(value)).error) is error


def test_a_failed_check_is_never_accepted_and_names_its_feed(gate):
    gate.proxy.fail(DENIED)
    result = wait(gate, EXPORT, {}, night("04:00"), context=accepting(True))
    gate.proxy.fail(None)
    identity = wait(gate, EXPORT, {}, night("04:00")).xcom["completeness"]["feed_id"]
    record = result.xcom["completeness"]
    assert (result.state, record["feed"], record["feed_id"]) == ("failed", "export", identity)


def test_a_run_before_the_feed_starts_is_skipped(gate, mode):
    assert wait(gate, EXPORT.replace(starts="2026-03-02"), mode, night("04:00")).state == "skipped"


def test_a_waiting_gate_leaves_what_it_has_found_so_far(gate):
    gate.deliver_all_but(5, 23)
    so_far = gate.run(MODES["deferred"], "02:00").xcom["completeness_so_far"]
    assert (so_far["checked_at"], so_far["missing"], so_far["pending"]) == (night("02:00"), hours(5), hours(23))


def test_execution_timeout_ends_a_deferred_wait_and_is_never_soft(gate):
    result = gate.run(MODES["deferred"], "02:00", execution_timeout=20 * MINUTE, soft_fail=True)
    assert (result.state, type(result.error)) == ("failed", AirflowTaskTimeout)
    assert [deferral.timeout for deferral in result.deferrals] == [20 * MINUTE]


def test_a_month_of_quarter_hours_takes_a_small_part_of_a_mysql_text_column(gate):
    feed = Feed("meters", f"s3://{BUCKET}/%Y%m%d%H%M", every=15 * MINUTE, settle=MINUTE)
    month = {"start": "2026-02-02T00:00Z", "end": night("00:00"), "execution_timeout": MINUTE, "poke_interval": 3600}
    [deferral] = wait(gate, feed, MODES["deferred"], night("00:30"), **month).deferrals
    assert len(json.dumps(deferral.trigger.serialize())) < 4000


def test_a_task_renders_the_feed_and_leaves_it_as_it_was(gate, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_EXPORTS", gate.proxy.connection)
    feed = REGIONS.replace(
        key_pattern="s3://{{ b }}/{region}/%Y%m%d.gz", marker_pattern="{{ m }}/%Y%m%d", conn_id="{{ c }}"
    )
    for key in ("us/20260301.gz", "eu/20260301.gz", "done/20260301"):
        gate.s3.put(BUCKET, key)
    operator = PartitionCheckOperator(task_id="check", feed=feed, day="2026-03-01")
    operator.render_template_fields({"b": BUCKET, "m": "done", "c": "exports"})
    report = operator.execute({})
    assert (report["complete"], report["marker"]) == (True, f"s3://{BUCKET}/done/%Y%m%d")
    assert (operator.access.conn_id, feed.conn_id) == ("exports", "{{ c }}")


@BOTH
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "there is no source to check"),
        ({"feed": "s3://b/%s"}, "Give a Feed"),
        ({"feed": EXPORT, "key_pattern": "s3://b/%s"}, "but feed= is given too"),
        ({"feed": EXPORT, "timezone": "UTC"}, "give the Feed its timezone="),
        ({"feed": EXPORT, "buffer": timedelta(hours=1)}, "give the Feed its buffer="),
        ({"feed": EXPORT, "aws_conn_id": "exports"}, "give the Feed its conn_id="),
        ({"feed": EXPORT, "requester_pays": True}, "give the Feed its store_options="),
    ],
)
def test_exactly_one_form_is_given(operator, arguments, message):
    with pytest.raises(ValueError, match=message):
        operator(task_id="gate", **arguments)


@BOTH
def test_default_args_give_a_feed_only_the_connection_that_it_lacks(operator):
    with DAG("example", default_args={"buffer": 5 * MINUTE, "aws_conn_id": "exports", "region_name": "eu-west-1"}):
        plain = operator(task_id="plain", feed=EXPORT)
        own = operator(task_id="own", feed=EXPORT.replace(conn_id="own"))
    assert plain.feed is EXPORT
    assert (plain.access.conn_id, plain.access.options, own.access.conn_id) == (
        "exports",
        {"region_name": "eu-west-1"},
        "own",
    )


def test_check_reads_the_feeds_connection(gate, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", gate.proxy.connection)
    gate.deliver_all_but(5)
    feed = Feed("export", "s3://gate/%Y-%m-%d_%-H#*", conn_id="lake", settle=timedelta(0))
    assert [hour.hour for hour in feed.check(day="2026-03-01").missing] == [5]
    with pytest.raises(PartitionCheckError, match="no Airflow connection 'laek'"):
        feed.replace(conn_id="laek").check(day="2026-03-01")
    with pytest.raises(ValueError, match=r"conn_id .* is a template"):
        feed.replace(conn_id="{{ params.lake }}").check(day="2026-03-01")
    with patch.dict(sys.modules, airflow=None), pytest.raises(ValueError, match="Airflow is not installed"):
        feed.check(day="2026-03-01")


@pytest.mark.parametrize("braces", ["{", "{{", "{%-"])
def test_braces_that_a_template_leaves_are_those_of_the_keys(gate, mode, braces):
    def sensor():
        pattern = f"s3://gate/{{{{ '{braces}' }}}}_%Y%m%d%H}}"
        task = gate.sensor(key_pattern=pattern, start=night("00:00"), end=night("01:00"), **mode)
        task.render_template_fields({})
        return task

    assert run(sensor, {}, night("03:00"), [arrival(gate, night("03:02"), braces + "_2026030200}")]).state == "success"
