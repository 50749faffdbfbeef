"""When a feed really delivers, which settings that speaks for, and how they would have fared."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import chain, dropwhile, groupby
from math import ceil
from typing import Any, Literal, NamedTuple

from airflow_business_calendar.clock import (
    DAY,
    HOUR,
    TICK,
    YEAR,
    ZERO,
    Window,
    clock_changes,
    days_from,
    get_zone,
    local_date,
    to_instant,
)
from airflow_business_calendar.due import Due
from airflow_business_calendar.feeds import Feed, Partition, spec_of
from airflow_business_calendar.feeds.checks import Evidence, first_objection
from airflow_business_calendar.feeds.files import SETTLE_OF_SEVERAL_FILES
from airflow_business_calendar.feeds.periods import MINUTE, plural_of
from airflow_business_calendar.feeds.report import as_check_error, markers_only_warning
from airflow_business_calendar.feeds.spec import step_of
from airflow_business_calendar.feeds.stores import Store
from airflow_business_calendar.wording import WEEKDAYS, listed

_QUARTER = 15 * MINUTE
_LEAST_DAYS, _LEAST_PERIODS, _LEAST_MONTHS = 3, 5, 3
_NOISE = _QUARTER  # a time of day whose lag differs from the rest by less has no typical lag of its own
_LEAST_EXCESS = 30 * MINUTE
_DEVIATIONS = 9  # median absolute deviations; for a normal spread, six standard deviations
_EXTREME = 3  # times the median peak of the late episodes
_LARGE_SHARE = 0.1
_LONG_WEEKEND = 4  # the days of data that a daily feed may well send at once


class Timing(NamedTuple):
    """When one partition came. Of its files, only the first and the last are timed."""

    seen_at: datetime
    """A gate whose deadline is this or later finds it in time."""
    counts_from: datetime
    """The earliest that a waiting gate may have passed it, perhaps before its last file."""
    finished_at: datetime
    """When its last file came, or its marker."""


@dataclass(frozen=True, eq=False)
class Arrival:
    """One period, with all of its partitions."""

    period: Partition
    day: date
    position: int
    """Which period of its day this is, by the wall clock: for hours, the hour."""
    evidence: Mapping[Partition, Evidence]
    absent: Sequence[Partition]
    finished_at: datetime | None
    """When the last of the partitions that came was finished. None if none came."""
    lateness: timedelta
    """What periods are compared by: the lag or, for days and months, :func:`_working_time_until` it was finished."""

    @property
    def lag(self) -> timedelta:
        """From its end until it was finished. Zero if nothing came."""
        return max(ZERO, (self.finished_at or self.period.end) - self.period.end)


Episode = list[Arrival]
"""Periods in a row that were far later than is typical."""


class Advice(NamedTuple):
    """A delay and a buffer or, for days and months, a due time. The run starts at the deadline."""

    settings: dict[str, Any]
    """The arguments to give the feed."""
    feed: Feed
    """The feed with them."""
    next_run: datetime
    """In the feed's zone."""
    days_later: int
    """A run comes so many days after its data's day. With ``due``, they are working days."""


class Replay(NamedTuple):
    """What a daily gate would have done. A day is in at most one of the first four lists; a month goes by its first."""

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


