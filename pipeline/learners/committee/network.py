"""One net with two hidden layers, and its training by whitened gradient steps.

Weights are [inputs, units] and activations [units, rows]. The only bias is a constant input.
"""

import numpy as np
from numpy import float32

from driftline.kernels import Indices, Matrices, Matrix, Single, Vector, kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.elementwise import clip, softmax
from driftline.learners.committee.inputs import Coding, target_of
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.stamps import stamped
from driftline.learners.committee.transpose import transpose
from driftline.learners.committee.whitening import multiply_blocks

Layers = tuple[Matrix, Matrix, Matrix]
Peaks = tuple[Vector, Vector, Vector]
Examples = tuple[Matrix, Indices, Vector]
"""[inputs, rows] without stamps, and the rows' ages and labels."""

HUBER = float32(1)
"""In regression, errors of more spreads than this pull no harder."""
LEAST_PEAK = float32(0.005)
"""Smaller gradients take smaller steps, or a long run of one class would inflate the logits."""


@kernel
def relu(x: Matrix) -> None:
    """In place. With a comparison this would compile to masked stores, which are slow."""
    flat = borrowed(x).ravel()
    for n in range(len(flat)):
        flat[n] = (flat[n] + abs(flat[n])) * float32(0.5)


@kernel
def relu_backward(error: Matrix, activations: Matrix) -> None:
    """In place."""
    flat, active = borrowed(error).ravel(), borrowed(activations).ravel()
    for n in range(len(flat)):
        flat[n] *= float32(active[n] > 0)


@kernel
def forward(weights: Layers, x: Matrix, classes: int) -> Layers:
    """Each layer's activations. The last are probabilities, or a number if `classes` is 0."""
    weights, x = borrowed((weights, x))
    first = matmul(weights[0].T, x)
    relu(first)
    second = matmul(weights[1].T, first)
    relu(second)
    outputs = matmul(weights[2].T, second)
    if classes:
        softmax(outputs, classes)
    return first, second, outputs


@kernel
def predict(
    nets: tuple[Layers, Layers], x: Matrix, step: int, quick: bool, classes: int, votes: Matrices
) -> None:
    """Fill in [nets, rows, outputs] for `x[::step]`. `votes` has no room for later classes."""
    nets, x = borrowed(nets), stamped(x, step, 0, np.zeros(x.shape[1], np.int64), quick)
    for net in range(len(nets)):
        outputs = forward(nets[net], x, classes)[2]
        for c in range(votes.shape[2]):
            for i in range(votes.shape[1]):
                votes[net, i, c] = outputs[c, i]


@kernel
def loss_gradient(outputs: Matrix, labels: Vector, coding: Coding) -> None:
    """In place: of cross-entropy by the logits, or of Huber's loss. No label gives 0."""
    for i in range(len(labels)):
        if labels[i] == labels[i]:
            output, target = target_of(labels[i], coding)
            # A probability's miss is never large enough to be clipped.
            outputs[output, i] = clip(outputs[output, i] - target, -HUBER, HUBER)
        else:
            for c in range(len(outputs)):
                outputs[c, i] = 0


@kernel
def blend(old: Layers, new: Layers, share: Single) -> None:
    """Move the `old` weights this share of the way to the `new`."""
    old, new = borrowed((old, new))
    for layer in range(3):
        target, source = old[layer].ravel(), new[layer].ravel()
        for n in range(len(target)):
            target[n] += (source[n] - target[n]) * share


@kernel
def fade_peaks(peaks: Peaks, kept: Single) -> None:
    for layer in peaks:
        for unit in range(len(layer)):
            layer[unit] = max(layer[unit] * kept, LEAST_PEAK)


@kernel
def descend(weights: Matrix, slope: Matrix, peaks: Vector, rate: Single) -> None:
    """A gradient step, in which each unit's slope is divided by its steepest recent one."""
    inputs, units = weights.shape
    for j in range(inputs):
        for unit in range(units):
            peaks[unit] = np.maximum(peaks[unit], abs(slope[j, unit]))
    for j in range(inputs):
        for unit in range(units):
            weights[j, unit] -= slope[j, unit] * rate / peaks[unit]


@kernel
def train(
    weights: Layers,
    peaks: Peaks,
    preconditioners: tuple[Matrices, Matrices, Matrices],
    examples: Examples,
    quick: bool,
    coding: Coding,
    steps: int,
    batch: int,
    peak_kept: Single,
    rate: Single,
) -> None:
    """Backpropagation on the first `steps` batches of the examples."""
    weights, peaks, preconditioners = borrowed((weights, peaks, preconditioners))
    x, ages, labels = borrowed(examples)
    fade_peaks(peaks, peak_kept)
    for start in range(0, steps * batch, batch):
        given = stamped(x, 1, start, ages[start : start + batch], quick)
        first, second, error = forward(weights, given, coding[0])
        loss_gradient(error, labels[start : start + batch], coding)
        for layer in range(2, -1, -1):
            inputs = second if layer == 2 else first if layer else given
            gradient = matmul(inputs, transpose(error))
            if layer:
                error = matmul(weights[layer], error)
                relu_backward(error, inputs)
            slope = multiply_blocks(preconditioners[layer], gradient)
            descend(weights[layer], slope, peaks[layer], rate)
