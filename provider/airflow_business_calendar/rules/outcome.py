"""What passes from stage to stage: one date or, near the edge of a calendar's data, the dates that it might be."""

from __future__ import annotations

from datetime import date
from typing import NamedTuple

from airflow_business_calendar.clock import DAY
from airflow_business_calendar.rules.working_days import WorkingDays, within


class Outcome(NamedTuple):
    """A stage's result. A stage that surely finds nothing gives None instead."""

    days: tuple[date, ...]  # It is one of these, which are in order...
    certain: bool = True  # ...unless this is False: then it may be none at all.
    # (origin, n): it is working day n, where 1 is the first after origin and 0 the last up to it. Counting on from
    # there shows that the working day before an unknown January's first is December's last.
    position: tuple[date, int] | None = None

    @property
    def known(self) -> date | None:
        """The date, if there is no doubt about it."""
        return self.days[0] if self.certain and len(self.days) == 1 else None

    def narrowed(self, days: tuple[date, ...]) -> Outcome | None:
        """What is left when only ``days``, some of its own, are acceptable."""
        if len(days) == len(self.days):
            return self
        return Outcome(days, certain=False) if days else None

    def clipped(self, first: date, last: date) -> Outcome | None:
        """What is left when only the days from ``first`` to ``last`` are acceptable."""
        return self.narrowed(tuple(within(self.days, first, last)))


def or_else(first: Outcome | None, second: Outcome | None) -> Outcome | None:
    """``first`` if it comes about, else ``second``."""
    if first is None or second is None or first.certain:
        return first or second
    return Outcome(tuple(sorted({*first.days, *second.days})), second.certain)


def working_day_at(origin: date, position: int, calendar: WorkingDays) -> Outcome | None:
    """The working day at ``position``: 1 is the first after ``origin``, and 0 the last up to it."""
    near, far, arrived = calendar.walk(origin, position) if position > 0 else calendar.walk(origin + DAY, position - 1)
    if not arrived:
        return None
    days = (near,) if near == far else tuple(calendar.possible(min(near, far), max(near, far)))
    return Outcome(days, position=(origin, position))


def add_working_days(start: Outcome, count: int, calendar: WorkingDays) -> Outcome | None:
    """``count`` working days after ``start``, or before it if negative. ``start`` counts as 0, open or closed."""
    first, last = start.days[0], start.days[-1]
    if first == last:
        origin, position = (first, count) if count > 0 else (first - DAY, count + 1)
        moved = working_day_at(origin, position, calendar)
    elif start.position:
        moved = working_day_at(start.position[0], start.position[1] + count, calendar)
    else:
        walks = calendar.walk(first, count), calendar.walk(last, count)
        ends = [day for walk in walks for day in (walk.near, walk.far)]
        days = tuple(calendar.possible(min(ends), max(ends)))
        moved = Outcome(days, all(walk.arrived for walk in walks)) if days else None
    return moved if moved is None or start.certain else moved._replace(certain=False)
