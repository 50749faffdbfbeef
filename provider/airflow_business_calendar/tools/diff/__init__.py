"""What deploying an edit would do.

``deployment`` steps the schedules as the scheduler does, ``rhythm`` finds the period that a run stands for, ``effects``
works out which runs differ and what harm that does, ``fixes`` looks for a way round the harm, ``branches`` does both
for the work behind a branch, and ``changes`` puts it all into words.
"""

from airflow_business_calendar.tools.diff.changes import Change, Diff, compare

__all__ = ["Change", "Diff", "compare"]
