"""A local S3 for the demo and the tests: moto's server on a free loopback port, with dummy credentials."""

from __future__ import annotations

import json
import logging
from datetime import UTC, datetime
from typing import Any, Self

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer

REGION = "us-east-1"


class S3Server:
    """Serves S3 inside a ``with`` block. All the servers of one process share their buckets, as moto's do."""

    def __enter__(self) -> Self:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
        self._server.start()
        self.endpoint_url = f"http://127.0.0.1:{self._server.get_host_and_port()[1]}"
        self.client: Any = boto3.Session("dummy", "dummy", region_name=REGION).client(
            "s3", endpoint_url=self.endpoint_url
        )
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.client.close()
        self._server.stop()

    @property
    def connection(self) -> str:
        """An Airflow connection to this server, as the JSON text of an ``AIRFLOW_CONN_...`` variable."""
        extra = {"region_name": REGION, "endpoint_url": self.endpoint_url}
        return json.dumps({"conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra})

    def create_bucket(self, name: str) -> None:
        """Make an empty bucket, or empty the one that has this name."""
        bucket = self._backend.buckets.get(name) or self._backend.create_bucket(name, REGION)
        bucket.keys.clear()

    def put(self, bucket: str, key: str, body: bytes = b"x", last_modified: datetime | None = None) -> None:
        """Store an object as if it had been written at ``last_modified``, which S3's own API cannot do."""
        stored = self._backend.put_object(bucket, key, body)
        if last_modified is not None:
            stored.last_modified = last_modified.astimezone(UTC).replace(tzinfo=None)
