"""The completeness gate beside S3KeySensor, and beside itself on ten times the work."""

import os
import time
import tracemalloc
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor

from airflow_business_calendar import Feed, PartitionCompletenessSensor
from tests.benchmarks.listing_server import serving
from tests.benchmarks.measure import Row, best_seconds
from tests.feeds.support import DAY, MUCH_LATER, PATTERN, FakeS3, at, check, key
from tests.feeds.test_manifests import STOCK, delivery
from tests.sensors.driver import MODES, run
from tests.stores.hanging import healthy_gate_beside
from tests.stores.test_cost import shards_in_a_day


def bucket_of(hours, files_an_hour):
    return FakeS3(key(hour, f"part-{n:05}.parquet") for hour in range(hours) for n in range(files_an_hour))


@contextmanager
def connected_to(bucket, **options):
    with serving(bucket, **options) as connection, patch.dict(os.environ, AIRFLOW_CONN_AWS_DEFAULT=connection):
        yield


def our_sensor(**arguments):
    return PartitionCompletenessSensor(task_id="gate", key_pattern=PATTERN, day=DAY, **arguments)


def stock_sensor():
    wildcards = [f"s3://exports/{key(hour, '*')}" for hour in range(24)]
    return S3KeySensor(task_id="gate", bucket_key=wildcards, wildcard_match=True)


def crowded_day():
    def poke(sensor):
        if not sensor.poke({}):
            raise RuntimeError(f"{type(sensor).__name__} did not find the day complete")

    with connected_to(bucket_of(24, 2000), is_fixed=True):
        jobs = (partial(poke, sensor) for sensor in (our_sensor(), stock_sensor()))
        mine, stock = best_seconds(*jobs, rounds=3, clock=time.perf_counter)
    yield Row("check a day of 2,000 files an hour", mine * 1e3, stock * 1e3, "ms", 0.15, "ours reads every key")


def requests_while_waiting():
    """Both look every minute from midnight, and the last hour lands at 03:00. Ours then waits for it to settle."""

    def requests(make_sensor):
        bucket = bucket_of(23, 1)
        with connected_to(bucket):
            result = run(make_sensor, {}, at(24).isoformat(), [(at(27).isoformat(), partial(bucket.put, key(23)))])
        if result.state != "success" or not at(27) <= result.ended <= at(27, 10):
            raise RuntimeError(f"the wait went wrong: {result}")
        return len(bucket.requests)

    stock = requests(stock_sensor)
    mine = max(requests(partial(our_sensor, buffer=timedelta(hours=4), **mode)) for mode in MODES.values())
    yield Row("S3 requests in a 3-hour wait", mine, stock, "", 1 / 10, "the worst of the three modes")


def ten_times_the_keys():
    many, few = (partial(check, bucket_of(24, files)) for files in (5000, 500))
    slow, quick = best_seconds(many, few, rounds=15)
    yield Row("read 120,000 keys, against 12,000", slow * 1e3, quick * 1e3, "ms", 10)
    yield Row("peak memory of the same", _peak_kilobytes(many), _peak_kilobytes(few), "kB", 1.2)


def ten_times_the_shards():
    def on_s3(count):
        feed, bucket = shards_in_a_day(count)
        return partial(feed.check, day=DAY, now=MUCH_LATER, client=bucket)

    def on_disk(folder, count):
        day = Path(folder, str(count), str(DAY))
        day.mkdir(parents=True)
        for shard in range(count):
            (day / f"{shard:05}.csv").write_text("x")
        pattern = f"file://{day.parent}/%Y-%m-%d/{{shard:05}}.csv"
        return partial(
            Feed("orders", pattern, every="day", require={"shard": range(count)}).check, day=DAY, now=MUCH_LATER
        )

    many, few = best_seconds(on_s3(5000), on_s3(500))
    yield Row("check 5,000 shards on S3, against 500", many * 1e3, few * 1e3, "ms", 12)
    with TemporaryDirectory() as folder:
        many, few = best_seconds(on_disk(folder, 5000), on_disk(folder, 500))
    yield Row("the same on a disk", many * 1e3, few * 1e3, "ms", 12)


def ten_times_the_manifest(many=100_000):
    def job(files):
        keys = [f"stock/data/{number:06}.csv.gz" for number in range(files)]
        bucket = delivery([{"key": key, "size": 1} for key in keys], keys)

        def check_it():
            if not STOCK.check(day=DAY, client=bucket, now=MUCH_LATER).complete:
                raise RuntimeError("the delivery was not found complete")

        return check_it

    # Both jobs are equally long: the best of a few short runs would fall in a quiet moment, and a long one's would not.
    check_a_tenth = job(many // 10)
    large, ten_small = best_seconds(job(many), lambda: [check_a_tenth() for _ in range(10)], rounds=3)
    yield Row(f"a manifest of {many:,} files, against a tenth of them", large * 1e3, ten_small / 10 * 1e3, "ms", 12)


def beside_a_store_that_hangs():
    beside, alone = (min(healthy_gate_beside(gates)[1] for _ in range(7)) for gates in (20, 0))
    yield Row("a deferred poll beside 20 gates whose store hangs", beside * 1e3, alone * 1e3, "ms", 2, "against alone")


def _peak_kilobytes(job):
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e3


BENCHMARKS = [
    crowded_day,
    requests_while_waiting,
    ten_times_the_keys,
    ten_times_the_shards,
    ten_times_the_manifest,
    beside_a_store_that_hangs,
]
