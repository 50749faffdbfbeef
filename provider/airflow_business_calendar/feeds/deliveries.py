"""What the names in a feed's other deliveries show to be missing from one, where no manifest says so.

A folder is either overwritten, and should then have no file from an earlier delivery, or it gathers files, and each
delivery should then have what the others have. Until the names show that it gathers, it is taken to be overwritten.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from posixpath import splitext
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.feeds.stores import File

DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)")
MOST_COMPARED, MOST_COMPARED_OF_SHORT_PERIODS = 30, 200  # 200 hours have a weekend.
"""How many earlier deliveries show what is regular. A name that has been missing for longer is taken to be retired."""
REGULAR_RUN = 5
"""In how many deliveries in a row a regular name has come."""
DELIVERIES_THAT_GATHER = 3
"""If so many others have files in a folder, it is not overwritten, whatever their names."""

_SHARE_OF_OUTAGES = 0.2  # A name that is absent more often is optional.
_MOST_PARTS = 100  # of a delivery, to tell them apart by their numbers
_SHARE_OF_ODD_STEPS = 0.1  # Numbers that jump more often are no sequence.
_LONGEST_SKIP = 40  # A number that jumps further is a time or a date, as from 0659 to 0700.
_DAYS_OF_DATE_LAG = 4  # After a long weekend, Tuesday's file may have Friday's date.
_MONTH_OR_WEEKDAY = re.compile(
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)(?![a-z])",
    re.ASCII | re.IGNORECASE,
)
# What changes in a name from one delivery to the next.
_NUMBER_OR_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|(?<![a-z0-9])(?:[0-9a-f]{8,}|(?=[a-z0-9]*\d[a-z])[a-z0-9]{16,})(?![a-z0-9])"  # a hash, or a long random word
    r"|(?<!\d[-_.])\d\d(?:[-_.]\d\d[-_.]|[-_.]?[a-z]{3}[-_.]?)20\d\d(?!\d)"  # a date that ends with its year
    rf"|{_MONTH_OR_WEEKDAY.pattern}|\d+",
    re.ASCII | re.IGNORECASE,
)
_COUNTER = re.compile(r"0*\d{1,4}")  # A longer number, such as a time of day, has no order.
_LAST_NUMBER = re.compile(r"(?<!\d)(\d+)\D*?(?:\.[A-Za-z][A-Za-z0-9]*)*$", re.ASCII)  # before an ending such as .bz2
_PART = re.compile(r"part[-_.]?\d", re.IGNORECASE)
_FIRST_WORD = re.compile(r"^[^A-Za-z]*[A-Za-z]*")
_SHARD = re.compile(r"\d+(?=-of-(\d+))", re.ASCII)  # as Beam and TensorFlow number their files


@dataclass(frozen=True)
class Delivery:
    """The data files, or the markers, that were written for one partition."""

    files: Sequence[File]
    start: datetime
    """When its period starts, on the feed's clock."""
    may_be_empty: bool

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def times(self) -> tuple[int, time]:
        """Its weekday and its time of day."""
        return self.start.weekday(), self.start.time()

    @cached_property
    def keys(self) -> list[str]:
        return [file.key for file in self.files]

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        """The keys that differ only in their numbers and ids, in order, by what they share."""
        kinds = defaultdict(list)
        for key in sorted(self.keys, key=_natural_order):
            kinds[_kind(key)].append(key)
        return dict(kinds)

    @cached_property
    def kinds_with_data(self) -> set[str]:
        """Those of ``kinds`` that are not all empty. Spark leaves empty parts among the others."""
        empty = {file.key for file in self.files if not (file.size or self.may_be_empty)}
        return {kind for kind, keys in self.kinds.items() if not empty.issuperset(keys)}

    @cached_property
    def parts(self) -> dict[str, str]:
        """The keys by their kind and one of their numbers, as ``store2_100.csv`` is by ``store2_#.csv``."""
        return {name: key for key in self.keys for name in _with_one_number(key)}

    @cached_property
    def distinct_parts(self) -> set[str]:
        """Those of ``parts`` that tell the files of a kind apart. A year, which they all share, does not."""
        distinct: set[str] = set()
        for keys in self.kinds.values() if len(self.keys) <= _MOST_PARTS else ():
            names = [set(_with_one_number(key)) for key in keys]
            distinct |= set.union(*names) - set.intersection(*names)
        return distinct

    @cached_property
    def series(self) -> dict[tuple[str, str], dict[int, str]]:
        """The keys by their last number, under the text before and after it. Dates are left out of that."""
        series: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for key in self.keys:
            if number := _LAST_NUMBER.search(name := DATE_IN_NAME.sub("#", key)):
                series[name[: number.start(1)], name[number.end(1) :]][int(number[1])] = key
        days = (self.start - lag * DAY for lag in range(-1, _DAYS_OF_DATE_LAG + 1))
        dates = {int(f"{day:{form}}") for day in days for form in ("%y%m%d", "%m%d", "%d", "%j")}
        return {name: keys for name, keys in series.items() if len(keys) > 1 or dates.isdisjoint(keys)}


