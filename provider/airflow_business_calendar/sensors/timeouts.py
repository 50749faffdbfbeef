"""A sensor here knows when its wait is over, so it has no timeout unless it is given one."""

from datetime import timedelta

# Airflow's default of 7 days is shorter than a Chinese New Year closure.
NO_TIMEOUT = timedelta(days=36_500)


def given_timeout(seconds: float) -> timedelta | None:
    """A sensor's ``timeout`` attribute, unless that is only ``NO_TIMEOUT``."""
    return None if seconds == NO_TIMEOUT.total_seconds() else timedelta(seconds=seconds)
