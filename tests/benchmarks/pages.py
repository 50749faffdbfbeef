"""The two pages, from Airflow's real API server, with a team's DAGs and a quarter's reports."""

import tempfile
import time
from pathlib import Path

from tests.benchmarks.measure import Row, best_seconds
from tests.ui.reports import hourly_report, task
from tests.ui.server import Server

DAGS, DAYS = 300, 90
DAG_CODE = f"""
from airflow.sdk import DAG
from airflow_business_calendar import CalendarTimetable, PartitionCompletenessSensor

for number in range({DAGS}):
    calendar = ["FED", "DE-BY", "GBLO"][number % 3]
    with DAG(f"dag_{{number}}", schedule=CalendarTimetable(calendar, hour=number % 24, minute=number // 24)):
        PartitionCompletenessSensor(task_id="wait", key_pattern="s3://exports/%Y/%m/%d/%H/")
"""


def _reports():
    """Each DAG has a feed of its own, and one day in fifty has a gap, which stays open."""
    for days_ago in range(1, DAYS + 1):
        complete = task("any", "success", hourly_report("NAME", days_ago))
        with_gap = task("any", "failed", hourly_report("NAME", days_ago, missing=[13, 14]))
        for number in range(DAGS):
            left = with_gap if (number + days_ago) % 50 == 0 else complete
            yield left._replace(dag_id=f"dag_{number}", report=left.report.replace("NAME", f"feed_{number}"))


def pages():
    with tempfile.TemporaryDirectory() as home:
        server = Server(Path(home), DAG_CODE)
        server.store(_reports())
        with server.running():
            token = server.token()
            for name, path in (("the Feeds page", "feeds"), ("a DAG's tab", "dags/dag_40")):
                start = time.perf_counter()
                server.page(path, token).raise_for_status()
                first = time.perf_counter() - start
                (seconds,) = best_seconds(lambda path=path: server.page(path, token), clock=time.perf_counter)
                queries = server.queries_for(path, token)
                note = f"against one second; {queries} queries; the server's first answer took {first:.1f} s"
                yield Row(
                    f"{name}, with {DAGS} DAGs and {DAYS} days of reports",
                    seconds,
                    1,
                    "s",
                    reach=1,
                    note=note,
                )


BENCHMARKS = [pages]