NamesOf = Callable[[Delivery], Set[str]]
kinds_with_data: NamesOf = attrgetter("kinds_with_data")


def gathers_files(others: Sequence[Delivery]) -> bool:
    """Whether these deliveries, the oldest first, show a folder that is not overwritten."""
    found = list(filter(None, others))
    return len(found) >= DELIVERIES_THAT_GATHER or any(
        (step := _step(keys[-1], later.kinds[kind][-1])) is None or step > 0
        for earlier, later in pairwise(found)
        for kind, keys in earlier.kinds.items()
        if kind in later.kinds
    )


def left_behind(earlier: Delivery, later: Delivery, fixed_start: str) -> str | None:
    """A file that the ``later`` delivery has neither replaced nor followed with one of the next number or a new id.

    ``us-east-1`` and ``us-east-2`` may be two files of one delivery. So numbers that start at 1 are a sequence only if
    the pattern's ``fixed_start`` spells the name up to them, as ``batch_*.csv`` does, and does not call them parts.
    """

    def has_successor(keys: list[str], later_keys: list[str]) -> bool:
        steps = [_step(keys[-1], key) for key in later_keys]
        if None in steps:
            return True
        old, new = _first_difference(keys[-1], later_keys[-1])
        has_wrapped = old.startswith("9") and 10 * (int(new) + 1) < int(old)  # as from 9999 to 0001
        starts_at_one = _first_difference(keys[0], later_keys[-1])[0].lstrip("0") in ("", "1")
        is_spelled = keys[0].removeprefix(fixed_start).lstrip("-_.")[:1].isdigit() and not _PART.search(keys[0])
        return has_wrapped or (1 in steps and (is_spelled or not starts_at_one))

    stale = (
        keys[-1]
        for kind, keys in earlier.kinds.items()
        if not DATE_IN_NAME.search(keys[-1])  # Such a name is never overwritten.
        if kind not in later.kinds or not has_successor(keys, later.kinds[kind])
    )
    return min(stale, default=None)


def empty_among_data(delivery: Delivery) -> str | None:
    """An empty file, with the ending of the data but a name of its own. That is what a failed export leaves."""
    endings = {splitext(kind)[1] for kind in delivery.kinds_with_data}
    empty = (keys[0] for kind, keys in delivery.kinds.items() if kind not in delivery.kinds_with_data)
    return min((key for key in empty if splitext(key)[1] in endings), default=None)


def short_of_shards(delivery: Delivery) -> str | None:
    """A name such as ``part-*-of-00004``, if fewer files have it than it says."""
    shards = Counter((_SHARD.sub("*", key), int(found[1])) for key in delivery.keys if (found := _SHARD.search(key)))
    return min((name for (name, total), count in shards.items() if count < total), default=None)


def number_without_successor(own: Delivery, earlier: Sequence[Delivery]) -> str | None:
    """A numbered file of the ``earlier`` deliveries, the latest first, that nothing in ``own`` follows."""
    found = list(filter(None, earlier))
    # The number of a delivery's files may vary, so a numbered one is needed only if it has never been absent.
    parts = [each.distinct_parts for each in found]
    for name in _in_a_run(parts):
        if name not in own.parts and not _breaks(name, parts):
            return next(each.parts[name] for each in found if name in each.distinct_parts)
    # A file of a sequence that is sent again does not stand for the next one.
    for series, keys in found[0].series.items() if found else ():
        highest, own_highest = max(keys), max(own.series.get(series, keys))
        if own_highest < highest and not DATE_IN_NAME.search(keys[highest]):
            sent = _Sequence.of(series, found)
            if sent.counts_in_ones and not sent.restarts and min(sent.keys) < own_highest:
                return keys[highest]
    return None


def absent_regulars(own: Delivery, earlier: Sequence[Delivery], names_of: NamesOf = kinds_with_data) -> Iterator[str]:
    """The names that ``own`` lacks, and that the ``earlier`` deliveries, the latest first, have had regularly."""
    names, found = names_of(own), list(filter(None, map(names_of, earlier)))
    if 0 < len(found) < REGULAR_RUN:  # Random names never recur, and neither does a number of files that varies.
        recur = all(each == found[0] for each in found) and (len(found) > 1 or not names.isdisjoint(found[0]))
        yield from sorted(found[0] - names) if recur else ()
        return
    # Names that differ only in a number, such as those of stores, are judged together.
    families = defaultdict(list)
    for name in (regular := _in_a_run(found)):
        families[_NUMBER_OR_ID.sub("#", name)].append(name)
    for name in (name for name in regular if name not in names):
        family, times_off = families[_NUMBER_OR_ID.sub("#", name)], _times_off(name, earlier, names_of)
        due = [names_of(each) for each in earlier if each and times_off.isdisjoint(each.times)]
        has_always_come = sum(len(_breaks(each, found)) for each in family) <= 1  # One break may be an outage.
        is_seldom_absent = sum(sum(_breaks(each, due)) for each in family) <= _SHARE_OF_OUTAGES * len(due)
        if has_always_come or (is_seldom_absent and times_off.isdisjoint(own.times)):
            yield name


