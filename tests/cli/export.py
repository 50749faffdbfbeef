"""The hourly export that the tests and the manual look at."""

import random
from datetime import UTC, datetime, timedelta

HOUR = timedelta(hours=1)
LAG = timedelta(hours=1, minutes=48)
FIRST_HOUR = datetime(2026, 3, 1, tzinfo=UTC)
NOW = "2026-03-15T09:00Z"
PATTERN = "s3://exports/123456/123456_%Y-%m-%d_%-H#*"


def at(day, hour=0, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


def hours(days=14):
    return [FIRST_HOUR + n * HOUR for n in range(24 * days)]


def key(hour, part=0):
    return f"123456/123456_{hour:%Y-%m-%d}_{hour.hour}#{part}.json.gz"


def steady(days=14, lag=LAG):
    """When each hour lands."""
    return {hour: hour + HOUR + lag for hour in hours(days)}


def eventful():
    """Two weeks with slower afternoons, a gap on the 6th, an outage on the 10th and a rewritten file on the 3rd."""
    chance = random.Random(6)
    landed = {
        hour: time - timedelta(minutes=int(chance.random() * 9) + (0 if 12 <= hour.hour < 18 else 7) - 1)
        for hour, time in steady().items()
    }
    landed |= {hour: at(11, 6, 30) for hour in hours() if at(10, 17) <= hour <= at(11, 3)}
    landed[at(3, 8)] = at(7, 11)
    del landed[at(6, 13)], landed[at(6, 14)]
    return landed


def upload(s3, landed):
    s3.create_bucket("exports")
    for hour, time in landed.items():
        s3.put("exports", key(hour), last_modified=time)
