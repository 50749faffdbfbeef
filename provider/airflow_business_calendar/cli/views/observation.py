"""What ``observe`` found, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

from airflow_business_calendar.cli.terminal import Terminal
from airflow_business_calendar.cli.views.heat_map import show_heat_map
from airflow_business_calendar.clock import get_zone
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.periods import plural_of
from airflow_business_calendar.feeds.wording import describe_partitions
from airflow_business_calendar.stored.report import window_to_json
from airflow_business_calendar.tools.feeds import step_of
from airflow_business_calendar.tools.observe.advice import Advice, DelayAdvice
from airflow_business_calendar.tools.observe.history import Lags
from airflow_business_calendar.tools.observe.observation import Observation
from airflow_business_calendar.tools.observe.volume import THRESHOLDS, VolumeTrial
from airflow_business_calendar.wording import counted, listed, moment, span

_WEEK = 7
_REMARKS = {"usual": "", "unusual": "set aside", "missing": "missing", "pending": "not due yet", "empty": "empty"}


def show_history(terminal: Terminal, seen: Observation) -> None:
    history, feed = seen.history, seen.feed
    if step_of(feed):
        show_heat_map(terminal, seen)
        terminal.line()
        _show_lags(terminal, seen)
    else:
        _show_arrival_times(terminal, seen)
    terminal.line()
    if history.periods[0].start > min(history.surveys):
        terminal.say(f"There is no data before {history.periods[0].day}.")
    terminal.say(_describe(seen.gaps, feed) or "none", lead="Not found: " if seen.hint else "Gaps: ")
    if unusual := [
        Partition(period.start, period.end) for period in history.periods if period.start in history.unusual
    ]:
        terminal.say(f"Set aside as an outage or a rewrite: {_describe(unusual, feed)}")


def show_current_settings(terminal: Terminal, seen: Observation) -> None:
    feed = seen.feed
    settings = (
        f"due time, {_due(feed.due, feed)}," if feed.due else f"{span(feed.arrival_delay)} and {span(feed.buffer)}"
    )
    _show_replay(terminal, f"Your {settings}", seen, feed)


def show_advice(terminal: Terminal, seen: Observation, advice: Advice) -> None:
    terminal.say(f"Advice: {_advice_in_words(advice, seen.feed)}.", "bold")
    _show_replay(terminal, "That", seen, seen.advised_feed)
    for warning in seen.history.warnings():
        terminal.say(warning, "yellow", lead="Warning: ")
    if seen.feed.every != "month" and len(seen.history.days) < _WEEK:
        terminal.say("This is less than a week of history, so a slow weekday may not be in it.", "yellow")


def show_volume(terminal: Terminal, trial: VolumeTrial, current: float | None) -> None:
    def outcome(threshold: float) -> str:
        return _false_alarms(trial.alarms(threshold), len(trial.shares), "day")

    if trial.recommended is None:
        terminal.say(str(trial.why_no_advice()), lead="Volume: ")
    else:
        terminal.say(f"min_volume={trial.recommended} would have raised {outcome(trial.recommended)}.", lead="Volume: ")
    if trial.shares:
        counts = ", ".join(f"{len(trial.alarms(each))} at {each}" for each in THRESHOLDS)
        terminal.say(f"Days with an alarm: {counts}.", lead=" " * len("Volume: "))
        if current:
            terminal.say(f"Your {current} would have raised {outcome(current)}.", lead=" " * len("Volume: "))


def observation_to_json(seen: Observation) -> dict[str, Any]:
    is_hourly = seen.feed.every == "hour"
    periods, start = ("hours", "hour") if is_hourly else ("periods", "start")
    return {
        "source": spec_of(seen.feed).source.text,
        "window": window_to_json(seen.window),
        "lag": _lags_to_json(seen.all_lags, periods),
        "usual_lag": _lags_to_json(seen.usual_lags, periods),
        "gaps": list(dict.fromkeys(partition.start for partition in seen.gaps)),
        "hint": seen.hint,
        "nearby_keys": seen.nearby_keys,
        "no_advice": seen.no_advice,
        "warnings": seen.history.warnings() if seen.advice else [],
        "recommended": seen.advice and settings_to_json(seen, seen.advised_feed) | _advice_to_json(seen.advice),
        periods: [
            {
                start: period.start,
                "state": seen.state_of(period),
                "files": period.files,
                "lag_minutes": None if period.lag is None else _minutes(period.lag),
            }
            for period in seen.history.periods
        ],
    }


def settings_to_json(seen: Observation, feed: Feed) -> dict[str, Any]:
    replay = seen.replay(feed)
    outcome = {"false_alarms": len(replay.false_alarms), "replay": replay._asdict()}
    if feed.due:
        return {"due": asdict(feed.due), **outcome}
    return {"arrival_delay_minutes": _minutes(feed.arrival_delay), "buffer_minutes": _minutes(feed.buffer), **outcome}


def volume_to_json(trial: VolumeTrial, current: float | None) -> dict[str, Any]:
    thresholds = sorted({*THRESHOLDS, current or THRESHOLDS[0]}, reverse=True)
    return {
        "recommended": trial.recommended,
        "false_alarms": trial.recommended and len(trial.alarms(trial.recommended)),
        "no_advice": trial.why_no_advice(),
        "days": len(trial.shares),
        "tried": [{"min_volume": each, "alarms": trial.alarms(each)} for each in thresholds],
    }


def _show_lags(terminal: Terminal, seen: Observation) -> None:
    units = plural_of(seen.feed.every)
    samples = {"all": seen.all_lags, "usual": seen.usual_lags if seen.history.unusual else None}
    terminal.table(
        (f"Lag to the {_last_sign(seen.feed)}", "Count", "Median", "95th percentile", "Worst"),
        [
            (f"{which} {units}", f"{lags.periods:,}", span(lags.median), span(lags.p95), span(lags.worst))
            for which, lags in samples.items()
            if lags
        ],
    )


def _show_arrival_times(terminal: Terminal, seen: Observation) -> None:
    feed, zone = seen.feed, get_zone(seen.feed.timezone)
    rows = [
        (
            _describe([Partition(period.start, period.end)], feed),
            moment(period.finished_at, zone) if period.finished_at else "",
            str(period.lateness.days) if period.finished_at else "",
            _REMARKS[seen.state_of(period)],
        )
        for period in seen.history.periods
    ]
    later = f"{_day_of_due(feed)}s later".capitalize()
    terminal.table((str(feed.every).capitalize(), _last_sign(feed).capitalize(), later, ""), rows)


def _show_replay(terminal: Terminal, subject: str, seen: Observation, feed: Feed) -> None:
    replay = seen.replay(feed)
    unit = "month" if feed.every == "month" else "day"
    terminal.say(f"{subject} would have raised {_false_alarms(replay.false_alarms, replay.days, unit)}.")
    for days, words in (
        (replay.gaps, "Alerts for what was not found" if seen.hint else "Alerts for a real gap"),
        (replay.unusually_late, "Alerts for an outage, unless files were only rewritten"),
        (replay.files_after_deadline, "Passed on partial data, unless files were only rewritten"),
    ):
        if days:
            terminal.say(f"{words}: {_dates(days, unit)}.", lead="  ")
    if replay.partial_if_started_early:
        terminal.say(
            "Started before the deadline, the gate could have passed on partial data, between a partition's first "
            f"file and its last: {_dates(replay.partial_if_started_early, unit)}. Start at the deadline, or use a "
            "marker, or a longer delay or settle.",
            "yellow",
            lead="  Warning: ",
        )


def _advice_in_words(advice: Advice, feed: Feed) -> str:
    if not isinstance(advice, DelayAdvice):
        settle = f", once its files have settled for {span(advice.settle)}" if advice.settle else ""
        return f"due at {_due(advice.due, feed)}{settle}"
    run = f"a run at {advice.run_at:%H:%M} {feed.timezone}"
    if feed.timezone != "UTC":
        run += f" ({advice.next_run:%H:%M} UTC)"
    if advice.days_back > 1:
        run += f", for the day {advice.days_back} days before"
    return f"a delay of {span(advice.arrival_delay)}, a buffer of {span(advice.buffer)}, and {run}"


def _due(due: Due, feed: Feed) -> str:
    steps = ((due.calendar_days, "day"), (due.business_days, _day_of_due(feed)))
    if later := " and ".join(counted(days, unit) for days, unit in steps if days):
        return f"{due.at} {feed.timezone}, {later} later"
    return f"{due.at} {feed.timezone} on {'its last day' if feed.every == 'month' else 'the day itself'}"


def _day_of_due(feed: Feed) -> str:
    return "working day" if feed.expected_on else "day"


def _last_sign(feed: Feed) -> str:
    return "marker" if feed.marker_pattern else "last file"


def _describe(partitions: Sequence[Partition], feed: Feed) -> str:
    return describe_partitions(partitions, feed.every, feed.timezone, limit=8)


def _false_alarms(days: Sequence[date], out_of: int, unit: str) -> str:
    which = f": {_dates(days, unit)}" if days else ""
    return f"{counted(len(days), 'false alarm')} in {counted(out_of, unit)}{which}"


def _dates(days: Sequence[date], unit: str) -> str:
    return listed([f"{day:%Y-%m}" if unit == "month" else day.isoformat() for day in days], most=6)


def _advice_to_json(advice: Advice) -> dict[str, Any]:
    if not isinstance(advice, DelayAdvice):
        return {"settle_minutes": advice.settle and _minutes(advice.settle)}
    return {
        "run_at_utc": f"{advice.next_run:%H:%M}",
        "run_at_local": f"{advice.run_at:%H:%M}",
        "days_back": advice.days_back,
    }


def _lags_to_json(lags: Lags | None, periods: str) -> dict[str, float] | None:
    if lags is None:
        return None
    minutes = {f"{name}_minutes": _minutes(getattr(lags, name)) for name in ("median", "p95", "worst")}
    return {periods: lags.periods, **minutes}


def _minutes(duration: timedelta) -> float:
    minutes = round(duration.total_seconds() / 60, 2)
    return int(minutes) if minutes.is_integer() else minutes
