"""The gate's timeline and outcomes. Each test runs in poke, reschedule and deferred mode, and expects the same."""

import pickle
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from airflow_business_calendar import CalendarTimetable, MissingHoursError, PartitionCompletenessSensor
from airflow_business_calendar.version_compat import AirflowFailException, AirflowSensorTimeout
from tests.contexts import context_of
from tests.sensors.driver import MODES
from tests.sensors.gate import BUCKET, hours, night

pytestmark = pytest.mark.slow

HOUR = timedelta(hours=1)


def ending(result):
    return result.state, f"{result.ended:%H:%M}"


def test_a_complete_day_passes_at_once_with_one_request(gate, mode):
    gate.deliver_all_but()
    result = gate.run(mode, "02:00")
    assert ending(result) == ("success", "02:00")
    assert result.value == result.xcom["completeness"]
    assert (result.value["complete"], result.value["present"]) == (True, hours(*range(24)))
    assert (len(gate.proxy.requests), result.deferrals) == (1, [])


def test_a_late_hour_is_waited_for_and_nobody_hears_of_a_gap(gate, mode):
    gate.deliver_all_but(23)
    result = gate.run(mode, "01:00", [gate.arrival("02:05", 23)])
    assert ending(result) == ("success", "02:08")
    assert gate.notifier.told == [("02:08", [])]


def test_while_waiting_it_asks_only_about_the_late_hour_and_not_before_it_can_be_there(gate, mode):
    gate.deliver_all_but(23)
    gate.run(mode, "01:00", [gate.arrival("02:05", 23)])
    first, *later = gate.proxy.requests
    assert f"{first.at:%H:%M}" == "01:00"
    waiting = [(f"{request.at:%H:%M}", request.prefix) for request in later if f"{request.at:%H:%M}" < "02:08"]
    assert waiting == [(time, "2026-03-01_23#") for time in ("01:48", "01:53", "01:58", "02:03")]


def test_a_real_gap_fails_at_the_deadline_without_a_retry(gate, mode):
    gate.deliver_all_but(13, 14, 23)
    result = gate.run(mode, "01:00")
    assert ending(result) == ("failed", "03:00")
    assert isinstance(result.error, MissingHoursError)
    assert isinstance(result.error, AirflowFailException)
    assert "21 of 24" in str(result.error)
    assert pickle.loads(pickle.dumps(result.error)).report.to_json() == result.xcom["completeness"]
    assert gate.notifier.told == [("03:00", [13, 14, 23])]


def test_an_early_gap_can_still_be_filled_until_the_deadline(gate, mode):
    gate.deliver_all_but(3)
    assert ending(gate.run(mode, "02:00", [gate.arrival("02:42", 3)])) == ("success", "02:45")


def test_every_mode_gives_the_same_report(gate):
    gate.deliver_all_but(13, 23)
    poke, reschedule, deferred = (gate.run(mode, "01:00").xcom["completeness"] for mode in MODES.values())
    assert poke == reschedule == deferred
    assert (poke["missing"], poke["checked_at"], poke["deadline"]) == (hours(13, 23), night("03:00"), night("03:00"))


@pytest.mark.parametrize(("start", "end"), [("00:10", "03:00"), ("02:59", "03:00"), ("09:00", "09:00")])
def test_a_retry_a_clear_or_a_backfill_does_not_move_the_deadline(gate, mode, start, end):
    gate.deliver_all_but(23)
    result = gate.run(mode, start)
    assert ending(result) == ("failed", end)
    assert result.xcom["completeness"]["deadline"] == night("03:00")


@pytest.mark.parametrize(
    ("arguments", "state"),
    [
        ({"on_missing": "skip"}, "skipped"),
        ({"on_missing": "continue"}, "success"),
        ({"soft_fail": True}, "skipped"),
        ({"never_fail": True}, "skipped"),
        ({"silent_fail": True}, "failed"),
    ],
)
def test_the_gap_is_told_and_recorded_whatever_the_task_then_does(gate, mode, arguments, state):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:40", **arguments)
    assert ending(result) == (state, "03:00")
    assert (result.xcom["completeness"]["complete"], result.xcom["completeness"]["missing"]) == (False, hours(23))
    assert gate.notifier.told == [("03:00", [23])]


