"""The process that compiles one step, checks it against the step itself, and puts it on disk."""

import os
import shutil
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Any

import torch
from filelock import FileLock

from driftline.execution.calls import Size
from driftline.execution.compiled import INEXACT, REFUSAL
from driftline.execution.library import Library, agrees
from driftline.learners.building import build_learner
from driftline.learners.interface import Learner, Shape
from driftline.learners.samples import sample_batch
from driftline.settings.model import ModelSettings

CHECKED_WINDOWS = 30


def main(settings: dict[str, Any], order: list[Any], target: str) -> None:
    Thread(target=_end_with_parent, daemon=True).start()
    with suppress(OSError):  # Short of memory, Linux should end this and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
    learner = build_learner(replace(ModelSettings(**settings), device="cpu"))
    size, folder = Size(order[0], Shape(*order[1]), order[2]), Path(target).parent
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # One build at a time, however many workers share the machine.
        if not Path(target).exists():
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(scratch := folder / "scratch")
            shutil.rmtree(scratch, ignore_errors=True)
            build(learner, size, Path(target))
            shutil.rmtree(scratch)
    os._exit(0)


def build(learner: Learner, size: Size, target: Path) -> None:
    from torch._inductor import config  # It reads the environment as it is imported.

    from driftline.execution.exact import compile_exactly

    # These would leave hundreds of megabytes in the temporary folder, which others can write to.
    config.aot_inductor.precompile_headers = config.cpp_cache_precompile_headers = False
    torch.set_num_threads(1)
    state = learner.init(size.shape)
    with torch.no_grad():
        batch = sample_batch(learner, size.shape, size.rows, 0, size.step)
        file = compile_exactly(getattr(learner, size.step), state, batch)
        if not _is_exact(Library(file), learner, size):
            target.with_suffix(REFUSAL).touch()
            sys.exit(INEXACT)
    if (calls := file.with_suffix(".json")).exists():  # What it calls of PyTorch's own kernels.
        calls.replace(target.with_suffix(".json"))
    file.replace(target)


def _is_exact(library: Library, learner: Learner, size: Size) -> bool:
    state, step = learner.init(size.shape), getattr(learner, size.step)
    for seed in range(CHECKED_WINDOWS):
        batch = sample_batch(learner, size.shape, size.rows, seed, size.step)
        if not agrees(library, step, state, batch):
            return False
        learner.learn(state, sample_batch(learner, size.shape, size.rows, seed, "learn"))
    return True


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)
