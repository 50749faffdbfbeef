"""A second S3, which unlike moto checks signatures: MinIO on a free loopback port, with dummy credentials."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from demo.processes import Processes, free_port
from demo.s3_server import REGION

ACCESS_KEY, SECRET_KEY = "dummy", "dummy-secret"  # MinIO wants a secret of 8 characters or more
NO_MINIO = "`minio` is not on the PATH; conda-forge's minio-server package has it"

_START_SECONDS = 60


def has_minio():
    return shutil.which("minio") is not None


class MinioServer:
    """Serves S3 inside a ``with`` block, from a temporary folder. It is used like ``S3Server``."""

    def __enter__(self):
        if "YEAR_AHEAD_SINCE" in os.environ:
            pytest.skip("MinIO's clock cannot be moved, and it refuses requests that are signed a year ahead")
        if not has_minio():
            raise RuntimeError(NO_MINIO)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="minio-")))
            address = f"127.0.0.1:{free_port()}"
            self.endpoint_url = f"http://{address}"
            processes = Processes(folder)
            stack.callback(processes.stop)
            processes.start(
                "minio",
                [shutil.which("minio"), "server", folder / "data", "--address", address],
                env={
                    "HOME": str(folder),
                    "MINIO_ROOT_USER": ACCESS_KEY,
                    "MINIO_ROOT_PASSWORD": SECRET_KEY,
                    "MINIO_UPDATE": "off",
                    "MINIO_BROWSER": "off",
                    "MINIO_CALLHOME_ENABLE": "off",
                },
            )
            self._wait_until_ready(processes)
            self.client = self._connect()
            stack.callback(self.client.close)
            self.client.meta.events.register("before-parameter-build.s3.PutObject", _move_time_to_context)
            self.client.meta.events.register("before-call.s3.PutObject", _move_time_to_header)
            self.client.meta.events.register("before-send.s3.PutObject", _drop_expect_header)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exc_info):
        self._cleanup.close()

    def create_bucket(self, name):
        """Make an empty bucket, or empty the one that has this name."""
        try:
            self.client.create_bucket(Bucket=name)
        except self.client.exceptions.BucketAlreadyOwnedByYou:
            for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=name):
                if keys := [{"Key": found["Key"]} for found in page.get("Contents", [])]:
                    self.client.delete_objects(Bucket=name, Delete={"Objects": keys})

    def put(self, bucket, key, body=b"x", last_modified=None):
        """Store an object as if it had been written at ``last_modified``."""
        self.client.put_object(Bucket=bucket, Key=key, Body=body, LastModified=last_modified)

    def _connect(self, config=None):
        session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name=REGION)
        return session.client("s3", endpoint_url=self.endpoint_url, config=config)

    def _wait_until_ready(self, processes):
        client = self._connect(Config(retries={"total_max_attempts": 1}))
        give_up_at = time.monotonic() + _START_SECONDS
        while time.monotonic() < give_up_at:
            processes.check()
            try:
                client.list_buckets()
            except (BotoCoreError, ClientError):
                time.sleep(0.1)
            else:
                return client.close()
        raise RuntimeError(f"MinIO did not start within {_START_SECONDS} s. Its log:\n{processes.log('minio')}")


def _move_time_to_context(params, context, **_):
    context["last_modified"] = params.pop("LastModified", None)


def _move_time_to_header(params, context, **_):
    # S3's API cannot set the time. This header is how MinIO's own copies keep it.
    if time := context["last_modified"]:
        params["headers"]["X-Minio-Source-Mtime"] = f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def _drop_expect_header(request, **_):
    # Older botocore sends "Expect: 100-continue" with an empty file too, and the next upload then hangs for 30 seconds.
    request.headers.pop("Expect", None)