def _times_off(name: str, deliveries: Sequence[Delivery], names_of: NamesOf) -> set[int | time]:
    """The weekdays, and the times of day, at which a name never comes."""
    came = defaultdict(list)
    for each in filter(None, deliveries):
        for when in each.times:
            came[when].append(name in names_of(each))
    return {when for when, each in came.items() if len(each) > 1 and not any(each)}


def is_renamed(kind: str, own: Delivery, earlier: Sequence[Delivery]) -> bool:
    """Whether ``own`` has a name that starts like ``kind``, and has never come beside it."""
    beside = {other for each in earlier if kind in each.kinds for other in each.kinds}
    return any(_FIRST_WORD.findall(other) == _FIRST_WORD.findall(kind) for other in own.kinds.keys() - beside)


def _in_a_run(names: Sequence[Set[str]]) -> list[str]:
    runs = (names[at : at + REGULAR_RUN] for at in range(len(names) - REGULAR_RUN + 1))
    return sorted({name for run in runs for name in set(run[0]).intersection(*run)})


def _breaks(name: str, names: Sequence[Set[str]]) -> list[int]:
    """For how many deliveries a name was absent, each time that it came back."""
    ages = [age for age, each in enumerate(names) if name in each]
    return [older - age - 1 for age, older in pairwise(ages) if older - age > 1]


def after_skipped_number(own: Delivery, earlier: Sequence[Delivery], later: Collection[Delivery]) -> str | None:
    """A file whose number follows one that has never come. ``earlier`` has each period's delivery, the latest first."""
    for name, keys in own.series.items():
        # If the period before is empty, the numbers between are its gap.
        previous = earlier[0].series.get(name, {}) if earlier else {}
        steps = pairwise([max(previous), *sorted(keys)] if previous else sorted(keys))
        skips = [(low, high) for low, high in steps if 1 < high - low <= _LONGEST_SKIP]
        if not skips or not (sequence := _Sequence.of(name, [own, *earlier], len(skips))).counts_in_ones:
            continue
        elsewhere = set() if sequence.restarts else set(sequence.keys).union(*(it.series.get(name, ()) for it in later))
        for low, high in skips:
            if not elsewhere.issuperset(range(low + 1, high)):
                return keys[high]
    return None


class _Sequence(NamedTuple):
    """The numbers of one of a folder's series."""

    keys: dict[int, str]
    counts_in_ones: bool
    restarts: bool

    @classmethod
    def of(cls, name: tuple[str, str], deliveries: Sequence[Delivery], skips: int = 0) -> _Sequence:
        """In some deliveries, the latest first, of which so many ``skips`` are in question."""
        numbered = [item for each in reversed(deliveries) for item in sorted(each.series.get(name, {}).items())]
        steps = list(pairwise(number for number, _ in numbered))
        ones, restarts = sum(high - low == 1 for low, high in steps), sum(high <= min(low, 1) for low, high in steps)
        odd = len(steps) - ones - restarts - skips
        return cls(dict(numbered), ones >= max(2, skips) and odd <= _SHARE_OF_ODD_STEPS * ones, restarts > 0)


def _with_one_number(key: str) -> list[str]:
    name = DATE_IN_NAME.sub("#", key)
    counters = (each for each in _NUMBER_OR_ID.finditer(name) if _COUNTER.fullmatch(each[0]))
    return [f"{_kind(name[: it.start()])}{it[0]}{_kind(name[it.end() :])}" for it in counters]


def _kind(key: str) -> str:
    """A key without its numbers and ids. Those before a date stay, as in ``store1_20260309.csv``."""
    start = date.start() if (date := DATE_IN_NAME.search(key)) else 0
    return _MONTH_OR_WEEKDAY.sub("#", key[:start]) + _NUMBER_OR_ID.sub("#", key[start:])


def _natural_order(key: str) -> list[int]:
    return [int(part) if part.isdigit() else 0 for part in _NUMBER_OR_ID.findall(key)]


def _first_difference(key: str, other: str) -> tuple[str, str]:
    pairs = zip(_NUMBER_OR_ID.findall(key), _NUMBER_OR_ID.findall(other), strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))


def _step(key: str, later: str) -> int | None:
    """By how much the first number that differs has grown. None if that is an id or a time, which has no order."""
    old, new = _first_difference(key, later)
    return int(new) - int(old) if _COUNTER.fullmatch(old) and _COUNTER.fullmatch(new) else None
