"""The learner interface, the registry and one file per learner."""
