"""Which learners meet on which data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.data import MOST_CLASSES, RARE, Data, in_folder, load
from benchmarks.events import skill
from benchmarks.events.tables import GENERATED, EventTable, tables_in
from benchmarks.jobs import FORECAST, WINDOWS, Job, Protocol, crossed
from driftline.errors import DriftlineError, RejectedError

STREAMS = (
    "electricity",
    "weather",
    "occupancy",
    "sea",
    "sea_aoil",
    "hyperplane_aoil",
    "insects_gradual",
    "rialto",
    "covertype_15k",
    "outdoor",
    "phishing",
    "susy8",
)
OURS = ("committee", "committee-large")
FORESTS = ("moa-arf", "river-arf")
PEERS = (*FORESTS, "moa-samknn", "moa-srp", "moa-levbag")
LAST_LABEL = "naive-last-label"
NAIVE = ("naive-majority", LAST_LABEL)
LATE_PEERS = (*FORESTS, LAST_LABEL)
DEFAULT_REGRESSORS = tuple(
    f"river-{name}" for name in ("linear", "knn", "tree", "adaptive-tree", "amrules", "arf", "srp")
)
REGRESSORS = (*DEFAULT_REGRESSORS, "river-eager-tree", "river-wide-arf")
LAST_VALUE = "naive-last-value"
LATE = Protocol(unscored=1_300, delay=1_000)
MOST_ROWS = 100_000
"""Of a stream that is not one of the known ones."""


@dataclass(frozen=True)
class Plan:
    standard: list[Data]
    others: list[Data]
    regression: list[Data]
    rare: list[Data]
    events: list[EventTable]
    unread: dict[str, str]
    """Why each file that is left out could not be used."""

    @classmethod
    def of(cls, folder: Path, events: Path | None = None) -> "Plan":
        """Without `events`, those are in a folder of that name, inside `folder` or beside it."""
        places = [events] if events else [folder / "events", folder.resolve().parent / "events"]
        events = next((place for place in places if place.is_dir()), None)
        tables = [*(tables_in(events) if events else []), *GENERATED]
        found = {} if events and events.samefile(folder) else in_folder(folder)
        standard = [found.pop(name) for name in STREAMS if name in found]
        rare = [found.pop("kddcup")] if "kddcup" in found else []
        plan = cls(standard, [], [], [*rare, Data(RARE)], tables, {})
        for data in found.values():
            try:
                data = data if data.regression else _with_its_task(data.first(MOST_ROWS))
            except (DriftlineError, RejectedError) as error:
                plan.unread[data.name] = str(error).replace(f"{folder}/", "")
            else:
                (plan.regression if data.regression else plan.others).append(data)
        return plan

    @property
    def classification(self) -> list[Data]:
        return self.standard + self.others

    def stages(self) -> list[list[Job]]:
        """The committee first, then its peers, and last the large committee."""
        return [
            crossed(self.events, [skill.OURS])
            + _jobs(self.classification + self.regression + self.rare, ["committee"])
            + _jobs(self.regression, ["committee"], FORECAST)
            + _jobs(self.standard, ["committee"], LATE),
            crossed(self.events, skill.PEERS) + _jobs(self.classification, (*NAIVE, *PEERS)),
            _jobs(self.standard, LATE_PEERS, LATE)
            + _jobs(self.regression, REGRESSORS)
            + _jobs(self.regression, [LAST_VALUE, *REGRESSORS], FORECAST)
            + _jobs(self.rare, FORESTS),
            _jobs(self.classification + self.regression, ["committee-large"]),
        ]


def job(data: Data, learner: str, protocol: Protocol = WINDOWS) -> Job:
    """Each learner runs as its users run it: Driftline with its usual window, a peer row by row."""
    return Job(data, learner, protocol if learner in OURS else replace(protocol, window=1))


def _jobs(
    streams: Sequence[Data], learners: Iterable[str], protocol: Protocol = WINDOWS
) -> list[Job]:
    return [job(data, learner, protocol) for learner in learners for data in streams]


def _with_its_task(data: Data) -> Data:
    """Regression, if its first labels are no classes or too many."""
    sample = data.first(5_000)
    try:
        if len(load(sample).classes) <= MOST_CLASSES:
            return data
    except (DriftlineError, RejectedError):
        pass
    load(replace(sample, regression=True))
    return replace(data, regression=True)
