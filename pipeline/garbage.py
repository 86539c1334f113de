"""Tunes Python's garbage collector for a process that runs rows."""

import gc


def collect_seldom() -> None:
    """Call once the learner is imported: a full collection would walk its libraries' objects."""
    gc.freeze()
    gc.set_threshold(50_000)
