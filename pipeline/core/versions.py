"""A stream's earlier models: close together in the recent past, and ever further apart before."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from pipeline.core import snapshot
from pipeline.learners.estimator import to_numpy
from pipeline.settings.model import ModelSettings


class Kept(TypedDict):
    version: int
    row: int
    """It learned nothing from this row on."""
    labels: int
    lineage: int
    trusted: bool
    """Whether healing may go back to it."""
    pieces: list[str]


@dataclass
class Versions:
    latest: int = 0
    """The highest version so far. No number is given to two models."""
    labels: int = 0
    """How many were trained on, under all versions."""
    trained: int = 0
    """The stream's arrivals when its model last changed."""
    lineage: int = 0
    """Models of one lineage agree on what each column's slot and each class's index means."""
    kept: list[Kept] = field(default_factory=list)
    """Oldest first."""

    def next(self, least: int = 0) -> int:
        self.latest = max(self.latest + 1, least)
        return self.latest


class Archive:
    """Holds a version as a copy until the next snapshot, since most are thinned out by then."""

    def __init__(self, versions: Versions, shelf: snapshot.Shelf, settings: ModelSettings) -> None:
        self._versions, self._shelf, self._settings = versions, shelf, settings
        self._copies: dict[int, Any] = {}

    def __len__(self) -> int:
        """How many copies it holds in memory."""
        return len(self._copies)

    def is_due(self) -> bool:
        versions = self._versions
        last = versions.kept[-1]["labels"] if versions.kept else 0
        return versions.labels - last >= self._settings.keep_every

    def keep(self, version: int, knowledge: dict[str, Any]) -> None:
        versions = self._versions
        if not self._settings.keep_versions or any(k["version"] == version for k in versions.kept):
            return
        self._copies[version] = _copy(knowledge)
        versions.kept.append(
            Kept(
                version=version,
                row=versions.trained,
                labels=versions.labels,
                lineage=versions.lineage,
                trusted=True,
                pieces=[],
            )
        )
        while len(versions.kept) > self._settings.keep_versions:
            self._copies.pop(versions.kept.pop(self._least_missed())["version"], None)

    def knowledge(self, kept: Kept) -> dict[str, Any]:
        if kept["pieces"]:
            return snapshot.get(self._shelf, kept["pieces"])
        return _copy(self._copies[kept["version"]])

    def save(self) -> list[str]:
        """Put the copies on the shelf, where they share the state's pieces, and name all needed."""
        for kept in self._versions.kept:
            if not kept["pieces"]:
                kept["pieces"] = snapshot.put(self._shelf, "state", self._copies[kept["version"]])
        self._copies.clear()
        return [name for kept in self._versions.kept for name in kept["pieces"]]

    def _least_missed(self) -> int:
        """The version whose neighbours' ages are closest as a ratio. The newest two stay."""
        now = self._versions.labels + self._settings.keep_every
        ages = [now - kept["labels"] for kept in self._versions.kept]
        return min(range(1, len(ages) - 2), key=lambda n: ages[n - 1] / ages[n + 1], default=0)


def _copy(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {name: _copy(value) for name, value in tree.items()}
    if isinstance(tree, list):
        return [_copy(value) for value in tree]
    return tree if isinstance(tree, str | int | float | None) else to_numpy(tree).copy()
