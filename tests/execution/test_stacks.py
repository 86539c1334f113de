from functools import partial

import pytest

from driftline.conformance import scripts
from driftline.execution.stacks import Stack
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from tests.learners.linear import Linear


def steps_of(model="tests.learners.linear:Linear", **settings):
    return Steps(ModelSettings(model=model, device="cpu", lanes=4, **settings))


def together(steps, parts):
    return steps.together([partial(Stream("s", steps, {}).consume, rows) for rows in parts])


@pytest.fixture
def widths(monkeypatch):
    seen, run = [], Stack.run
    monkeypatch.setattr(Stack, "run", lambda s, calls: seen.append(len(calls)) or run(s, calls))
    return seen


def test_streams_share_their_steps_even_across_groups(widths):
    steps, rows = steps_of(), scripts.flipping(500, flip=250)
    groups = steps.together([partial(together, steps, [rows] * size) for size in (1, 3, 0, 4)])
    assert [len(group) for group in groups] == [1, 3, 0, 4]
    assert set(widths) == {4}


class Uneven(Linear):
    """It takes from one to three rounds on a window, by its first label and value."""

    def init(self, shape):
        return super().init(shape) | {"round": super().init(shape)["bias"][:, 0, 0].clone()}

    def learn(self, state, batch):
        super().learn(state, batch)
        wanted = 1 + batch.labels[:, 0] + (batch.values[:, 0, 0, 0] > 0)
        again = state["round"].add_(1) < wanted
        state["round"].mul_(again)
        return again


def test_a_stream_leaves_the_stack_when_its_own_rounds_end():
    steps = steps_of(f"{__name__}:Uneven")
    parts = [scripts.flipping(700, flip=350)[start:] for start in range(6)]
    assert together(steps, parts) == [together(steps, [rows])[0] for rows in parts]


class Allergic(Linear):
    def learn(self, state, batch):
        if batch.values[..., 2].isnan().any():
            raise ValueError("c is missing")
        super().learn(state, batch)


def test_one_streams_failure_leaves_its_neighbours_and_its_successors_alone():
    steps, rows = steps_of(f"{__name__}:Allergic"), scripts.flipping(400, flip=400)
    poisoned = [*rows[:150], Row(features={"a": 1.0}, label="yes"), *rows[150:]]
    (expected,) = together(steps, [rows])
    first, second, failed = together(steps, [rows, rows, poisoned])
    assert "c is missing" in failed.alarms[0].message
    assert first == second == expected == together(steps, [rows])[0]


def test_a_jobs_error_is_raised_once_the_others_have_ended():
    steps = steps_of()
    stream = Stream("s", steps, {})
    with pytest.raises(ZeroDivisionError):
        steps.together([lambda: 1 / 0, partial(stream.consume, scripts.flipping(300, flip=0))])
    assert stream.state.training.model.version == 3
