"""What to measure, and where each result is kept."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from benchmarks.data import Data
from driftline.producers.generators import GENERATORS


@dataclass(frozen=True)
class Protocol:
    window: int = 100
    """Predict this many rows, then train on them."""
    unscored: int = 300
    delay: int = 0
    horizon: int = 0
    compiled: bool = False
    """For Driftline's learners."""


WINDOWS = Protocol()
FORECAST = Protocol(horizon=1)


@dataclass(frozen=True)
class Job:
    data: Data
    learner: str
    protocol: Protocol = WINDOWS
    seed: int = 0


@dataclass
class Result:
    rows: int
    scores: dict[str, float]
    head: dict[str, float]
    """The scores of the stream's first `scoring.HEAD` rows."""
    fifths: list[float] = field(default_factory=list)
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    """Each as its rows and its values."""


@dataclass(frozen=True)
class Cache:
    """A JSON file for each job, in a folder for each learner."""

    folder: Path
    seeds: int
    _checksums: dict[Data, int | None] = field(default_factory=dict)

    def path(self, job: Job) -> Path:
        if job.data not in self._checksums:
            self._checksums[job.data] = _checksum(job.data)
        content = self._checksums[job.data]
        key = zlib.crc32(repr((replace(job.data, file=None), content, job.protocol)).encode())
        return self.folder / job.learner / f"{job.data.name}-{key:08x}-{job.seed}.json"

    def put(self, job: Job, result: Result) -> None:
        path = self.path(job)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(result)))
        partial.replace(path)

    def results(self, job: Job) -> list[Result]:
        """One for each seed that has been run."""
        paths = (self.path(replace(job, seed=seed)) for seed in range(self.seeds))
        return [Result(**json.loads(path.read_text())) for path in paths if path.exists()]

    def scores(self, job: Job, measure: str = "accuracy") -> list[float]:
        return [result.scores[measure] for result in self.results(job) if measure in result.scores]


def crossed(
    datasets: Iterable[Data], learners: Iterable[str], protocol: Protocol = WINDOWS
) -> list[Job]:
    datasets = list(datasets)
    return [Job(data, learner, protocol) for learner in learners for data in datasets]


def _checksum(data: Data) -> int | None:
    """So that a changed file or generator is run anew."""
    if data.file:
        return zlib.crc32(data.file.read_bytes())
    if data.name in GENERATORS:
        return zlib.crc32(np.column_stack(GENERATORS[data.name].arrays(0)).tobytes())
    return None
