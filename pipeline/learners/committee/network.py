"""One net with two hidden layers, and its training by whitened gradient steps.

Weights are [inputs, units] and activations [rows, units]. The only bias is a constant input.
"""

import numpy as np
from numpy import float32

from driftline.kernels import Matrices, Matrix, Single, Strided, Vector, kernel
from driftline.learners.committee.elementwise import clip, softmax
from driftline.learners.committee.matmul import matmul, transpose
from driftline.learners.committee.whitening import multiply_blocks

Layers = tuple[Matrix, Matrix, Matrix]
Peaks = tuple[Vector, Vector, Vector]

HUBER = float32(1)
"""In regression, errors of more spreads than this pull no harder."""
LEAST_PEAK = float32(0.005)
"""Smaller gradients take smaller steps, or a long run of one class would inflate the logits."""


@kernel
def relu(x: Matrix) -> Matrix:
    """In place. With a comparison this would compile to masked stores, which are slow."""
    flat = x.ravel()
    for n in range(len(flat)):
        flat[n] = (flat[n] + abs(flat[n])) * float32(0.5)
    return x


@kernel
def relu_backward(error: Matrix, activations: Matrix) -> Matrix:
    """In place."""
    flat, active = error.ravel(), activations.ravel()
    for n in range(len(flat)):
        flat[n] *= float32(active[n] > 0)
    return error


@kernel
def forward(weights: Layers, x: Strided, classes: int) -> Layers:
    """Each layer's activations. The last are probabilities, or a number if `classes` is 0."""
    first = relu(matmul(x, weights[0]))
    second = relu(matmul(first, weights[1]))
    outputs = matmul(second, weights[2])
    if classes:
        softmax(outputs, classes)
    return first, second, outputs


@kernel
def predict(weights: Layers, x: Matrix, classes: int, out: Matrix) -> None:
    """For [inputs, rows]. `out` has no room for later classes."""
    outputs = forward(weights, x.T, classes)[2]
    for i in range(len(out)):
        for c in range(out.shape[1]):
            out[i, c] = outputs[i, c]


@kernel
def loss_gradient(outputs: Matrix, targets: Matrix, labels: Vector, classes: int) -> Matrix:
    """Of cross-entropy by the logits, or of Huber's loss. It is 0 for a row with no label."""
    error = np.zeros(outputs.shape, np.float32)
    for i in range(len(labels)):
        if labels[i] == labels[i]:
            for c in range(targets.shape[1]):
                miss = outputs[i, c] - targets[i, c]
                error[i, c] = miss if classes else clip(miss, -HUBER, HUBER)
    return error


@kernel
def blend(old: Layers, new: Layers, share: Single) -> None:
    """Move the `old` weights this share of the way to the `new`."""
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
    x: Matrix,
    targets: Matrix,
    labels: Vector,
    classes: int,
    steps: int,
    batch: int,
    rate: Single,
) -> None:
    """Backpropagation on the first `steps` batches of rows. `x` is [inputs, rows]."""
    for start in range(0, steps * batch, batch):
        rows = slice(start, start + batch)
        first, second, outputs = forward(weights, x[:, rows].T, classes)
        last_error = loss_gradient(outputs, targets[rows], labels[rows], classes)
        second_error = relu_backward(matmul(last_error, transpose(weights[2])), second)
        first_error = relu_backward(matmul(second_error, transpose(weights[1])), first)
        gradients = (
            matmul(x[:, rows], first_error),
            matmul(first.T, second_error),
            matmul(second.T, last_error),
        )
        for layer in range(3):
            slope = multiply_blocks(preconditioners[layer], gradients[layer])
            descend(weights[layer], slope, peaks[layer], rate)
