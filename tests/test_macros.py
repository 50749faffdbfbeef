"""The table in docs/which-day.md, row by row."""

from datetime import date, timedelta

import jinja2
import pendulum
import pytest
from airflow.sdk import Asset
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

from airflow_business_calendar import CalendarTimetable, business_date, business_period, data_window, macros
from tests.contexts import context_of
from tests.timetables.scheduler import utc

try:
    from airflow.sdk import AssetOrTimeSchedule
except ImportError:
    from airflow.timetables.assets import AssetOrTimeSchedule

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
        row("a slot", WEEKDAYS_3, 15, (14, 14), logical="2026-09-15T03:00"),
        row("a Monday covers the weekend", WEEKDAYS_3, 14, (11, 13), logical="2026-09-14T03:00"),
        row("Tokyo at 08:00, where ds is the day before", TOKYO_8, 16, (14, 14), logical="2026-09-15T23:00"),
        row("hour 25", MONTH_END, 30, (1, 30), logical="2026-10-01T01:00"),
        row("the second run of a day", TWICE, 14, (13, 13), logical="2026-09-14T15:00"),
        row("an interval", DAY_AT_27, 11, (11, 11), logical="2026-09-11", run_after="2026-09-12T03:00"),
        row(
            "by hand with a slot's date and the interval of now",
            DAY_AT_27,
            11,
            (11, 11),
            logical="2026-09-11",
            interval=("2026-12-01", "2026-12-02"),
            run_type="manual",
        ),
        row("by hand between slots", DAY_AT_27, 11, (11, 11), logical="2026-09-14T12:00", run_type="manual"),
        row("no date, with intervals", WEEKEND_TOO, 14, (11, 13), run_after="2026-09-14T12:00"),
        row("no date, without intervals", TOKYO_8, 13, (11, 11), run_after="2026-09-12T20:00"),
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
            "business_date, two slots",
            TWICE,
            14,
            (11, 13),
            run_after="2026-12-01",
            conf={"business_date": "2026-09-14"},
        ),
        row(
            "business_date, no slot",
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
    found = data_window(context)
    assert business_date(context) == date(2026, 9, day)
    assert (found.start, found.end) == (utc(f"2026-09-{window[0]:02}"), utc(f"2026-09-{window[1]:02}").add(days=1))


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
def test_a_backfilled_run_that_an_edit_left_without_a_slot_fails(function, schedule):
    with pytest.raises(ValueError, match=r"no run with the logical date 2026-09-12.*edited.*business_date"):
        function(context_of(schedule, "2026-09-12", run_type="backfill"))


def test_a_zone_in_the_contexts_place_is_refused():
    with pytest.raises(TypeError, match="write timezone='Asia/Tokyo'"):
        data_window("Asia/Tokyo")
