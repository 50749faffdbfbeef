"""What is refused when the DAG is parsed, and what is left to templates."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from airflow.sdk import DAG, task
from botocore.config import Config

from airflow_business_calendar import PartitionCheckError, PartitionCheckOperator, PartitionCompletenessSensor
from tests.contexts import context_of
from tests.sensors.flaky_s3 import DENIED
from tests.sensors.gate import SOURCE, night

BOTH = pytest.mark.parametrize("operator", [PartitionCompletenessSensor, PartitionCheckOperator])


@BOTH
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"key_pattern": "s3://b/%Y-%m-%d/"}, "no hour"),
        ({"key_pattern": "%H/", "bucket_name": "{{ var.value.bucket }}"}, "no year"),
        ({"key_pattern": "{{ params.keys }}", "buffer": 60}, "timedelta"),
        ({"marker_pattern": "_SUCCESS"}, "marker_pattern"),
        ({"timezone": "Asia/Tokyo"}, "key_timezone"),
        ({"day": "01/03/2026"}, "YYYY-MM-DD"),
        ({"start": datetime(2026, 3, 1), "end": "{{ ts }}"}, "naive"),
        ({"start": "2026-03-01T00:00Z"}, "Give both"),
        ({"start": "2020-01-01T00:00Z", "end": "2026-01-01T00:00Z"}, "5 years"),
        ({"expected_on": "Narnia"}, "no calendar"),
        ({"botocore_config": Config()}, "plain values"),
        ({"botocore_config": {"nope": 1}}, "not valid.*nope"),
        ({"botocore_config": {"retries": {"tries": 1}}}, "not valid.*tries"),
        ({"requester_pays": "False"}, "True or False"),
        ({"start": "{{ ts }}"}, "Give both"),
    ],
)
def test_bad_arguments(operator, arguments, message):
    with pytest.raises(ValueError, match=message):
        operator(task_id="gate", **SOURCE | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on_missing": "warn"}, "'fail', 'skip', 'continue'"),
        ({"keep_waiting": 3600}, "timedelta"),
        ({"notifier": print}, "on_failure_callback"),
    ],
)
def test_bad_arguments_of_the_sensor(arguments, message):
    with pytest.raises(ValueError, match=message):
        PartitionCompletenessSensor(task_id="gate", **SOURCE, **arguments)


@BOTH
def test_default_args_task_outputs_and_mapping_are_accepted(operator):
    with DAG("example", default_args={"buffer": timedelta(hours=5), "aws_conn_id": "exports"}):
        chosen = task(lambda: None, task_id="choose")()
        plain = operator(task_id="plain", key_pattern=chosen, day=chosen)
        mapped = operator.partial(task_id="mapped", min_bytes=1).expand(key_pattern=chosen)
    assert (plain.buffer, plain.aws_conn_id, plain.upstream_task_ids) == (timedelta(hours=5), "exports", {"choose"})
    assert mapped.partial_kwargs["min_bytes"] == 1


def test_a_cluster_policy_can_change_an_option_of_one_task():
    gate = PartitionCompletenessSensor(task_id="gate", **SOURCE)
    shared = gate.feed
    gate.buffer += timedelta(hours=1)
    assert (gate.feed.buffer, shared.buffer) == (timedelta(hours=2, minutes=12), timedelta(hours=1, minutes=12))


@pytest.mark.slow
def test_the_operator_renders_its_templates_and_reports_a_gap_without_failing(gate):
    gate.deliver_all_but(5)
    gate.deliver(*range(24), day="2026-02-28")
    operator = PartitionCheckOperator(
        task_id="check",
        bucket_name="{{ b }}",
        key_pattern="%Y-%m-%d_%-H#*",
        start="{{ s }}",
        end=night("00:00"),
        settle=timedelta(0),
    )
    operator.render_template_fields({"b": "gate", "s": "2026-02-28T00:00Z"})
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=1)):  # The files have settled by then.
        days = operator.execute({})["days"]
    assert {day: status["present"] for day, status in days.items()} == {"2026-02-28": 24, "2026-03-01": 23}


@pytest.mark.slow
def test_the_operator_fails_if_it_cannot_check(gate):
    gate.proxy.fail(DENIED)
    with pytest.raises(PartitionCheckError, match="AccessDenied"):
        PartitionCheckOperator(task_id="check", **SOURCE).execute(context_of("@daily", night("00:00")))
