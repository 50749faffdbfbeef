"""Times and amounts for a text that names its zone once. Those of ``time_wording`` each carry their zone."""

from __future__ import annotations

from datetime import datetime, timedelta, tzinfo

from airflow_business_calendar.rules.wording import dated
from airflow_business_calendar.time_wording import describe_duration


def clock(instant: datetime, zone: tzinfo | None = None) -> str:
    """``09:00``, with seconds only if it has any."""
    local = instant.astimezone(zone) if zone else instant
    return f"{local:%H:%M:%S}" if local.second else f"{local:%H:%M}"


def moment(instant: datetime, zone: tzinfo) -> str:
    """``Wed 2026-08-12 09:00``."""
    return f"{dated(instant.astimezone(zone).date())} {clock(instant, zone)}"


def span(duration: timedelta) -> str:
    """``1 h 48 min``."""
    return describe_duration(duration) if duration else "0 min"


def counted(number: int, noun: str) -> str:
    """``1 run``, ``1,440 runs``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
