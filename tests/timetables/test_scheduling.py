"""start_date, end_date, catchup, edits, manual runs and the edge of the calendar's data."""

from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
import time_machine
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable
from airflow.utils.types import DagRunType
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from airflow_business_calendar import (
    CalendarRangeError,
    CalendarTimetable,
    get_calendar,
    market_close,
    market_open,
    nth_business_day_from_end,
    on_dates,
    simple_rule,
)
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS
from tests.timetables.scheduler import catch_up, next_run, run_times, utc

pytestmark = pytest.mark.filterwarnings("ignore:the calendar .* has no data after")

moments = st.integers(0, 240).map(lambda n: utc("2026-06-01") + timedelta(minutes=30 * n))


@settings(max_examples=300)
@given(st.booleans(), st.booleans(), moments, st.none() | moments, st.none() | st.integers(1, 4), moments)
def test_dates_and_catchup_behave_as_with_airflows_own(contiguous, catchup, earliest, latest, last_day, now):
    ours = CalendarTimetable("ALL", hour=6, data_interval="since_previous_run" if contiguous else "instant")
    theirs = (CronDataIntervalTimetable if contiguous else CronTriggerTimetable)("0 6 * * *", timezone="UTC")
    last = last_day and catch_up(theirs, f"2026-06-0{last_day}", count=1)[0].data_interval
    # With catchup, Airflow's trigger timetable ignores a start date that was moved past its last run. We keep to it.
    assume(contiguous or not catchup or last is None or earliest <= last.start)
    # A new DAG of Airflow's own makes its latest missed run, however old. Ours does so if start_date names that run.
    assume(catchup or last or now - earliest < timedelta(days=1))
    with time_machine.travel(now.timestamp() + 1, tick=False):
        found, expected = (next_run(each, last, earliest, latest, catchup) for each in (ours, theirs))
    if contiguous and expected and last and earliest <= last.end:  # Airflow's own leaves a hole for the runs it missed.
        assert timedelta() <= found.data_interval.start - last.end <= timedelta(seconds=1)
        assert found.data_interval.end in (expected.data_interval.end, last.end + timedelta(days=1))
    else:
        assert found == expected


@pytest.mark.parametrize(("mode", "time"), [("since_previous_run", "06:00"), ("days_since_previous_run", "00:00")])
def test_without_catchup_one_run_covers_the_days_without_a_scheduler(mode, time):
    timetable = CalendarTimetable("ALL", hour=6, data_interval=mode)
    last = DataInterval(utc(f"2026-06-01T{time}"), utc(f"2026-06-02T{time}"))
    with time_machine.travel(utc("2026-06-05T12:00").timestamp(), tick=False):
        late = next_run(timetable, last, catchup=False)
        following = next_run(timetable, late.data_interval, catchup=False)
    # Before 3.2, a second keeps its logical date clear of a run by hand, which would take its place.
    start = last.end + timedelta(seconds=0 if AIRFLOW_V_3_2_PLUS else 1)
    assert late.data_interval == (start, utc(f"2026-06-05T{time}"))
    assert following.data_interval == (utc(f"2026-06-05T{time}"), utc(f"2026-06-06T{time}"))


@pytest.mark.parametrize(("now", "first"), [("09:04", "18"), ("11:00", "21"), ("18:00", "21")])
def test_with_no_start_date_only_a_run_that_has_just_passed_is_made(now, first):
    with time_machine.travel(f"2026-09-18 {now} +0000"):
        assert next_run(CalendarTimetable(), catchup=False).run_after == utc(f"2026-09-{first}T09:00")


@pytest.mark.parametrize(
    ("mode", "start_date", "now", "first"),
    [
        ("instant", "2026-01-01", "10-10", "10-25"),
        ("instant", "1900-01-01", "10-10", "10-25"),
        ("previous_period", "2026-01-01", "10-10", "10-25"),
        ("since_previous_run", None, "10-10", "10-25"),
        ("instant", "2026-01-01", "09-26", "10-25"),
        ("instant", "2026-09-01", "10-10", "09-25"),  # The start_date asks for that run.
        ("previous_period", "2026-08-01", "10-10", "09-25"),
    ],
)
def test_without_catchup_a_new_dag_does_not_pay_last_month_again(mode, start_date, now, first):
    payday = CalendarTimetable("ALL", rules=[simple_rule(day=25)], data_interval=mode)
    with time_machine.travel(f"2026-{now} 12:00 +0000"):
        assert next_run(payday, earliest=start_date, catchup=False).run_after == utc(f"2026-{first}T09:00")


