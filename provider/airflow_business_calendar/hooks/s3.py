"""An S3 store for an AWS connection. The Amazon provider and boto3 load with the first one."""

from __future__ import annotations

from collections.abc import Mapping
from threading import Lock
from typing import Any, cast

from airflow_business_calendar.feeds.stores.errors import as_store_error
from airflow_business_calendar.feeds.stores.s3 import S3Store, diagnose, with_timeouts
from airflow_business_calendar.hooks.connections import ConnectionFields

# The provider's modules import each other in circles, which is safe in one thread at a time.
_importing = Lock()


def open_s3(connection: ConnectionFields | None, options: Mapping[str, Any]) -> S3Store:
    """Without a connection, boto3 finds the machine's own credentials."""
    with _importing:
        from airflow.providers.amazon.aws.hooks.s3 import S3Hook
        from airflow.providers.amazon.aws.utils.connection_wrapper import AwsConnectionWrapper
        from botocore.config import Config

    config = options.get("botocore_config")
    with as_store_error(diagnose):
        # Given the id, S3Hook would only warn of a connection that it cannot read, and use the machine's credentials.
        hook = S3Hook(aws_conn_id=None)
        hook.conn_config = AwsConnectionWrapper(
            conn=cast(Any, connection),
            region_name=options.get("region_name"),
            botocore_config=Config(**config) if config else None,
            verify=options.get("verify"),
        )
        # Not hook.get_conn(): for its user agent that loads every provider's metadata, which takes a second.
        client = hook.get_session(hook.region_name).client(
            "s3",
            endpoint_url=hook.conn_config.get_service_endpoint_url("s3"),
            config=with_timeouts(hook.config),
            verify=hook.verify,
        )
    return S3Store(client, requester_pays=options.get("requester_pays", False))