@pytest.mark.parametrize(
    "arguments", [{"allow_missing": 1}, {"optional_hours": iter([3])}], ids=lambda given: next(iter(given))
)
def test_a_tolerated_gap_passes(gate, arguments):
    gate.deliver_all_but(3)
    assert ending(gate.run({}, "02:00", **arguments)) == ("success", "02:00")


def test_a_pending_hour_is_waited_for_even_if_it_could_be_tolerated(gate, mode):
    gate.deliver_all_but(23)
    assert ending(gate.run(mode, "02:40", allow_missing=1)) == ("success", "03:00")


def changes(told):
    """A rescheduled task remembers nothing and repeats itself; the notifier drops the repeats."""
    return [now for before, now in zip([(None, None), *told], told, strict=False) if before[1] != now[1]]


def test_keep_waiting_tells_at_the_deadline_then_of_each_arrival(gate, mode):
    gate.deliver_all_but(22, 23)
    arrivals = [gate.arrival("03:18", 22), gate.arrival("03:41", 23)]
    assert ending(gate.run(mode, "02:40", arrivals, keep_waiting=2 * HOUR)) == ("success", "03:45")
    assert changes(gate.notifier.told) == [("03:00", [22, 23]), ("03:20", [23]), ("03:45", [])]


def test_an_alert_that_was_not_delivered_is_tried_again_at_the_next_poll(gate, mode):
    record, is_unsent = gate.notifier.tell, iter([True, True])
    gate.notifier.tell = lambda *told: record(*told) or (datetime.now(UTC) if next(is_unsent, False) else None)
    gate.deliver_all_but(23)
    gate.run(mode, "02:40", keep_waiting=HOUR)
    assert gate.notifier.told[:3] == [("03:00", [23]), ("03:05", [23]), ("03:10", [23])]


def test_an_hour_that_is_deleted_during_the_wait_does_not_pass(gate, mode):
    gate.deliver_all_but(23)
    deletion = night("02:10"), lambda: gate.s3.client.delete_object(Bucket=BUCKET, Key="2026-03-01_5#0.gz")
    result = gate.run(mode, "02:00", [deletion, gate.arrival("02:20", 23)])
    assert (ending(result), result.xcom["completeness"]["missing"]) == (("failed", "03:00"), hours(5))


def test_an_hour_that_is_rewritten_during_the_wait_has_to_settle_again(gate, mode):
    events = [(night("00:30"), lambda: gate.deliver_all_but(23)), gate.arrival("02:00", 23), gate.arrival("02:15", 5)]
    assert ending(gate.run(mode, "00:30", events, settle=timedelta(minutes=20))) == ("success", "02:35")


@pytest.mark.parametrize(("minutes", "warns"), [(30, True), (90, False)])
def test_an_execution_timeout_before_the_deadline_is_warned_about(gate, monkeypatch, minutes, warns):
    log = Mock()
    monkeypatch.setattr(PartitionCompletenessSensor, "log", log)
    gate.deliver_all_but()
    gate.run(MODES["poke"], "02:00", execution_timeout=timedelta(minutes=minutes))
    assert ("execution_timeout" in str(log.warning.call_args_list)) == warns


def test_keep_waiting_ends_too(gate, mode):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:40", keep_waiting=timedelta(minutes=32))
    assert ending(result) == ("failed", "03:32")
    assert isinstance(result.error, MissingHoursError)


def test_files_that_have_not_settled_extend_the_deadline(gate, mode):
    events = [(night("00:30"), lambda: gate.deliver_all_but(23)), gate.arrival("02:55", 23)]
    assert ending(gate.run(mode, "00:30", events, settle=timedelta(minutes=20))) == ("success", "03:15")


