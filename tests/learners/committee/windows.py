"""A committee without a stream around it, and rows for it."""

import numpy as np

from driftline.learners.estimator import Encoding, Window
from driftline.learners.registry import build_estimator
from driftline.settings.model import ModelSettings


def noise(shape, seed, rows=100, missing=0.05):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3, shape.columns)).astype(np.float32)
    values[random.random(values.shape) < missing] = np.nan
    return values, random.integers(max(shape.outputs, 2), size=rows).astype(np.float32)


def with_context(x):
    """[rows, views, columns], in which the context is missing."""
    values = np.full((len(x), 3, x.shape[1]), np.nan, np.float32)
    values[:, 0] = x
    return values


class Trainee:
    """A shape with one output is for regression."""

    def __init__(self, shape, window=100, lag=0, **options):
        task, classes = (
            ("classification", shape.outputs) if shape.outputs > 1 else ("regression", 0)
        )
        self.learner = build_estimator(ModelSettings(task=task, window=window, learner=options))
        self.shape, self.lag, self.state = shape, lag, self.learner.init(shape)
        centre = np.zeros((3, shape.columns), np.float32)
        self.encoding = Encoding(shape, classes, centre, centre + 1, np.float32(0), np.float32(1))

    def predict(self, values):
        return self.learner.predict(self.state, values, self.encoding)

    def learn(self, values, labels):
        window = Window(values, labels, self.predict(values)[1:], self.lag)
        self.learner.learn(self.state, window, self.encoding)

    def trained(self, windows):
        for seed in range(windows):
            self.learn(*noise(self.shape, seed))
        return self

    def fed(self, x, y):
        for at in range(0, len(x), 100):
            self.learn(with_context(x[at : at + 100]), y[at : at + 100].astype(np.float32))
        return self

    def contents(self):
        return {name: array.tobytes() for name, array in self.state.items()}
