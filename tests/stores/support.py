from dataclasses import dataclass

from airflow_business_calendar.hooks.store import StoreAccess, StoreHook
from airflow_business_calendar.stores import Location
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
