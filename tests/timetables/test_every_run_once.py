"""A schedule that nobody edits makes each planned run once, whatever else happens to the DAG."""

import copy
import random
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine

import airflow_business_calendar as package
from airflow_business_calendar import CalendarTimetable
from tests.timetables.reference import Reference, month_of
from tests.timetables.scheduler import READS_RUNS_BACK, Scheduler, in_asset_wrapper, utc

ZONES = ["UTC", "Asia/Tokyo", "Europe/Berlin", "America/Santiago", "America/Nuuk", "Australia/Lord_Howe"]
EXCHANGES = {"exchange:NYSE": "America/New_York", "exchange:CME_Equity": "America/Chicago"}
MODES = [
    "instant",
    "since_previous_run",
    "business_day",
    "days_since_previous_run",
    "previous_period",
    "period_to_date",
    "session",
]
# Each is a few days before a clock change in one of the zones, or before an early close.
STARTS = [date(2026, *day) for day in [(3, 4), (3, 24), (3, 31), (9, 1), (9, 29), (10, 20), (10, 28), (11, 23)]]
SCHEDULES_FOR_EACH_MODE = 60
RUNS = 8


def random_schedule(rng, mode):
    calendar = rng.choice([*EXCHANGES] if mode == "session" else ["ALL", "NONE", "JP", "DE", *EXCHANGES])
    zone = rng.choice([*ZONES, *[EXCHANGES.get(calendar, "UTC")] * 3])
    monthly = "period" in mode or rng.random() < 0.25
    rule = rng.choice([("nth", rng.randint(1, 15)), ("from_end", rng.randint(0, 3)), ("day", rng.randint(1, 20))])
    several = rng.randint(1, 3) if mode in ("instant", "since_previous_run") else 1

    def clock_time():
        return rng.choice([rng.randint(-47, 47), rng.randint(-2, 3), rng.randint(23, 27)]), rng.choice([0, 30])

    def cron():
        hours = range(0, 24, rng.choice([1, 6])) if several > 1 else [rng.choice([0, 2, 9, 23])]
        return rng.choice([0, 30]), tuple(hours), tuple(range(7) if monthly else rng.choice([range(7), [1, 3, 5]]))

    step = timedelta(hours=rng.randint(1, 23) if several > 1 else 24 if monthly else rng.randint(25, 80))
    choices = [
        {"clock_times": (clock_time(),)},
        {"clock_times": tuple(clock_time() for _ in range(several))},
        {"crons": tuple(cron() for _ in range(several))},
        {"cadence": (step, datetime(2025, 1, 1, 12, 7, tzinfo=UTC))},
    ]
    if calendar in EXCHANGES:
        times = [(rng.choice(["open", "close"]), 15 * rng.randint(-8, 40)) for _ in range(several)]
        choices += [{"market_times": tuple(times)}] * 2
    month_end_time = clock_time() if not monthly and rng.random() < 0.3 else None
    return Reference(
        calendar, zone, mode, rule if monthly else None, **rng.choice(choices), month_end_time=month_end_time
    )


def timetable_for(reference):
    arguments = {}
    if reference.rule:
        kind, n = reference.rule
        build = {
            "nth": package.nth_business_day,
            "from_end": package.nth_business_day_from_end,
            "day": lambda n: package.simple_rule(day=n, shift="next"),
        }
        arguments["rules"] = [build[kind](n)]
    if reference.month_end_time:
        month_end = package.run_at("last_business_day_of_month", "{}:{:02}".format(*reference.month_end_time))
        arguments["rules"] = ["every_business_day", month_end]
    if reference.cadence:
        arguments["every"], arguments["anchor"] = reference.cadence
    elif reference.crons:
        arguments["cron"] = [
            f"{minute} {','.join(map(str, hours))} * * {','.join(map(str, weekdays))}"
            for minute, hours, weekdays in reference.crons
        ]
    elif len(reference.clock_times) == 1:
        arguments["hour"], arguments["minute"] = reference.clock_times[0]
    else:
        market = {"open": package.market_open, "close": package.market_close}
        arguments["at"] = [f"{hour}:{minute:02}" for hour, minute in reference.clock_times]
        arguments["at"] += [market[event](timedelta(minutes=minutes)) for event, minutes in reference.market_times]
    timetable = CalendarTimetable(
        reference.calendar, timezone=reference.zone, data_interval=reference.data_interval, **arguments
    )
    return CalendarTimetable.deserialize(timetable.serialize())


