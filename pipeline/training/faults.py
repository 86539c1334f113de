"""Tells a stream's own failures from those of the machine."""

import re
import sqlite3
import sys

from driftline.errors import DriftlineError

OF_THE_MACHINE = MemoryError, OSError, ImportError, sqlite3.Error, DriftlineError
# PyTorch reports these as a plain RuntimeError.
SYMPTOMS = re.compile(r"allocat|out of memory|bad_alloc|cuda|cublas|cudnn|cusolver", re.IGNORECASE)


class NotFiniteError(Exception):
    """Its message names the part of a model that is NaN or infinite."""


def is_the_streams(error: BaseException) -> bool:
    """False for trouble that a replay might not meet, which must never become a result."""
    if isinstance(error, OF_THE_MACHINE):
        return False
    torch = sys.modules.get("torch")  # Only some learners load it.
    if torch and isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError):
        return False
    if isinstance(error, RuntimeError) and SYMPTOMS.search(str(error)):
        return False
    return error.__cause__ is None or is_the_streams(error.__cause__)


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"[:300].rstrip(". :")
    return text.encode(errors="backslashreplace").decode()
