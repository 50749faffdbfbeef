"""A schedule's runs by brute force, from the manual's words and the libraries' data. It imports none of the package."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import holidays

DAY = timedelta(days=1)
FIRST_DAY, LAST_DAY = date(2025, 10, 1), date(2027, 9, 30)


class Run(NamedTuple):
    run_at: datetime
    business_date: date
    start: datetime
    end: datetime


def days(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


@cache
def sessions(exchange):
    import pandas_market_calendars

    table = pandas_market_calendars.get_calendar(exchange).schedule(FIRST_DAY, LAST_DAY)
    return {
        day.date(): {"open": row.market_open.to_pydatetime(), "close": row.market_close.to_pydatetime()}
        for day, row in table.iterrows()
    }


@cache
def open_days(calendar):
    every_day = days(FIRST_DAY, LAST_DAY)
    if calendar.startswith("exchange:"):
        return set(sessions(calendar.removeprefix("exchange:")))
    if calendar == "ALL":
        return set(every_day)
    closed = {} if calendar == "NONE" else holidays.country_holidays(calendar, years=range(2025, 2028))
    return {day for day in every_day if day.weekday() < 5 and day not in closed}


def month_of(day, months_later=0):
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return date(year, month + 1, 1)


@dataclass(frozen=True)
class Reference:
    calendar: str
    zone: str
    data_interval: str
    rule: tuple | None = None
    """("nth", n), ("from_end", n), or ("day", n) for that day of the month or the next working day."""
    clock_times: tuple = ()
    """(hour, minute) pairs."""
    market_times: tuple = ()
    """("open" or "close", minutes) pairs."""
    crons: tuple = ()
    """(minute, hours, weekdays) triples, where Sunday is 0."""
    cadence: tuple | None = None
    """(step, anchor)."""
    month_end_time: tuple | None = None
    """The (hour, minute) that replaces all others on a month's last working day."""

    def runs(self, first, last):
        """The runs of the business dates from ``first`` to ``last``. The very first has no previous run to go by."""
        business_dates = {}
        for day in self.selected_days(first, last):
            for instant in self.instants_on(day):
                business_dates.setdefault(instant, day)
        timeline = sorted(business_dates.items())
        return [Run(at, day, *self.interval(at, day, *previous)) for previous, (at, day) in pairwise(timeline)]

    def working_days_of_month(self, day):
        return [each for each in days(month_of(day), month_of(day, 1) - DAY) if each in open_days(self.calendar)]

    def selected_days(self, first, last):
        working = [day for day in days(first, last) if day in open_days(self.calendar)]
        if self.rule is None:
            return working
        kind, n = self.rule
        pick = {
            "nth": lambda month: month[n - 1],
            "from_end": lambda month: month[-1 - n],
            "day": lambda month: next(day for day in month if day.day >= n),
        }[kind]
        return [day for day in working if day == pick(self.working_days_of_month(day))]

    def passes(self, day, hour=0, minute=0):
        """When the clock shows this time: twice if it is repeated, and later by the gap if it is skipped."""
        wall = datetime.combine(day, time(), ZoneInfo(self.zone)) + timedelta(hours=hour, minutes=minute)
        first, second = (wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
        return [first, second] if first < second else [first]

    def midnight(self, day):
        return self.passes(day)[0]

    def instants_on(self, day):
        if self.month_end_time and day == self.working_days_of_month(day)[-1]:
            return [self.passes(day, *self.month_end_time)[-1]]
        instants = [self.passes(day, hour, minute)[-1] for hour, minute in self.clock_times]
        for event, minutes in self.market_times:
            instants.append(self.session(day)[event] + timedelta(minutes=minutes))
        for minute, hours, weekdays in self.crons:
            for hour in hours if day.isoweekday() % 7 in weekdays else ():
                passes = self.passes(day, hour, minute)
                instants += passes if len(hours) == 24 else passes[-1:]
        if self.cadence:
            step, anchor = self.cadence
            start, end = self.midnight(day), self.midnight(day + DAY)
            ticks = (anchor + n * step for n in range((start - anchor) // step, (end - anchor) // step + 1))
            instants += [tick for tick in ticks if start <= tick < end]
        return instants

    def session(self, day):
        return sessions(self.calendar.removeprefix("exchange:"))[day]

    def interval(self, at, day, previous_at, previous_day):
        midnight = self.midnight
        match self.data_interval:
            case "instant":
                return at, at
            case "since_previous_run":
                return previous_at, at
            case "business_day":
                return midnight(day), midnight(day + DAY)
            case "days_since_previous_run":
                return midnight(previous_day), midnight(day)
            case "previous_period":
                return midnight(month_of(day, -1)), midnight(month_of(day))
            case "period_to_date":
                return midnight(month_of(day)), min(at, midnight(month_of(day, 1)))
            case "session":
                return self.session(day)["open"], self.session(day)["close"]
