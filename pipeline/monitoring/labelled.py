"""What metrics and alarms read of the rows that have had their labels."""

from typing import NamedTuple

import numpy as np


class Labelled(NamedTuple):
    """The rows whose labels came in some consecutive windows."""

    window: np.ndarray
    """Each row's window, counted from the first of these."""
    row: np.ndarray
    label: np.ndarray
    baselines: np.ndarray
    values: np.ndarray
    """[rows, slots], without context."""
    issued: np.ndarray
