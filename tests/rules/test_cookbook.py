"""Every recipe, as the scheduler runs it, against QuantLib's calendars and date arithmetic and dateutil's rules."""

from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import QuantLib as ql
import time_machine
from dateutil import relativedelta, rrule

import airflow_business_calendar as package
from airflow_business_calendar import BusinessDeadline, CalendarTimetable, ScheduleRule, nth_business_day
from airflow_business_calendar.version_compat import AIRFLOW_V_3_2_PLUS
from tests.calendars.quantlib import FED, NYSE, business_days
from tests.test_deadlines import deadline_of
from tests.test_docs import samples
from tests.timetables.scheduler import catch_up, shown

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION, COOKBOOK, *_ = samples(DOCS / "schedules.md")
AS_TEXT, _ = samples(DOCS / "reference" / "rules.md")
# Schedules that the manual describes without a recipe, or spells in another way.
MORE = """
# Payday on the 25th, or the working day before
CalendarTimetable("JPTO", rules=[simple_rule(day=25, shift="prev")])

# Every working day except the month's last
CalendarTimetable("JPTO", rules=["every_business_day", nth_business_day_from_end(0, exclude=True)])

# The 15th, or the nearest working day
CalendarTimetable("USNY", rules=[roll(simple_rule(day=15), "nearest")])

# Every 10th working day
CalendarTimetable("USNY", rules=[every_nth_business_day(10, "2026-01-02")])

# The third Friday, as an iCalendar recurrence
CalendarTimetable("NYSE", rules=[rrule("FREQ=MONTHLY;BYDAY=3FR", "2022-01-01")])

# Several cron expressions
CalendarTimetable("GBLO", cron=["0 9 * * *", "30 16 * * fri"])
"""
RECIPES = dict(recipe.split("\n", 1) for recipe in (COOKBOOK + MORE).split("\n# ")[1:])

FIRST, LAST = date(2023, 1, 1), date(2029, 12, 31)
YEARS = range(FIRST.year - 1, LAST.year + 2)
TOKYO, TARGET, LONDON = ql.Japan(), ql.TARGET(), ql.UnitedKingdom(ql.UnitedKingdom.Settlement)
NYSE_AND_LSE = ql.JointCalendar(NYSE, ql.UnitedKingdom(ql.UnitedKingdom.Exchange))


def to_ql(days):
    return [ql.Date(day.day, day.month, day.year) for day in days]


def recurring(frequency, start=date(YEARS[0], 1, 1), **parts):
    return to_ql(rrule.rrule(frequency, dtstart=start, until=datetime(YEARS[-1], 12, 31), **parts))


def monthly(day, **parts):
    return recurring(rrule.MONTHLY, bymonthday=day, **parts)


def open_days(calendar):
    return to_ql(business_days(calendar, YEARS[0], YEARS[-1]))


def adjusted(calendar, days, convention):
    return [calendar.adjust(day, convention) for day in days]


def advanced(calendar, days, n):
    return [calendar.advance(day, n, ql.Days) for day in days]


def month_ends(calendar):
    return adjusted(calendar, monthly(-1), ql.Preceding)


def third_fridays():
    return recurring(rrule.MONTHLY, byweekday=rrule.FR(3))


def retail_period_starts():
    """Each year opens on the Sunday after the Saturday nearest 31 January, as the National Retail Federation's does."""
    for year in YEARS:
        start = date(year, 1, 29) + relativedelta.relativedelta(weekday=relativedelta.SU)
        for weeks in [4, 5, 4] * 4:
            yield start
            start += timedelta(weeks=weeks)


def at(time, days):
    return [(day, time) for day in days]


