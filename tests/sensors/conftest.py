import pytest

from demo.s3_server import S3Server
from tests.sensors.driver import MODES
from tests.sensors.flaky_s3 import FlakyS3
from tests.sensors.gate import BUCKET, Gate


@pytest.fixture(params=MODES)
def mode(request):
    """The arguments for each way to wait."""
    return MODES[request.param]


@pytest.fixture(scope="module")
def servers():
    with S3Server() as s3, FlakyS3(s3.endpoint_url) as proxy:
        yield s3, proxy


@pytest.fixture
def gate(servers, monkeypatch):
    s3, proxy = servers
    s3.create_bucket(BUCKET)
    proxy.reset()
    monkeypatch.setenv("AIRFLOW_CONN_AWS_DEFAULT", proxy.connection)
    return Gate(s3, proxy)
