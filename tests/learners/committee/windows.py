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


class Trainee:
    """A shape with one output is for regression."""

    def __init__(self, shape, window=100, **options):
        task, classes = (
            ("classification", shape.outputs) if shape.outputs > 1 else ("regression", 0)
        )
        self.learner = build_estimator(ModelSettings(task=task, window=window, learner=options))
        self.shape, self.state = shape, self.learner.init(shape)
        centre = np.zeros((3, shape.columns), np.float32)
        self.encoding = Encoding(shape, classes, centre, centre + 1, np.float32(0), np.float32(1))

    def predict(self, values):
        return self.learner.predict(self.state, values, self.encoding)

    def learn(self, values, labels):
        window = Window(values, labels, self.predict(values)[1:])
        self.learner.learn(self.state, window, self.encoding)

    def trained(self, windows):
        for seed in range(windows):
            self.learn(*noise(self.shape, seed))
        return self

    def contents(self):
        return {name: array.tobytes() for name, array in self.state.items()}
