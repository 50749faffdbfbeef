"""A feed's words: partitions in its own units, such as "region=ap: Fri 2026-03-06", and why one does not count."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from math import prod

from airflow_business_calendar.clock import TICK, get_zone
from airflow_business_calendar.feeds.checks import EXPLANATIONS, Reason
from airflow_business_calendar.feeds.partition import Partition, Value
from airflow_business_calendar.feeds.periods import WHOLE_DAYS, Every, Span

_DATE_FORMS: dict[Every, str] = {"day": "%a %Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


def explain(reason: Reason | None, file: str | None) -> str | None:
    """Why a partition does not count, with its file and the way out. None for a plain gap, which has no file."""
    return EXPLANATIONS[reason].format(file=file) if file and reason in EXPLANATIONS else None


def describe_partitions(partitions: Iterable[Partition], every: Every, timezone: str, limit: int = 6) -> str:
    """Partitions, in time order, as ranges of time for each group of values. ``limit`` bounds each list."""
    periods_of: dict[tuple[tuple[str, Value], ...], list[Span]] = defaultdict(list)
    for partition in partitions:
        periods_of[tuple(partition.values.items())].append((partition.start, partition.end))
    values_with: dict[tuple[Span, ...], list[Mapping[str, Value]]] = defaultdict(list)
    for values, periods in periods_of.items():
        values_with[tuple(periods)].append(dict(values))

    groups = []
    for same_periods, combinations in list(values_with.items())[:limit]:
        times = _describe_periods(same_periods, every, timezone, limit)
        groups.append(f"{describe_values(combinations, limit)}: {times}" if combinations[0] else times)
    return "; ".join(groups) + _more(len(values_with) - limit, "groups")


def describe_values(combinations: Sequence[Mapping[str, Value]], limit: int = 6) -> str:
    """Combinations of dimension values, such as "shard=3-17, 40" or "region=us, eu tier=gold"."""
    if not combinations:
        return ""
    values_of = {name: list(dict.fromkeys(each[name] for each in combinations)) for name in combinations[0]}
    is_every_combination = prod(map(len, values_of.values())) == len({tuple(each.values()) for each in combinations})
    if is_every_combination:
        return " ".join(f"{name}={_listed(_number_ranges(values), limit)}" for name, values in values_of.items())
    return _listed([" ".join(f"{name}={value}" for name, value in each.items()) for each in combinations], limit)


def markers_only_warning(source: str) -> str:
    return f"There are markers but no data file at all. Check the key pattern, {source}."


def merge_periods(periods: Iterable[Span]) -> list[Span]:
    """Periods, in order, with those that touch or overlap joined."""
    ranges: list[Span] = []
    for start, end in periods:
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] >= start else start, end))
    return ranges


def _describe_periods(periods: Iterable[Span], every: Every, timezone: str, limit: int) -> str:
    ranges, zone = merge_periods(periods), get_zone(timezone)
    shown = ", ".join(_describe_range(start, end, every, zone) for start, end in ranges[:limit])
    has_times = every not in WHOLE_DAYS
    return (f"{shown} {timezone}" if has_times else shown) + _more(len(ranges) - limit, "ranges")


def _describe_range(start: datetime, end: datetime, every: Every, zone: tzinfo) -> str:
    if every in WHOLE_DAYS:
        form = _DATE_FORMS[every]
        first, last = (f"{instant.astimezone(zone):{form}}" for instant in (start, end - TICK))
        return first if first == last else f"{first} to {last}"
    start, end = start.astimezone(zone), end.astimezone(zone)
    end_form = "%H:%M" if end.date() == start.date() else "%Y-%m-%d %H:%M"
    return f"{start:%Y-%m-%d %H:%M} to {end:{end_form}}"


def _number_ranges(values: Sequence[Value]) -> list[str]:
    numbers = sorted(value for value in values if isinstance(value, int))
    runs: list[tuple[int, int]] = []
    for number in numbers:
        continues = runs and runs[-1][1] == number - 1
        runs.append((runs.pop()[0] if continues else number, number))
    ranges = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ranges + [value for value in values if isinstance(value, str)]


def _listed(texts: Sequence[str], limit: int) -> str:
    return ", ".join(texts[:limit]) + _more(len(texts) - limit, "").rstrip()


def _more(count: int, noun: str) -> str:
    return f" and {count:,} more {noun.removesuffix('s') if count == 1 else noun}" if count > 0 else ""
