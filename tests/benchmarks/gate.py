"""The completeness gate beside S3KeySensor, and beside itself on ten times the work."""

import os
import time
import tracemalloc
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from unittest.mock import patch

from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor

from airflow_business_calendar import PartitionCompletenessSensor
from tests.benchmarks.listing_server import serving
from tests.benchmarks.measure import Row, best_seconds
from tests.partitions.support import DAY, MIDNIGHT, PATTERN, FakeS3, at, check, key
from tests.sensors.driver import MODES, run


def bucket_of(hours, files_an_hour):
    return FakeS3(key(hour, f"part-{n:05}.parquet") for hour in range(hours) for n in range(files_an_hour))


@contextmanager
def connected_to(bucket):
    with serving(bucket) as connection, patch.dict(os.environ, AIRFLOW_CONN_AWS_DEFAULT=connection):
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

    with connected_to(bucket_of(24, 2000)):
        jobs = (partial(poke, sensor) for sensor in (our_sensor(), stock_sensor()))
        mine, stock = best_seconds(*jobs, rounds=3, clock=time.perf_counter)
    yield Row("check a day of 2,000 files an hour", mine * 1e3, stock * 1e3, "ms", 1 / 5)


def requests_while_waiting():
    """Both look every minute from midnight, and the last hour lands at 03:00. Ours is told no arrival delay."""

    def requests(make_sensor):
        bucket = bucket_of(23, 1)
        with connected_to(bucket):
            result = run(make_sensor, {}, at(24).isoformat(), [(at(27).isoformat(), partial(bucket.put, key(23)))])
        if (result.state, result.ended) != ("success", at(27)):
            raise RuntimeError(f"the wait went wrong: {result}")
        return len(bucket.requests)

    stock = requests(stock_sensor)
    mine = max(requests(partial(our_sensor, buffer=timedelta(hours=4), **mode)) for mode in MODES.values())
    yield Row("S3 requests in a 3-hour wait", mine, stock, "", 1 / 10, "the worst of the three modes")


def ten_times_the_window():
    def job(days):
        return partial(check, bucket_of(24 * days, 1), start=MIDNIGHT, end=at(24 * days))

    long, short = best_seconds(job(360), job(36), rounds=15)
    yield Row("check 360 days, against 36", long * 1e3, short * 1e3, "ms", 10)


def ten_times_the_keys():
    """With `settle`, every key has to be read."""
    many, few = (partial(check, bucket_of(24, files), settle=timedelta(minutes=5)) for files in (5000, 500))
    slow, quick = best_seconds(many, few, rounds=15)
    yield Row("read 120,000 keys, against 12,000", slow * 1e3, quick * 1e3, "ms", 10)
    yield Row("peak memory of the same", _peak_kilobytes(many), _peak_kilobytes(few), "kB", 1.2)


def _peak_kilobytes(job):
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e3


BENCHMARKS = [crowded_day, requests_while_waiting, ten_times_the_window, ten_times_the_keys]
