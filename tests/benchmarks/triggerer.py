"""1,000 deferred gates on 50 feeds: on a simulated clock, and in a real triggerer."""

import asyncio
import json
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from airflow_business_calendar import Feed
from demo.airflow_stack import AirflowStack
from demo.stage import LOGS
from tests.benchmarks.listing_server import serving
from tests.benchmarks.measure import Row
from tests.feeds.support import FakeS3, at
from tests.stores.many_waits import deferred_trigger, event_of, run_from, served_in_process

FEEDS, GATES_ON_A_FEED = 50, 20
GATES = FEEDS * GATES_ON_A_FEED
ROUNDS = 4
HOUR = timedelta(hours=1)


def feed(number, **options):
    """Each has a bucket of its own, and so threads of its own, which is the harder case for the loop."""
    return Feed(f"feed_{number}", f"s3://exports-{number}/events/%Y-%m-%d/%H/", **options)


def key_of(hour):
    return f"events/{hour:%Y-%m-%d/%H}/part-0"


def requests_of_many_gates():
    """The gates start within a minute and poll each minute. The last hour lands after 59 minutes."""

    async def gate(number, delay):
        await asyncio.sleep(delay)
        return (await event_of(deferred_trigger(feed(number))))["verdict"]

    async def wait(bucket, gates_on_a_feed):
        asyncio.get_running_loop().call_later(59 * 60 - 1, bucket.put, key_of(at(23)))
        return await asyncio.gather(*(gate(number, 3 * n) for number in range(FEEDS) for n in range(gates_on_a_feed)))

    def requests(gates_on_a_feed):
        bucket = FakeS3(key_of(at(hour)) for hour in range(23))
        with served_in_process(bucket):
            if set(run_from(at(24), wait(bucket, gates_on_a_feed))) != {"complete"}:
                raise RuntimeError("a gate did not find its day complete")
        return len(bucket.requests)

    work = f"requests of {GATES:,} deferred gates on {FEEDS} feeds in an hour, against {FEEDS} gates"
    yield Row(work, requests(GATES_ON_A_FEED), requests(1), "", 1.5, "with each gate's first poll, on its worker")


def _bucket_that_lacks_the_last_hour():
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    window = {"day": None, "start": end - 24 * HOUR, "end": end}
    return FakeS3(key_of(end - n * HOUR) for n in range(2, 25)), window


def _waiting_triggers(connection, window):
    """The class path and the arguments of one trigger for each feed."""
    with patch.dict(os.environ, AIRFLOW_CONN_AWS_DEFAULT=connection):
        feeds = (feed(number, buffer=timedelta(days=1)) for number in range(FEEDS))
        return [deferred_trigger(each, poke_interval=10, **window).serialize() for each in feeds]


def real_triggerer():
    bucket, window = _bucket_that_lacks_the_last_hour()
    dag = Path(__file__).with_name("dags") / "many_gates.py"
    with serving(bucket) as connection, TemporaryDirectory() as folder:
        plan = Path(folder, "plan.json")
        triggers = _waiting_triggers(connection, window)
        plan.write_text(json.dumps({"triggers": triggers, "gates_on_a_feed": GATES_ON_A_FEED}))
        settings = {"connections": {"aws_default": connection}, "env": {"MANY_GATES": str(plan)}}
        with AirflowStack([dag], keep_logs_in=LOGS, **settings) as airflow:
            api = airflow.api

            def running():
                time.sleep(1)
                return len(list(airflow.home.glob("logs/dag_id=*/*/*/*.trigger.*")))

            def warnings():
                return airflow.log("triggerer").count("async thread was blocked")

            for number in range(FEEDS):
                api.trigger(f"many_gates_{number}")
            api.wait_for(f"{GATES} triggers to start", lambda: running() >= GATES)
            while_starting, goal = warnings(), len(bucket.requests) + ROUNDS * FEEDS
            api.wait_for(f"{ROUNDS} polls of each feed", lambda: len(bucket.requests) >= goal)
            note = f"{while_starting} while they were being started"
            yield Row("blocked-loop warnings while they wait", warnings() - while_starting, 0, "", 0, note)


BENCHMARKS = [requests_of_many_gates, real_triggerer]
