"""Which learners meet on which data."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.data import RARE, Data, in_folder, load
from benchmarks.jobs import FORECAST, Job, Protocol, crossed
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
PEERS = (*FORESTS, "moa-levbag", "moa-samknn", "moa-srp", "river-levbag", "river-srp")
NAIVE = ("naive-majority", "naive-last-label")
DEFAULT_REGRESSORS = tuple(
    f"river-{name}" for name in ("linear", "knn", "tree", "adaptive-tree", "amrules", "arf", "srp")
)
REGRESSORS = (*DEFAULT_REGRESSORS, "river-eager-tree", "river-wide-arf")
LAST_VALUE = "naive-last-value"
LATE = Protocol(unscored=1_300, delay=1_000)
MOST_ROWS = 100_000
"""Of a stream that is not one of the known ones."""
MOST_CLASSES = 100


@dataclass(frozen=True)
class Plan:
    standard: list[Data]
    others: list[Data]
    regression: list[Data]
    rare: list[Data]
    unread: dict[str, str]
    """Why each file that is left out could not be used."""

    @classmethod
    def of(cls, folder: Path) -> "Plan":
        found = in_folder(folder)
        standard = [found.pop(name) for name in STREAMS if name in found]
        rare = [found.pop("kddcup")] if "kddcup" in found else []
        plan = cls(standard, [], [], [*rare, Data(RARE)], {})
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
        """The committee first, then its peers from the cheapest, and last the large committee."""
        return [
            self._every_test("committee"),
            crossed(self.classification, NAIVE)
            + crossed(self.regression, REGRESSORS)
            + crossed(self.regression, [LAST_VALUE, *REGRESSORS], FORECAST),
            crossed(self.rare, FORESTS) + crossed(self.standard, FORESTS, LATE),
            crossed(self.classification, PEERS),
            crossed(self.classification + self.regression, ["committee-large"]),
        ]

    def _every_test(self, learner: str) -> list[Job]:
        return [
            *crossed(self.classification + self.regression, [learner]),
            *crossed(self.regression, [learner], FORECAST),
            *crossed(self.standard, [learner], LATE),
            *crossed(self.rare, [learner]),
        ]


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
