"""Records the CPU time of each test, which unlike ``--durations`` means the same on a busy machine.

``python -m tests.cpu_time`` lists the costliest files and tests, each as of its latest run.
"""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

KEY = "cpu_seconds"
SHOWN = 30

_seconds = Counter()
_counted = 0.0


def _seconds_since_last_asked():
    """Of this process, and of the children that it has waited for."""
    global _counted
    before, _counted = _counted, sum(os.times()[:4])
    return _counted - before


def pytest_runtest_logstart():
    _seconds_since_last_asked()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.cpu_seconds = _seconds_since_last_asked()  # on the report, so that it travels from a worker
    return report


def pytest_runtest_logreport(report):
    _seconds[report.nodeid.partition("[")[0]] += getattr(report, "cpu_seconds", 0)


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "cache") and not hasattr(config, "workerinput"):
        config.cache.set(KEY, config.cache.get(KEY, {}) | _seconds)


def main():
    tests, files = Counter(json.loads(Path(".pytest_cache/v", KEY).read_text())), Counter()
    for test, seconds in tests.items():
        files[test.partition("::")[0]] += seconds
    for name, seconds in [("all", tests.total()), *files.most_common(SHOWN), *tests.most_common(SHOWN)]:
        print(f"{seconds:7.1f} s  {name}")


if __name__ == "__main__":
    main()
