"""Everything that ``observe`` has to say, as one value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from airflow_business_calendar.analysis.arrivals.advice import Advice, Replay, advise, replay
from airflow_business_calendar.analysis.arrivals.history import History, Hour, Lags
from airflow_business_calendar.clock import Window
from airflow_business_calendar.partitions import PartitionSpec
from airflow_business_calendar.partitions.report import window_to_json
from airflow_business_calendar.partitions.spec import ZERO

State = Literal["usual", "unusual", "missing", "pending", "empty"]


@dataclass(frozen=True)
class Observation:
    spec: PartitionSpec
    window: Window
    now: datetime
    history: History
    all_lags: Lags | None
    usual_lags: Lags | None
    advice: Advice | None
    due_after: timedelta
    """How long after its end an hour that has not come is a gap."""
    gaps: frozenset[datetime]

    @classmethod
    def of(cls, history: History, spec: PartitionSpec, window: Window, now: datetime) -> Observation:
        advice = None if history.why_no_advice() else advise(history, spec, now)
        usual = Lags.of(history.usual)
        if advice:
            due_after = advice.arrival_delay + advice.buffer
        else:
            due_after = max(spec.arrival_delay, usual.median if usual else ZERO) + spec.buffer
        gaps = frozenset(history.gaps(due_after, now))
        return cls(spec, window, now, history, Lags.of(history.hours), usual, advice, due_after, gaps)

    def state_of(self, hour: Hour) -> State:
        if hour.finished_at:
            return "unusual" if hour.start in self.history.unusual else "usual"
        if hour.start in self.gaps:
            return "missing"
        return "empty" if hour.optional and hour.end + self.due_after <= self.now else "pending"

    def replay(self, settings: Advice | PartitionSpec) -> Replay:
        spec = replace(self.spec, arrival_delay=settings.arrival_delay, buffer=settings.buffer)
        return replay(self.history, spec, self.now)

    def to_json(self) -> dict[str, Any]:
        advice = self.advice
        return {
            "source": self.spec.source,
            "window": window_to_json(self.window),
            "lag": _lags_to_json(self.all_lags),
            "usual_lag": _lags_to_json(self.usual_lags),
            "gaps": sorted(self.gaps),
            "no_advice": self.history.why_no_advice(),
            "warnings": self.history.warnings() if advice else [],
            "recommended": advice
            and self.settings_to_json(advice)
            | {
                "run_at_utc": f"{advice.next_run:%H:%M}",
                "run_at_local": f"{advice.run_at:%H:%M}",
                "days_back": advice.days_back,
            },
            "hours": [
                {
                    "hour": hour.start,
                    "state": self.state_of(hour),
                    "files": hour.files,
                    "lag_minutes": None if hour.lag is None else _minutes(hour.lag),
                }
                for hour in self.history.hours
            ],
        }

    def settings_to_json(self, settings: Advice | PartitionSpec) -> dict[str, Any]:
        replayed = self.replay(settings)
        return {
            "arrival_delay_minutes": _minutes(settings.arrival_delay),
            "buffer_minutes": _minutes(settings.buffer),
            "false_alarms": len(replayed.false_alarms),
            "replay": replayed._asdict(),
        }


def _lags_to_json(lags: Lags | None) -> dict[str, float] | None:
    if lags is None:
        return None
    minutes = {f"{name}_minutes": _minutes(getattr(lags, name)) for name in ("median", "p95", "worst")}
    return {"hours": lags.hours, **minutes}


def _minutes(duration: timedelta) -> float:
    minutes = round(duration.total_seconds() / 60, 2)
    return int(minutes) if minutes.is_integer() else minutes
