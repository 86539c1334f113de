"""The latency, rate and freshness of `driftline serve`."""
