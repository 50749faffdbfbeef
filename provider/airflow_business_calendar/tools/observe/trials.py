"""Tries settings on the past: what a daily gate would have done, and which ``min_volume`` would have been quiet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.checks import read_usual_bytes
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.tools.observe.history import History, Timing, timing_of

THRESHOLDS = (0.5, 0.25, 0.1)

_LEAST_DAYS = 7
_HEADROOM = 1.2  # a threshold that the quietest day only just met will not hold for long
_TOLERATED_SHARE = 0.02  # of the days: an alarm every seven weeks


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


@dataclass(frozen=True)
class VolumeTrial:
    shares: Mapping[date, list[float]]
    """For each day that could be judged, each partition's bytes as a share of its usual."""
    allow_missing: int

    def alarms(self, threshold: float) -> list[date]:
        """The days that ``min_volume=threshold`` would have failed. Unless data was lost, each is a false alarm."""
        too_small = {day: sum(share < threshold for share in shares) for day, shares in self.shares.items()}
        return [day for day, count in too_small.items() if count > self.allow_missing]

    @property
    def recommended(self) -> float | None:
        """The strictest threshold that, with some room to spare, raises no more alarms than the mildest."""
        if self.why_no_advice():
            return None
        fewest = len(self.alarms(THRESHOLDS[-1]))
        return next((each for each in THRESHOLDS if len(self.alarms(each * _HEADROOM)) == fewest), THRESHOLDS[-1])

    def why_no_advice(self) -> str | None:
        days, fewest = len(self.shares), len(self.alarms(THRESHOLDS[-1]))
        if days < _LEAST_DAYS:
            return (
                f"there is too little history to try min_volume. It takes {_LEAST_DAYS} days that each have three "
                f"earlier weeks to compare with, and there are {days}."
            )
        # One day may well have been a real loss.
        if fewest > max(1, days * _TOLERATED_SHARE):
            return (
                f"the source is too uneven for any min_volume. Even {THRESHOLDS[-1]} would have raised an alarm on "
                f"{fewest} of {days} days."
            )
        return None


def try_volume(store: Store, feed: Feed, history: History, now: datetime) -> VolumeTrial:
    """Compare each partition that came, and is due, with its usual bytes as the gate finds them."""
    spec = spec_of(feed)
    judged = [
        (period.day, survey)
        for period in history.arrived
        for survey in history.surveys[period.start]
        if timing_of(survey, feed) and not spec.is_optional(survey.partition) and spec.due_at(survey.partition) <= now
    ]
    read = partial(spec.source.read, store)
    usual_bytes = read_usual_bytes(read, feed, [survey.partition for _, survey in judged])
    shares = defaultdict(list)
    for (day, survey), usual in zip(judged, usual_bytes, strict=True):
        if usual:
            shares[day].append(survey.found.stats.size / usual)
    return VolumeTrial(dict(shares), feed.allow_missing)
