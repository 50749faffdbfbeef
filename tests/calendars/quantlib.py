"""QuantLib as a source that shares no data with the two libraries."""

from datetime import date, timedelta

import QuantLib as ql

FED = ql.UnitedStates(ql.UnitedStates.FederalReserve)
NYSE = ql.UnitedStates(ql.UnitedStates.NYSE)


def every_day(first_year, last_year):
    first, last = date(first_year, 1, 1), date(last_year, 12, 31)
    return [first + timedelta(days=n) for n in range((last - first).days + 1)]


def business_days(calendar, first_year, last_year):
    days = calendar.businessDayList(ql.Date(1, 1, first_year), ql.Date(31, 12, last_year))
    return [day.to_date() for day in days]


def differences(ours, theirs, first_year, last_year):
    """The days that one calendar opens and the other closes."""
    our_days = ours.working_days(date(first_year, 1, 1), date(last_year, 12, 31))
    return sorted(set(our_days) ^ set(business_days(theirs, first_year, last_year)))
