"""An S3 store for an AWS connection. The Amazon provider and boto3 load with the first one."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from time import monotonic
from types import SimpleNamespace
from typing import Any, cast

from airflow_business_calendar.hooks.connections import ConnectionFields
from airflow_business_calendar.partitions import Lister
from airflow_business_calendar.stores.errors import as_store_error
from airflow_business_calendar.stores.s3 import S3Store, diagnose, with_timeouts
from airflow_business_calendar.version_compat import AirflowNotFoundException, BaseHook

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


# TRANSITION: all below goes when the sensor has moved to hooks.store.
DEFAULT_CONN_ID = "aws_default"

_making_client = Lock()


@dataclass(frozen=True, kw_only=True)
class S3Access:
    """How to reach S3. The fields are a trigger's stored arguments, so none of them holds a secret."""

    aws_conn_id: str | None
    region_name: str | None
    verify: bool | str | None
    botocore_config: dict[str, Any] | None
    requester_pays: bool

    def fetch_connection(self) -> dict[str, Any] | None:
        """The connection's fields, or None for boto3's own credentials."""
        if self.aws_conn_id:
            with self._requiring_connection():
                connection = BaseHook.get_connection(self.aws_conn_id)
                return _fields(connection, connection.extra_dejson)
        return None

    async def afetch_connection(self) -> dict[str, Any] | None:
        """The same in a trigger, where a blocking lookup, even from a thread, can take the triggerer down."""
        from asgiref.sync import sync_to_async

        return await sync_to_async(self.fetch_connection)()

    def lister(self, connection: dict[str, Any] | None) -> Lister:
        """This blocks, but asks Airflow nothing, so any thread may call it."""
        settings = json.dumps([connection, self.region_name, self.verify, self.botocore_config], sort_keys=True)
        with _making_client:
            return Lister(_shared_client(settings), self.requester_pays)

    @contextmanager
    def _requiring_connection(self) -> Iterator[None]:
        # S3Hook would only warn, and go on with whatever credentials the machine has.
        try:
            yield
        except AirflowNotFoundException:
            if self.aws_conn_id != DEFAULT_CONN_ID:
                raise LookupError(
                    f"there is no Airflow connection {self.aws_conn_id!r}. "
                    "Correct aws_conn_id, or give None to use the machine's own AWS credentials."
                ) from None


def renew_clients() -> None:
    """Have the shared clients made anew, at most once a minute however many waits ask."""
    _forget_clients(monotonic() // 60)


@lru_cache(maxsize=1)
def _forget_clients(_minute: float) -> None:
    _shared_client.cache_clear()


def _fields(connection: Any, extra: dict[str, Any]) -> dict[str, Any]:
    names = ("conn_id", "conn_type", "login", "password", "schema")
    return {name: getattr(connection, name) for name in names} | {"extra_dejson": extra}


@lru_cache(maxsize=32)
def _shared_client(settings: str) -> Any:
    """A client takes megabytes and a tenth of a second to make, so a triggerer's waits share them."""
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.amazon.aws.utils.connection_wrapper import AwsConnectionWrapper
    from botocore.config import Config

    fields, region_name, verify, config = json.loads(settings)
    connection: Any = fields and SimpleNamespace(**fields)
    hook = S3Hook(aws_conn_id=None)
    hook.conn_config = AwsConnectionWrapper(
        conn=connection,
        region_name=region_name,
        botocore_config=config and Config(**config),
        verify=verify,
    )
    # With botocore's minute for each try, an endpoint that hangs would hold a shared thread for five.
    timeouts = Config(connect_timeout=10, read_timeout=30)
    # Not hook.get_conn(): for its user agent that loads every provider's metadata, which takes a second.
    return hook.get_session(hook.region_name).client(
        "s3",
        endpoint_url=hook.conn_config.get_service_endpoint_url("s3"),
        config=timeouts.merge(hook.config),
        verify=hook.verify,
    )
