"""What calendars and rules can get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from airflow_business_calendar.analysis.clock_changes import YEAR
from airflow_business_calendar.analysis.dag import DagFacts
from airflow_business_calendar.analysis.findings.finding import Finding
from airflow_business_calendar.calendars import Calendar
from airflow_business_calendar.clock import DAY, local_date
from airflow_business_calendar.rules.validation import WARNING_YEARS
from airflow_business_calendar.rules.wording import dated, describe_rule, listed
from airflow_business_calendar.schedule.checks import WARNING_PERIOD


def dropped_periods(facts: DagFacts) -> Iterator[Finding]:
    first = local_date(facts.since, facts.plan.zone)
    last = _before_the_end(facts, first + WARNING_YEARS * YEAR)
    for user, days in facts.selections.items():
        # An exclusion has no run to lose, and another rule may yield the day all the same.
        dropped = days.dropped_periods(first, last) if first <= last else []
        lost = [each for each in dropped if not each.rule.exclude and each.day not in days]
        for rule in dict.fromkeys(each.rule for each in lost):
            runs = [f"{dated(each.day)} (for {each.anchor})" for each in lost if each.rule == rule]
            yield Finding(
                "dropped-period",
                f"In {user}, the rule '{describe_rule(rule, days.base_day)}' drops a date that moves back into an "
                f"earlier month. Up to {last} that loses {listed(runs, most=3)}.",
                'Give the rule scope="free".',
            )


def calendar_ends(facts: DagFacts) -> Iterator[Finding]:
    today = local_date(facts.now, facts.plan.zone)
    horizon = _before_the_end(facts, today + WARNING_PERIOD)
    users = {days.calendar: user for user, days in reversed(list(facts.selections.items()))}
    for calendar, user in users.items():
        name = f"The calendar {calendar.label}, in {user},"
        last_day = calendar.last_day
        if last_day and last_day <= today + WARNING_PERIOD and last_day < _before_the_end(facts, date.max):
            yield Finding(
                "calendar-ends",
                f"{name} has no data after {last_day}. No later day can be scheduled or judged.",
                "Upgrade holidays, pandas_market_calendars and exchange_calendars, or list the closures yourself with "
                "get_calendar(..., beyond_data='weekdays', exclude_dates=[...]).",
            )
        if estimates := _estimates(calendar, today, min(horizon, last_day or horizon)):
            yield Finding(
                "calendar-ends",
                f"{name} has only a forecast for {listed(estimates, most=3)}. The real day may be another.",
                "Once it is announced, upgrade holidays, or settle it: the real date in exclude_dates and, "
                "if that differs, the forecast in include_dates.",
            )


def _before_the_end(facts: DagFacts, day: date) -> date:
    end_date = facts.plan.dag.end_date
    return min(day, local_date(end_date, facts.plan.zone)) if end_date else day


def _estimates(calendar: Calendar, first: date, last: date) -> list[str]:
    days = (first + n * DAY for n in range((last - first).days + 1))
    return [f"{calendar.holiday_name(day)} on {dated(day)}" for day in days if calendar.is_estimated(day)]
