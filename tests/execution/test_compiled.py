import shutil
from dataclasses import replace

import psutil
import pytest

from driftline.conformance import scripts
from driftline.errors import DriftlineError
from driftline.execution import compiled
from driftline.execution.library import Library
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps
from tests.learners.linear import Linear
from tests.worker.outside import wait_for

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
LINEAR = "tests.learners.linear:Linear"


def run(settings, rows, step=200):
    stream, outputs = Stream("s", Steps(settings), {}), []
    for start in range(0, len(rows), step):
        outputs.append(stream.consume(rows[start : start + step]))
        stream.steps.await_compiler()
    stream.save()
    return outputs, stream.store


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "WORTH_SECONDS", {"auto": 1e9, "on": 0})
    return ModelSettings(model=LINEAR, device="cpu", compile_cache=str(tmp_path))


@pytest.fixture
def compiled_calls(monkeypatch):
    calls, call = [], Library.__call__
    monkeypatch.setattr(Library, "__call__", lambda *given: calls.append(1) or call(*given))
    return calls


def builders():
    children = [
        child.as_dict(["cmdline"], []) | {"it": child} for child in psutil.Process().children()
    ]
    return [child["it"] for child in children if "builder" in " ".join(child["cmdline"])]


@needs_compiler
def test_compiled_aoil_gives_the_same_bits(settings, tmp_path, compiled_calls, monkeypatch):
    rows, settings = scripts.flipping(1_500, flip=800), replace(settings, model="aoil")
    for row in rows[::7]:
        row.features["a"] = None
    expected = run(replace(settings, compile="off"), rows)
    assert run(replace(settings, compile="on"), rows) == expected
    assert len(list(tmp_path.glob("*.so"))) == 2

    compiled_calls.clear()
    monkeypatch.setenv("CXX", "no-such-compiler")  # A warm cache needs none.
    assert run(settings, rows) == expected
    assert len(compiled_calls) >= 2 * 14


class Fused(Linear):
    def learn(self, state, batch):
        for _ in range(9):
            state["weights"].add_(batch.scaled(batch.values)[:, :3, 0, :2], alpha=0.0137)

    def predict(self, state, batch):
        return batch.padding.expand(-1, batch.labels.shape[1], -1) + 0.5


@needs_compiler
def test_a_step_that_would_round_differently_stays_uncompiled(settings, tmp_path, caplog):
    """PyTorch's kernel for `add` with `alpha` rounds once, and Inductor's loop twice."""
    stream = Stream("s", Steps(replace(settings, model=f"{__name__}:Fused", compile="on")), {})
    stream.consume(scripts.flipping(100, flip=0))
    stream.steps.await_compiler()
    assert [file.suffix for file in tmp_path.glob("learn-*")] == [compiled.REFUSAL]
    assert "runs uncompiled" in caplog.text and "round differently" in caplog.text


@needs_compiler
def test_auto_builds_only_for_a_long_run_never_waits_and_leaves_no_process(settings):
    rows = scripts.flipping(300, flip=0)
    stream = Stream("s", Steps(settings), {})
    stream.consume(rows)
    assert not builders()
    compiled.WORTH_SECONDS["auto"] = 0
    stream.consume(rows)
    stream.steps.await_compiler()
    (builder,) = builders()
    stream.steps.runner.compiler._process.stdin.close()  # As the end of this process would.
    wait_for(lambda: builder.status() == psutil.STATUS_ZOMBIE)
    assert not list(stream.steps.runner.compiler._folder.glob("*.so"))


def test_a_damaged_build_is_passed_over(settings, caplog):
    rows = scripts.flipping(300, flip=0)
    stream = Stream("s", Steps(settings), {})
    stream.consume(rows)
    for size in stream.steps.runner._steps:
        stream.steps.runner.compiler._path(size).write_bytes(b"no library")
    assert run(settings, rows) == run(replace(settings, compile="off"), rows)
    assert "Cannot use" in caplog.text


def test_only_compile_on_needs_a_compiler(settings, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    compiled.WORTH_SECONDS["auto"] = 0
    outputs, _ = run(settings, scripts.flipping(300, flip=0))
    assert outputs[-1].predictions[-1].model_version and not builders()
    with pytest.raises(DriftlineError, match=r"needs a C\+\+ compiler"):
        Steps(replace(settings, compile="on"))


def test_a_learner_from_a_notebook_runs_uncompiled(settings, monkeypatch):
    learner = type("Mine", (Linear,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Mine", learner, raising=False)
    assert Steps(replace(settings, model="__main__:Mine")).runner.compiler is None