EXPECTED = {
    "Payday on the 25th, or the working day before": lambda: adjusted(TOKYO, monthly(25), ql.Preceding),
    "Payday on the 1st, or the working day before": lambda: adjusted(TOKYO, monthly(1), ql.Preceding),
    "Two working days before the 15th": lambda: advanced(FED, monthly(15), -2),
    "Month-end close, with books that open on the 26th": lambda: at(
        "20:00", adjusted(TOKYO, monthly(25), ql.Preceding)
    ),
    "Quarter end on both NYSE and London": lambda: at(
        "17:00", adjusted(NYSE_AND_LSE, monthly(-1, bymonth=(3, 6, 9, 12)), ql.Preceding)
    ),
    "Every second Friday": lambda: adjusted(FED, recurring(rrule.WEEKLY, date(2026, 1, 2), interval=2), ql.Preceding),
    "The first working day of the week": lambda: adjusted(TOKYO, recurring(rrule.WEEKLY, byweekday=0), ql.Following),
    "Every working day except the month's last": lambda: [
        day for day in open_days(TOKYO) if not TOKYO.isEndOfMonth(day)
    ],
    "The last working day of a fiscal year that opens in April": lambda: adjusted(
        TOKYO, monthly(31, bymonth=3), ql.Preceding
    ),
    "The first working day of each 4-5-4 retail period": lambda: adjusted(
        ql.UnitedStates(ql.UnitedStates.Settlement), to_ql(retail_period_starts()), ql.Following
    ),
    "Payday comes early this December": lambda: [
        day - 7 if day == ql.Date(25, 12, 2026) else day for day in adjusted(TOKYO, monthly(25), ql.Preceding)
    ],
    "The 15th, or the nearest working day": lambda: adjusted(FED, monthly(15), ql.Nearest),
    "Modified following": lambda: adjusted(TARGET, monthly(28), ql.ModifiedFollowing),
    "The Saturday after the last working day": lambda: [
        ql.Date.nextWeekday(day + 1, ql.Saturday) for day in month_ends(FED)
    ],
    "VIX expiry": lambda: adjusted(
        NYSE, [day - 30 for day in adjusted(NYSE, third_fridays(), ql.Preceding)], ql.Preceding
    ),
    "Two Fed working days after Tokyo's last working day of the month": lambda: advanced(FED, month_ends(TOKYO), 2),
    "Two TARGET days after month end, on a day when the Fed is open too": lambda: adjusted(
        ql.JointCalendar(TARGET, FED), advanced(TARGET, monthly(-1), 2), ql.Following
    ),
    "Every 10th working day": lambda: [FED.advance(ql.Date(2, 1, 2026), n, ql.Days) for n in range(0, 1200, 10)],
    "The working day before each holiday": lambda: advanced(
        LONDON, LONDON.holidayList(ql.Date(1, 1, YEARS[0]), ql.Date(31, 12, YEARS[-1])), -1
    ),
    "Every working day, but for a freeze from 15 December to 5 January": lambda: [
        day for day in open_days(FED) if (1, 5) < (day.month(), day.dayOfMonth()) < (12, 15)
    ],
    "The third Friday, as an iCalendar recurrence": lambda: [
        ql.Date.nthWeekday(3, ql.Friday, month, year) for year in YEARS for month in range(1, 13)
    ],
    "18:00 on working days, but 22:00 on the last of the month": lambda: [
        (day, "22:00" if FED.isEndOfMonth(day) else "18:00") for day in open_days(FED)
    ],
    "Several cron expressions": lambda: (
        open_days(LONDON) + at("16:30", [day for day in open_days(LONDON) if day.weekday() == ql.Friday])
    ),
}


def local_times(expected):
    """A date alone runs at the timetable's default, 09:00."""
    runs = [each if isinstance(each, tuple) else (each, "09:00") for each in expected]
    return sorted({f"{day.to_date()} {time}" for day, time in runs if FIRST <= day.to_date() <= LAST})


def runs_of(code):
    """The local run times of the timetable on the last line of ``code``, once it has been stored and read back."""
    namespace = {name: getattr(package, name) for name in package.__all__ if name in code}
    *before, last = code.strip().splitlines()
    with time_machine.travel(datetime(2026, 12, 26)):
        exec("\n".join(before), namespace)
        timetable = CalendarTimetable.deserialize(eval(last.removeprefix("schedule = "), namespace).serialize())
    # These bound the logical date, which can be a month before the run.
    runs = catch_up(timetable, FIRST - timedelta(40), LAST + timedelta(2))
    times = [shown(run.run_after, timetable.timezone) for run in runs]
    return [each for each in times if str(FIRST) <= each[:10] <= str(LAST)]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("title", sorted({*RECIPES, *EXPECTED}))
def test_a_recipe_runs_when_quantlib_says(title):
    assert runs_of(RECIPES[title]) == local_times(EXPECTED[title]())


@pytest.mark.skipif(not AIRFLOW_V_3_2_PLUS, reason="custom deadline references start in Airflow 3.2")
def test_the_month_end_deadline_falls_when_quantlib_says():
    schedule = CalendarTimetable("JPTO", rules=["last_business_day_of_month"], hour=18)
    reference = BusinessDeadline("09:00", business_days=2)
    deadlines = {}
    for run in catch_up(schedule, FIRST - timedelta(10), LAST - timedelta(10)):
        deadline = deadline_of(reference, schedule, run.run_after.isoformat()).astimezone(ZoneInfo("Asia/Tokyo"))
        deadlines[shown(run.run_after, "Asia/Tokyo")] = f"{deadline:%Y-%m-%d %H:%M}"

    assert list(deadlines.values()) == local_times(advanced(TOKYO, monthly(-1), 2))


RULES_PAGE = [INTRODUCTION, AS_TEXT]
EXPECTED_ON_RULES_PAGE = [
    lambda: advanced(TOKYO, monthly(-1), 5) + adjusted(TOKYO, monthly(25), ql.Preceding),
    lambda: advanced(FED, monthly(-1), 3) + adjusted(FED, monthly(15), ql.Nearest),
]


@pytest.mark.parametrize(("code", "expected"), [*zip(RULES_PAGE, EXPECTED_ON_RULES_PAGE, strict=True)], ids=range(2))
def test_the_schedules_on_the_rules_page_run_when_quantlib_says(code, expected):
    assert runs_of(code) == local_times(expected())


@pytest.mark.parametrize(("n", "frequency", "base_day"), [(10, "monthly", 26), (1, "weekly", 1)])
def test_the_rules_page_resolves_periods_as_quantlib_counts(n, frequency, base_day):
    rule = ScheduleRule(**nth_business_day(n, frequency=frequency))
    starts = monthly(base_day) if frequency == "monthly" else recurring(rrule.WEEKLY, byweekday=rrule.MO)
    resolved = [rule.resolve(rule.period_for(start.to_date(), base_day), "JPTO") for start in starts]
    assert resolved == [TOKYO.advance(start - 1, n, ql.Days).to_date() for start in starts]