def test_files_that_never_settle_extend_it_only_so_far(gate, mode):
    events = [(night("00:30"), lambda: gate.deliver_all_but(23)), gate.arrival("02:55", 23), gate.arrival("03:10", 23)]
    assert ending(gate.run(mode, "00:30", events, settle=timedelta(minutes=20))) == ("failed", "03:20")


def test_a_marker_opens_the_gate_before_the_usual_delay(gate, mode):
    def mark(*numbers):
        for number in numbers:
            gate.s3.put(BUCKET, f"2026-03-01_{number}_complete", b"")

    gate.deliver_all_but()
    mark(*range(23))
    result = gate.run(mode, "00:10", [(night("00:22"), lambda: mark(23))], marker_pattern="%Y-%m-%d_%-H_complete")
    assert ending(result) == ("success", "00:25")


def test_airflows_week_long_timeout_does_not_end_the_wait(gate, mode):
    result = gate.run(mode, "01:00", buffer=timedelta(days=10), poke_interval=86_400)
    assert isinstance(result.error, MissingHoursError)
    assert result.ended.isoformat() == "2026-03-12T01:48:00+00:00"


@pytest.mark.parametrize(("soft_fail", "state"), [(False, "failed"), (True, "skipped")])
def test_a_timeout_that_was_asked_for_applies_and_pending_stays_pending(gate, mode, soft_fail, state):
    gate.deliver_all_but(23)
    result = gate.run(mode, "02:00", timeout=720, soft_fail=soft_fail)
    assert ending(result) == (state, "02:12")
    assert isinstance(result.error, AirflowSensorTimeout) != soft_fail
    assert (result.xcom["completeness"]["pending"], result.xcom["completeness"]["missing"]) == (hours(23), [])


def test_backoff_grows_up_to_max_wait_and_still_meets_the_deadline(gate, mode):
    gate.deliver_all_but(23)
    gate.run(mode, "02:00", exponential_backoff=True, max_wait=timedelta(minutes=15))
    times = [f"{request.at:%H:%M}" for request in gate.proxy.requests]
    assert times == ["02:00", "02:05", "02:10", "02:20", "02:35", "02:50", "03:00"]


def test_a_day_on_which_the_source_does_not_deliver_is_skipped(gate, mode):
    result = gate.run(mode, "01:00", expected_on="NONE")
    assert ending(result) == ("skipped", "01:00")
    assert (result.xcom["completeness"]["expected"], gate.proxy.requests) == ([], [])


def test_mondays_run_on_a_working_day_dag_checks_friday_to_sunday(gate, mode):
    for day in ("2026-02-27", "2026-03-01"):
        gate.deliver(*range(24), day=day)
    context = context_of(CalendarTimetable("NONE", hour=4), night("04:00"))
    report = gate.run(mode, "04:00", context=context).xcom["completeness"]
    complete = {day: status["complete"] for day, status in report["days"].items()}
    assert complete == {"2026-02-27": True, "2026-02-28": False, "2026-03-01": True}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"day": "", "start": " ", "end": "None"}, hours(*range(24))),
        ({"start": "2026-03-01T14:00+09:00", "end": "2026-03-01T15:00+09:00"}, hours(5)),
    ],
)
def test_the_window_can_be_given(gate, arguments, expected):
    gate.deliver_all_but()
    assert gate.run({}, "04:00", **arguments).value["expected"] == expected


@pytest.mark.parametrize("mode", ["reschedule", "deferred"])
def test_a_task_that_leaves_its_worker_stays_away_until_the_scheduler_has_noticed(gate, mode):
    gate.deliver_all_but(23)
    result = gate.run(MODES[mode], "02:00", [gate.arrival("02:00", 23)], poke_interval=1)
    assert (result.state, f"{result.ended:%H:%M:%S}") == ("success", "02:00:20")


def test_poke_polls_once(gate):
    gate.deliver_all_but(5)
    sensor, context = gate.sensor(), context_of("@daily", night("00:00"))
    assert sensor.poke(context) is False
    gate.deliver(5)
    assert sensor.poke(context) is True
