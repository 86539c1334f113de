"""The replay buffer: a ring of the latest labelled rows. The newest row's age is 0."""

import numpy as np

from driftline.kernels import Indices, Matrix, Vector, kernel
from driftline.learners.committee.inputs import VIEWS
from driftline.learners.estimator import Arrays, Shape


def init(shape: Shape) -> Arrays:
    return {
        "replay.rows": np.full((shape.rows, VIEWS * shape.columns), np.nan, np.float32),
        "replay.labels": np.full(shape.rows, np.nan, np.float32),
        "replay.seen": np.zeros(1, np.int64),
    }


def seen(state: Arrays) -> int:
    """How many rows have been put into the ring."""
    return state["replay.seen"].item()


def size(state: Arrays) -> int:
    """How many rows the ring holds."""
    return min(seen(state), len(state["replay.labels"]))


def remember(state: Arrays, rows: Matrix, labels: Vector) -> None:
    room = len(state["replay.labels"])
    count, start = min(len(labels), room), seen(state) % room
    state["replay.seen"][0] += count
    for ring, new in (state["replay.rows"], rows), (state["replay.labels"], labels):
        new, fitting = new[-count:], min(count, room - start)
        ring[start : start + fitting], ring[: count - fitting] = new[:fitting], new[fitting:]


Found = tuple[Indices, Vector]
"""Where some rows are in the ring, and their labels."""


@kernel
def find_in_ring(ages: Indices, seen: int, ring: Vector) -> Found:
    at, labels = np.empty(len(ages), np.int64), np.empty(len(ages), np.float32)
    room = len(ring)
    newest = (seen - 1) % room
    for i in range(len(ages)):
        age = min(max(ages[i], 0), room - 1)  # Kernels index by the result, whatever the age was.
        at[i] = newest - age + room * (age > newest)
    for i in range(len(ages)):
        labels[i] = ring[np.uint64(at[i])]
    return at, labels


def find(state: Arrays, ages: Indices) -> Found:
    """The rows of these ages."""
    return find_in_ring(ages, seen(state), state["replay.labels"])


def latest(state: Arrays, most: int) -> Found:
    """The latest rows, newest first."""
    return find(state, np.arange(min(most, size(state))))


def spread_out(state: Arrays, count: int) -> Found:
    """Rows at even steps through the whole ring."""
    fractions = np.arange(count) / count + jitter(state)
    return find(state, ((fractions - np.floor(fractions)) * size(state)).astype(np.int64))


def jitter(state: Arrays, turn: int = 0) -> float:
    """A fraction that changes with every window, in place of a random draw."""
    prime = 65_521
    return (seen(state) + turn) ** 2 * 40_503 % prime / prime


def unwound(state: Arrays, most: int) -> Arrays:
    """The latest rows, oldest first, to start a ring of another size with."""
    at = latest(state, most)[0][::-1]
    rows, labels = state["replay.rows"][at], state["replay.labels"][at]
    return {"replay.rows": rows, "replay.labels": labels, "replay.seen": np.array([len(at)])}
