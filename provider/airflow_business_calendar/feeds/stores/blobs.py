"""Google Cloud Storage and Azure Blob Storage, through the clients that Airflow's own hooks use."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from airflow_business_calendar.feeds.stores.errors import StoreError, as_store_error
from airflow_business_calendar.feeds.stores.store import File, Location, outermost

GCS_OPTIONS = ("project", "token", "requester_pays", "endpoint_url", "requests_timeout", "timeout")
AZURE_TIMEOUTS = ("timeout", "connection_timeout", "read_timeout")
AZURE_OPTIONS = ("account_name", "account_host", "anon", "client_id", "tenant_id", "location_mode", *AZURE_TIMEOUTS)

# The libraries' own retries would hold a poll for minutes, when the next poll asks again anyway.
AZURE_LIMITS = {
    "connection_timeout": 10,
    "read_timeout": 30,
    "retry_total": 2,
    "initial_backoff": 0,
    "increment_base": 1,
}
_GCS_RETRY_SECONDS = 10

_PAGE = 1000
_DENSE = 4  # one listing stands in for this many prefixes that differ only in their last digit
_LAST_DIGIT = re.compile(r"[0-9][^0-9]*\Z")


class _BlobStore(ABC):
    """A store in which one listing finds, page by page, every key that starts with some text."""

    _not_found: type[Exception]
    """The library's error for a bucket or a blob that is not there."""

    def files(self, root: Location, prefixes: Collection[str], limit: int | None = None) -> Iterator[File]:
        with as_store_error():
            try:
                yield from islice((file for it in _fewer_listings(prefixes) for file in self._list(root, it)), limit)
            except self._not_found:
                reason = f"there is no bucket or container {root.bucket!r}. Check its name and the connection."
                raise StoreError(reason) from None

    def read(self, location: Location) -> bytes | None:
        with as_store_error(), suppress(self._not_found):
            return self._download(location)
        return None

    @abstractmethod
    def _download(self, location: Location) -> bytes: ...

    @abstractmethod
    def _list(self, root: Location, prefix: str) -> Iterator[File]: ...


def _fewer_listings(prefixes: Collection[str]) -> list[str]:
    """Prefixes that cover ``prefixes``, and are wider only where most keys are wanted.

    The hours 10 to 19 become one listing, and so do the shards 000 to 999. Two days remain two, not their month.
    """
    listings, widest = set(prefixes), set(prefixes)
    while widest:
        siblings = Counter(_LAST_DIGIT.sub("", prefix) for prefix in widest)
        widest = {parent for parent, count in siblings.items() if parent and count >= _DENSE}
        listings |= widest
    return outermost(listings)


class GcsStore(_BlobStore):
    """Without ``credentials`` or the option ``token``, Google's library finds the machine's own."""

    def __init__(self, options: Mapping[str, Any], credentials: Any = None) -> None:
        from google.api_core.exceptions import NotFound
        from google.auth import default, load_credentials_from_file
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client
        from google.cloud.storage.retry import DEFAULT_RETRY

        self._not_found = NotFound
        token, project = options.get("token") or "", options.get("project")
        if token == "anon":
            credentials = AnonymousCredentials()  # type: ignore[no-untyped-call]
        elif token or credentials is None:
            credentials, own_project = load_credentials_from_file(token) if token.endswith(".json") else default()  # type: ignore[no-untyped-call]
            project = project or own_project
        self._client = Client(project, credentials, client_options={"api_endpoint": options.get("endpoint_url")})
        payer = options.get("requester_pays") or None
        self._paying_project = project if payer is True else payer
        retry = DEFAULT_RETRY.with_timeout(options.get("timeout") or _GCS_RETRY_SECONDS)
        self._limits = {"timeout": options.get("requests_timeout") or 30, "retry": retry}

    def _download(self, location: Location) -> bytes:
        return bytes(self._bucket(location).blob(location.path).download_as_bytes(raw_download=True, **self._limits))

    def _list(self, root: Location, prefix: str) -> Iterator[File]:
        fields = "items(name,size,timeCreated),nextPageToken"
        blobs = self._bucket(root).list_blobs(prefix=prefix, page_size=_PAGE, fields=fields, **self._limits)
        # A Blob refers to itself, so those of many pages would wait for the garbage collector.
        blobs.item_to_value = lambda _blobs, fields: fields
        for blob in blobs:
            # Each write creates the object anew, whereas "updated" also moves with its metadata or storage class.
            yield File(blob["name"], int(blob["size"]), datetime.fromisoformat(blob["timeCreated"]).astimezone(UTC))

    def _bucket(self, location: Location) -> Any:
        return self._client.bucket(location.bucket, user_project=self._paying_project)


