"""Reports made by hand, and the tasks that left them."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from airflow_business_calendar import CompletenessReport, PartitionCheckError, Window
from airflow_business_calendar.tools.pages import GateTask
from tests.feeds.support import hourly_partitions

NOW = datetime(2099, 11, 5, 12, tzinfo=UTC)
"""Eight weeks before the data of Japan's calendar ends."""
HOUR = timedelta(hours=1)


def day_window(days_ago):
    day = NOW.date() - timedelta(days=days_ago)
    return Window.of_days(day, day)


def hourly_report(feed, days_ago, missing=(), pending=(), late=(), checked_at=None, **fields):
    """A day's report, which is made three hours after the day unless `checked_at` says otherwise."""
    window, due_after = day_window(days_ago), fields.pop("due_after", HOUR)
    partitions = hourly_partitions([window.start + number * HOUR for number in range(24)], missing, pending, due_after)
    partitions = tuple(
        replace(it, arrived_at=it.due_at + HOUR if hour in late else it.end) if it.state == "present" else it
        for hour, it in enumerate(partitions)
    )
    defaults = {"source": f"s3://exports/{feed}/%Y/%m/%d/%H/", "feed": feed, "feed_id": f"id-{feed}"}
    return CompletenessReport(
        window=window,
        checked_at=checked_at or window.end + 3 * HOUR,
        deadline=window.end + due_after,
        due_after=due_after,
        partitions=partitions,
        **(defaults | fields),
    )


def failed_check(feed, checked_at, window=None, reason="denied"):
    error = PartitionCheckError(f"s3://exports/{feed}/%Y/%m/%d/%H/", window, reason)
    error.feed, error.feed_id, error.checked_at = feed, f"id-{feed}", checked_at
    return error


def task(dag_id, state, outcome, **fields):
    """A gate that left this outcome in a run of its own. If it succeeded, it did so by itself."""
    at = outcome.checked_at
    report = json.dumps(outcome.to_json())
    left = GateTask(dag_id, "wait", f"manual__{at.isoformat()}", -1, state, at, report, state == "success")
    return left._replace(**fields)
