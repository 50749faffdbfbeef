"""A finding, and the codes that it can have."""

from __future__ import annotations

from typing import NamedTuple

from airflow_business_calendar.schedule.stops import Problem

CODES = (
    "runs-before-data",
    "runs-long-after-data",
    "uneven-step",
    "clock-change",
    "naive-datetime",
    "odd-minute",
    "uncovered-start",
    "starts-before-data",
    "never-runs",
    "may-load-partial",
    "any-not-all",
    "gate-zone-differs",
    "dropped-period",
    "calendar-ends",
    "calendar-disputed",
    "long-closure",
)


class Finding(NamedTuple):
    code: str
    message: str
    """What will happen, with real times."""
    fix: str

    @classmethod
    def of(cls, problem: Problem) -> Finding:
        """What parsing the DAG says too, there as the end of a sentence."""
        return cls(problem.code, problem.message[0].upper() + problem.message[1:], problem.fix)
