"""One gate over five stores, in each way to wait, through Airflow connections: the outcome is always the same."""

from dataclasses import replace
from functools import partial

import pytest

from airflow_business_calendar import PartitionCheckError
from tests.sensors.driver import MODES
from tests.sensors.gate import hours, night

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("mode", MODES.values(), ids=MODES)]


def outcome(result):
    report = result.xcom["completeness"]
    return result.state, f"{result.ended:%H:%M}", report["present"], report["missing"]


def assert_could_not_check(result):
    assert (result.state, type(result.error)) == ("failed", PartitionCheckError)
    record = result.xcom["completeness"]
    assert (record["complete"], "missing" in record) == (False, False)


def test_a_file_that_arrives_during_the_wait(site, mode):
    site.deliver(0, 1, 2)
    result = site.run_gate(mode, "02:00", [("02:15", partial(site.deliver, 3))])
    assert outcome(result) == ("success", "02:20", hours(0, 1, 2, 3), [])
    assert bool(result.deferrals) == ("deferrable" in mode)


def test_a_gap_at_the_deadline(site, mode):
    site.deliver(0, 2)
    site.put("dt=2026-03-01/h 01#é/_SUCCESS", "dt=2026-03-01/h 03#é/_temporary/part", "dt=2026-03-02/h 01#é/part")
    result = site.run_gate(mode, "02:45")
    assert outcome(result) == ("failed", "03:00", hours(0, 2), hours(1, 3))
    report = result.xcom["completeness"]
    assert (report["source"], report["deadline"]) == (f"{site.url}/dt=%Y-%m-%d/h %H#é/", night("03:00"))


def test_a_missing_bucket_or_root_is_no_gap(site, mode):
    assert_could_not_check(replace(site, bucket="mistyped").run_gate(mode, "04:00", on_missing="continue"))


def test_access_that_is_denied_during_the_wait_ends_it(site, mode):
    site.deliver(0, 1, 2)
    result = site.run_gate(mode, "02:00", [("02:05", site.stand_in.deny)], soft_fail=True)
    assert_could_not_check(result)
    assert f"{result.ended:%H:%M}" == "02:10"


def test_dropped_connections_before_the_deadline_do_not_end_the_wait(site, mode):
    site.deliver(0, 1, 2)
    events = [
        ("02:05", site.stand_in.drop_connections),
        ("02:16", site.stand_in.restore),
        ("02:17", partial(site.deliver, 3)),
    ]
    state, _, present, _ = outcome(site.run_gate(mode, "02:00", events))
    assert (state, present) == ("success", hours(0, 1, 2, 3))


def test_connections_that_stay_dropped_are_neither_a_gap_nor_a_pass(site, mode):
    site.deliver(0, 1, 2)
    events = [("02:54", partial(site.deliver, 3)), ("02:55", site.stand_in.drop_connections)]
    result = site.run_gate(mode, "02:50", events, on_missing="continue")
    assert_could_not_check(result)
    assert "03:15" <= f"{result.ended:%H:%M}" < "03:20"
