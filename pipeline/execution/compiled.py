"""Swaps a CPU step for its compiled form, which gives the same bits, as soon as that is on disk.

builder.py makes it, in a process of its own, once the step has taken enough time to be worth it.
"""

import inspect
import json
import logging
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import torch
from platformdirs import user_cache_path

from driftline.errors import DriftlineError
from driftline.execution.calls import Size, Step
from driftline.execution.library import Library, agrees
from driftline.learners.interface import Batch, Learner, State
from driftline.settings.model import ModelSettings

log = logging.getLogger(__name__)

WORTH_SECONDS = {"auto": 3.0, "on": 0.02}
"""How long a step runs uncompiled before it is built. Sizes that a stream only passes never are."""
REFUSAL = ".refused"
"""The suffix of a file that keeps an inexact step from being built again."""
INEXACT = "Compiled, it would round differently."


class Compiler:
    def __init__(self, learner: Learner, settings: ModelSettings) -> None:
        self._settings = settings
        self._can_build = bool(shutil.which(os.environ.get("CXX", "g++")))
        if settings.compile == "on" and not self._can_build:
            raise DriftlineError(
                "--compile on needs a C++ compiler. Install g++, name another in CXX, or leave "
                "--compile at auto."
            )
        self._folder = Path(settings.compile_cache or user_cache_path("driftline") / "compiled")
        self._identity = _identity(learner)
        self._seconds = defaultdict[Path, float](float)
        self._wanted: dict[Path, Size] = {}
        self._tried: set[Path] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes]

    def step(self, size: Size, eager: Step) -> Step:
        file = self._path(size)
        chosen: Step | None = None

        def run(state: State, batch: Batch) -> Any:
            nonlocal chosen
            if chosen is None and _exists(file):
                chosen = _checked(file, eager, state, batch)
            if chosen is not None:
                return chosen(state, batch)
            started = time.thread_time()
            result = eager(state, batch)
            self._note(file, size, time.thread_time() - started)
            return result

        return run

    def is_busy(self) -> bool:
        """Whether a build is under way. Asking starts the next."""
        if self._process:
            if self._process.poll() is None:
                return True
            with self._errors:
                self._errors.seek(0)
                if self._process.returncode:
                    reason = self._errors.read().decode(errors="replace").strip()[-300:]
                    log.warning("A build failed, so its step runs uncompiled. %s", reason)
            self._process.communicate()
            self._process = None
        while self._wanted:
            file, size = self._wanted.popitem()
            self._tried.add(file)
            if _exists(file.with_suffix(REFUSAL)):
                log.info("The %s step runs uncompiled. %s", size.step, INEXACT)
            elif not _exists(file):
                self._start(size, file)
                return True
        return False

    def _note(self, file: Path, size: Size, seconds: float) -> None:
        if self._can_build and file not in self._tried:
            self._seconds[file] += seconds
            if self._seconds[file] > WORTH_SECONDS[self._settings.compile]:
                self._wanted[file] = size
        self.is_busy()

    def _start(self, size: Size, file: Path) -> None:
        log.info("Compiling the model's %s step in the background.", size.step)
        order = json.dumps([sys.path, asdict(self._settings), size, str(file)])
        self._errors = TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _LAUNCH, order],
            stdin=subprocess.PIPE,  # It ends when this closes, however we end.
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            process_group=0,
        )

    def _path(self, size: Size) -> Path:
        recipe = (self._identity, size)
        return self._folder / f"{size.step}-{sha256(repr(recipe).encode()).hexdigest()[:24]}.so"


_LAUNCH = """import json, os, sys
os.nice(19)
sys.path[:], *order = json.loads(sys.argv[1])
from driftline.execution.builder import main
main(*order)"""


def _exists(file: Path) -> bool:
    return os.access(file, os.R_OK)  # `Path.exists` raises in a folder that we may not read.


def _checked(file: Path, eager: Step, state: State, batch: Batch) -> Step:
    """A user's learner may have changed in a file that its identity does not cover."""
    try:
        if agrees(library := Library(file), eager, state, batch):
            return library
    except RuntimeError as error:
        log.warning("Cannot use %s, so its step runs uncompiled: %s", file, error)
        return eager
    log.warning("%s is out of date, so its step runs uncompiled. Delete the file.", file)
    return eager


def has_source(learner: Learner) -> bool:
    """Whether another process can import it, unlike one from a notebook or a script."""
    return all(file.is_file() for file in _files(learner)) and learner.__module__ != "__main__"


def _files(learner: Learner) -> set[Path]:
    kinds = [kind for kind in type(learner).__mro__ if issubclass(kind, Learner)]
    return {Path(getattr(inspect.getmodule(kind), "__file__", None) or "") for kind in kinds}


def _identity(learner: Learner) -> str:
    """All but its sizes that a build depends on."""
    files = {file for own in _files(learner) for file in own.parent.glob("*.py")}
    files.add(Path(__file__).with_stem("exact"))
    sources = sorted(sha256(file.read_bytes()).hexdigest() for file in files)
    machine = torch.__version__, torch.backends.cpu.get_cpu_capability()
    features = sorted(torch.cpu.get_capabilities().items())
    return repr((type(learner), learner.options, learner.setup, sources, machine, features))
