from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import pytest

from airflow_business_calendar import Feed, PartitionCompletenessSensor
from airflow_business_calendar.feeds.stores import Location, StoreError
from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from tests.sensors.driver import run
from tests.sensors.gate import night
from tests.stores.stand_ins import StandIn


@dataclass
class Site:
    """One bucket of a stand-in. Keys here are relative to it, whatever the store."""

    scheme: str
    stand_in: StandIn
    bucket: str
    conn_id: str | None

    @property
    def url(self):
        return self.stand_in.url(self.bucket)

    @property
    def root(self):
        return Location.parse(f"{self.url}/")

    @property
    def variable(self):
        return f"AIRFLOW_CONN_{self.conn_id.upper()}"

    def put(self, *keys, body=b"x"):
        for key in keys:
            self.stand_in.put(self.bucket, key, body)

    def hook(self, **options):
        return StoreHook(StoreAccess(self.scheme, self.conn_id, options))

    def files(self, *prefixes, store=None):
        """The files under `prefixes`, in key order, as often as the store gave each."""
        top = self.root.path
        found = (store or self.hook()).files(self.root, [top + prefix for prefix in prefixes])
        files = [file._replace(key=file.key.removeprefix(top)) for file in found]
        return sorted(file for file in files if file.key.startswith(prefixes))

    def keys(self, *prefixes, store=None):
        return [file.key for file in self.files(*prefixes, store=store)]

    def deliver(self, *hours):
        self.put(*(f"dt=2026-03-01/h {hour:02}#é/part+0.gz" for hour in hours))

    def run_gate(self, mode, start, events=(), *, store_options=None, **arguments):
        """One try of a gate on the first four hours of 1 March 2026. Its deadline is 03:00 on the 2nd."""
        feed = Feed(
            "orders",
            f"{self.url}/dt=%Y-%m-%d/h %H#é/",
            buffer=timedelta(hours=23),
            settle=timedelta(0),
            conn_id=self.conn_id,
            store_options=store_options,
        )
        window = {"start": "2026-03-01T00:00Z", "end": "2026-03-01T04:00Z"}
        sensor = partial(
            PartitionCompletenessSensor, task_id="gate", feed=feed, poke_interval=600, **window, **mode, **arguments
        )
        return run(sensor, {}, night(start), [(night(time), action) for time, action in events])


def failure(site):
    with pytest.raises(StoreError) as caught:
        site.keys("day/")
    return caught.value
