"""Whether a schedule's runs stand for weeks, months, quarters, half-years or years, however it is written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.periods import Span, whole_months, whole_week

# Holidays and short months take a run from some periods. Two in three would take a yearly run for half-yearly.
_LEAST_SHARE_OF_PERIODS = 0.7
_NEAR = 0.25  # of a period

MOST_TIMES_IN_A_DAY = 4
"""With more, each run stands for the time since the one before."""

RunDays = Mapping[date, Span | None]
"""The days on which a schedule runs, each with the period that its rule picked it for, if any."""

OtherPeriods = dict[tuple[date, Span], Span | None]
"""Runs with the periods that they were picked for, and the period that each stands for instead."""


class Rhythm(NamedTuple):
    months: int
    """The length of a period. 0 stands for a week."""
    most_days: int
    """With runs on more days than this, a run stands for its day and not for the period."""

    def period_of(self, day: date, picked_for: Span | None = None) -> Span:
        """The period that a run is for, even if a holiday has moved the run out of it."""
        if self.months == 0:  # A rule's week may start on any day, so it goes by its middle.
            return whole_week(picked_for.start + 3 * DAY if picked_for else day)
        if picked_for and picked_for.start.day == 1:  # A business month from the 21st is not the calendar's.
            day = picked_for.start
        first_month = day.month - (day.month - 1) % self.months
        return whole_months(date(day.year, first_month, 1), date(day.year, first_month + self.months - 1, 1))

    def fits(self, days: RunDays) -> bool:
        """Whether most periods have the same small number of ``days``."""
        days_in = Counter(self.period_of(*each) for each in days.items())
        period, last = min(days_in), max(days_in)
        counts = [days_in[period]]
        while period != last:
            period = self.period_of(period.end + DAY)
            counts.append(days_in[period])
        usual, times = Counter(counts).most_common(1)[0]
        return len(counts) > 1 and 1 <= usual <= self.most_days and times >= _LEAST_SHARE_OF_PERIODS * len(counts)


_RHYTHMS = (Rhythm(0, 3), Rhythm(1, 4), Rhythm(3, 1), Rhythm(6, 1), Rhythm(12, 1))


def shared_rhythm(old: RunDays, new: RunDays) -> Rhythm | None:
    """The rhythm of both schedules, if they have the same one. Daily runs and irregular ones have none."""
    listed = [{day: None for day, period in days.items() if period is None} for days in (old, new)]
    if all(listed) and any(set(old.values()) & set(new.values())):  # The rules' runs have their own periods.
        old, new = listed
    of_old, of_new = (next((each for each in _RHYTHMS if days and each.fits(days)), None) for days in (old, new))
    return of_old if of_old == of_new else None


def periods_where_they_fall(days: RunDays, other: RunDays) -> OtherPeriods:
    """Those runs that stand for another period beside ``other``'s runs.

    Two days after month end is last month's run beside month end itself, but this month's beside the 3rd.
    """
    outside = [(day, period) for day, period in sorted(days.items()) if period and not period.contains(day)]
    periods = list(dict.fromkeys(period for _, period in outside))
    in_a_row = sum(first.end + DAY == second.start for first, second in pairwise(periods))
    if not periods or in_a_row < _LEAST_SHARE_OF_PERIODS * (len(periods) - 1):  # Only holidays move them.
        return {}
    falls_in = {(day, period): next((it for it in periods if it.contains(day)), None) for day, period in outside}
    changed = other.keys() - (days.keys() - dict(outside).keys())

    def has_twin(day: date, period: Span) -> bool:
        twin = min(changed, key=lambda it: abs(it - day))
        is_near = abs(twin - day) <= _NEAR * (period.end - period.start)
        return is_near and (other[twin] == period if other[twin] else period.contains(twin))

    twins = [has_twin(day, period) for (day, _), period in falls_in.items() if period and changed]
    return falls_in if 2 * sum(twins) > len(twins) else {}


def with_periods(days: RunDays, periods: OtherPeriods) -> RunDays:
    return {day: period and periods.get((day, period), period) for day, period in days.items()}