def test_moving_the_time_of_a_session_that_opens_the_evening_before_runs_each_date_once():
    after = CalendarTimetable("exchange:CME_Equity", at=market_open(timedelta(minutes=10)))
    run = next_run(after, DataInterval.exact(utc("2026-09-15T17:00-05:00")), "2026-09-01")
    assert run.run_after == utc("2026-09-16T17:10-05:00")


def test_the_time_of_a_manual_run_passes_over_no_planned_run():
    timetable = CalendarTimetable()
    by_hand = DagRunInfo.exact(utc("2026-09-14T09:00"))._replace(run_after=utc("2026-09-30T12:34:56"))
    run = timetable.next_dagrun_info_v2(last_dagrun_info=by_hand, restriction=TimeRestriction(None, None, catchup=True))
    assert run.run_after == utc("2026-09-15T09:00")


def test_past_runs_that_share_a_logical_date_are_warned_about():
    rules = ["last_business_day_of_month", on_dates(["2026-06-10"])]
    with time_machine.travel("2026-10-10"), pytest.warns(UserWarning, match="lose a run.*2026-06-10.*2026-06-30"):
        CalendarTimetable("JP", rules=rules, data_interval="previous_period")


def test_closing_a_day_that_has_already_run_loses_no_other():
    edited = CalendarTimetable("NONE", hour=25, exclude_dates=["2026-09-15"])
    run = next_run(edited, DataInterval.exact(utc("2026-09-16T01:00")), "2026-01-01")
    assert edited.business_date(run.run_after) == date(2026, 9, 16)


def test_a_manual_run_between_planned_runs_gets_the_latest_interval_due():
    timetable = CalendarTimetable("NONE", hour=27, data_interval="business_day")
    assert timetable.infer_manual_data_interval(run_after=utc("2026-09-21T12:00")) == (
        utc("2026-09-18"),
        utc("2026-09-19"),
    )


@pytest.mark.skipif(not hasattr(Timetable, "run_info_from_dag_run"), reason="this Airflow does not read the run back")
def test_a_manual_run_with_a_planned_runs_date_and_another_interval_does_not_stall():
    timetable, triggered = CalendarTimetable(), utc("2026-09-17T12:00")
    run = SimpleNamespace(
        logical_date=utc("2026-09-18T09:00"), data_interval_start=triggered, data_interval_end=triggered
    )
    last = timetable.run_info_from_dag_run(dag_run=run)
    assert next_run(timetable, last.data_interval, "2026-01-01").run_after == utc("2026-09-21T09:00")


def scheduled_id(timetable, run):
    return timetable.generate_run_id(
        run_type=DagRunType.SCHEDULED, run_after=run.run_after, data_interval=run.data_interval
    )


@pytest.mark.parametrize(("mode", "logical"), [("instant", "2026-09-30T16"), ("business_day", "2026-09-29T15")])
def test_a_scheduled_runs_id_holds_its_business_date_and_its_logical_date(mode, logical):
    timetable = CalendarTimetable("JP", hour=25, data_interval=mode)
    runs = catch_up(timetable, "2026-08-01T00:00+09:00", count=50)
    run = next(run for run in runs if timetable.business_date(run.run_after) == date(2026, 9, 30))
    assert scheduled_id(timetable, run) == f"scheduled__2026-09-30__{logical}:00:00+00:00"


@pytest.fixture
def shanghai():
    """An exchange whose data ends soon, and its last session, wherever the installed release puts the end."""
    calendar = get_calendar("exchange:XSHG")
    return calendar, calendar.working_days_in_year(calendar.last_day.year)[-1]


def noon(day, days_later=0):
    return datetime(day.year, day.month, day.day, 4, tzinfo=UTC) + timedelta(days=days_later)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"hour": 27, "data_interval": "business_day"},
        {"hour": -1},
        {"rules": ["last_business_day_of_month"], "hour": 25},
        {"rules": ["last_business_day_of_month"], "data_interval": "period_to_date"},
        {"at": [market_open(-timedelta(minutes=30)), market_close(timedelta(hours=1))]},
        {"at": market_close(timedelta(hours=10)), "data_interval": "session"},
        {"cron": "0 */6 * * *", "data_interval": "since_previous_run"},
        {"data_interval": "days_since_previous_run"},
    ],
    ids=str,
)
def test_every_run_in_the_data_is_made_and_none_beyond_it_is_guessed(shanghai, arguments):
    calendar, last_session = shanghai
    timetable, runs = CalendarTimetable(calendar, **arguments), []

    def run_on():
        while True:
            runs.append(next_run(timetable, runs[-1].data_interval if runs else None, noon(last_session, -70)))

    with pytest.raises(CalendarRangeError, match=str(calendar.last_day)):
        run_on()
    assert timetable.business_date(runs[-1].run_after) == last_session


