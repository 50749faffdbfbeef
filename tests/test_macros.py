"""The table in docs/reference/timetable.md, row by row."""

from datetime import date, timedelta

import jinja2
import pendulum
import pytest
from airflow.sdk import Asset
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import CalendarTimetable, business_date, business_period, data_window, macros
from airflow_business_calendar.version_compat import AIRFLOW_V_3_3_PLUS
from tests.contexts import AssetOrTimeSchedule, context_of
from tests.timetables.scheduler import utc

TOKYO_8 = CalendarTimetable("JP", hour=8)
WEEKDAYS_3 = CalendarTimetable("NONE", hour=3)
DAY_AT_27 = CalendarTimetable("NONE", hour=27, data_interval="business_day")
WEEKEND_TOO = CalendarTimetable("NONE", hour=3, data_interval="days_since_previous_run")
MONTH_END = CalendarTimetable("NONE", hour=25, rules=["last_business_day_of_month"])
TWICE = CalendarTimetable("NONE", at=["03:00", "15:00"])
DAILY_INTERVALS = CronDataIntervalTimetable("0 0 * * *", "UTC")


def row(name, schedule, day, window, **run):
    return pytest.param(schedule, run, day, window, id=name)


# September 2026: the 11th is a Friday and the 14th a Monday. A window is its first and last day.
@pytest.mark.parametrize(
    ("schedule", "run", "day", "window"),
    [
        row("a planned run", WEEKDAYS_3, 15, (14, 14), logical="2026-09-15T03:00"),
        row("a Monday covers the weekend", WEEKDAYS_3, 14, (11, 13), logical="2026-09-14T03:00"),
        row("Tokyo at 08:00, where ds is the day before", TOKYO_8, 16, (14, 14), logical="2026-09-15T23:00"),
        row("hour 25", MONTH_END, 30, (1, 30), logical="2026-10-01T01:00"),
        row("an interval", DAY_AT_27, 11, (11, 11), logical="2026-09-11", run_after="2026-09-12T03:00"),
        row(
            "by hand with a planned run's date and the interval of now",
            DAY_AT_27,
            11,
            (11, 11),
            logical="2026-09-11",
            interval=("2026-12-01", "2026-12-02"),
            run_type="manual",
        ),
        row("by hand between planned runs", DAY_AT_27, 11, (11, 11), logical="2026-09-14T12:00", run_type="manual"),
        row("no date, with intervals", WEEKEND_TOO, 14, (11, 13), run_after="2026-09-14T12:00"),
        row("no date, without intervals", TOKYO_8, 13, (10, 11), run_after="2026-09-12T20:00"),
        row(
            "the first run after an edit",
            WEEKEND_TOO,
            14,
            (12, 13),
            logical="2026-09-12",
            interval=("2026-09-12", "2026-09-14"),
            run_id="scheduled__2026-09-14__2026-09-12T00:00:00+00:00",
        ),
        row(
            "cleared after the time was edited",
            WEEKDAYS_3,
            14,
            (11, 13),
            logical="2026-09-14T09:00",
            run_id="scheduled__2026-09-14__2026-09-14T09:00:00+00:00",
        ),
        row(
            "cleared after hour 26 became 25",
            MONTH_END,
            30,
            (1, 30),
            logical="2026-10-01T02:00",
            run_id="scheduled__2026-09-30__2026-10-01T02:00:00+00:00",
        ),
        row(
            "cleared after its day was closed",
            DAY_AT_27,
            12,
            (12, 12),
            logical="2026-09-12",
            interval=("2026-09-12", "2026-09-13"),
            run_id="scheduled__2026-09-12__2026-09-12T00:00:00+00:00",
        ),
        row(
            "an instant, cleared after its day was closed",
            WEEKDAYS_3,
            12,
            (11, 11),
            logical="2026-09-12T03:00",
            run_id="scheduled__2026-09-12__2026-09-12T03:00:00+00:00",
        ),
        row("data_day", WEEKDAYS_3, 14, (12, 12), run_after="2026-12-01", conf={"data_day": "2026-09-12"}),
        row(
            "data_day in an interval",
            WEEKEND_TOO,
            14,
            (11, 11),
            run_after="2026-12-01",
            conf={"data_day": "2026-09-11"},
        ),
        row(
            "data_day in no interval", DAY_AT_27, 12, (12, 12), run_after="2026-12-01", conf={"data_day": "2026-09-12"}
        ),
        row(
            "data_day wins",
            WEEKDAYS_3,
            2,
            (1, 1),
            logical="2026-09-15T03:00",
            conf={"data_day": "2026-09-01", "business_date": "2026-09-10"},
        ),
        row("business_date", WEEKDAYS_3, 14, (11, 13), run_after="2026-12-01", conf={"business_date": "2026-09-14"}),
        row(
            "business_date, no planned run",
            WEEKDAYS_3,
            12,
            (12, 12),
            run_after="2026-12-01",
            conf={"business_date": "2026-09-12"},
        ),
        row("an empty form field", WEEKDAYS_3, 15, (14, 14), logical="2026-09-15T03:00", conf={"data_day": ""}),
        row(
            "an asset's event",
            AssetOrTimeSchedule(timetable=WEEKEND_TOO, assets=[Asset("export")]),
            14,
            (11, 13),
            run_after="2026-09-14T12:00",
        ),
        row("plain cron", "0 3 * * *", 14, (13, 13), logical="2026-09-14T03:00"),
        row("plain cron by hand", "0 3 * * *", 14, (13, 13), logical="2026-09-14T11:00", run_type="manual"),
        row("plain cron, no date", "0 3 * * *", 14, (13, 13), run_after="2026-09-14T11:00"),
        row("plain cron with conf", "0 3 * * *", 2, (2, 2), run_after="2026-12-01", conf={"data_day": "2026-09-02"}),
        row("no schedule", None, 14, (13, 13), run_after="2026-09-14T11:00"),
        row("once, by hand", "@once", 14, (13, 13), logical="2026-09-14T11:00", run_type="manual"),
        row("assets only", [Asset("export")], 14, (13, 13), run_after="2026-09-14T11:00"),
        row(
            "cron intervals", DAILY_INTERVALS, 14, (14, 14), logical="2026-09-14", interval=("2026-09-14", "2026-09-15")
        ),
        row(
            "cron intervals by hand: Airflow stores the one before",
            DAILY_INTERVALS,
            14,
            (14, 14),
            logical="2026-09-14",
            interval=("2026-09-13", "2026-09-14"),
            run_type="manual",
        ),
        row(
            "cron intervals, mid-interval", DAILY_INTERVALS, 14, (14, 14), logical="2026-09-14T11:00", run_type="manual"
        ),
        row("cron intervals, no date", DAILY_INTERVALS, 13, (13, 13), run_after="2026-09-14T11:00"),
        row(
            "a delta",
            DeltaDataIntervalTimetable(timedelta(days=2)),
            14,
            (14, 15),
            logical="2026-09-14",
            run_type="manual",
        ),
        row(
            "a trigger with a week's interval",
            CronTriggerTimetable("0 0 * * *", timezone="UTC", interval=timedelta(days=7)),
            14,
            (14, 20),
            logical="2026-09-14",
            run_type="manual",
        ),
    ],
)
def test_the_date_and_the_window(schedule, run, day, window):
    context = context_of(schedule, **run)
    found = data_window(context, "UTC")
    assert business_date(context) == date(2026, 9, day)
    assert (found.start, found.end) == (utc(f"2026-09-{window[0]:02}"), utc(f"2026-09-{window[1]:02}").add(days=1))


