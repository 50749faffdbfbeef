"""A gate on 1 March 2026, with a real S3 behind a proxy that can fail. Its deadline is 03:00 on the 2nd."""

from datetime import UTC, datetime, timedelta
from functools import partial

from airflow_business_calendar import PartitionCompletenessSensor
from airflow_business_calendar.notifications.base import GateNotifier
from tests.contexts import context_of
from tests.sensors.driver import run

BUCKET = "gate"
SOURCE = {
    "key_pattern": f"s3://{BUCKET}/%Y-%m-%d_%-H#*",
    "arrival_delay": timedelta(hours=1, minutes=48),
    "buffer": timedelta(hours=1, minutes=12),
    "settle": timedelta(0),  # so that a file counts at the poll that finds it. test_whole_data.py has the default
}


def night(time):
    return f"2026-03-02T{time}:00+00:00"


def hours(*numbers):
    return [f"2026-03-01T{number:02}:00:00+00:00" for number in numbers]


class Recorder(GateNotifier):
    """A notifier that keeps what it is told: the time, and the missing hours or the reason."""

    def __init__(self):
        super().__init__(remind_every=None, after=None)
        self.told = []

    def tell(self, context, seen, lookups=None):
        if seen.report or seen.finding.run.error:
            found = [hour.hour for hour in seen.report.missing] if seen.report else seen.finding.run.error
            self.told.append((f"{datetime.now(UTC):%H:%M}", found))


class Gate:
    def __init__(self, s3, proxy):
        self.s3, self.proxy, self.notifier = s3, proxy, Recorder()

    def deliver(self, *numbers, day="2026-03-01"):
        for number in numbers:
            self.s3.put(BUCKET, f"{day}_{number}#0.gz", last_modified=datetime.now(UTC))

    def deliver_all_but(self, *numbers):
        self.deliver(*set(range(24)) - set(numbers))

    def arrival(self, time, *numbers):
        return night(time), partial(self.deliver, *numbers)

    def outage(self, fault, start, end=None):
        ends = [(night(end), partial(self.proxy.fail, None))] if end else []
        return [(night(start), partial(self.proxy.fail, fault)), *ends]

    def sensor(self, **arguments):
        return PartitionCompletenessSensor(
            **{"task_id": "gate", **SOURCE, "notifier": self.notifier, "poke_interval": 300, **arguments}
        )

    def run(self, mode, start, events=(), /, context=None, **arguments):
        context = context or context_of("0 1 * * *", night("01:00"))
        return run(partial(self.sensor, **mode, **arguments), context, night(start), events)
