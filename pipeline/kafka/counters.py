"""The Prometheus metrics that the intake counts and the worker serves."""

from prometheus_client import Counter

SKIPPED_RECORDS = Counter(
    "skipped_records",
    "Records of your topics that bring nothing to learn, such as deletes.",
    ["reason"],
    namespace="driftline",
    registry=None,
)
