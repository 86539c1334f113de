"""The process that `driftline worker` runs: a worker and its intake, with their logs."""
