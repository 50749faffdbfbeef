"""Lists and reads files on S3, GCS, Azure, SFTP and disks. Each library loads when its store is first used."""

from airflow_business_calendar.feeds.stores.errors import StoreError
from airflow_business_calendar.feeds.stores.opening import check_store, open_store
from airflow_business_calendar.feeds.stores.store import File, Location, Store

__all__ = ["File", "Location", "Store", "StoreError", "check_store", "open_store"]
