"""What a gate that runs once a day would have done with a history."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, datetime
from typing import NamedTuple

from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.tools.observe.history import History, Timing, timing_of


class Replay(NamedTuple):
    """A day is in at most one of the first four lists. A month goes by its first day."""

    days: int
    false_alarms: list[date]
    """All the data came, no later than it sometimes does."""
    unusually_late: list[date]
    """An outage alerts, and rightly. A file that was on time and later rewritten looks the same, but does not."""
    gaps: list[date]
    files_after_deadline: list[date]
    """The gate would have passed, and files came or were rewritten afterwards."""
    partial_if_started_early: list[date]
    """Other days on which a gate that was waiting when the delay ended could have passed before the last file."""


def replay(history: History, feed: Feed, now: datetime) -> Replay:
    """Judge each day whose deadline has passed. ``settle`` extends it, but only for files that came before it."""
    spec, result, judged = spec_of(feed), Replay(0, [], [], [], [], []), 0
    for day, periods in history.days.items():
        surveys = [survey for period in periods for survey in history.surveys[period.start]]
        deadline = spec.due_at(surveys[-1].partition)
        if deadline > now:
            continue
        judged += 1
        timings = {survey.partition: timing_of(survey, feed) for survey in surveys}
        required = {partition: timing for partition, timing in timings.items() if not spec.is_optional(partition)}
        never = sum(timing is None for timing in required.values())
        late = [partition for partition, timing in required.items() if timing and timing.seen_at > deadline]
        unusual = sum(partition.start in history.unusual for partition in late)
        if never > feed.allow_missing:
            result.gaps.append(day)
        elif never + unusual > feed.allow_missing:
            result.unusually_late.append(day)
        elif never + len(late) > feed.allow_missing:
            result.false_alarms.append(day)
        elif any(timing and timing.finished_at > deadline for timing in timings.values()):
            result.files_after_deadline.append(day)
            continue
        if _can_pass_partial(timings, feed, deadline):
            result.partial_if_started_early.append(day)
    return result._replace(days=judged)


def _can_pass_partial(timings: Mapping[Partition, Timing | None], feed: Feed, deadline: datetime) -> bool:
    spec = spec_of(feed)
    latest = deadline + spec.settle_for(is_marked=False)
    counted = {each: timing for each, timing in timings.items() if timing and timing.counts_from <= latest}
    if sum(each not in counted and not spec.is_optional(each) for each in timings) > feed.allow_missing:
        return False
    passes_at = max([*map(spec.ready_at, timings), *(timing.counts_from for timing in counted.values())])
    return any(timing.finished_at > passes_at for timing in counted.values())
