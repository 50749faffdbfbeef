"""A plan: which runs a DAG has, whatever its timetable, and what ``preview``, ``explain`` and ``plan`` say of it."""
