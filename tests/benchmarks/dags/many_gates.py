"""A DAG for each feed, whose gates go straight to the triggerer: a worker for each would take a quarter of an hour."""

import json
import os
from pathlib import Path

from airflow.sdk import DAG, BaseOperator
from airflow.triggers.base import StartTriggerArgs


class DeferredGate(BaseOperator):
    start_from_trigger = True

    def __init__(self, *, trigger, **kwargs):
        super().__init__(**kwargs)
        path, arguments = trigger
        self.start_trigger_args = StartTriggerArgs(trigger_cls=path, trigger_kwargs=arguments, next_method="execute")

    def execute(self, context, event=None):
        raise RuntimeError(f"the wait was not meant to end: {event}")


plan = json.loads(Path(os.environ["MANY_GATES"]).read_text())
for number, trigger in enumerate(plan["triggers"]):
    with DAG(f"many_gates_{number}", max_active_tasks=plan["gates_on_a_feed"], is_paused_upon_creation=False):
        for gate in range(plan["gates_on_a_feed"]):
            DeferredGate(task_id=f"gate_{gate}", trigger=trigger)
