"""Runs the example DAGs on a real Airflow and checks what they do. `make demo` calls it."""

from __future__ import annotations

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from queue import SimpleQueue

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from demo import pages
from demo.airflow_stack import AirflowStack
from demo.cluster_stack import ClusterStack
from demo.scenarios import SCENARIOS
from demo.slack_server import Message
from demo.stage import LOGS, Stage, open_stage
from demo.story import Outcome, Story

Events = SimpleQueue[Outcome | Message | None]

console = Console(markup=False, highlight=False, emoji=False)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    parser.add_argument("--keep-ui", action="store_true", help="keep Airflow's UI up afterwards, until Ctrl-C")
    parser.add_argument("--cluster", action="store_true", help="use PostgreSQL, Redis, Celery and two schedulers")
    arguments = parser.parse_args()

    stack = ClusterStack if arguments.cluster else AirflowStack
    started, status = time.monotonic(), 130
    console.print("Starting Airflow, an S3 server and a Slack stand-in on 127.0.0.1. This takes about half a minute.")
    try:
        with open_stage(stack, more_dags=[pages.DAG_FILE] if arguments.keep_ui else []) as stage:
            console.print(f"Airflow is up at {stage.airflow.url}")
            status = _summarise(_play(stage), time.monotonic() - started)
            if arguments.keep_ui:
                for what, url in pages.fill_pages(stage).items():
                    console.print(f"{what}: {url}")
                console.print(f"Have a look at {stage.airflow.url}/dags. Ctrl-C stops it.")
                while True:
                    time.sleep(60)
    except KeyboardInterrupt:
        console.print("Stopped.")
    except (RuntimeError, TimeoutError) as error:
        console.print(f"The demo could not run: {error}", style="red")
        return 2
    return status


def _play(stage: Stage) -> list[Outcome]:
    """Run all scenarios at once, and tell them one after the other."""
    pool, queues = ThreadPoolExecutor(len(SCENARIOS)), [Events() for _ in SCENARIOS]
    for scenario, events in zip(SCENARIOS, queues, strict=True):
        pool.submit(_record, scenario(stage), events)
    outcomes = []
    for number, (scenario, events) in enumerate(zip(SCENARIOS, queues, strict=True), start=1):
        console.print(f"\n{number}. {scenario.__doc__}", style="bold")
        with console.status("Airflow is working"):
            for event in iter(events.get, None):
                _show(event)
                if isinstance(event, Outcome):
                    outcomes.append(event)
    return outcomes


def _record(story: Story, events: Events) -> None:
    try:
        for event in story:
            events.put(deepcopy(event))  # an alert may be edited before its turn to be shown
    except Exception as error:
        events.put(Outcome("The scenario runs to its end", repr(error), "no error"))
    events.put(None)


def _show(event: Outcome | Message) -> None:
    if isinstance(event, Message):
        title = f"Slack {event.channel}" + (", in the alert's thread" if event.thread_ts else "")
        console.print(Panel(Text(event.plain(), overflow="fold"), title=title, title_align="left", expand=False))
    elif event.holds:
        console.print(Text.assemble(("  ok     ", "green"), event.claim))
    else:
        console.print(Text.assemble(("  WRONG  ", "bold red"), event.claim))
        console.print(f"         expected {event.expected}\n         got      {event.actual}")


def _summarise(outcomes: list[Outcome], seconds: float) -> int:
    wrong = sum(not outcome.holds for outcome in outcomes)
    if wrong:
        console.print(f"\n{wrong} of {len(outcomes)} outcomes differ. Airflow's logs go to {LOGS}", style="bold red")
    else:
        console.print(f"\nAll {len(outcomes)} outcomes are as expected, after {seconds:.0f} s.", style="bold green")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
