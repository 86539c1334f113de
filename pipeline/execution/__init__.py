"""Runs a PyTorch learner's steps: as they are, compiled, stacked, or as CUDA graphs."""
