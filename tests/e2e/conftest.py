"""One real Airflow for this whole folder.

A test here spends its time waiting for Airflow, so all of them start at once, each in a thread, and pytest then
collects their results in turn. So a test takes only ``stage`` and its parameters, and uses DAGs, buckets and Slack
channels of its own. Airflow's logs are kept in build/airflow-logs.
"""

import json
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from demo.stage import open_stage

RESULT = pytest.StashKey[Future]()

EXAMPLE_DATES = {
    "month_end_close": ("2026-07-01T12:00+09:00", "2026-08-15T00:00+09:00"),
    "after_market_close": ("2025-07-03T00:00Z", "2025-07-06T00:00Z"),
    "tokyo_positions": ("2026-09-18T00:00+09:00", "2026-09-24T23:59+09:00"),
    "new_york_risk": ("2026-09-23T00:00-04:00", "2026-09-24T23:59-04:00"),
}


@pytest.fixture(scope="package")
def stage(request):
    tests = [item for item in request.session.items if item.get_closest_marker("e2e") and "stage" in item.fixturenames]
    with ThreadPoolExecutor(len(tests)) as pool, _denying_s3() as denying_connection:
        env = {
            "AIRFLOW_CONN_DENIED": denying_connection,
            "AIRFLOW__CORE__PARALLELISM": "5",  # two sensors in poke mode each hold a slot while they wait
        }
        dags = Path(__file__).with_name("dags").glob("*.py")
        with open_stage(more_dags=dags, more_dates=EXAMPLE_DATES, more_env=env) as stage:
            for test in tests:
                parameters = test.callspec.params if hasattr(test, "callspec") else {}
                test.stash[RESULT] = pool.submit(test.obj, stage=stage, **parameters)
            yield stage


def pytest_pyfunc_call(pyfuncitem):
    if RESULT in pyfuncitem.stash:
        pyfuncitem.stash[RESULT].result()
        return True
    return None


class _AccessDenied(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(403)
        self.end_headers()
        self.wfile.write(b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")

    def log_message(self, *arguments):
        pass


@contextmanager
def _denying_s3():
    """A connection to an S3 that denies every listing, which moto never does."""
    with HTTPServer(("127.0.0.1", 0), _AccessDenied) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        extra = {"region_name": "us-east-1", "endpoint_url": f"http://127.0.0.1:{server.server_port}"}
        yield json.dumps({"conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra})
        server.shutdown()
