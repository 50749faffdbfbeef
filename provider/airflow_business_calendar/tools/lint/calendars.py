"""What calendars can get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.calendars.calendar import how_to_extend
from airflow_business_calendar.calendars.doubts import closed_make_up_days, disputed_days, long_closures
from airflow_business_calendar.clock import DAY, days_from, local_date
from airflow_business_calendar.schedule.stops import WARNING_PERIOD, Problem, coming_stop
from airflow_business_calendar.tools.lint.facts import TIMETABLE, DagFacts
from airflow_business_calendar.tools.plans import CalendarPlan
from airflow_business_calendar.wording import dated, listed


def calendar_ends(facts: DagFacts) -> Iterator[Problem]:
    today = local_date(facts.now, facts.plan.zone)
    # A rule that seldom runs has its last known run months before the data ends, so the schedule is asked first.
    stop = coming_stop(facts.plan.schedule, facts.now) if isinstance(facts.plan, CalendarPlan) else None
    if stop:
        yield stop
    for calendar, user in _calendars(facts).items():
        name = f"The calendar {calendar.label}, in {user},"
        last_day = calendar.last_day
        if last_day is None or (stop and user == TIMETABLE):
            continue
        if last_day <= today + WARNING_PERIOD and last_day < _before_the_end(facts, date.max):
            yield Problem(
                "calendar-ends",
                f"{name} has no data after {last_day}. No later day can be scheduled or judged.",
                how_to_extend(calendar, last_day + DAY),
            )


def provisional_days(facts: DagFacts) -> Iterator[Problem]:
    today = local_date(facts.now, facts.plan.zone)
    horizon = _before_the_end(facts, today + WARNING_PERIOD)
    for calendar, user in _calendars(facts).items():
        name = f"The calendar {calendar.label}, in {user},"
        first, last = max(today, calendar.first_day or today), min(horizon, calendar.last_day or horizon)
        days = days_from(first, last)
        if assumed := next(filter(calendar.is_assumed, days), None):
            yield Problem(
                "calendar-provisional",
                f"{name} has no announced holidays for {assumed.year}. From {dated(assumed)} its days are assumed.",
                how_to_extend(calendar, assumed),
            )
        elif estimated := list(filter(calendar.is_estimated, days)):
            holidays = [f"{calendar.holiday_name(day) or 'a holiday'} on {dated(day)}" for day in estimated]
            yield Problem(
                "calendar-provisional",
                f"{name} has only a forecast for {listed(holidays, most=3)}. The real day may be another.",
                "Once it is announced, upgrade holidays, or settle it: the real date in exclude_dates and, "
                "if that differs, the forecast in include_dates.",
            )


def disputes(facts: DagFacts) -> Iterator[Problem]:
    first = local_date(facts.since, facts.plan.zone)
    last = _before_the_end(facts, local_date(facts.now, facts.plan.zone) + WARNING_PERIOD)
    for calendar, user in _calendars(facts).items():
        for day, open_on, closed_on, reason in disputed_days(calendar, first, last):
            yield Problem(
                "calendar-disputed",
                f"The holiday libraries disagree about {dated(day)}: it is open on {open_on}, and closed on "
                f"{closed_on} ({reason}). The calendar {calendar.label}, in {user}, takes it as "
                f"{'a working day' if calendar.is_working_day(day) else 'closed'}.",
                f"Look it up in the market's own notices, and settle it: '{day}' in exclude_dates if it is closed, "
                "or in include_dates if it is open. In a company's file, those are closed: and open:.",
            )


def suspect_closures(facts: DagFacts) -> Iterator[Problem]:
    ignore = f"If that is meant, give --ignore long-closure:{facts.plan.dag.dag_id}."
    for calendar, user in _calendars(facts).items():
        name = f"The closures added to the calendar {calendar.label}, in {user},"
        if closures := long_closures(calendar):
            spans = [f"{each.days} days from {dated(each.first)} to {dated(each.last)}" for each in closures]
            yield Problem(
                "long-closure",
                f"{name} leave no working day for {listed(spans, most=3)}.",
                f"If they come from a file that lists open days too, pick the closed ones with where=. {ignore}",
            )
        if make_up_days := closed_make_up_days(calendar):
            yield Problem(
                "long-closure",
                f"{name} close {listed([dated(day) for day in make_up_days], most=3)}, officially worked to make up "
                "for a holiday.",
                f"If a file lists such days among its holidays, leave them out with where=. {ignore}",
            )


def _calendars(facts: DagFacts) -> dict[Calendar, str]:
    """Each calendar in use, a rule's own among them, with its first user."""
    users: dict[Calendar, str] = {}
    for user, days in facts.selections.items():
        for calendar in days.calendars:
            users.setdefault(calendar, user)
    return users


def _before_the_end(facts: DagFacts, day: date) -> date:
    end_date = facts.plan.dag.end_date
    return min(day, local_date(end_date, facts.plan.zone)) if end_date else day
