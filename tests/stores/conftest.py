import os
import socket
from contextlib import ExitStack
from functools import cache
from itertools import count

import pytest

from airflow_business_calendar.hooks.store import _shared_store
from tests.stores.stand_ins import STAND_INS
from tests.stores.support import Site

# Read when gcsfs loads. Otherwise it asks Google, over gRPC and whatever the endpoint, what kind a bucket is.
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"

_bucket_numbers = count()


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """Without credentials, Google's and Azure's libraries look for a metadata server. No test may let them."""
    strays = []

    def refusing(original, host_in):
        def guarded(*arguments, **options):
            host = host_in(*arguments, **options)
            if host not in ("127.0.0.1", b"127.0.0.1", None):
                strays.append(host)
                raise OSError(f"a test tried to reach {host!r}")
            return original(*arguments, **options)

        return guarded

    def host_of_address(_socket, address):
        return address[0] if isinstance(address, tuple) else address

    monkeypatch.setattr(socket, "getaddrinfo", refusing(socket.getaddrinfo, lambda host, *_, **__: host))
    monkeypatch.setattr(socket.socket, "connect", refusing(socket.socket.connect, host_of_address))
    # Nor may a test use the developer's own keys, agent, cloud accounts or proxy.
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in list(os.environ):
        if name.upper().startswith(("AZURE_", "GOOGLE_", "SSH_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    _shared_store.cache_clear()
    yield
    assert strays == []


@pytest.fixture(scope="package")
def start_stand_in():
    with ExitStack() as running:
        yield cache(lambda scheme: running.enter_context(STAND_INS[scheme]()))


@pytest.fixture
def new_site(start_stand_in, monkeypatch, request):
    """Gives an empty bucket in a store, with an Airflow connection to it."""

    def new(scheme):
        stand_in, bucket = start_stand_in(scheme), f"exports-{next(_bucket_numbers)}"
        request.addfinalizer(stand_in.restore)
        stand_in.create_bucket(bucket)
        site = Site(scheme, stand_in, bucket, conn_id=stand_in.connection and f"vendor_{scheme}")
        if site.conn_id:
            monkeypatch.setenv(site.variable, stand_in.connection)
        return site

    return new


@pytest.fixture(params=STAND_INS)
def site(request, new_site):
    return new_site(request.param)
