"""Runs that need no cluster: evaluate, replay, and the embedded broker."""
