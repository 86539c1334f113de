from math import inf, isfinite, nan

import pytest
import torch

from driftline.conformance import scripts
from driftline.output import Output
from driftline.records import RESUME, Row
from tests.learners.linear import Linear
from tests.streams import new_stream, restored


class Fragile(Linear):
    """Goes wrong at a row whose third column is missing."""

    def init(self, shape):
        return super().init(shape) | {"loss": torch.zeros(1, 1)}

    def poisoned(self, batch):
        return batch.values[:, :, 0, 2].isnan() & ~batch.values[:, :, 0, 0].isnan()


class NanWeights(Fragile):
    def learn(self, state, batch):
        super().learn(state, batch)
        state["weights"] += nan if self.poisoned(batch).any() else 0


class InfiniteLoss(Fragile):
    def learn(self, state, batch):
        super().learn(state, batch)
        state["loss"] += inf if self.poisoned(batch).any() else 0


class NanOutput(Fragile):
    def predict(self, state, batch):
        return super().predict(state, batch).masked_fill(self.poisoned(batch)[..., None], nan)


class RaisesInLearn(Fragile):
    error: Exception = ValueError("poison")

    def learn(self, state, batch):
        if self.poisoned(batch).any():
            raise self.error
        super().learn(state, batch)


class RaisesInPredict(Fragile):
    def predict(self, state, batch):
        if self.poisoned(batch).any():
            raise ValueError("poison")
        return super().predict(state, batch)


def poisoned(*at):
    rows = scripts.flipping(1_200, flip=1_200)
    for number in at:
        del rows[number].features["c"]
    return rows


def fragile(learner, **settings):
    return new_stream(model=f"{__name__}:{learner.__name__}", keep_every=200, **settings)


def alarms(output):
    return [(alarm.row, alarm.message) for alarm in output.alarms if alarm.kind == "model"]


@pytest.mark.parametrize("learner", [NanWeights, InfiniteLoss])
def test_a_model_that_diverges_goes_back_to_its_last_kept_version(learner):
    output = fragile(learner).consume(poisoned(550))
    ((row, message),) = alarms(output)
    assert row == 599 and "went back to version 4" in message
    assert [p.model_version for p in output.predictions[599:701:100]] == [5, 4]
    assert output.predictions[700].model_version == 6
    assert min(m.accuracy for m in output.metrics[5:]) > 0.9


def test_it_goes_further_back_each_time_and_at_last_starts_anew():
    output = fragile(NanWeights).consume(poisoned(450, 550, 650))
    endings = [message.split()[-1] for _, message in alarms(output)]
    assert endings == ["4.", "2.", "anew."]
    assert output.metrics[-1].accuracy > 0.9


@pytest.mark.parametrize("learner", [RaisesInLearn, RaisesInPredict])
def test_a_learner_that_raises_halts_its_stream_with_the_model_intact(learner):
    stream = fragile(learner)
    output = stream.consume(poisoned(550))
    ((row, message),) = alarms(output)
    assert "ValueError: poison" in message and len(output.predictions) == 1_200
    assert {p.prediction for p in output.predictions[row + 1 :]} == {None}

    resumed = restored(stream).consume([Row(command=RESUME), *poisoned()[:100]])
    assert resumed.predictions[0].model_version == 5 and resumed.metrics[0].accuracy > 0.9


@pytest.mark.parametrize("window", [100, 30])
@pytest.mark.parametrize("learner", [NanWeights, NanOutput, RaisesInLearn, RaisesInPredict])
def test_no_nan_is_issued_and_the_outcome_does_not_depend_on_the_splits(learner, window):
    rows, stream, pieced = poisoned(550, 553, 871), fragile(learner, window=window), Output()
    whole = restored(stream).consume(rows)
    for start in range(0, len(rows), 19):
        pieced.extend(stream.consume(rows[start : start + 19]))
        stream = restored(stream)
    assert pieced == whole and alarms(whole)
    assert [p.row for p in whole.predictions] == list(range(1_200))
    assert all(isfinite(value) for p in whole.predictions for value in p.probabilities.values())


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError("No space left on device"),
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        RuntimeError("CUDA error: unspecified launch failure"),
    ],
)
def test_the_machines_trouble_is_raised_and_never_becomes_a_result(error):
    stream = fragile(RaisesInLearn)
    stream.steps.runner.learner.error = error
    with pytest.raises(type(error)):
        stream.consume(poisoned(150))
