import pytest

from demo.s3_server import S3Server
from tests.feeds.minio_server import NO_MINIO, MinioServer, has_minio


@pytest.fixture(scope="package")
def moto():
    with S3Server() as server:
        yield server


@pytest.fixture(scope="package")
def minio():
    if not has_minio():
        pytest.skip(NO_MINIO)
    with MinioServer() as server:
        yield server


@pytest.fixture(params=["moto", "minio"])
def s3(request):
    """Each real server in turn, with an empty bucket named "exports"."""
    server = request.getfixturevalue(request.param)
    server.create_bucket("exports")
    return server
