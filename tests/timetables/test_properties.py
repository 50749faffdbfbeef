"""Random schedules against a slow and obvious reference, and the promises that hold for all of them."""

import json
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from airflow_business_calendar import CalendarTimetable, nth_business_day
from tests.timetables.scheduler import catch_up, next_run

ZONES = ["UTC", "Asia/Tokyo", "Europe/Berlin", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe"]
CONTIGUOUS = ["since_previous_run", "days_since_previous_run"]

zones = st.sampled_from(ZONES)
readings = st.tuples(st.integers(-47, 47), st.sampled_from([0, 15, 30]))
starts = st.builds(
    lambda day, minutes: datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(minutes=15 * minutes),
    st.sampled_from(["2026-03-24", "2026-04-01", "2026-09-01", "2026-09-30", "2026-10-20"]),
    st.integers(0, 600),
)
days = st.fixed_dictionaries({"calendar_id": st.sampled_from(["ALL", "NONE", "JP", "IL"]), "timezone": zones})
any_times = st.one_of(
    st.lists(readings, min_size=1, max_size=3).map(lambda times: {"at": [f"{h}:{m:02}" for h, m in times]}),
    st.sampled_from(["0 */6 * * *", "30 2 * * *", "0 0 * * 1,3"]).map(lambda cron: {"cron": cron}),
    st.integers(1, 80).map(lambda n: {"every": timedelta(hours=n), "anchor": datetime(2026, 1, 1, 0, 7, tzinfo=UTC)}),
)
once_a_day = st.fixed_dictionaries({"hour": st.integers(0, 47)})
monthly = st.fixed_dictionaries(
    {
        "hour": st.integers(0, 47),
        "rules": st.integers(1, 15).map(lambda n: [nth_business_day(n)]),
        "base_day": st.sampled_from([1, 26, 31]),
    }
)
timetables = st.builds(
    lambda days, choice: CalendarTimetable(**days, **choice[0], data_interval=choice[1]),
    days,
    st.one_of(
        st.tuples(any_times, st.sampled_from(["instant", "since_previous_run"])),
        st.tuples(once_a_day, st.sampled_from(["instant", "business_day", *CONTIGUOUS])),
        st.tuples(monthly, st.sampled_from(["instant", "previous_period", "period_to_date", *CONTIGUOUS])),
    ),
)


def reference_runs(zone, times, closed, start, end):
    """Every weekday's every time, by brute force. Of two that coincide, the earlier day has the run."""
    runs = {}
    for n in range(-5, 25):
        day = start.date() + timedelta(days=n)
        for hour, minute in times if day.weekday() < 5 and day not in closed else []:
            wall = datetime(day.year, day.month, day.day) + timedelta(hours=hour, minutes=minute)
            instant = max(wall.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
            runs.setdefault(instant, day)
    return sorted((instant, day) for instant, day in runs.items() if start <= instant <= end)


@settings(max_examples=200)
@given(zones, st.lists(readings, min_size=1, max_size=4), starts, st.sets(st.integers(0, 12)))
def test_runs_and_their_dates_match_the_reference(zone, times, start, closed):
    end, closed = start + timedelta(days=14), {start.date() + timedelta(days=n) for n in closed}
    timetable = CalendarTimetable("NONE", at=[f"{h}:{m:02}" for h, m in times], timezone=zone, exclude_dates=closed)
    expected = reference_runs(zone, times, closed, start, end)

    runs = [(run.run_after, timetable.business_date(run.run_after)) for run in catch_up(timetable, start, end)]
    backwards = zip(timetable.schedule.runs_until(end), reversed(expected), strict=False)
    assert runs == expected
    assert all((planned.run_at, planned.business_date) == run for planned, run in backwards)


@settings(max_examples=150)
@given(timetables, starts)
def test_what_every_schedule_promises(timetable, start):
    runs = catch_up(timetable, start, count=12)
    stored = CalendarTimetable.deserialize(json.loads(json.dumps(timetable.serialize())))

    assert len(runs) == 12
    assert start <= runs[0].logical_date
    assert all(run.logical_date <= run.run_after for run in runs)
    assert all(one.logical_date < other.logical_date for one, other in pairwise(runs))
    assert [run.run_after for run in runs] == [
        planned.run_at
        for planned, _ in zip(
            timetable.schedule.runs_after(runs[0].run_after - timedelta(seconds=1)), runs, strict=False
        )
    ]
    if timetable.serialize()["data_interval"] in [*CONTIGUOUS, "previous_period"]:
        assert all(one.data_interval.end == other.data_interval.start for one, other in pairwise(runs))
    assert catch_up(stored, start, count=12) == runs
    assert catch_up(timetable, runs[3].logical_date, runs[8].logical_date) == runs[3:9]
    assert timetable.infer_manual_data_interval(run_after=runs[5].logical_date) == runs[5].data_interval


@settings(max_examples=300)
@given(timetables, timetables, starts)
@pytest.mark.slow
def test_an_edit_neither_repeats_a_run_nor_stalls(before, after, start):
    last = catch_up(before, start, count=2)[-1]
    first = next_run(after, last.data_interval, start)
    second = next_run(after, first.data_interval, start)

    assert last.logical_date != first.logical_date < second.logical_date
    assert last.logical_date < second.logical_date
    # A run of another kind covers its whole interval, even if that starts before the last one.
    is_contiguous = after.serialize()["data_interval"] in CONTIGUOUS and last.logical_date < last.data_interval.end
    assert last.logical_date < first.logical_date or not is_contiguous
    assert last.data_interval.end < first.data_interval.end
    assert first.run_after < last.data_interval.end + timedelta(days=95)


@settings(max_examples=100)
@given(days, st.sampled_from(CONTIGUOUS), once_a_day, st.one_of(once_a_day, monthly), starts)
@pytest.mark.slow
def test_an_edit_leaves_no_gap_and_no_overlap_in_a_chain(days, mode, before, after, start):
    assume(before != after)
    last = catch_up(CalendarTimetable(**days, **before, data_interval=mode), start, count=1)[0]
    first = next_run(CalendarTimetable(**days, **after, data_interval=mode), last.data_interval, start)
    assert first.data_interval.start == last.data_interval.end


@settings(max_examples=300)
@given(
    st.integers(-2, 1),
    st.integers(0, 23),
    st.integers(0, 23),
    st.sampled_from(["instant", "business_day", *CONTIGUOUS]),
    st.sampled_from([(7, 8), (8, 9), (10, 11), (11, 14), (18, 24)]),
)
@pytest.mark.slow
def test_moving_the_hour_within_its_day_runs_each_business_date_once(days_later, old, new, mode, dates):
    old, new, (ran, coming) = 24 * days_later + old, 24 * days_later + new, dates
    assume(min(old, new) > -48 and (days_later >= 0 or mode in ("instant", "since_previous_run")))
    before, after = (CalendarTimetable("JP", hour=hour, data_interval=mode) for hour in (old, new))
    runs = catch_up(before, "2026-08-25", count=25)
    last = next(run for run in runs if before.business_date(run.run_after) == date(2026, 9, ran))
    assert after.business_date(next_run(after, last.data_interval, "2026-08-25").run_after) == date(2026, 9, coming)
