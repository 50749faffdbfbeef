"""What can be wrong with a DAG. Each check takes its ``DagFacts`` and yields findings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.schedule.stops import Problem
from airflow_business_calendar.tools.lint import calendars, dates, gates, times
from airflow_business_calendar.tools.lint.facts import DagFacts

CODES = (
    "runs-before-data",
    "runs-long-after-data",
    "uneven-step",
    "either-day-field",
    "clock-change",
    "naive-datetime",
    "odd-minute",
    "uncovered-start",
    "starts-before-data",
    "never-runs",
    "may-load-partial",
    "any-not-all",
    "gate-zone-differs",
    "gates-disagree",
    "window-changed",
    "dropped-period",
    "skipped-period",
    "calendar-ends",
    "calendar-provisional",
    "calendar-disputed",
    "long-closure",
)
NOTICES = ("skipped-period", "window-changed")
"""The codes that say what to know, not what to mend. They do not fail a check."""

_CHECKS = (
    gates.run_times,
    times.uneven_steps,
    times.both_day_fields,
    times.skipped_or_repeated_times,
    times.drift,
    dates.naive_datetimes,
    dates.odd_minute,
    dates.uncovered_start,
    dates.no_first_run,
    gates.partial_loads,
    gates.wildcard_dimensions,
    gates.default_zones,
    gates.disagreements,
    gates.changed_windows,
    dates.periods_without_a_run,
    calendars.calendar_ends,
    calendars.provisional_days,
    calendars.disputes,
    calendars.suspect_closures,
)


def findings_of(facts: DagFacts) -> Iterator[Problem]:
    for check in _CHECKS:
        with suppress(CalendarRangeError):  # Where the data ends is a finding of its own.
            for found in check(facts):
                # What parsing the DAG also says is worded there as the end of a sentence.
                yield found._replace(message=found.message[0].upper() + found.message[1:])
