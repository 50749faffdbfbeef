"""How a row is measured and what it holds."""

import gc
import json
import statistics
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass


@dataclass
class Row:
    work: str
    ours: float
    baseline: float
    unit: str
    reach: float
    """The greatest ratio of ours to the baseline that meets the target."""
    note: str = ""

    def __str__(self):
        verdict = "met" if self.ours <= self.reach * self.baseline else "**missed**"
        if self.baseline:
            ratio = self.ours / self.baseline
            cells = [self._figure(self.baseline), f"{ratio:.2f}x", f"{self.reach:.2g}x, {verdict}"]
        else:
            cells = ["", "", f"0, {verdict}"]
        return "| " + " | ".join([self.work, self._figure(self.ours), *cells, self.note]) + " |"

    def _figure(self, value):
        return (f"{value:,.0f} {self.unit}" if value >= 10 else f"{value:.2g} {self.unit}").strip()


def best_seconds(*jobs, rounds=7, clock=time.process_time):
    """Each job's best time. The jobs take turns, so that a busy spell of the machine falls on all of them."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            gc.collect()
            start = clock()
            job()
            best[index] = min(best[index], clock() - start)
    return best


def in_new_process(code):
    """The JSON on the last line that `code` prints."""
    result = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])


def median_cold_seconds(setup, *jobs, rounds=5):
    """Each job's median time in a new interpreter that has already run `setup`."""
    scripts = [
        f"import time\n{setup}\nstart = time.perf_counter()\n{textwrap.dedent(job)}\nprint(time.perf_counter() - start)"
        for job in jobs
    ]
    samples = [[in_new_process(script) for script in scripts] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*samples, strict=True)]