def accepted_schedules(rng, mode):
    while True:
        reference = random_schedule(rng, mode)
        try:
            yield reference, timetable_for(reference)
        except ValueError as error:
            if "same logical date" not in str(error) and "hold it until then" not in str(error):
                raise


def planned_runs(reference, start):
    """The first runs whose logical dates are from `start` on."""
    day = start.date()
    first, last = (
        (month_of(day, -3), month_of(day, RUNS + 2)) if reference.rule else (day - timedelta(30), day + timedelta(70))
    )
    return [run for run in reference.runs(first, last) if run.start >= start][:RUNS]


def as_planned(run):
    return run.run_after, run.data_interval_start, run.data_interval_end


def live_through(scheduler, expected, rng, clock):
    """Run the DAG, with reparsing, manual runs and backfills in between."""
    for index, planned in enumerate(expected):
        event = rng.choice(["nothing", "parse", "manual", "backfill"])
        coming = rng.choice(expected[index:])
        if event == "manual":
            # Triggered at any time, even at the very instant of another run.
            now = rng.choice(expected).run_at + timedelta(minutes=rng.choice([0, 77]))
            scheduler.trigger(coming.start, now, by_cli=rng.random() < 0.5)
        elif event == "backfill":
            since = rng.randint(0, index)
            asked = scheduler.backfill(expected[since].start, planned.start)
            assert list(map(as_planned, asked)) == [
                (run.run_at, run.start, run.end) for run in expected[since : index + 1]
            ]
        if event != "nothing":
            scheduler.deploy(copy.deepcopy(scheduler.timetable))  # Parsing makes a new timetable.
        clock.move_to(planned.run_at + timedelta(seconds=1))
        if planned.start not in scheduler.runs:
            run = scheduler.step()
            # Before 3.2 and without catchup, runs by hand count as missed, so the next one may cover them again.
            by_hand = [each for each in expected[:index] if run.logical_date == each.start + timedelta(seconds=1)]
            if by_hand and not READS_RUNS_BACK and not scheduler.restriction.catchup:
                assert (run.run_after, run.data_interval.end) == (planned.run_at, planned.end)
                assert scheduler.runs[by_hand[0].start].run_type == "manual"
                return
            assert as_planned(run) == (planned.run_at, planned.start, planned.end)
            assert run.run_id.startswith(f"scheduled__{planned.business_date}__")
    assert sorted(scheduler.runs) == [run.start for run in expected]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_the_scheduler_makes_exactly_the_runs_of_the_reference(mode):
    rng = random.Random(mode)
    with time_machine.travel(datetime(2026, 2, 1, tzinfo=UTC), tick=False) as clock:
        schedules = accepted_schedules(rng, mode)
        for reference, timetable in [next(schedules) for _ in range(SCHEDULES_FOR_EACH_MODE)]:
            start = datetime.combine(rng.choice(STARTS), datetime.min.time(), UTC) + timedelta(hours=rng.randint(0, 72))
            expected = planned_runs(reference, start)
            assert len(expected) == RUNS, reference
            previewed = [
                run
                for run, _ in zip(
                    timetable.schedule.runs_after(expected[0].run_at - timedelta(seconds=1)), expected, strict=False
                )
            ]
            assert previewed == expected, reference

            for v2 in sorted({False, READS_RUNS_BACK}):
                for stored in (timetable, in_asset_wrapper(timetable)):
                    catchup = rng.random() < 0.5
                    clock.move_to(start)
                    try:
                        live_through(Scheduler(stored, start, catchup=catchup, v2=v2), expected, rng, clock)
                    except AssertionError as error:
                        error.add_note(f"{reference} from {start}, {stored!r}, v2={v2}, catchup={catchup}")
                        raise


