"""Small numerical kernels. `exp` and `log` are polynomials: a loop that called the C library's
could not be vectorised."""

import numpy as np
from numpy import float32, int32

from driftline.kernels import Matrix, Single, kernel

LOG_2 = float32(np.log(2))
MANTISSA_BITS = 23
ROUNDER = float32(1.5 * 2**MANTISSA_BITS)
"""Adding this to a float32 rounds it to a whole number, which its lowest bits then hold."""
ONE_BITS, HALF_ROOT_2_BITS = float32(1).view(int32), float32(0.5**0.5).view(int32)
LEAST_LOGIT = float32(-30)
"""Below the largest logit. Smaller probabilities would lead to denormals, which are slow."""


@kernel
def clip(x: Single, low: Single, high: Single) -> Single:
    """NaN stays NaN."""
    x = low if x < low else x
    return high if x > high else x


@kernel
def exp(x: Single) -> Single:
    """For x between -80 and 80, as 2ⁿ times the Taylor series of what is left."""
    rounded = float32(x * (float32(1) / LOG_2) + ROUNDER)
    r = x - (rounded - ROUNDER) * LOG_2
    series = float32(1 / 6) + r * (float32(1 / 24) + r * float32(1 / 120))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * series))
    return series * int32((rounded.view(int32) << MANTISSA_BITS) + ONE_BITS).view(float32)


@kernel
def log(x: Single) -> Single:
    """For x above 0, as n log 2 plus the series of 2 artanh for the mantissa."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - HALF_ROOT_2_BITS) >> MANTISSA_BITS)
    mantissa = int32(bits - (exponent << MANTISSA_BITS)).view(float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    series = s * (float32(2) + s * s * (float32(2 / 3) + s * s * float32(2 / 5)))
    return float32(exponent) * LOG_2 + series if x == x else x


@kernel
def softmax(logits: Matrix, classes: int) -> None:
    """In place, for [outputs, rows]. Outputs from `classes` on are room for later ones: 0."""
    outputs, rows = logits.shape
    work = np.empty((2, rows), np.float32)
    largest, totals = work[0], work[1]
    for i in range(rows):
        largest[i], totals[i] = logits[0, i], 0
    for c in range(1, classes):
        for i in range(rows):
            largest[i] = max(largest[i], logits[c, i])
    for c in range(classes):
        for i in range(rows):
            power = exp(clip(logits[c, i] - largest[i], LEAST_LOGIT, float32(0)))
            logits[c, i] = power
            totals[i] += power
    for c in range(outputs):
        for i in range(rows):
            logits[c, i] = logits[c, i] / totals[i] if c < classes else float32(0)