class AzureStore(_BlobStore):
    """``client`` is a ``BlobServiceClient``. Only the container is asked, so a container's own SAS is enough."""

    def __init__(self, client: Any, options: Mapping[str, Any]) -> None:
        from azure.core.exceptions import ResourceNotFoundError

        self._client, self._not_found = client, ResourceNotFoundError
        self._limits = {name: options[name] for name in (*AZURE_TIMEOUTS, "location_mode") if name in options}

    def _download(self, location: Location) -> bytes:
        return bytes(self._container(location).download_blob(location.path, **self._limits).readall())

    def _list(self, root: Location, prefix: str) -> Iterator[File]:
        # Not list_blobs, whose objects take a minute to make for 200,000 files. The same XML comes with the names.
        responses: list[Any] = []
        request = {"name_starts_with": prefix, "include": ["metadata"], "results_per_page": _PAGE, **self._limits}
        for _ in self._container(root).list_blob_names(raw_response_hook=responses.append, **request).by_page():
            yield from _azure_files(responses[-1].http_response.text())
            responses.clear()

    def _container(self, location: Location) -> Any:
        wanted, connected = location.account, self._client.account_name
        if wanted and connected and wanted != connected:
            raise StoreError(
                f"the URL names the storage account {wanted!r}, but the connection is to {connected!r}. "
                "Correct one of them."
            )
        return self._client.get_container_client(location.bucket.partition("@")[0])


def _azure_files(listing: str) -> Iterator[File]:
    parse_time = cache(parsedate_to_datetime)  # Many files are written in one second.
    blobs = ElementTree.fromstring(listing).find("Blobs")
    if blobs is None:
        raise StoreError("the endpoint answered, but not with a listing of blobs. Check the endpoint and any proxy.")
    for blob in blobs:
        parts = {part.tag: part for part in blob}
        # ADLS and Hadoop keep a folder as an empty blob with this mark.
        if not any(each.tag.lower() == "hdi_isfolder" for each in parts.get("Metadata", ())):
            name, found = parts["Name"].text or "", parts["Properties"].findtext
            key = unquote(name) if parts["Name"].get("Encoded") == "true" else name
            size, modified = int(found("Content-Length", "")), parse_time(found("Last-Modified", ""))
            yield File(key, size, modified, is_archived=found("AccessTier") == "Archive")


def machine_azure_client(location: Location, options: Mapping[str, Any]) -> Any:
    """A client with the credentials in the ``AZURE_STORAGE_...`` variables, or else with the machine's identity."""
    from azure.identity import ClientSecretCredential, DefaultAzureCredential
    from azure.storage.blob import BlobServiceClient

    def setting(name: str) -> Any:
        return options.get(name, os.environ.get(f"AZURE_STORAGE_{name.upper()}"))

    limits: dict[str, Any] = AZURE_LIMITS
    if setting("connection_string"):
        return BlobServiceClient.from_connection_string(setting("connection_string"), **limits)
    account = location.account or setting("account_name")
    if not account:
        raise StoreError(
            "nothing names the storage account. Give conn_id=, or write abfs://container@account.dfs.core.windows.net/."
        )
    credential = setting("account_key") or setting("sas_token")
    if not credential and setting("client_id"):
        credential = ClientSecretCredential(setting("tenant_id"), setting("client_id"), setting("client_secret"))
    elif not credential and str(setting("anon")).lower() not in ("true", "1"):
        credential = DefaultAzureCredential()
    return BlobServiceClient(options.get("account_host", f"{account}.blob.core.windows.net"), credential, **limits)
