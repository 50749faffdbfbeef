"""When S3, the connection or the triggerer fails. Tests that take `mode` expect the same of all three."""

import json
import traceback
from datetime import timedelta

import pytest

from airflow_business_calendar import PartitionCheckError
from airflow_business_calendar.feeds.pattern import KeyPattern
from airflow_business_calendar.triggers.completeness import CompletenessTrigger
from tests.contexts import context_of
from tests.sensors.driver import MODES
from tests.sensors.flaky_s3 import BROKEN, DENIED, DROPPED, THROTTLED
from tests.sensors.gate import hours, night

pytestmark = pytest.mark.slow

PASSING_FAULTS = pytest.mark.parametrize("fault", [THROTTLED, BROKEN, DROPPED], ids=["throttled", "5xx", "dropped"])


def assert_could_not_check(gate, result, cause):
    assert result.state == "failed"
    assert isinstance(result.error, PartitionCheckError)
    record = result.xcom["completeness"]
    assert (record["complete"], "missing" in record) == (False, False)
    assert cause in record["error"]
    assert [reason for _, reason in gate.notifier.told] == [record["error"]]


@PASSING_FAULTS
def test_a_request_that_fails_twice_is_retried_within_the_poll(gate, mode, fault):
    gate.deliver_all_but()
    gate.proxy.fail(fault, times=2)
    result = gate.run(mode, "04:00")
    assert (result.state, f"{result.ended:%H:%M}", len(gate.proxy.requests)) == ("success", "04:00", 3)


@PASSING_FAULTS
def test_an_outage_before_the_deadline_does_not_end_the_wait(gate, mode, fault):
    gate.deliver_all_but(23)
    result = gate.run(mode, "01:00", [*gate.outage(fault, "01:40", "02:30"), gate.arrival("02:00", 23)])
    assert result.state == "success"
    assert [missing for _, missing in gate.notifier.told] == [[]]


def test_a_short_outage_across_the_deadline_is_no_gap(gate, mode):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:40", [*gate.outage(BROKEN, "02:52", "03:08"), gate.arrival("02:53", 23)])
    assert result.state == "success"


def test_a_short_outage_long_after_the_deadline_does_not_end_keep_waiting(gate, mode):
    gate.deliver_all_but(23)
    events = [*gate.outage(BROKEN, "03:58", "04:08"), gate.arrival("04:20", 23)]
    assert gate.run(mode, "02:55", events, keep_waiting=timedelta(hours=2)).state == "success"


def test_a_lasting_outage_is_told_a_quarter_of_an_hour_after_the_deadline(gate, mode):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:40", gate.outage(BROKEN, "02:42"))
    assert_could_not_check(gate, result, "InternalError")
    assert f"{result.ended:%H:%M}" == "03:15"


@pytest.mark.parametrize("soft_fail", [False, True])
def test_access_that_is_denied_during_the_wait_fails_at_once(gate, mode, soft_fail):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:00", gate.outage(DENIED, "02:07"), soft_fail=soft_fail)
    assert_could_not_check(gate, result, "s3:ListBucket")
    assert f"{result.ended:%H:%M}" == "02:10"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"key_pattern": "s3://no-such-bucket/%Y%m%d%H"}, "NoSuchBucket"),
        ({"aws_conn_id": "aws_defualt"}, "no Airflow connection 'aws_defualt'"),
        ({"context": context_of("@daily", night("00:00"), conf={"data_day": "1/3/2026"})}, "YYYY-MM-DD"),
    ],
)
def test_soft_fail_hides_no_mistake(gate, mode, arguments, cause):
    assert_could_not_check(gate, gate.run(mode, "04:00", soft_fail=True, **arguments), cause)


def test_never_fail_skips_but_still_tells(gate, mode):
    gate.proxy.fail(DENIED)
    assert gate.run(mode, "04:00", never_fail=True).state == "skipped"
    assert "AccessDenied" in gate.notifier.told[0][1]


def test_silent_fail_waits_for_access_to_come_back(gate, mode):
    gate.deliver_all_but()
    assert gate.run(mode, "02:00", gate.outage(DENIED, "00:00", "02:20"), silent_fail=True).state == "success"


@pytest.mark.parametrize("leniency", ["soft_fail", "never_fail", "silent_fail"])
def test_a_bug_of_ours_is_a_plain_failure(gate, mode, monkeypatch, leniency):
    gate.deliver_all_but(23)
    bug = night("02:02"), lambda: monkeypatch.delattr(KeyPattern, "prefixes")
    result = gate.run(mode, "02:00", [bug], **{leniency: True})
    assert result.state == "failed"
    assert not isinstance(result.error, PartitionCheckError)
    assert len(gate.notifier.told) == (1 if mode == MODES["deferred"] else 0)


@pytest.mark.parametrize("leniency", ["soft_fail", "never_fail"])
def test_a_crashed_trigger_is_announced_and_never_skipped(gate, monkeypatch, leniency):
    monkeypatch.setattr(CompletenessTrigger, "run", None)
    result = gate.run(MODES["deferred"], "02:00", **{leniency: True})
    record = result.xcom["completeness"]
    assert result.state == "failed"
    assert "the trigger crashed (Trigger failure)" in record["error"]
    assert (record["window"]["days"], gate.notifier.told) == (["2026-03-01"], [("02:00", record["error"])])


@pytest.mark.parametrize("aws_conn_id", [None, "aws_default"])
def test_without_a_connection_the_machines_own_credentials_apply(gate, mode, monkeypatch, aws_conn_id):
    monkeypatch.delenv("AIRFLOW_CONN_AWS_DEFAULT")
    monkeypatch.setenv("AWS_ENDPOINT_URL", json.loads(gate.proxy.connection)["extra"]["endpoint_url"])
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:00", [gate.arrival("02:01", 23)], aws_conn_id=aws_conn_id)
    assert result.value["present"] == hours(*range(24))


def test_aws_settings_reach_every_request(gate, mode):
    gate.deliver_all_but(23)
    settings = {"requester_pays": True, "region_name": "eu-west-1", "botocore_config": {"user_agent_extra": "payroll"}}
    assert gate.run(mode, "02:00", [gate.arrival("02:01", 23)], **settings).state == "success"
    for request in gate.proxy.requests:
        assert request.headers["x-amz-request-payer"] == "requester"
        assert "/eu-west-1/s3/" in request.headers["Authorization"]
        assert "payroll" in request.headers["User-Agent"]


def test_a_password_in_the_endpoints_url_is_not_shown(gate, monkeypatch):
    connection = json.loads(gate.proxy.connection)
    connection["extra"]["endpoint_url"] = connection["extra"]["endpoint_url"].replace("//", "//etl:hunter2@")
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", json.dumps(connection))
    gate.proxy.fail(DROPPED)
    result = gate.run(MODES["poke"], "04:00", poke_interval=30)
    assert_could_not_check(gate, result, "127.0.0.1")
    assert "hunter2" not in "".join(traceback.format_exception(result.error))


def test_an_outage_at_the_first_poll_is_recorded_for_the_same_feed_as_the_report(gate):
    gate.deliver_all_but()
    gate.proxy.fail(BROKEN)
    result = gate.run(MODES["deferred"], "02:50", [(night("02:53"), lambda: gate.proxy.fail(None))])
    outage, report = result.xcom["completeness_so_far"], result.xcom["completeness"]
    assert ("error" in outage, report["complete"]) == (True, True)
    assert outage["feed_id"] == report["feed_id"]
