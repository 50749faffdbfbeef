"""Starts servers and makes sure that none outlives the program that started it."""

from __future__ import annotations

import fcntl
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# .ci/year-ahead moves the clock with these, and a server must keep the same time as its clients.
_CLOCK_VARIABLES = ("LD_PRELOAD", "YEAR_AHEAD_SINCE")


class Processes:
    """Named processes, each in a session of its own and with its output in ``<folder>/<name>.log``."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._starting = threading.Lock()

    def start(self, name: str, command: Sequence[str | Path], **options: Any) -> None:
        """Start a server. ``options`` go to :class:`subprocess.Popen`."""
        if "env" in options:
            options["env"] = {key: os.environ[key] for key in _CLOCK_VARIABLES if key in os.environ} | options["env"]
        with self._starting, self._log_path(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )

    def run(self, name: str, command: Sequence[str | Path], **options: Any) -> str:
        """Run a command to its end and return its output."""
        self.start(name, command, **options)
        if self._running[name].wait():
            raise RuntimeError(self._obituary(name, self._running.pop(name)))
        del self._running[name]
        return self.log(name)

    def log(self, name: str) -> str:
        return self._log_path(name).read_text(errors="replace")

    def check(self) -> None:
        """Raise if a server has failed, so that nobody waits for it in vain."""
        for name, process in list(self._running.items()):
            if process.poll():
                raise RuntimeError(self._obituary(name, process))

    def kill(self, name: str) -> None:
        """End a server and its children at once, as a lost machine would."""
        _end([self._running.pop(name)], signal.SIGKILL)

    @contextmanager
    def suspended(self, *, but: str) -> Iterator[None]:
        """Hold every server still, except one, and start none meanwhile."""
        with self._starting:
            others = [process for name, process in list(self._running.items()) if name != but]
            for process in others:
                process.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                for process in others:
                    process.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        """End everything. A second Ctrl-C cannot cut this short."""
        with _handling_stop_signals(signal.SIG_IGN):
            _end(list(self._running.values()), signal.SIGINT)
            self._running.clear()

    def _log_path(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def _obituary(self, name: str, process: subprocess.Popen[bytes]) -> str:
        return f"{name} exited with status {process.returncode}. Its log ends:\n{self.log(name)[-4000:]}"


def _end(leaders: list[subprocess.Popen[bytes]], first_signal: signal.Signals) -> None:
    # Tasks move to process groups of their own, so signalling the leaders' groups would miss them.
    family = _with_descendants([psutil.Process(leader.pid) for leader in leaders if leader.poll() is None])
    for leader in leaders:
        leader.send_signal(first_signal)
    if first_signal != signal.SIGKILL:
        psutil.wait_procs(family, timeout=3)
    for process in _with_descendants(family):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for leader in leaders:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()


def _with_descendants(processes: list[psutil.Process]) -> list[psutil.Process]:
    family = set(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    return list(family)


@contextmanager
def _handling_stop_signals(handler: Callable[..., Any] | int) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, old_handler in previous.items():
            signal.signal(number, old_handler)


@contextmanager
def interrupt_on_stop_signals() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal like Ctrl-C, so that ``with`` blocks get to clean up."""
    with _handling_stop_signals(signal.default_int_handler):
        yield


@contextmanager
def machine_lock() -> Iterator[None]:
    """Wait until no other stack runs here: two of them starve each other on a small machine."""
    # A folder, because Linux lets nobody, not even root, open another user's file in /tmp with O_CREAT.
    path = Path(tempfile.gettempdir(), "business-calendar-airflow.lock")
    path.mkdir(exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Another demo or test is running Airflow; waiting for it to release {path}", file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
