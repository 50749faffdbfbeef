"""The commands. Each is a module with ``add_flags(parser)``, and ``run(args, terminal)`` for the exit status."""

COMMANDS = {
    "calendars": ("[TEXT]", "which calendar ids exist"),
    "preview": ("[FILE]", "the next or past runs, as a table or a month grid"),
    "explain": ("DATE [FILE]", "why a day runs or does not"),
    "status": ("PATTERN | PATH [PATH ...]", "what a feed has and lacks, or how each feed in DAG files is doing"),
    "observe": ("PATTERN | PATH [PATH ...]", "when the data arrives and how much, and so which settings to use"),
    "check": ("PATH [PATH ...]", "what is wrong with the schedules in DAG files"),
    "plan": ("PATH [PATH ...]", "the runs of every DAG in some files, as a table, CSV, iCalendar or JSON"),
    "diff": ("OLD NEW", "what deploying an edit would do, and whether it repeats or loses a run"),
}
"""For each command, its operands and what it shows."""
