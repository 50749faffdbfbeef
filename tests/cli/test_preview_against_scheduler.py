"""``preview`` and ``explain`` name exactly the runs that the timetable gives the scheduler, however they are asked."""

import random
import shlex
from datetime import date, datetime, timedelta

import pytest

from airflow_business_calendar import CalendarTimetable
from tests.timetables.scheduler import catch_up

RULES = [
    "nth_business_day(3)",
    "simple_rule(day=24, shift='next')",
    "every_nth_business_day(4, '2026-01-05')",
    "run_at(roll(simple_rule(day=15), 'nearest'), '26:30')",
]
MODES = [
    "instant",
    "since_previous_run",
    "days_since_previous_run",
    "business_day",
    "previous_period",
    "period_to_date",
]
BEFORE_CLOCK_CHANGES = ["2026-03-04", "2026-03-25", "2026-10-21"]


def random_schedule(chance):
    """The timetable and the same as flags. Arguments that it refuses are drawn again."""
    while True:
        times = [
            {"hour": chance.randint(-47, 47)},
            {"hour": chance.randint(-3, 2), "minute": 30},
            {"cron": chance.choice(["30 2 * * *", "0 */8 * * *"])},
        ]
        arguments = {
            "calendar_id": chance.choice(["NONE", "ALL", "FED", "JP"]),
            "timezone": chance.choice(["UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo"]),
            "data_interval": chance.choice(MODES),
            **chance.choice(times),
        }
        rules = chance.sample(RULES, chance.choice([0, 0, 1, 2]))
        try:
            timetable = CalendarTimetable(**arguments, rules=rules or None)
        except ValueError:
            continue
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in arguments.items()]
        return timetable, shlex.join([*flags, *(f"--rule={text}" for text in rules)])


def times_of(runs):
    return [(datetime.fromisoformat(run["utc"]), datetime.fromisoformat(run["logical_date"])) for run in runs]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_every_way_of_asking_gives_the_schedulers_runs(cli, seed, time_machine):
    time_machine.move_to("2026-03-01")
    chance = random.Random(seed)
    timetable, flags = random_schedule(chance)
    scheduled = [
        (info.run_after, info.data_interval.start)
        for info in catch_up(timetable, chance.choice(BEFORE_CLOCK_CHANGES), count=12)
    ]
    just_before, just_after = scheduled[0][0] - timedelta(seconds=1), scheduled[-1][0]

    coming = cli(f"preview {flags} -n 12 --json --now {just_before.isoformat()}").json["runs"]
    assert times_of(coming) == scheduled
    assert (
        times_of(cli(f"preview {flags} -n 12 --past --json --now {just_after.isoformat()}").json["runs"]) == scheduled
    )

    # The first and the last day may have further runs, outside the twelve.
    first, last = coming[0]["business_date"], coming[-1]["business_date"]
    by_date = cli(f"preview {flags} --from {first} --to {last} --json").json["runs"]
    assert [run for run in times_of(by_date) if just_before < run[0] <= just_after] == scheduled
    day = date.fromisoformat(first) + timedelta(days=1)
    on_that_day = [run for run in coming if run["business_date"] == str(day)]
    assert times_of(cli(f"explain {day} {flags} --json").json["runs"]) == times_of(on_that_day)
