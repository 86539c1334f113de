"""Streams with a quick learner, for the core's tests."""

from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from tests.learners.linear import Linear


class WithContext(Linear):
    views = 3

    def init(self, shape):
        return super().init(shape._replace(columns=shape.columns * self.views))


def new_stream(chunk_store=None, model="tests.learners.linear:Linear", name="s", **settings):
    steps = Steps(ModelSettings(model=model, device="cpu", **settings))
    return Stream(name, steps, {} if chunk_store is None else chunk_store)


def restored(stream):
    stream.save()
    return Stream(stream.name, stream.steps, dict(stream.store))
