"""A store's failure, told without secrets and apart from this package's own bugs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import format_exception

from airflow_business_calendar.safe_text import safe_text

TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})

_LONGEST_REASON = 700


class StoreError(Exception):
    """The store gave no answer, so nothing is known of its files. ``transient`` says that asking again may help."""

    def __init__(self, reason: str, transient: bool = False) -> None:
        reason = safe_text(reason)[:_LONGEST_REASON]
        super().__init__(reason, transient)
        self.reason = reason
        self.transient = transient

    def __str__(self) -> str:
        return self.reason


@contextmanager
def as_store_error(diagnose: Callable[[Exception], StoreError]) -> Iterator[None]:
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
