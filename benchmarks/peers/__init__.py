"""The learners that Driftline is compared with."""