def test_a_run_on_the_evening_before_its_date_is_made_on_every_working_day():
    scheduler = Scheduler(CalendarTimetable("NONE", hour=-1, data_interval="days_since_previous_run"), "2026-12-01")
    days = [scheduler.step().run_id.split("__")[1][-2:] for _ in range(8)]
    assert days == ["02", "03", "04", "07", "08", "09", "10", "11"]


@pytest.mark.parametrize("triggered_at", ["2026-03-01T12:00", "2026-03-10T12:00"], ids=["ahead", "during catchup"])
@pytest.mark.parametrize("mode", ["instant", "since_previous_run"])
@pytest.mark.parametrize("wrapper", ["AssetOrTimeSchedule", "AssetAndTimeSchedule"])
def test_a_manual_run_disturbs_a_wrapped_timetable_no_more_than_a_bare_one(wrapper, mode, triggered_at):
    scheduler = Scheduler(in_asset_wrapper(CalendarTimetable("NONE", data_interval=mode), wrapper), "2026-03-02")
    scheduler.trigger("2026-03-04T09:00", triggered_at, by_cli=True)
    assert [scheduler.step().logical_date.day for _ in range(5)] == [2, 3, 5, 6, 9]


@pytest.mark.skipif(not READS_RUNS_BACK, reason="this Airflow does not read the run back")
def test_the_wrapper_treats_other_timetables_as_before():
    from airflow.timetables.trigger import CronTriggerTimetable

    scheduler = Scheduler(in_asset_wrapper(CronTriggerTimetable("0 9 * * *", timezone="UTC")), "2026-03-02")
    assert [scheduler.step().logical_date.day for _ in range(3)] == [2, 3, 4]


@pytest.mark.skipif(not READS_RUNS_BACK, reason="this Airflow does not read the run back")
def test_a_manual_run_with_a_long_interval_of_its_own_passes_over_no_run():
    scheduler = Scheduler(CalendarTimetable("NONE", data_interval="since_previous_run"), "2026-03-02")
    scheduler.trigger("2026-03-03T09:00", "2026-03-01", by_cli=False)
    scheduler.runs[utc("2026-03-03T09:00")].data_interval_end = utc("2026-04-01")
    assert [scheduler.step().logical_date.day for _ in range(3)] == [2, 4, 5]


@pytest.mark.parametrize("base_time", ["00:00", "08:00", "23:30"])
@pytest.mark.parametrize(
    ("zone", "anchor"),
    [
        ("America/St_Johns", "2010-11-05T21:29"),  # put back from 00:01 to 23:01 the day before
        ("America/Goose_Bay", "1988-10-28T21:29"),  # the same, by two hours
        ("Pacific/Apia", "2011-12-28T21:29"),  # skipped 30 December
        ("Pacific/Kwajalein", "1969-09-28T21:29"),  # repeated 23 hours
        ("Antarctica/Casey", "2010-03-02T21:29"),  # put back from 02:00 to 23:00 the day before
    ],
)
def test_a_cadence_goes_on_where_a_zone_repeats_or_skips_a_date(zone, anchor, base_time):
    anchor, step = utc(anchor), timedelta(minutes=50)
    timetable = CalendarTimetable("ALL", every=step, anchor=anchor, timezone=zone, base_time=base_time)
    scheduler = Scheduler(timetable, anchor, v2=False)
    assert [scheduler.step().run_after for _ in range(130)] == [anchor + n * step for n in range(130)]
