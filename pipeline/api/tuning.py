"""A run tunes its process as if that were its own. A caller's must be left as it was."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def restoring_threads() -> Iterator[None]:
    """Only a PyTorch learner changes them, and its module has imported PyTorch by now."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def restoring_collector() -> Iterator[None]:
    thresholds, frozen = gc.get_threshold(), gc.get_freeze_count()
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        if not frozen:
            gc.unfreeze()
