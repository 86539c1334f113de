from dataclasses import replace

import pytest
import torch
from torch._inductor import config

from pipeline.conformance import scripts
from pipeline.core.compiled import Compiled
from pipeline.core.steps import Steps
from pipeline.core.stream import Stream
from pipeline.errors import DriftlineError
from pipeline.learners.interface import Batch
from pipeline.settings.model import ModelSettings

ONES = Batch(*(torch.ones(2, 3) for _ in Batch._fields))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(folder))
        yield folder


def adding(table):
    def step(state, batch):
        state["total"] += table * batch.values

    return step


def test_a_compiled_stream_matches_an_eager_one_through_resets(cache):
    # Thresholds that any loss meets, so that Algorithm 1 rewrites the weights in place.
    options = {"step_rows": 2, "stable_mean": 100.0, "stable_variance": 100.0, "loss_window": 2}
    options |= {"tolerance": 0.0, "hard_rows": 1}
    settings = ModelSettings(model="aoil-dae", window=4, learner=options, device="cpu")
    streams = [Stream("s", Steps(replace(settings, compile=mode)), {}) for mode in ("off", "on")]
    eager, compiled = (stream.consume(scripts.flipping(60, flip=30)) for stream in streams)
    resets = [stream.memory.model.state["resets"].item() for stream in streams]
    assert resets[0] == resets[1] > 0
    assert list(cache.glob("driftline-*.pt2"))
    for ours, theirs in zip(compiled.predictions, eager.predictions, strict=True):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-3)


def test_learners_that_differ_only_in_their_tables_share_a_build(cache):
    builds = []
    for table in torch.arange(12.0).reshape(2, 2, 3):
        state = {"total": torch.ones(2, 3)}
        assert Compiled(adding(table), state, ONES)(state, ONES) is None
        assert torch.equal(state["total"], 1 + table)
        builds.append({path: path.stat().st_mtime_ns for path in cache.glob("driftline-*.pt2")})
    assert builds[0] and builds[1] == builds[0]


def test_tensors_may_have_any_strides(cache):
    table = torch.ones(2, 3)
    state = {"total": torch.arange(6.0).reshape(3, 2).T}
    batch = ONES._replace(values=torch.arange(3.0).expand(2, 3))
    expected = state["total"] + batch.values
    Compiled(adding(table), state, batch)(state, batch)
    assert torch.equal(state["total"], expected)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_recurrent_learner_runs_as_it_is(cache, cell):
    settings = ModelSettings(model="ilstm", learner={"cell": cell}, device="cpu")
    streams = [Stream("s", Steps(replace(settings, compile=mode)), {}) for mode in ("off", "on")]
    eager, compiled = (stream.consume(scripts.flipping(310, flip=310)) for stream in streams)
    assert compiled.predictions[-1].model_version
    assert compiled == eager


def test_a_missing_compiler_is_named_at_the_start():
    settings = ModelSettings(model="aoil", device="cpu")
    with config.patch({"cpp.cxx": ("no-such-compiler",)}):
        Steps(settings)
        with pytest.raises(DriftlineError, match=r"needs a C\+\+ compiler"):
            Steps(replace(settings, compile="on"))
