"""When a feed really delivers and how much, and what to advise from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from airflow_business_calendar.clock import Window
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.report import as_check_error, markers_only_warning
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.tools.observe.advice import Advice, advise
from airflow_business_calendar.tools.observe.history import Arrival, History, Lags, PartitionSurvey, history_of
from airflow_business_calendar.tools.observe.trials import Replay, replay

ArrivalState = Literal["usual", "unusual", "missing", "pending", "empty"]


@dataclass(frozen=True)
class ArrivalReport:
    """Everything that ``observe`` has to say about a feed."""

    feed: Feed
    window: Window
    now: datetime
    history: History
    hint: str | None = None
    """Why the pattern seems mistyped. Then what it does not find is no gap, and there is no advice."""
    nearby_keys: Sequence[str] = ()

    @cached_property
    def no_advice(self) -> str | None:
        return f"the pattern seems mistyped. {self.hint}" if self.hint else self.history.why_no_advice()

    @cached_property
    def advice(self) -> Advice | None:
        return None if self.no_advice else advise(self.history, self.now)

    @cached_property
    def all_lags(self) -> Lags | None:
        return Lags.of(period.lag for period in self.history.arrived)

    @cached_property
    def usual_lags(self) -> Lags | None:
        return Lags.of(period.lag for period in self.history.usual)

    @cached_property
    def advised_feed(self) -> Feed:
        """The feed with the advice or, for want of any, with at least the median lag as its delay."""
        if self.advice:
            return self.advice.applied_to(self.feed)
        if self.feed.due or not self.usual_lags:
            return self.feed
        return self.feed.replace(arrival_delay=max(self.feed.arrival_delay, self.usual_lags.median))

    @cached_property
    def gaps(self) -> list[Partition]:
        """The partitions that should have come by now, and have not."""
        overdue = [period for period in self.history.periods if self.state_of(period) == "missing"]
        return [partition for period in overdue for partition in period.absent]

    def state_of(self, period: Arrival) -> ArrivalState:
        if period.absent:
            partition = period.absent[0]
            if self.now < spec_of(self.advised_feed).due_at(partition):
                return "pending"
            if not spec_of(self.feed).is_optional(partition):
                return "missing"
        if not period.finished_at:
            return "empty"
        return "unusual" if period.start in self.history.unusual else "usual"

    def replay(self, feed: Feed) -> Replay:
        return replay(self.history, feed, self.now)


def observe(store: Store, feed: Feed, window: Window, now: datetime) -> ArrivalReport:
    """List every key of ``window``. Raises ``PartitionCheckError`` if the store does not answer."""
    source = spec_of(feed).source
    with as_check_error(source.text, window):
        evidence = source.read(store, spec_of(feed).partitions(window))
    history = history_of(map(PartitionSurvey, evidence, evidence.values()), feed, window)
    found = {partition for partition, each in evidence.items() if each.touched_at}
    if not found and any(each.marked_at for each in evidence.values()):
        return ArrivalReport(feed, window, now, history, markers_only_warning(source.text))
    # The latest first, since the earliest may be from before the source began.
    hints = source.hints(store, [partition for partition in reversed(evidence) if partition not in found], found)
    return ArrivalReport(feed, window, now, history, hints.padding, hints.nearby_keys)
