"""Tunes Python's garbage collector for a process that runs rows."""

import gc


def collect_seldom() -> None:
    """Call once PyTorch is loaded: every full collection would walk all of its objects."""
    gc.freeze()
    gc.set_threshold(50_000)
