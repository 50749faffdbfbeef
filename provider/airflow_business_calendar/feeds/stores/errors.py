"""A store's failure, told without secrets and apart from this package's own bugs."""

from __future__ import annotations

import errno
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import format_exception

from airflow_business_calendar.safe_text import safe_text

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})

_LONGEST_REASON = 700
# By name, because each comes from a library that may not be installed.
_TRANSIENT_ERRORS = {
    *("ConnectionError", "TimeoutError", "gaierror"),
    *("CredentialRetrievalError", "HTTPClientError", "ResponseParserError"),  # boto3
    *("ChunkedEncodingError", "RetryError", "Timeout", "TransportError"),  # Google
    *("IncompleteReadError", "ServiceRequestError", "ServiceResponseError"),  # Azure
    *("ChannelOpenError", "ConnectionLost", "SFTPConnectionLost", "SFTPNoConnection"),  # asyncssh
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp, under a caller's fsspec file system
}
_TRANSIENT_ERRNOS = {errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.EIO, errno.ENETDOWN, errno.ENETUNREACH, errno.ESTALE}
_SSH_SERVER_IS_BUSY = {7, 11, 12}  # RFC 4253: service not available, by application, too many connections
# The first is how asyncio reports a host with several addresses, none of which answers.
_TRANSIENT_WORDS = re.compile(r"Connect call failed|too many (\w+ )?(connections|logins|sessions|users)", re.IGNORECASE)
_NO_TOKEN_ERRORS = {"ClientAuthenticationError", "OAuthError", "RefreshError"}
_TOKEN_REFUSED = re.compile(r"invalid_(client|grant|request|scope|target)|unauthorized_client|_denied|AADSTS", re.I)
# Ids, times, queries and object addresses would make a repeated failure look like a new one.
_DETAILS_OF_ONE_REQUEST = re.compile(r"(RequestId|Trace ID):.*|\?\w+=[^\s'\"]*[^\s'\":]| at 0x\w+", re.DOTALL)
_UNKNOWN_HOST = (
    "Put the server's key in the connection's host_key, or in ~/.ssh/known_hosts. An unknown server is never trusted "
    "by default, although SFTPHook does so before version 7 of the SSH provider."
)


class StoreError(Exception):
    """The store gave no answer, so nothing is known of its files. ``transient`` says that asking again may help."""

    def __init__(self, reason: str, transient: bool = False) -> None:
        reason = safe_text(reason)[:_LONGEST_REASON]
        super().__init__(reason, transient)
        self.reason = reason
        self.transient = transient

    def __str__(self) -> str:
        return self.reason


def diagnose(error: Exception) -> StoreError:
    """The reason to show for a library's error, and whether asking again may help."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    status = getattr(error, "status_code", getattr(error, "code", None))
    message = " ".join(_DETAILS_OF_ONE_REQUEST.sub("", str(error)).split())
    transient = bool(
        kinds & _TRANSIENT_ERRORS
        or status in TRANSIENT_STATUSES
        or getattr(error, "errno", None) in _TRANSIENT_ERRNOS
        or ("DisconnectError" in kinds and status in _SSH_SERVER_IS_BUSY)
        or _TRANSIENT_WORDS.search(message)
        # The libraries drop the status of a token endpoint's answer, so only an explicit refusal is final.
        or (kinds & _NO_TOKEN_ERRORS and status is None and not _TOKEN_REFUSED.search(message))
    )
    hint = _UNKNOWN_HOST if "HostKeyNotVerifiable" in kinds else ""
    return StoreError(f"{type(error).__name__}: {message.rstrip('.') or 'no answer'}. {hint}".rstrip(), transient)


@contextmanager
def as_store_error(diagnose: Callable[[Exception], StoreError] = diagnose) -> Iterator[None]:
    """Turn a library's failure into a ``StoreError``.

    Put only the library's calls inside, so that a bug of ours stays a plain failure, which ``never_fail`` cannot hide.
    """
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        # The HTTP client quotes a header that it refuses, and so the credentials in it.
        if "Invalid header value" in str(error):
            raise StoreError(
                "the credentials cannot be sent. Look for a line break in the access key or the session token."
            ) from None
        diagnosis = diagnose(error)
        # A traceback would show the text of each cause as well.
        causes = "".join(format_exception(error, limit=0))
        raise diagnosis from (error if safe_text(causes) == causes else None)