@pytest.mark.parametrize(
    ("run", "start"),
    [
        ({"logical": "2026-09-14T15:00"}, "2026-09-14T03:00"),
        ({"run_after": "2026-12-01", "conf": {"business_date": "2026-09-14"}}, "2026-09-11T15:00"),
    ],
    ids=["the second", "both, by business_date"],
)
def test_the_date_and_the_window_of_two_runs_a_day(run, start):
    context = context_of(TWICE, **run)
    assert business_date(context) == date(2026, 9, 14)
    assert bounds(data_window(context, "UTC")) == (utc(start), utc("2026-09-14T15:00"))


def test_days_are_those_of_the_zone_asked_for():
    window = data_window(context_of(TOKYO_8, "2026-09-15T23:00"), "Asia/Tokyo")
    assert (window.start, window.days) == (utc("2026-09-15T00:00+09:00"), (date(2026, 9, 15),))


def test_under_another_timetable_the_zone_is_the_arguments_or_else_the_dags():
    context = context_of("0 8 * * *", "2026-09-15T23:00", start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"))
    assert (business_date(context), business_date(context, "UTC")) == (date(2026, 9, 16), date(2026, 9, 15))


def test_the_period_follows_the_base_day():
    period = business_period(context_of(CalendarTimetable(base_day=26), "2026-09-25T09:00"))
    assert (period.start, period.end) == (date(2026, 8, 26), date(2026, 9, 25))


@pytest.mark.parametrize("function", [business_date, data_window, business_period])
@pytest.mark.parametrize("schedule", [WEEKDAYS_3, "@daily"])
@pytest.mark.parametrize("conf", [{"data_day": "14/09/2026"}, {"data_day": "2026-09-14", "business_date": 20260914}])
def test_a_malformed_date_in_conf_fails(function, schedule, conf):
    with pytest.raises(ValueError, match=r"conf\[.*YYYY-MM-DD"):
        function(context_of(schedule, run_after="2026-09-14", conf=conf))


def test_templates_pass_their_own_context():
    template = jinja2.Template("{{ m.business_date() }} {{ m.data_window('Asia/Tokyo').days[0] }}")
    assert template.render(m=macros, **context_of(TOKYO_8, "2026-09-15T23:00")) == "2026-09-16 2026-09-15"


@pytest.mark.parametrize("function", [business_date, data_window])
@pytest.mark.parametrize("schedule", [WEEKDAYS_3, DAY_AT_27])
def test_a_backfilled_run_that_an_edit_left_without_a_planned_run_fails(function, schedule):
    with pytest.raises(ValueError, match=r"no run with the logical date 2026-09-12.*edited.*business_date"):
        function(context_of(schedule, "2026-09-12", run_type="backfill"))


def test_a_zone_in_the_contexts_place_is_refused():
    with pytest.raises(TypeError, match="write timezone='Asia/Tokyo'"):
        data_window("Asia/Tokyo")


ON_ASSET = [Asset("prices")]
EITHER = AssetOrTimeSchedule(timetable=TOKYO_8, assets=ON_ASSET)
LATER = "2026-12-26T10:00"


def gate_event(first, last=None):
    """What a gate on a Tokyo feed sends for those days of December."""
    start, end = (f"2026-12-{day - 1}T15:00:00+00:00" for day in (first, (last or first) + 1))
    return {"feed": "prices", "complete": True, "window": {"start": start, "end": end, "timezone": "Asia/Tokyo"}}


def bounds(window):
    return window.start, window.end


@pytest.mark.parametrize("schedule", [ON_ASSET, EITHER, None], ids=["assets", "either", "none"])
@pytest.mark.parametrize(
    ("key", "zone", "day", "start", "end"),
    [
        ("2026-12-22", "UTC", "2026-12-22", "2026-12-22", "2026-12-23"),
        ("2026-12-22", "Asia/Tokyo", "2026-12-22", "2026-12-21T15:00", "2026-12-22T15:00"),
        ("2026-12-22T13", "UTC", "2026-12-22", "2026-12-22T13:00", "2026-12-22T14:00"),
        ("2026-12-22T00", "UTC", "2026-12-22", "2026-12-22T00:00", "2026-12-22T01:00"),
        ("2026-12-22T03:00:00+09:00", "UTC", "2026-12-22", "2026-12-21T18:00", "2026-12-21T19:00"),
        ("2026-10-25T02", "Europe/Berlin", "2026-10-25", "2026-10-25T00:00", "2026-10-25T02:00"),
        ("2026-11", "UTC", "2026-11-30", "2026-11-01", "2026-12-01"),
    ],
)
def test_a_partition_key_names_the_window(schedule, key, zone, day, start, end):
    context = context_of(schedule, run_after=LATER, partition_key=key)
    assert bounds(data_window(context, zone)) == (utc(start), utc(end))
    assert business_date(context, zone).isoformat() == day


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("us", "not a month, a day or an hour"),
        ("20261222", "not a month, a day or an hour"),
        ("2026-02-30", r"(out of range|must be in range 1\.\.28)"),  # the second is Python 3.14's wording
        ("2026-12-22T00:00:00", "an hour or for the whole day"),
        ("2026-12-22T13:30", "no length"),
    ],
)
@pytest.mark.parametrize("function", [data_window, business_date])
def test_a_key_that_names_no_time_is_an_error_unless_conf_names_the_day(function, key, cause):
    with pytest.raises(ValueError, match=f"{key}.*names no time.*{cause}.*data_day"):
        function(context_of(ON_ASSET, run_after=LATER, partition_key=key))
    context = context_of(ON_ASSET, run_after=LATER, partition_key=key, conf={"data_day": "2026-12-01"})
    assert data_window(context).days == (date(2026, 12, 1),)


