import json

import numpy as np
import pytest
import safetensors.numpy
import torch

from driftline.conformance import scripts
from driftline.errors import StateError
from driftline.storage import snapshot
from driftline.storage.snapshot import CHUNK_BYTES, FORMAT, HEAD
from tests.learners.linear import Linear
from tests.streams import new_stream, restored


def saved_store(**settings):
    stream = new_stream(**settings)
    stream.consume(scripts.flipping(450, flip=450))
    stream.save()
    return stream.store


@pytest.mark.parametrize(
    "damage", [lambda chunk: chunk[:-1], lambda chunk: chunk[:-1] + b"?", lambda chunk: b""]
)
def test_a_damaged_chunk_is_refused(damage):
    chunk_store = saved_store()
    for name in chunk_store:
        with pytest.raises(StateError, match="damaged"):
            new_stream(chunk_store | {name: damage(chunk_store[name])})


def test_a_newer_format_is_refused():
    chunk_store = saved_store()
    chunk_store[HEAD] = json.dumps(json.loads(chunk_store[HEAD]) | {"format": FORMAT + 1}).encode()
    with pytest.raises(StateError, match="Upgrade"):
        new_stream(chunk_store)


def test_settings_that_do_not_fit_the_stored_model_are_refused():
    with pytest.raises(StateError, match="trained with --window 100, not 50"):
        new_stream(saved_store(), window=50)
    with pytest.raises(StateError, match="does not fit"):
        new_stream(saved_store(model="aoil"), model="aoil", learner={"units": 12})


def test_a_snapshot_rewrites_few_of_the_remembered_rows():
    rows, stream = scripts.flipping(10_200, flip=0), new_stream(model="committee")
    for row in rows:
        row.features |= {f"copy{n}": row.features["c"] * n for n in range(20)}
    stream.consume(rows[:10_100])
    before = stream.save()
    stream.consume(rows[10_100:])
    changed = stream.save() - before
    sizes = {name: len(chunk) for name, chunk in stream.store.items()}
    assert max(sizes.values()) <= CHUNK_BYTES
    assert sum(sizes[name] for name in changed) < sum(sizes.values()) / 3


def claiming(*shapes):
    """A file with a sparse array of each shape."""
    nodes = [{"$": ["sparse", f"at{n}", f"values{n}", shape]} for n, shape in enumerate(shapes)]
    tensors = {"json": np.frombuffer(json.dumps(nodes).encode(), np.uint8)}
    for n in range(len(shapes)):
        tensors |= {f"at{n}": np.zeros(1, np.int32), f"values{n}": np.ones(1)}
    return safetensors.numpy.save(tensors)


@pytest.mark.parametrize(
    "shapes", [[[10**6, 10**6]], [[2**64]], [[-4, -4]], [[1e9]], [["9", 9]], [[10**12, 0]]]
)
def test_an_absurd_sparse_shape_is_refused_before_it_is_allocated(shapes, monkeypatch):
    file = claiming(*shapes)
    monkeypatch.setattr(np, "zeros", lambda *_: pytest.fail("It was allocated."))
    with pytest.raises(snapshot.DamagedError, match="impossible shape"):
        snapshot.get({snapshot.checksum(file): file}, [snapshot.checksum(file)])


def test_sparse_arrays_share_one_allowance_which_our_own_files_keep_within(monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_SPARSE", 1_000)
    assert snapshot.decode(claiming([600]))[0].sum() == 1
    with pytest.raises(ValueError, match="impossible shape"):
        snapshot.decode(claiming([600], [600]))
    arrays = [np.eye(25), -np.eye(25), np.eye(25)]
    np.testing.assert_equal(snapshot.decode(snapshot.encode(arrays)), arrays)


class OddTypes(Linear):
    def init(self, shape):
        kinds = torch.bfloat16, torch.half, torch.bool, torch.int16, torch.cfloat, torch.double
        return super().init(shape) | {str(kind): torch.zeros(1, 200, dtype=kind) for kind in kinds}

    def learn(self, state, batch):
        for name in state.keys() - {"weights", "bias"}:
            state[name][:, 0] = 3


def test_a_learners_tensors_come_back_with_their_types():
    stream = new_stream(model=f"{__name__}:OddTypes")
    stream.consume(scripts.flipping(100, flip=0))
    states = (s.state.training.model.state for s in (stream, restored(stream)))
    torch.testing.assert_close(*states, rtol=0, atol=0)
