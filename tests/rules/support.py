"""Calendars with nothing but ``is_working_day`` and ``is_weekend``, and short ways to write dates and rules."""

import random
from dataclasses import dataclass, field
from datetime import date, timedelta

from airflow_business_calendar import build_rules, verbose_rule
from airflow_business_calendar.calendars import CalendarRangeError

DAY = timedelta(days=1)


def d(text):
    """``"08-15"`` is that day of 2026."""
    return text and date.fromisoformat(text if len(text) == 10 else f"2026-{text}")


def dates(text):
    return [d(word) for word in text.split()]


def every_day(first, last):
    return [first + n * DAY for n in range((last - first).days + 1)]


def monthly(day, substitution=None, **more):
    return verbose_rule(kind="absolute", day=day, substitution=substitution, **more)


def rules_to_payload(rules):
    return [rule.to_payload() for rule in build_rules(rules)]


def no_working_day(**validity):
    return verbose_rule(frequency="daily", exclude=True, **validity)


@dataclass
class PlainCalendar:
    """Unhashable, as a user's own dataclass is. It knows the days from ``first`` to ``last``."""

    weekend: tuple = (5, 6)
    holidays: frozenset = field(default=frozenset(), repr=False)
    first: date = date.min
    last: date = date.max

    def is_working_day(self, day):
        if not self.first <= day <= self.last:
            raise CalendarRangeError(f"no data for {day}", day)
        return day.weekday() not in self.weekend and day not in self.holidays

    def is_weekend(self, day):
        return day.weekday() in self.weekend


class CountingCalendar(PlainCalendar):
    questions = 0

    def is_working_day(self, day):
        self.questions += 1
        return super().is_working_day(day)


def random_calendar(seed, weekend=(5, 6), closures=60, longest=10):
    """Closures of up to ``longest`` days, scattered over 2024 to 2028."""
    rng = random.Random(seed)
    holidays = set()
    for _ in range(closures):
        first = date(2024, 1, 1) + rng.randrange(5 * 365) * DAY
        holidays.update(every_day(first, first + rng.choice([0, 0, 1, 3, longest - 1]) * DAY))
    return PlainCalendar(weekend, frozenset(holidays))
