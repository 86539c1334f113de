"""Driftline and its peers side by side, with and without Kafka."""
