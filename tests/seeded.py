"""Settings for property tests: the same few examples in every run, or with `FUZZ=N`, N times as many new ones."""

import os

from hypothesis import HealthCheck, settings

FUZZ = int(os.environ.get("FUZZ", "0"))


def examples(count):
    return settings(
        max_examples=count * (FUZZ or 1),
        derandomize=not FUZZ,
        print_blob=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


seeded = examples(100)
