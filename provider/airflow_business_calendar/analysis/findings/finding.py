"""A finding, and the codes that it can have."""

from __future__ import annotations

from typing import NamedTuple

CODES = (
    "runs-before-data",
    "runs-long-after-data",
    "uneven-step",
    "clock-change",
    "naive-datetime",
    "odd-minute",
    "uncovered-start",
    "may-load-partial",
    "any-not-all",
    "gate-zone-differs",
    "dropped-period",
    "calendar-ends",
)


class Finding(NamedTuple):
    code: str
    message: str
    """What will happen, with real times."""
    fix: str
