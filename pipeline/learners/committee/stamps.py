"""A net's first inputs, its stamps: the bias, and two that rise with the row's age.

With those a quick net can learn from old rows without taking them for today's rule. It predicts
with the stamps of age 0.
"""

import numpy as np
from numpy import float32, uint64

from driftline.kernels import Indices, Matrix, kernel

STAMPS = 3


@kernel
def stamped(x: Matrix, step: int, start: int, ages: Indices, quick: bool) -> Matrix:
    """The stamps, and below them `x[::step, start : start + len(ages)]`."""
    out, none = np.empty((STAMPS + len(x) // step, len(ages)), np.float32), float32(0)
    for i in range(len(ages)):
        age = float32(ages[i])
        out[0, i] = 1
        out[1, i] = float32(2) * age / (age + float32(200)) - float32(1) if quick else none
        out[2, i] = float32(2) * age / (age + float32(2000)) - float32(0.6) if quick else none
    for j in range(len(out) - STAMPS):
        for i in range(len(ages)):
            out[STAMPS + j, i] = x[j * step, uint64(start + i)]
    return out
