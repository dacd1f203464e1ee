"""Prometheus metrics. Every label comes from a closed set, so the number of series never grows with the catalog."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest, multiprocess

# With several workers, the client library keeps each one's figures in this folder and adds them up.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

registry = CollectorRegistry()
ProcessCollector(registry=registry)

requests = Counter("specbridge_http_requests", "HTTP replies, by status.", ["status"], registry=registry)
calls = Histogram(
    "specbridge_call_seconds",
    "Tool calls and admin changes.",
    ["entrance", "area", "outcome"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
    registry=registry,
)
lost_records = Counter("specbridge_audit_lost_records", "Audit records that could not be stored.", registry=registry)


# Finding a series by its labels takes longer than counting in it.
requests_of, calls_of = cache(requests.labels), cache(calls.labels)


def exposition() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(registry)
    combined = CollectorRegistry()
    multiprocess.MultiProcessCollector(combined)  # type: ignore[no-untyped-call]
    return generate_latest(combined)
