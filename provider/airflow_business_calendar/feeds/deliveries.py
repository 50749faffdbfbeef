"""What the names in a feed's other deliveries show to be missing from one, where no marker or manifest says so.

A folder is either overwritten, and should then have no file from an earlier delivery, or it gathers files, and each
delivery should then have what the others have. Until the names show that it gathers, it is taken to be overwritten.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?([0-3]\d)")
MOST_COMPARED = 30
"""How many earlier deliveries show what is regular. A name that has been missing for longer is taken to be retired."""
DELIVERIES_THAT_GATHER = 3
"""If so many others have files in a folder, it is not overwritten, whatever their names."""

_REGULAR_RUN, _REGULAR_SHARE = 5, 0.8  # A name that comes only on weekdays is in five deliveries out of seven.
_SHARE_OF_ODD_STEPS = 0.1  # Numbers that jump more often are no sequence.
_LONGEST_SKIP = 40  # A number that jumps further is a time or a date, as from 0659 to 0700.
# What changes in a name from one delivery to the next.
_NUMBER_OR_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a UUID
    r"|(?<![a-z0-9])(?:[0-9a-f]{8,}|(?=[a-z0-9]*\d[a-z])[a-z0-9]{16,})(?![a-z0-9])"  # a hash, or a long random word
    r"|(?<!\d[-_.])\d\d(?:[-_.]\d\d[-_.]|[-_.]?[a-z]{3}[-_.]?)20\d\d(?!\d)"  # a date that ends with its year
    r"|\d+",
    re.ASCII | re.IGNORECASE,
)
_COUNTER = re.compile(r"0*\d{1,4}")  # A longer number, such as a time of day, has no order.
_LAST_NUMBER = re.compile(r"(?<!\d)(\d+)\D*?(?:\.[A-Za-z][A-Za-z0-9]*)*$", re.ASCII)  # before an ending such as .bz2
_PART = re.compile(r"part[-_.]?\d", re.IGNORECASE)


@dataclass(frozen=True)
class Delivery:
    """The data files that were written for one partition."""

    keys: Sequence[str]

    def __bool__(self) -> bool:
        return bool(self.keys)

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        """The keys that differ only in their numbers and ids, in order, by what they share."""
        kinds = defaultdict(list)
        for key in sorted(self.keys, key=_natural_order):
            kinds[_kind(key)].append(key)
        return dict(kinds)

    @cached_property
    def series(self) -> dict[tuple[str, str], dict[int, str]]:
        """The keys by their last number, under the text before and after it. Dates are left out of that."""
        series: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for key in self.keys:
            if number := _LAST_NUMBER.search(name := DATE_IN_NAME.sub("#", key)):
                series[name[: number.start(1)], name[number.end(1) :]][int(number[1])] = key
        return dict(series)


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


def absent_regular(own: Set[str], earlier: Sequence[Set[str]]) -> str | None:
    """A name that ``own`` lacks, and that the ``earlier`` deliveries, the latest first, have had regularly."""
    found = list(filter(None, earlier))
    latest = found[:_REGULAR_RUN]
    # Random names never recur, and neither does a number of files that varies.
    if latest and all(each == latest[0] for each in latest) and len(latest) < _REGULAR_RUN:
        return min(latest[0] - own, default=None) if len(latest) > 1 or not own.isdisjoint(latest[0]) else None
    runs = (found[age : age + _REGULAR_RUN] for age in range(len(found) - _REGULAR_RUN + 1))
    for name in sorted({name for run in runs for name in set(run[0]).intersection(*run) - own}):
        ages = [age for age, each in enumerate(found) if name in each]
        if len(ages) >= _REGULAR_SHARE * (ages[-1] - ages[0] + 1):
            return name
    return None


def after_skipped_number(own: Delivery, earlier: Sequence[Delivery], later: Collection[Delivery]) -> str | None:
    """A file whose number follows one that has never come. ``earlier`` has each period's delivery, the latest first."""
    for name, keys in own.series.items():
        numbers = sorted(keys)
        # If the period before is empty, the numbers between are its gap.
        previous = earlier[0].series.get(name, {}) if earlier else {}
        steps = list(pairwise([max(previous), *numbers] if previous else numbers))
        if not (skips := [(low, high) for low, high in steps if 1 < high - low <= _LONGEST_SKIP]):
            continue
        history = [number for each in reversed(earlier) for number in sorted(each.series.get(name, ()))]
        restarts = sum(high <= min(low, 1) for low, high in pairwise(history + numbers[:1]))
        in_turn = sum(high - low == 1 for low, high in chain(pairwise(history), steps))
        odd = sum(high - low != 1 and high > min(low, 1) for low, high in pairwise(history))
        if in_turn < max(2, len(skips)) or odd > _SHARE_OF_ODD_STEPS * in_turn:
            continue
        elsewhere = set() if restarts else {*history, *(it for each in later for it in each.series.get(name, ()))}
        for low, high in skips:
            if not elsewhere.issuperset(range(low + 1, high)):
                return keys[high]
    return None


def _kind(key: str) -> str:
    """A key without its numbers and ids. Those before a date stay, as in ``store1_20260309.csv``."""
    start = date.start() if (date := DATE_IN_NAME.search(key)) else 0
    return key[:start] + _NUMBER_OR_ID.sub("#", key[start:])


def _natural_order(key: str) -> list[int]:
    return [int(part) if part.isdigit() else 0 for part in _NUMBER_OR_ID.findall(key)]


def _first_difference(key: str, other: str) -> tuple[str, str]:
    pairs = zip(_NUMBER_OR_ID.findall(key), _NUMBER_OR_ID.findall(other), strict=False)
    return next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))


def _step(key: str, later: str) -> int | None:
    """By how much the first number that differs has grown. None if that is an id or a time, which has no order."""
    old, new = _first_difference(key, later)
    return int(new) - int(old) if _COUNTER.fullmatch(old) and _COUNTER.fullmatch(new) else None
