"""Lists files: S3 with boto3, every other store with fsspec. Each library loads when its store is first listed."""

from airflow_business_calendar.feeds.stores.errors import StoreError
from airflow_business_calendar.feeds.stores.location import Location
from airflow_business_calendar.feeds.stores.opening import check_store, open_store
from airflow_business_calendar.feeds.stores.store import File, Store

__all__ = ["File", "Location", "Store", "StoreError", "check_store", "open_store"]