@dataclass(frozen=True)
class ArrivalHistory:
    """How late each period of a feed was, and which were so unlike the rest that they say nothing about tomorrow."""

    feed: Feed
    window: Window
    now: datetime
    evidence: Mapping[Partition, Evidence]
    hint: str | None = None
    """Why the pattern seems mistyped. With a hint, there is no advice."""
    nearby_keys: Sequence[str] = ()

    @cached_property
    def periods(self) -> list[Arrival]:
        """Whole days without data at the start are left out: the source is new, or old files have been deleted."""
        periods = [self._arrival(dict(group)) for _, group in groupby(self.evidence.items(), lambda it: it[0].start)]
        begun = list(dropwhile(lambda period: not period.finished_at, periods))
        return periods if begun and begun[0].day == periods[0].day else begun

    @cached_property
    def days(self) -> dict[date, list[Arrival]]:
        return {day: list(periods) for day, periods in groupby(self.periods, lambda period: period.day)}

    @cached_property
    def arrived(self) -> list[Arrival]:
        return [period for period in self.periods if period.finished_at]

    @cached_property
    def usual(self) -> list[Arrival]:
        return [period for period in self.arrived if period not in self.unusual]

    @cached_property
    def unusual(self) -> set[Arrival]:
        """The periods of an outage, and those whose files were rewritten."""
        episodes, days = [each for each in self._episodes if each not in self._weekly], len(self._days_with_data)
        # An episode takes up part of a day's hours, but the whole of a daily or a monthly sample.
        if len(episodes) > (max(2, days // 3) if step_of(self.feed) else max(1, days // 10)):
            # Lateness this frequent is the source's nature, and the advice has to cover all but its extremes.
            extreme = min(self._extreme_among(episodes), 7 * DAY if self.feed.every == "month" else DAY / 2)
            episodes = [episode for episode in episodes if self._peak(episode) > extreme]
        return set(chain(*episodes)) - set(self._lasting)

    @cached_property
    def no_advice(self) -> str | None:
        """Why there is no advice."""
        if self.hint:
            return f"the pattern seems mistyped. {self.hint}"
        step, units, days = step_of(self.feed), plural_of(self.feed.every), len(self._days_with_data)
        times = sorted(period.finished_at for period in self.periods if period.finished_at)
        least = _LEAST_MONTHS if self.feed.every == "month" else max(_LEAST_PERIODS, DAY // (step or DAY))
        if days < _LEAST_DAYS or len(times) < least:
            needed, found = (f" on {_LEAST_DAYS} days,", f"{len(times)}, on {days}") if step else ("", len(times))
            return f"there is too little history. It takes {least} {units} with data,{needed} and there are {found}."
        at_once = max(bisect_right(times, at + HOUR) - index for index, at in enumerate(times))
        one_delivery = (DAY + HOUR) // step if step else _LONG_WEEKEND if self.feed.every == "day" else 1
        if at_once > max(len(times) / 2, one_delivery):
            return (
                f"{at_once} of the {len(times)} {units} were written within one hour, as a copy or a backfill does, "
                "so their times do not say when data arrives."
            )
        return None

    @cached_property
    def advice(self) -> Advice | None:
        if self.no_advice:
            return None
        step, zone = step_of(self.feed), get_zone(self.feed.timezone)
        settings, deadline = self._delay_and_buffer(step) if step else self._due_time()
        feed = self.feed.replace(**{"due": None, "arrival_delay": None, "buffer": None} | settings)
        today = local_date(self.now, zone)
        runs = (to_instant(datetime.combine(day, _as_time(deadline)), zone) for day in (today, today + DAY))
        return Advice(settings, feed, min(run for run in runs if run > self.now).astimezone(zone), deadline.days)

    @cached_property
    def warnings(self) -> list[str]:
        """Where the advice rests on a guess about what late periods mean."""
        found, doubts, arrived = [], [], self.arrived
        if self._lasting:
            found.append(f"The source has been slower since {self._lasting[0].day}. The advice assumes that it lasts.")
        if weekdays := list(dict.fromkeys(f"{WEEKDAYS[episode[0].day.weekday()]}s" for episode in self._weekly)):
            found.append(
                f"The source is slower on {listed(weekdays)}. The advice covers that, so it is later than it need be "
                "if those files are only rewritten."
            )
        if len(self.unusual) > len(arrived) * _LARGE_SHARE:
            share = f"{len(self.unusual):,} of the {len(arrived):,} {plural_of(self.feed.every)}"
            doubts.append(f"{share} are set aside, which is a large share.")
        if any(period.day == arrived[-1].day for period in self.unusual):
            doubts.append("Some of the latest data is set aside, so the trouble may not be over.")
        if doubts:
            more_patience = "a longer --arrival-delay" if step_of(self.feed) else "a later --due"
            found.append(
                f"{' '.join(doubts)} If that is no outage or rewrite, the advice will raise false alarms. Try "
                f"{more_patience}, or observe again in a few days."
            )
        return found

    @cached_property
    def advised_feed(self) -> Feed:
        """The feed with the advice or, for want of any, with at least the median lag as its delay."""
        if self.advice or self.feed.due or not self.usual:
            return self.advice.feed if self.advice else self.feed
        median = percentile((period.lag for period in self.usual), 50)
        return self.feed.replace(arrival_delay=max(self.feed.arrival_delay, median))

    @cached_property
    def gaps(self) -> list[Partition]:
        """The partitions that should have come by now, and have not."""
        return [each for period in self.periods if self.state_of(period) == "missing" for each in period.absent]

    def state_of(self, period: Arrival) -> Literal["usual", "unusual", "missing", "pending", "empty"]:
        spec = spec_of(self.advised_feed)
        if period.absent and self.now < spec.due_at(period.absent[0]):
            return "pending"
        if period.absent and not spec.is_optional(period.absent[0]):
            return "missing"
        return "unusual" if period in self.unusual else "usual" if period.finished_at else "empty"

    def replay(self, feed: Feed) -> Replay:
        """Judge each day whose deadline has passed. ``settle`` extends it, but only for files that came before it."""
        spec, outliers = spec_of(feed), {arrival.period.start for arrival in self.unusual}
        deadlines = {day: spec.due_at(next(iter(periods[-1].evidence))) for day, periods in self.days.items()}
        deadlines = {day: deadline for day, deadline in deadlines.items() if deadline <= self.now}
        result = Replay(len(deadlines), [], [], [], [], [])
        for day, deadline in deadlines.items():
            timings = {each: _timing(each, self.evidence[each], feed) for it in self.days[day] for each in it.evidence}
            required = {each: timing for each, timing in timings.items() if not spec.is_optional(each)}
            may_be_late = feed.allow_missing - sum(timing is None for timing in required.values())
            late = [each for each, timing in required.items() if timing and timing.seen_at > deadline]
            if may_be_late < 0:
                result.gaps.append(day)
            elif sum(each.start in outliers for each in late) > may_be_late:
                result.unusually_late.append(day)
            elif len(late) > may_be_late:
                result.false_alarms.append(day)
            elif any(timing and timing.finished_at > deadline for timing in timings.values()):
                result.files_after_deadline.append(day)
                continue
            if _can_pass_partial(timings, feed, deadline):
                result.partial_if_started_early.append(day)
        return result

    def _arrival(self, evidence: dict[Partition, Evidence]) -> Arrival:
        first, feed, step = next(iter(evidence)), self.feed, step_of(self.feed)
        timings = {partition: _timing(partition, found, feed) for partition, found in evidence.items()}
        absent = [partition for partition, timing in timings.items() if timing is None]
        finished_at, lateness = max((each.finished_at for each in timings.values() if each), default=None), ZERO
        if finished_at:
            lateness = max(ZERO, finished_at - first.end) if step else _working_time_until(finished_at, first.end, feed)
        # In a zone such as India's, the window's first hour starts on the day before.
        local = (max(first.start, self.window.start) if step else first.start).astimezone(get_zone(feed.timezone))
        position = _time_of_day(local) // step if step else 0
        period = Partition(first.start, first.end)
        return Arrival(period, local.date(), position, evidence, absent, finished_at, lateness)

    @cached_property
    def _days_with_data(self) -> set[date]:
        return {period.day for period in self.arrived}

    @cached_property
    def _typical_lateness(self) -> dict[int, timedelta]:
        """For each position in the day. An hourly source that sends a day at once has 24 different ones."""
        by_position = defaultdict(list)
        for period in self.arrived:
            by_position[period.position].append(period.lateness)
        overall = percentile(chain(*by_position.values()), 50)
        own = {position: percentile(lags, 50) for position, lags in by_position.items()}
        return {position: lag if abs(lag - overall) > _NOISE else overall for position, lag in own.items()}

    def _excess(self, period: Arrival) -> timedelta:
        """By how much it was later than is typical."""
        return period.lateness - self._typical_lateness[period.position]

    def _peak(self, episode: Episode) -> timedelta:
        return max(map(self._excess, episode))

    def _extreme_among(self, episodes: Iterable[Episode]) -> timedelta:
        return _EXTREME * percentile(map(self._peak, episodes), 50)

    @cached_property
    def _episodes(self) -> list[Episode]:
        """Each stretch of late periods. A period without data does not end a stretch."""
        threshold = _outlier_threshold(map(self._excess, self.arrived))
        return [list(run) for late, run in groupby(self.arrived, lambda each: self._excess(each) > threshold) if late]

    @cached_property
    def _lasting(self) -> Episode:
        """The latest periods, if they have kept coming late for a day or more. Those of an outage come all at once."""
        if not self._episodes or (latest := self._episodes[-1])[-1] is not self.arrived[-1]:
            return []
        typical = percentile(map(self._excess, latest), 50)
        limit = typical + _outlier_threshold(self._excess(period) - typical for period in latest)
        slow = [period for period in latest if self._excess(period) <= limit]
        times = [period.finished_at for period in slow if period.finished_at]
        return slow if max(times) - min(times) >= DAY else []

    @cached_property
    def _weekly(self) -> list[Episode]:
        """The episodes that begin on one weekday in most weeks, and are of a like size."""
        found = []
        for weekday in () if self.feed.every == "month" else range(7):
            own = [episode for episode in self._episodes if episode[0].day.weekday() == weekday]
            alike = [episode for episode in own if self._peak(episode) <= self._extreme_among(own)]
            weeks = sum(day.weekday() == weekday for day in self._days_with_data)
            if len({episode[0].day for episode in alike}) > max(1, weeks / 2):
                found.append(alike)
        return list(chain(*found)) if len(found) <= 7 / 2 else []  # What happens on most weekdays is not weekly.

    def _delay_and_buffer(self, step: timedelta) -> tuple[dict[str, Any], timedelta]:
        """The settings, and their deadline from the start of the data's day."""
        last = max(self._typical_lateness)
        # An early period may lag by many hours without holding up the day.
        typical = max(lag - (last - position) * step for position, lag in self._typical_lateness.items())
        excess = list(map(self._excess, self.usual))
        delay = rounded_up(max(ZERO, typical + percentile(excess, 95)), MINUTE)
        # A slowdown that will come again has to be covered, however few its periods are.
        slow = [it.period.end + it.lag - self.days[it.day][-1].period.end for it in chain(self._lasting, *self._weekly)]
        due_after = max(delay + HOUR, max([typical + percentile(excess, 99), *slow]) + _QUARTER)
        # Where keys and days are out of step, a day's last period ends after midnight.
        day_end = DAY + _time_of_day(self.periods[-1].period.end.astimezone(get_zone(self.feed.timezone))) % step
        deadline = self._next_safe_quarter(day_end + due_after)
        return {"arrival_delay": delay, "buffer": deadline - day_end - delay}, deadline

    def _due_time(self) -> tuple[dict[str, Any], timedelta]:
        """Likewise for days and months. There are few samples, so it covers every one that is not set aside."""
        feed, lateness = self.feed, [period.lateness for period in self.usual]
        deadline = self._next_safe_quarter(max(percentile(lateness, 95) + HOUR, max(lateness) + _QUARTER))
        settings: dict[str, Any] = {"due": Due(_as_time(deadline), business_days=deadline.days)}
        # The files must stand for longer than any pause between them can have been.
        all_stats = [found.stats for period in self.usual for found in period.evidence.values()]
        longest = max((each.newest - each.first for each in all_stats if each.first and each.newest), default=ZERO)
        settle = rounded_up(longest + MINUTE, 5 * MINUTE)
        if settle > SETTLE_OF_SEVERAL_FILES and feed.settle is None and not (feed.marker_pattern or feed.manifest):
            settings["settle"] = settle
        return settings, deadline

    def _next_safe_quarter(self, after_midnight: timedelta) -> timedelta:
        """The next quarter of an hour that no clock change of the coming year skips or repeats."""
        after_midnight = rounded_up(after_midnight, _QUARTER)
        changing = [change.walls for change in clock_changes(get_zone(self.feed.timezone), self.now, self.now + YEAR)]
        while any((after_midnight - _time_of_day(first)) % DAY < end - first for first, end in changing):
            after_midnight += _QUARTER
        return after_midnight


def observe(store: Store, feed: Feed, window: Window, now: datetime) -> ArrivalHistory:
    """List every key of ``window``. Raises ``PartitionCheckError`` if the store does not answer."""
    source = spec_of(feed).source
    with as_check_error(source.text, window):
        evidence = source.read(store, spec_of(feed).partitions(window))
    found = {partition for partition, each in evidence.items() if each.touched_at}
    if not found and any(each.marked_at for each in evidence.values()):
        return ArrivalHistory(feed, window, now, evidence, markers_only_warning(source.text))
    # The latest first, since the earliest may be from before the source began.
    hints = source.hints(store, [partition for partition in reversed(evidence) if partition not in found], found)
    return ArrivalHistory(feed, window, now, evidence, hints.advice, hints.nearby_keys)


def percentile(values: Iterable[timedelta], percent: int) -> timedelta:
    """By nearest rank, so that it is a value that was seen. Zero if there is none."""
    ordered = sorted(values) or [ZERO]
    return ordered[ceil(len(ordered) * percent / 100) - 1]


def rounded_up(duration: timedelta, step: timedelta) -> timedelta:
    return -(-duration // step) * step


def _outlier_threshold(deviations: Iterable[timedelta]) -> timedelta:
    return max(_LEAST_EXCESS, _DEVIATIONS * percentile(map(abs, deviations), 50))


def _timing(partition: Partition, found: Evidence, feed: Feed) -> Timing | None:
    """None if the partition does not count, however long a gate waits. Its volume is left to the trial."""
    spec, stats = spec_of(feed), found.stats
    first, newest = stats.first or found.marked_at, stats.newest or found.marked_at
    may_be_empty = not stats.count and spec.is_optional(partition)
    if not (first and newest) or (first_objection(feed, found) and not may_be_empty):
        return None
    settle, spread = spec.settle_for(is_marked=found.is_marked), newest - first
    # Files that follow each other within `settle` hold the gate until the last of them.
    holds = spread <= settle * (stats.count - 1)
    settled = max(first if spread > settle else newest, spec.quiet_from(partition)) + settle
    if found.marked_at:
        finished_at = max(found.marked_at, newest)
        return Timing(finished_at if holds else found.marked_at, max(found.marked_at, settled), finished_at)
    return Timing(newest if holds or feed.min_bytes else first, settled, newest)


def _can_pass_partial(timings: Mapping[Partition, Timing | None], feed: Feed, deadline: datetime) -> bool:
    spec = spec_of(feed)
    latest = deadline + spec.settle_for(is_marked=False)
    counted = {each: timing for each, timing in timings.items() if timing and timing.counts_from <= latest}
    if sum(each not in counted and not spec.is_optional(each) for each in timings) > feed.allow_missing:
        return False
    passes_at = max([*map(spec.ready_at, timings), *(timing.counts_from for timing in counted.values())])
    return any(timing.finished_at > passes_at for timing in counted.values())


def _working_time_until(instant: datetime, end: datetime, feed: Feed) -> timedelta:
    """An instant as ``Due`` would name it for the period that ends at ``end``: working days, plus the time of day.

    So a weekend does not make Friday's file look late. What comes on a closed day is there when the next one opens.
    """
    zone, calendar = get_zone(feed.timezone), feed.expected_on
    last_day, local = local_date(end - TICK, zone), instant.astimezone(zone)
    if local.date() < last_day:
        return ZERO
    later_days = days_from(last_day + DAY, local.date())
    working_days = [day for day in later_days if calendar is None or calendar.is_working_day(day)]
    return len(working_days) * DAY + (DAY if later_days and local.date() not in working_days else _time_of_day(local))


def _time_of_day(wall: datetime) -> timedelta:
    return timedelta(hours=wall.hour, minutes=wall.minute, seconds=wall.second)


def _as_time(after_midnight: timedelta) -> time:
    return (datetime.min.replace(tzinfo=UTC) + after_midnight).time()