def test_an_hour_key_is_where_airflow_has_placed_it():
    context = context_of(ON_ASSET, run_after=LATER, partition_key="2026-12-22T13", partition_date="2026-12-22T04:00")
    assert bounds(data_window(context)) == (utc("2026-12-22T04:00"), utc("2026-12-22T05:00"))


@pytest.mark.skipif(not AIRFLOW_V_3_3_PLUS, reason="a task is told its partition's date from Airflow 3.3")
@pytest.mark.parametrize(("cron", "end"), [("0 0 * * *", "2026-12-22T15:00"), ("0 * * * *", "2026-12-21T16:00")])
def test_a_cron_partition_lasts_until_the_next(cron, end):
    from airflow.sdk import CronPartitionTimetable

    timetable = CronPartitionTimetable(cron, timezone="Asia/Tokyo")
    key = {"partition_key": "2026-12-22T00:00:00", "partition_date": "2026-12-21T15:00"}
    context = context_of(timetable, run_after=LATER, **key)
    assert bounds(data_window(context)) == (utc("2026-12-21T15:00"), utc(end))
    assert business_date(context) == date(2026, 12, 22)


@pytest.mark.parametrize("schedule", [ON_ASSET, EITHER], ids=["assets", "either"])
@pytest.mark.parametrize(
    ("events", "days"),
    [
        ([gate_event(21)], [21]),
        ([gate_event(22), {"rows": 7}, gate_event(21), gate_event(21)], [21, 22]),
        ([gate_event(18, 22), gate_event(19)], [18, 19, 20, 21, 22]),
    ],
    ids=["one", "touching, with another's event", "one within another"],
)
def test_a_run_that_gates_trigger_has_their_window(schedule, events, days):
    context = context_of(schedule, run_after=LATER, events=events)
    assert [day.day for day in data_window(context).days] == days
    assert business_date(context) == date(2026, 12, days[-1])
    in_utc = data_window(context, "UTC")
    assert (in_utc.timezone, bounds(in_utc)) == ("UTC", bounds(data_window(context)))


