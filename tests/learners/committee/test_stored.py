"""Kernels check no bounds, so a stored committee must be checked before they see it."""

import json
from copy import deepcopy
from dataclasses import replace
from random import Random
from zipfile import ZipFile

import numpy as np
import pytest

from driftline.conformance import scripts
from driftline.errors import RejectedError
from driftline.learners.estimator import Shape, StateFitError
from driftline.storage import portable
from tests.fixtures.record_release import CASES, FOLDER, NEXT_ROWS, issued, rows_of
from tests.learners.committee.windows import Trainee, noise
from tests.streams import new_stream, restored

SHAPE = Shape(3, 2, 256)


def released(case):
    """A file that release 0.1 exported, and what that release then predicted."""
    with ZipFile(FOLDER / "state-1-committee-continued.zip") as archive:
        numbers = json.loads(archive.read(f"{case}.json"))
        return archive.read(f"{case}.safetensors"), np.array(numbers)


@pytest.mark.parametrize("case", CASES)
def test_a_committee_of_format_1_goes_on_as_the_release_did(case):
    (file, expected), rows = released(case), rows_of(case)[-NEXT_ROWS:]
    stream = new_stream(model="committee", **CASES[case]["settings"])
    stream.import_stream(file)
    ours = np.array(issued(restored(stream).consume(rows).predictions))
    assert ours[:100] == pytest.approx(expected[:100], abs=2e-3)  # Until it trains, it is the same.
    labels = np.array([row.label for row in rows])
    if case == "regression":
        assert abs(ours[:, 0] - labels).mean() < 1.01 * abs(expected[:, 0] - labels).mean()
    else:
        assert (ours.argmax(1) == labels).mean() > (expected.argmax(1) == labels).mean() - 0.01


def misshapen(array):
    yield from (array.astype(np.float64), array[None], array[:0])
    for axis in range(array.ndim):
        yield np.delete(array, 0, axis)
        yield np.concatenate([array, array], axis)


@pytest.mark.parametrize("shape", [SHAPE, SHAPE._replace(outputs=1)])
def test_an_array_that_is_missing_or_of_another_shape_or_type_is_refused(shape):
    trainee = Trainee(shape, units=4, memory=256).trained(2)
    learner, state = trainee.learner, trainee.state
    assert learner.restore(state, shape).keys() == state.keys()
    for name, array in state.items():
        others = {other: state[other] for other in state if other != name}
        for spoiled in others, *(others | {name: wrong} for wrong in misshapen(array)):
            with pytest.raises(StateFitError):
                learner.restore(spoiled, shape)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("replay.seen", [-1, 2**63 - 1]),
        ("replay.labels", [-1, 2, 0.5, np.inf]),
        ("threshold.column", [-1, 3]),
        ("pace.skimmed", [-1, 2**62]),
        ("sleep.remaining", [-1, 1]),
        ("sleep.naps", [-1, 64]),
        ("trees.columns", [-1, 4]),
        ("trees.fitted", [-1, 201]),
        ("trees.archived", [-1, 201]),
        ("archive.labels", [-1, 2, 0.5, np.nan]),
        ("archive.weights", [0, -1, np.inf, np.nan]),
        ("archive.numbers", [-2, 200]),
    ],
)
def test_an_index_that_is_out_of_range_is_refused(name, numbers):
    trainee = Trainee(SHAPE, memory=256).trained(2)
    for number in numbers:
        trainee.state[name][0] = number
        with pytest.raises(StateFitError, match=name):
            trainee.learner.restore(trainee.state, SHAPE)


def test_values_and_classes_that_the_state_has_no_room_for_reach_no_kernel():
    trainee = Trainee(SHAPE).trained(1)
    values, encoding = noise(SHAPE, 1)[0], trainee.encoding
    with pytest.raises(ValueError, match="columns"):
        trainee.predict(values[..., :2])
    for change in {"spread": encoding.spread[:, :2]}, {"classes": 3}, {"classes": 0}:
        trainee.encoding = replace(encoding, **change)
        with pytest.raises(ValueError, match=r"columns|classes"):
            trainee.predict(values)


@pytest.mark.parametrize(
    "shape", [[10**9, 2, 256], [3, 10**9, 256], [3, 2, -1], [3, 2], [3.0, 2, 256]]
)
@pytest.mark.parametrize("model", ["committee", "aoil"])
def test_a_file_that_claims_an_absurd_shape_is_refused_before_room_is_made(model, shape):
    stream = new_stream(model=model)
    stream.consume(scripts.flipping(100, flip=0))
    tree = portable.read(stream.export())
    tree["memory"]["training"]["model"]["shape"] = shape
    with pytest.raises(RejectedError, match="contradict"):
        stream.import_model(portable.write(tree))


@pytest.mark.parametrize("case", CASES)
def test_a_spoiled_file_of_format_1_is_refused_or_runs_within_its_arrays(case):
    """It says most with NUMBA_BOUNDSCHECK=1, where a stray index would halt the stream."""
    random, rows, outcomes = Random(0), rows_of(case)[:200], set()
    original = portable.read(released(case)[0])
    for name, array in sorted(original["memory"]["model"]["state"].items()):
        wild = [-1, 2**40] if array.dtype == np.int64 else [-1, 0, 3e38]
        for spoiled in (
            random.choice(list(misshapen(array))),
            np.full_like(array, random.choice(wild)),
        ):
            tree, stream = (
                deepcopy(original),
                new_stream(model="committee", **CASES[case]["settings"]),
            )
            tree["memory"]["model"]["state"][name] = spoiled
            try:
                stream.import_model(portable.write(tree))
            except RejectedError:
                outcomes.add("refused")
                continue
            assert len(stream.consume(rows).predictions) == len(rows)
            assert not stream.state.training.halted, name
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}
