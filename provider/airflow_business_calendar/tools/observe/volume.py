"""Tries ``min_volume`` on the past. No threshold suits every feed, and some are too uneven for any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.feeds.usual_volume import read_usual_bytes
from airflow_business_calendar.tools.observe.history import History, timing_of

THRESHOLDS = (0.5, 0.25, 0.1)

_LEAST_DAYS = 7
_HEADROOM = 1.2  # a threshold that the quietest day only just met will not hold for long
_TOLERATED_SHARE = 0.02  # of the days: an alarm every seven weeks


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
