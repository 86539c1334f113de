"""Runs a learner's steps: as they are, compiled, stacked, or as CUDA graphs."""
