"""The week, month, quarter, half-year or year by which a schedule runs, read from its runs.

A rule such as "the 15th" names its period. An ``rrule``, a cron expression with two paydays and a rule that runs only
in some months do not, and yet an edit can give them one run too many in it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.periods import Span, whole_months
from airflow_business_calendar.tools.plans.plan import ListedRun

# Holidays and short months take a run from some periods. Two in three would take a yearly run for half-yearly.
_LEAST_SHARE_OF_PERIODS = 0.7


class Rhythm(NamedTuple):
    months: int
    """The length of a period. 0 stands for a week."""
    most_days: int
    """With runs on more days than this, a run stands for its day and not for the period."""

    def period_of(self, listed: ListedRun) -> Span:
        """The period that a run is for, even if a holiday has moved the run out of it."""
        return self._holding(listed.period.start if listed.period else listed.day)

    def fits(self, runs: Sequence[ListedRun]) -> bool:
        """Whether most periods have the same small number of ``runs``, which are on different days."""
        days_in = Counter(map(self.period_of, runs))
        period, last = min(days_in, key=_start), max(days_in, key=_start)
        counts = [days_in[period]]
        while period != last:
            period = self._holding(period.end + DAY)
            counts.append(days_in[period])
        usual, times = Counter(counts).most_common(1)[0]
        return len(counts) > 1 and 1 <= usual <= self.most_days and times >= _LEAST_SHARE_OF_PERIODS * len(counts)

    def _holding(self, day: date) -> Span:
        if self.months == 0:
            monday = day - day.weekday() * DAY
            return Span(monday, monday + 6 * DAY)
        first_month = day.month - (day.month - 1) % self.months
        return whole_months(date(day.year, first_month, 1), date(day.year, first_month + self.months - 1, 1))


_RHYTHMS = (Rhythm(0, 3), Rhythm(1, 4), Rhythm(3, 1), Rhythm(6, 1), Rhythm(12, 1))


def rhythm_of(runs: Sequence[ListedRun]) -> Rhythm | None:
    """The shortest rhythm that the runs keep. None for daily runs, and for irregular ones."""
    one_of_each_day = list({each.day: each for each in runs}.values())
    return next((rhythm for rhythm in _RHYTHMS if runs and rhythm.fits(one_of_each_day)), None)


def _start(period: Span) -> date:
    return period.start
