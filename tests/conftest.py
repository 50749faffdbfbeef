"""Keeps every test away from the developer's own Airflow home and AWS account, seeds the property tests, and has
the fixtures that several folders share.
"""

import atexit
import functools
import gc
import os
import shutil
import sys
import tempfile

import botocore.session
import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.adapters", "tests.cpu_time"]

_home = tempfile.mkdtemp(prefix="business-calendar-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)

for _name in [name for name in os.environ if name.startswith(("AIRFLOW", "AWS_"))]:
    del os.environ[_name]
os.environ.update(
    AIRFLOW_HOME=_home,
    AIRFLOW__CORE__LOAD_EXAMPLES="False",
    AIRFLOW__BUSINESS_CALENDAR__CACHE_FOLDER="off",  # no test depends on what another left there
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    # A client that lost its endpoint must fail on loopback rather than reach AWS.
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    DO_NOT_TRACK="1",  # dag-factory would report each DAG run to its makers
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Each new boto3 session would read and parse S3's API model again, which is a third of the gates' tests.
botocore.session.create_loader = functools.cache(botocore.session.create_loader)

# Importing Airflow, pandas and moto makes many objects that live to the end. Searching them for garbage is waste.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def _postgres_server():
    from demo.postgres_server import postgres_programs, postgres_server

    try:
        postgres_programs()
    except FileNotFoundError as missing:
        (pytest.fail if os.environ.get("REQUIRE_STAND_INS") else pytest.skip)(str(missing))
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server):
    """An empty database on a real PostgreSQL: a ``demo.postgres_server.Database``."""
    return _postgres_server.another()


@pytest.fixture(autouse=True)
def no_store_from_an_earlier_test():
    """Gates share their stores within a process, and an earlier test's would still point at that test's server."""
    if hooks := sys.modules.get("airflow_business_calendar.hooks.store"):
        hooks._shared_store.cache_clear()


@pytest.fixture(autouse=True)
def no_secret_from_an_earlier_test():
    """Airflow would go on hiding a dummy password, such as "second", in the errors of every later test."""
    if names := sys.modules.get("airflow_business_calendar.airflow_internals.names"):
        sys.modules[names.redact.__module__].reset_secrets_masker()
