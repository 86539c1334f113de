"""The committee beside the learners of River and MOA."""
