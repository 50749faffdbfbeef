"""What watches gates from outside their DAGs.

``watch`` (feeds), ``notices`` (DAGs, files and calendars) and ``recovery`` decide in plain Python. ``monitor_dag`` and
``recovery_dag`` run them, and ``monitored`` gives the monitor its view of the other DAGs.
"""
