"""Prints a Markdown table. Words on the command line choose benchmarks by name: `make bench ARGS=warm`."""

import logging
import sys
import warnings
from importlib import import_module

import tests.conftest  # noqa: F401  (a scratch Airflow home and dummy credentials)

MODULES = ("timetables", "startup", "gate")


def main(words):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("| work | ours | baseline | ratio | target | |\n|---|--:|--:|--:|---|---|")
    for module in MODULES:
        for benchmark in import_module(f"tests.benchmarks.{module}").BENCHMARKS:
            if words and not any(word in f"{module}.{benchmark.__name__}" for word in words):
                continue
            for row in benchmark():
                verdict = "met" if row.ratio <= row.reach else "**missed**"
                print(
                    f"| {row.work} | {_figure(row.ours)} {row.unit} | {_figure(row.baseline)} {row.unit} "
                    f"| {row.ratio:.2f}x | {row.reach:.2g}x, {verdict} | {row.note} |",
                    flush=True,
                )


def _figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


if __name__ == "__main__":
    main(sys.argv[1:])
