"""A deferred gate on a healthy store, on one event loop with gates whose store never answers."""

import asyncio
import json
import os
import time
from datetime import timedelta
from unittest.mock import patch

from airflow_business_calendar import Feed
from tests.benchmarks.listing_server import serving
from tests.feeds.support import PATTERN, FakeS3, at, key
from tests.sensors.driver import jumping_clock
from tests.stores.many_waits import deferred_trigger
from tests.stores.proxy import DROP, HANG, Proxy

_PATIENCE_SECONDS = 120
_NEVER_GIVES_UP = {"read_timeout": 10 * _PATIENCE_SECONDS, "retries": {"total_max_attempts": 1}}


def healthy_gate_beside(hanging_gates):
    """The healthy gate's verdict, and the seconds that it took. The others still hang when it has ended."""
    bucket = FakeS3(map(key, range(23)))
    with serving(bucket) as healthy, Proxy(json.loads(healthy)["extra"]["endpoint_url"].split(":")[-1]) as proxy:
        hanging = json.loads(healthy)
        hanging["extra"]["endpoint_url"] = proxy.url
        with patch.dict(os.environ, AIRFLOW_CONN_HEALTHY=healthy, AIRFLOW_CONN_HANGING=json.dumps(hanging)):
            mine, others = _trigger("healthy"), [_trigger("hanging", number) for number in range(hanging_gates)]
            bucket.put(key(23))
            proxy.fail(HANG)
            return asyncio.run(_race(mine, others, proxy))


def _trigger(conn_id, number=0):
    """Each has a feed of its own, so that they do not poll together."""
    options = {"botocore_config": _NEVER_GIVES_UP}
    times = {"buffer": timedelta(hours=1, minutes=number), "settle": timedelta(0)}
    feed = Feed("events", PATTERN, conn_id=conn_id, store_options=options, **times)
    with jumping_clock(at(24).isoformat()):
        return deferred_trigger(feed)


async def _race(mine, others, proxy):
    hung = proxy.connections + min(len(others), 4)
    waits = [asyncio.ensure_future(anext(trigger.run())) for trigger in others]
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while proxy.connections < hung:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.5)  # Rounds that are due at once start in turn, whether or not they hang.
            start = time.perf_counter()
            event = await anext(mine.run())
            seconds = time.perf_counter() - start
        assert not any(wait.done() for wait in waits)
        return event.payload["verdict"], seconds
    finally:
        for wait in waits:
            wait.cancel()
        proxy.fail(DROP)
