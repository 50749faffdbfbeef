"""Reads a stored report in which nothing is absent, without a status for each partition.

Nearly every report is like that. Read in full, those of 300 DAGs would add seconds to the Feeds page.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, pairwise

from msgspec import DecodeError
from msgspec.json import Decoder

from airflow_business_calendar.feeds.ledger import DataState, FeedRef, Finding, GateRun, GateState, PeriodEntry, TaskRef
from airflow_business_calendar.stored.codec import unpack
from airflow_business_calendar.stored.report import REPORT, StoredReport


@dataclass(frozen=True, kw_only=True)
class _VersionedReport(StoredReport):
    version: int


_decode = Decoder(_VersionedReport).decode
_instant = partial(datetime.fromtimestamp, tz=UTC)


def skim_passed(text: str, task: TaskRef) -> Finding | None:
    """The finding of a gate that passed, with one entry for each stretch of like periods. None for any other report."""
    try:
        report = _decode(text)
    except DecodeError:
        return None
    if report.version != REPORT.version or not (periods := _stretches(report)):
        return None
    feed = FeedRef.named_in(report)
    run = GateRun(
        task=task,
        window=report.window,
        state=GateState.PASSED,
        checked_at=report.checked_at,
        deadline=report.deadline,
        feed_id=feed.id,
    )
    return Finding(feed, run, periods)


def _stretches(report: StoredReport) -> tuple[PeriodEntry, ...]:
    steps, rows = unpack(report.periods)
    if {state for state, *_ in rows} != {"present"}:
        return ()
    times = list(accumulate(steps))
    starts, ends, dues = times[::3], times[1::3], times[2::3]
    width = len(rows) // len(starts)
    lags = ((at // width, lag) for at, (_, _, lag, _) in enumerate(rows) if lag is not None)
    late = {period for period, lag in lags if ends[period] + lag > dues[period]}
    breaks = [at for at in range(1, len(starts)) if starts[at] != ends[at - 1] or (at in late) != (at - 1 in late)]
    return tuple(
        PeriodEntry(
            _instant(starts[first]),
            _instant(ends[after - 1]),
            _instant(dues[after - 1]),
            DataState.ARRIVED_LATE if first in late else DataState.ON_TIME,
            report.checked_at,
        )
        for first, after in pairwise([0, *breaks, len(starts)])
    )
