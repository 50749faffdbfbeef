"""Which slot the scheduler takes next, given the last run, the DAG's dates and catchup."""

from __future__ import annotations

from datetime import datetime, timedelta

from airflow_business_calendar.clock import local_date
from airflow_business_calendar.schedule.coverage import Interval
from airflow_business_calendar.schedule.slots import Schedule, Slot

_SECOND = timedelta(seconds=1)
_LEAST_GRACE = timedelta(minutes=5)


def next_slot(
    schedule: Schedule,
    *,
    last: Interval | None,
    earliest: datetime | None,
    latest: datetime | None,
    catchup: bool,
    now: datetime,
    last_run_at: datetime | None = None,
) -> Slot | None:
    """The slot after the run that covered ``last``. ``earliest`` and ``latest`` bound its logical date."""
    if last is not None:
        slot = _slot_after_run(schedule, last, last_run_at, latest)
        if slot is None or ((earliest is None or slot.start >= earliest) and (catchup or slot.run_at >= now)):
            return slot
    elif earliest is None:
        slot = _slot_of_new_dag(schedule, now)
        return slot if slot and (latest is None or slot.start <= latest) else None
    else:
        slot = None

    due = None if catchup else schedule.due_at(now)
    if slot and (earliest is None or slot.start >= earliest) and (due is None or due.run_at <= slot.run_at):
        return slot
    return schedule.first_from(max(filter(None, (earliest, due and due.start))), latest)


def _slot_of_new_dag(schedule: Schedule, now: datetime) -> Slot | None:
    """With no run and no start date, Airflow takes the last interval, or an instant that has only just passed."""
    due = schedule.due_at(now)
    if due and (schedule.has_intervals or now - due.run_at <= _LEAST_GRACE):
        return due
    coming = next(schedule.slots_after(now), None)
    return due if due and coming and now - due.run_at <= (coming.run_at - due.run_at) / 10 else coming


def _slot_after_run(
    schedule: Schedule, last: Interval, run_at: datetime | None, latest: datetime | None
) -> Slot | None:
    """The first slot that does not repeat the last run, which may have been made under an earlier schedule."""
    start, end = last
    chained = schedule.coverage.chained
    if chained and latest is not None and end > latest:
        return None
    # Logical dates are unique, so after a run without an interval a chain resumes a second later.
    resume = max(end, start + _SECOND)
    may_have_moved = chained or start == end
    for slot in schedule.slots_after(max(start, end - schedule.coverage.lead), None if chained else latest):
        # A run made by hand has a run time too, but not one of the schedule's.
        if run_at and slot.run_at <= run_at and schedule.times.includes(run_at):
            continue
        if not (slot.end > resume if chained else slot.start > start and _middle(slot) > end):
            continue
        if not (may_have_moved and _was_moved_later(schedule, slot, end)):
            return slot._replace(start=resume) if chained else slot
        may_have_moved = False  # One run stands for one slot.
    return None


def _middle(slot: Slot) -> datetime:
    return slot.start + (slot.end - slot.start) / 2


def _was_moved_later(schedule: Schedule, slot: Slot, ran_at: datetime) -> bool:
    """Whether the run at ``ran_at`` was this once-a-day slot, before an edit moved it: 09:00 to 10:00, say."""
    ran_on = local_date(ran_at, schedule.clock.zone)
    if slot.business_date > ran_on and local_date(slot.run_at, schedule.clock.zone) > ran_on:
        return False
    if len(schedule.times.on(slot.business_date).offsets) > 1:
        return False
    if schedule.times.includes(ran_at):
        return False
    before = schedule.firings.last_at_or_before(ran_at)
    return before is None or local_date(before.at, schedule.clock.zone) < ran_on
