"""What several analyses ask of a feed's periods."""

from __future__ import annotations

from datetime import timedelta

from airflow_business_calendar.clock import HOUR, Window
from airflow_business_calendar.feeds import Feed, Partition, spec_of


def step_of(feed: Feed) -> timedelta | None:
    """The length of a period that is shorter than a day. None for days and months."""
    if feed.every == "hour":
        return HOUR
    return feed.every if isinstance(feed.every, timedelta) else None


def one_of_each_period(feed: Feed, window: Window) -> tuple[Partition, ...]:
    """The expected partitions of the first combination alone. The others are due at the same times."""
    if feed.require:
        feed = feed.replace(require={name: values[:1] for name, values in feed.require.items()})
    return spec_of(feed).partitions(window)
