"""A run tunes its process as if that were its own. A caller's must be left as it was."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def restoring_threads() -> Iterator[None]:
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