@pytest.mark.parametrize("mode", ["instant", "business_day", "since_previous_run"])
def test_the_calendar_view_gets_the_coming_runs_up_to_the_end_of_the_data(shanghai, mode):
    calendar, last_session = shanghai
    timetable = CalendarTimetable(calendar, hour=18, data_interval=mode)
    with time_machine.travel(noon(last_session, -30)):
        runs = [next_run(timetable, catchup=False)]
        while coming := next_run(timetable, runs[-1].data_interval, catchup=False):
            runs.append(coming)
    assert timetable.business_date(runs[-1].run_after) == last_session
    with time_machine.travel(noon(last_session, 1)), pytest.raises(CalendarRangeError):
        next_run(timetable, runs[-1].data_interval, catchup=False)


@pytest.mark.parametrize("mode", ["instant", "business_day", "session"])
def test_a_backfill_to_the_last_known_day_ends_cleanly(shanghai, mode):
    calendar, last_session = shanghai
    timetable = CalendarTimetable(calendar, hour=18, data_interval=mode)
    runs = catch_up(timetable, noon(last_session, -9), noon(last_session) + timedelta(hours=11))
    assert timetable.business_date(runs[-1].run_after) == last_session


def test_so_does_a_contiguous_one(shanghai):
    calendar, last_session = shanghai
    timetable = CalendarTimetable(calendar, hour=18, data_interval="since_previous_run")
    runs = catch_up(timetable, noon(last_session, -9), noon(last_session))
    assert timetable.business_date(runs[-1].run_after) == last_session


def test_so_does_a_backfill_of_the_last_known_month(shanghai):
    calendar, last_session = shanghai
    timetable = CalendarTimetable(calendar, rules=["last_business_day_of_month"], data_interval="period_to_date")
    (run,) = catch_up(timetable, noon(last_session, -45), noon(last_session))
    assert timetable.business_date(run.run_after) == last_session


def test_a_backfill_reaches_a_run_that_its_rule_moves_into_the_next_month():
    rule = nth_business_day_from_end(0, offset=3)
    timetable = CalendarTimetable("NONE", rules=[rule], data_interval="period_to_date")
    assert run_times(catch_up(timetable, "2026-08-01", "2026-08-01")) == ["2026-09-03 09:00"]


def test_parsing_warns_from_90_days_before_the_data_ends(shanghai, recwarn):
    calendar, _ = shanghai
    with time_machine.travel(noon(calendar.last_day, -91)):
        CalendarTimetable(calendar)
    assert not [warning for warning in recwarn if "no data after" in str(warning.message)]
    with time_machine.travel(noon(calendar.last_day, -90)), pytest.warns(UserWarning, match="years="):
        CalendarTimetable(calendar)


def test_parsing_fails_only_once_the_next_run_is_unknown(shanghai, monkeypatch):
    calendar, last_session = shanghai
    timetable = CalendarTimetable(calendar)
    with time_machine.travel(noon(last_session)):
        timetable.validate()  # The last run started at 09:00, and its tasks are still to be scheduled.
    with time_machine.travel(noon(last_session, 2)):
        with pytest.raises(CalendarRangeError):
            timetable.validate()
        monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "a_cleared_run")
        timetable.validate()


def test_the_opt_out_goes_on_with_weekdays(shanghai):
    calendar = get_calendar("exchange:XSHG", beyond_data="weekdays")
    assert run_times(catch_up(CalendarTimetable(calendar), "2090-01-07", count=1)) == ["2090-01-09 01:00"]


@pytest.mark.parametrize("mode", ["instant", "since_previous_run", "days_since_previous_run"])
def test_a_dag_can_start_on_the_first_day_of_the_data(mode):
    (run,) = catch_up(CalendarTimetable("DE", data_interval=mode), "1991-01-01T00:00+01:00", count=1)
    assert run.logical_date.in_timezone("Europe/Berlin").date() == date(1991, 1, 2)


def test_without_catchup_a_start_date_before_the_data_does_not_matter():
    with time_machine.travel("2026-09-18 12:00 +0000"):
        run = next_run(CalendarTimetable("DE"), earliest="1970-01-01", catchup=False)
    assert run.run_after == utc("2026-09-21T09:00+02:00")
