"""How much a feed really delivers, and which ``min_volume`` that speaks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial

from airflow_business_calendar.feeds import Feed, spec_of
from airflow_business_calendar.feeds.checks import read_usual_bytes
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.tools.observe import ArrivalHistory

THRESHOLDS = (0.5, 0.25, 0.1)
"""The values of ``min_volume`` that are tried."""

_LEAST_DAYS = 7
_HEADROOM = 1.2  # a threshold that the quietest day only just met will not hold for long
_TOLERATED_SHARE = 0.02  # of the days: an alarm every seven weeks


@dataclass(frozen=True)
class VolumeTrial:
    """Which ``min_volume`` would have been quiet."""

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
        quiet = (each for each in THRESHOLDS if self.alarms(each * _HEADROOM) == self.alarms(THRESHOLDS[-1]))
        return None if self.no_advice else next(quiet, THRESHOLDS[-1])

    @property
    def no_advice(self) -> str | None:
        days, fewest = len(self.shares), len(self.alarms(THRESHOLDS[-1]))
        if days < _LEAST_DAYS:
            return (
                f"there is too little history to try min_volume. It takes {_LEAST_DAYS} days that each have "
                f"three earlier weeks to compare with, and there are {days}."
            )
        if fewest > max(1, days * _TOLERATED_SHARE):  # One day may well have been a real loss.
            return (
                f"the source is too uneven for any min_volume. Even {THRESHOLDS[-1]} would have raised an alarm on "
                f"{fewest} of {days} days."
            )
        return None


def try_volume(store: Store, feed: Feed, history: ArrivalHistory) -> VolumeTrial:
    """Compare each partition that came, and is due, with its usual bytes as the gate finds them."""
    spec, shares = spec_of(feed), defaultdict(list)
    came = {each: period.day for period in history.arrived for each in period.evidence if each not in period.absent}
    judged = [each for each in came if not spec.is_optional(each) and spec.due_at(each) <= history.now]
    for each, usual in zip(judged, read_usual_bytes(partial(spec.source.read, store), feed, judged), strict=True):
        if usual:
            shares[came[each]].append(history.evidence[each].stats.size / usual)
    return VolumeTrial(shares, feed.allow_missing)
