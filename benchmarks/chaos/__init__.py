"""Faults on a three-broker cluster, judged against a run without Kafka."""
