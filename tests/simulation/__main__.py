"""Runs histories, and prints each seed that fails: `make simulate ARGS=10000`, or ARGS="1 417" for seed 417."""

import gc
import sys
import time

import tests.conftest  # noqa: F401  (a scratch Airflow home)
from tests.simulation.invariants import check_history


def main(number=1000, first_seed=0):
    gc.freeze()  # Airflow's objects live to the end, and searching them for garbage is waste.
    began, failures = time.process_time(), 0
    for seed in range(first_seed, first_seed + number):
        try:
            check_history(seed)
        except Exception as error:
            if number == 1:
                raise
            failures += 1
            print(f"seed {seed} fails: {error!r:.200}", flush=True)
    print(f"{number:,} histories, {failures} failed, in {time.process_time() - began:.0f} s of CPU")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
