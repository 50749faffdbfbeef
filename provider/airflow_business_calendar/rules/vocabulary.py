"""The words that rules are written in."""

from __future__ import annotations

from enum import StrEnum

from airflow_business_calendar.validation import as_choice
from airflow_business_calendar.wording import WEEKDAYS

# As a ``substitution`` or a ``scope``: ``simple_rule`` was not told. The rule is refused if that would cost a run.
UNSAID = "unsaid"


class RuleError(ValueError):
    """A rule, or a list of rules, that is ambiguous or can never run."""


class Kind(StrEnum):
    """Which days the anchor is counted in.

    ``ABSOLUTE`` counts all days of the calendar month, ``RELATIVE`` all days of the period, ``OPERATING`` its working
    days and ``CLOSED`` its closed days. ``REGISTERED`` repeats a first date instead.

    >>> rule = ScheduleRule(kind=Kind.CLOSED, day=2, substitution="run_anyway")
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 3)
    """

    ABSOLUTE = "absolute"
    RELATIVE = "relative"
    OPERATING = "operating"
    CLOSED = "closed"
    REGISTERED = "registered"


class StartDay(StrEnum):
    """How the anchor is counted: from the start, back from the end, or by weekday.

    ``DAY`` counts from 1, ``MONTH_END`` back from 0, and ``WEEKDAY`` from 1 or back from -1.

    >>> rule = ScheduleRule(start_day=StartDay.MONTH_END, day=0)
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 30)
    """

    DAY = "day"
    MONTH_END = "month_end"
    WEEKDAY = "weekday"


class Substitution(StrEnum):
    """What happens when the anchor is closed.

    ``SKIP`` gives no run, and ``RUN_ANYWAY`` runs on the closed day. ``PREVIOUS`` and ``NEXT`` move to a working day;
    their ``MODIFIED`` forms turn round rather than leave the calendar month.

    >>> rule = ScheduleRule(kind="absolute", day=31, substitution=Substitution.MODIFIED_NEXT)
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 30)
    """

    SKIP = "skip"
    PREVIOUS = "previous"
    NEXT = "next"
    RUN_ANYWAY = "run_anyway"
    MODIFIED_NEXT = "modified_next"
    MODIFIED_PREVIOUS = "modified_previous"


class Count(StrEnum):
    """Whether an offset counts working days or calendar days.

    >>> rule = ScheduleRule(day=1, offset=1, count=Count.CALENDAR)
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 3)
    """

    OPERATING = "operating"
    CALENDAR = "calendar"


class Frequency(StrEnum):
    """How long a rule's period is.

    >>> rule = ScheduleRule(day=1, frequency=Frequency.QUARTERLY)
    >>> rule.resolve(period_for(date(2026, 5, 1)), "FED")
    datetime.date(2026, 4, 1)
    """

    DAILY = "daily"
    WEEKLY = "weekly"
    MONTHLY = "monthly"
    QUARTERLY = "quarterly"
    YEARLY = "yearly"


class Scope(StrEnum):
    """Whether a date may walk back out of the month in which its period opens.

    ``FREE`` keeps such a date, and ``PERIOD`` drops it.

    >>> rule = ScheduleRule(kind="absolute", day=1, substitution="previous", scope=Scope.FREE)
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2025, 12, 31)
    """

    PERIOD = "period"
    FREE = "free"


class Weekday(StrEnum):
    """A day of the week. Arguments take its full name too.

    >>> rule = ScheduleRule(weekday=Weekday.FRI, day=3)
    >>> rule.resolve(period_for(date(2026, 1, 1)), "FED")
    datetime.date(2026, 1, 16)
    """

    MON = "mon"
    TUE = "tue"
    WED = "wed"
    THU = "thu"
    FRI = "fri"
    SAT = "sat"
    SUN = "sun"


WEEKDAY_NUMBERS = {day: number for number, day in enumerate(Weekday)}  # As in ``date.weekday()``.
WEEKDAY_NAMES = dict(zip(Weekday, WEEKDAYS, strict=True))


def as_weekday(value: object, argument: str) -> Weekday:
    """The weekday that ``value`` spells, in three letters or in full."""
    is_full_name = isinstance(value, str) and value.strip().title() in WEEKDAYS
    return as_choice(str(value).strip()[:3] if is_full_name else value, Weekday, argument)
