"""DAG files and other people's timetables, turned into plain values for the other tools."""
