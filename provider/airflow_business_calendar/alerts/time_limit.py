"""A time limit for code that has none, such as a notifier whose server never answers."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from threading import Thread
from time import monotonic
from typing import TypeVar

T = TypeVar("T")


class TimeLimitError(Exception):
    """The call has not returned. It goes on in the background until the process ends."""


def call_within(seconds: float, call: Callable[[], T], each_second: Callable[[], None]) -> T:
    """What ``call`` returns or raises, unless that takes too long."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    # Not an executor, whose threads hold up the end of the process. Not an alarm, which execution_timeout uses.
    Thread(target=copy_context().run, args=[run], daemon=True).start()
    give_up_at = monotonic() + seconds
    while not wait([outcome], timeout=min(1, give_up_at - monotonic())).done:
        if monotonic() >= give_up_at:
            raise TimeLimitError
        each_second()
    return outcome.result()
