"""Whole runs: evaluate, replay and the embedded broker."""
