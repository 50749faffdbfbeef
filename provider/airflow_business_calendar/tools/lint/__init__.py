"""What can be wrong with a DAG. Each check takes its ``DagFacts`` and yields findings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from airflow_business_calendar.calendars import CalendarRangeError
from airflow_business_calendar.tools.lint import calendars, dates, gates, times
from airflow_business_calendar.tools.lint.facts import CODES, NOTICES, DagFacts, LintFinding

__all__ = ["CODES", "NOTICES", "LintFinding", "findings_of"]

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


def findings_of(facts: DagFacts) -> Iterator[LintFinding]:
    for check in _CHECKS:
        with suppress(CalendarRangeError):  # Where the data ends is a finding of its own.
            yield from check(facts)
