"""Tunes Python's garbage collector for a process that runs rows."""

import gc


def collect_seldom() -> None:
    """Call once the learner is imported, or every full collection walks all its libraries' objects."""
    gc.freeze()
    gc.set_threshold(50_000)
