"""The papers' experiments as jobs, the most important first."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.data import Data, in_folder
from benchmarks.jobs import FORECAST, WINDOWS, Job, Protocol, crossed
from benchmarks.reproduce import published
from benchmarks.scoring import HEAD
from driftline.producers.datasets import DATASETS
from driftline.producers.generators import GENERATORS

QUICK_ROWS = 1_000
ABLATIONS = ("aoil-no-memory", "oil-base")
AOIL_BASELINES = tuple(name for name in published.AOIL_CLEAN if name not in ("aoil", "oil-base"))
ILSTM_BASELINES = tuple(name for name in published.ILSTM if name != "ilstm")
FORECASTERS = ("ilstm", "ilstm-gru", "committee", "river-arf")


@dataclass(frozen=True)
class Plan:
    datasets: dict[str, Data]
    """Those that can be had."""
    quick: bool
    whole: bool
    """Whether the secondary comparisons too run to the end of each stream."""

    @classmethod
    def of(cls, folder: Path | None, quick: bool, whole: bool) -> "Plan":
        """With a folder nothing is downloaded, so what it lacks is not reproduced."""
        names = (*published.AOIL_DATASETS, *published.ILSTM_DATASETS)
        found = {name: Data(name, data_dir=folder) for name in names if _can_open(name, folder)}
        found |= in_folder(folder) if folder else {}
        wanted = [found[name] for name in (*names, "bike") if name in found]
        return cls({d.name: d.first(QUICK_ROWS) if quick else d for d in wanted}, quick, whole)

    @property
    def shared_rows(self) -> str:
        """The part of a stream that every learner runs."""
        if self.whole and not self.quick:
            return "all rows"
        return f"the first {QUICK_ROWS if self.quick else HEAD:,} rows"

    def among(self, names: tuple[str, ...]) -> list[Data]:
        return [self.datasets[name] for name in names if name in self.datasets]

    def aoil_job(self, data: Data, learner: str, noisy: bool = False) -> Job:
        data = replace(data, noisy=noisy)
        if learner == "committee":
            return Job(data, learner, WINDOWS)
        if not self.whole and (learner in ABLATIONS or (learner == "aoil" and noisy)):
            data = data.first(HEAD)
        compiled = not self.quick and learner not in AOIL_BASELINES
        return Job(data, learner, Protocol(window=1, unscored=1, compiled=compiled))

    def stages(self) -> list[list[Job]]:
        ilstm, bike = self.among(published.ILSTM_DATASETS), self.among(("bike",))
        return [
            self._aoil("aoil") + self._aoil("aoil-dae", noisy=True),
            crossed(ilstm, ["ilstm"]),
            self._aoil(*AOIL_BASELINES) + self._aoil(*AOIL_BASELINES, noisy=True),
            crossed(ilstm, ILSTM_BASELINES),
            self._aoil(*ABLATIONS) + self._aoil("aoil", "oil-base", noisy=True),
            crossed(ilstm, ["ilstm-gru"])
            + crossed(bike, FORECASTERS)
            + crossed(bike, [*FORECASTERS, "naive-last-value"], FORECAST),
            crossed(ilstm, ["committee"]) + self._aoil("committee"),
            self._aoil("committee", noisy=True),
        ]

    def _aoil(self, *learners: str, noisy: bool = False) -> list[Job]:
        datasets = self.among(published.AOIL_DATASETS)
        return [self.aoil_job(data, learner, noisy) for data in datasets for learner in learners]


def _can_open(name: str, folder: Path | None) -> bool:
    if folder is None or name in GENERATORS:
        return True
    return (folder / DATASETS[name].url.rpartition("/")[2]).is_file()