def test_windows_that_do_not_touch_are_an_error():
    with pytest.raises(ValueError, match=r"2026-12-17T15.*2026-12-20T15.*partition_keys=True"):
        data_window(context_of(ON_ASSET, run_after=LATER, events=[gate_event(18), gate_event(21)]))


def test_a_key_picks_its_day_out_of_the_gates_window_in_the_gates_zone():
    context = context_of(ON_ASSET, run_after=LATER, events=[gate_event(18, 22)], partition_key="2026-12-20")
    assert bounds(data_window(context)) == (utc("2026-12-19T15:00"), utc("2026-12-20T15:00"))


def test_an_event_with_a_malformed_window_is_an_error():
    with pytest.raises(ValueError, match="cannot be read"):
        data_window(context_of(ON_ASSET, run_after=LATER, events=[{"feed": "prices", "window": "yesterday"}]))


# Japan is closed from 19 to 23 September 2026.
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("add_business_days(2)", "2026-09-25"),
        ("add_business_days(-1)", "2026-09-17"),
        ("add_business_days(1, calendar='US')", "2026-09-21"),
        ("add_business_days(1, '2026-09-24')", "2026-09-25"),
        ("previous_business_day()", "2026-09-17"),
        ("previous_business_day('2026-09-24')", "2026-09-18"),
        ("previous_business_day(day='2026-09-24', calendar='US')", "2026-09-23"),
    ],
)
def test_business_days_count_from_the_runs_date_on_the_dags_calendar(call, expected):
    template = jinja2.Template("{{ macros." + call + " }}")
    assert template.render(context_of(TOKYO_8, "2026-09-17T23:00"), macros=macros) == expected


def test_in_python_they_take_the_context_first_or_by_name():
    context = context_of(TOKYO_8, "2026-09-17T23:00")
    assert macros.add_business_days(context, 1) == macros.add_business_days(1, context=context) == date(2026, 9, 24)
    with pytest.raises(ValueError, match=r"not on a CalendarTimetable.*calendar="):
        macros.previous_business_day(context_of("@daily", "2026-09-18"))


def test_an_interval_that_an_edit_starts_a_second_late_keeps_its_whole_window():
    timetable = CalendarTimetable("ALL", hour=27, data_interval="business_day")
    start = "2026-12-08T00:00:01"
    context = context_of(timetable, start, interval=(start, "2026-12-09"), run_id=f"scheduled__2026-12-08__{start}")
    assert bounds(data_window(context)) == (utc("2026-12-08"), utc("2026-12-09"))


def test_a_dag_that_runs_on_closed_days_still_counts_working_days():
    context = context_of(CalendarTimetable("NONE", run_on="closed"), "2026-12-06T09:00")
    assert macros.previous_business_day(context=context) == date(2026, 12, 4)
    assert macros.add_business_days(2, context=context) == date(2026, 12, 8)
