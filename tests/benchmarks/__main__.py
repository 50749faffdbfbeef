"""Prints a Markdown table. Words on the command line choose benchmarks by name: `make bench ARGS=warm`."""

import compileall
import os
import sys
import warnings
from importlib import import_module

import airflow_business_calendar
import tests.conftest  # noqa: F401  (a scratch Airflow home and dummy credentials)

MODULES = ("timetables", "startup", "gate", "alerts", "stores", "tables", "plans", "pages", "monitor", "triggerer")


def main(words):
    # The baselines were compiled when they were installed. A checkout is not, if PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(airflow_business_calendar.__path__[0], quiet=1)
    warnings.simplefilter("ignore")
    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"
    print("| work | ours | baseline | ratio | target | |\n|---|--:|--:|--:|---|---|")
    for module in MODULES:
        for benchmark in import_module(f"tests.benchmarks.{module}").BENCHMARKS:
            if words and not any(word in f"{module}.{benchmark.__name__}" for word in words):
                continue
            for row in benchmark():
                print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
