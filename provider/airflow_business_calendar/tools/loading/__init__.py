"""DAG files and other people's timetables, turned into plain values for ``analysis``."""
