"""A stream's earlier models: close together in the recent past, and ever further apart before."""

from dataclasses import dataclass
from typing import Any, TypedDict

from driftline.errors import RejectedError
from driftline.learners.estimator import to_numpy
from driftline.records import Features
from driftline.settings.model import ModelSettings
from driftline.storage import snapshot
from driftline.storage.fields import stored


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
    latest: int = stored("latest", 0)
    """The highest version so far. No number is given to two models."""
    labels: int = stored("labels", 0)
    """How many were trained on, under all versions."""
    trained: int = stored("trained", 0)
    """The stream's arrivals when its model last changed."""
    lineage: int = stored("lineage", 0)
    """Models of one lineage agree on what each column's slot and each class's index means."""
    kept: list[Kept] = stored("kept", list)
    """Oldest first."""

    def next(self, least: int = 0) -> int:
        self.latest = max(self.latest + 1, least)
        return self.latest


class KeptVersions:
    """Holds a version as a copy until the next snapshot, since most are thinned out by then."""

    def __init__(
        self, versions: Versions, store: snapshot.ChunkStore, settings: ModelSettings
    ) -> None:
        self._versions, self._store, self._settings = versions, store, settings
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

    def read(self, kept: Kept) -> dict[str, Any]:
        if kept["pieces"]:
            return snapshot.get(self._store, kept["pieces"])
        return _copy(self._copies[kept["version"]])

    def choose(self, arguments: Features, current: int) -> Kept:
        """The version that a rollback with these arguments asks for."""
        kept = self._versions.kept
        match arguments:
            case {"version": float(version)}:
                found = [k for k in kept if k["version"] == version]
            case {"before_row": float(row)}:
                found = [k for k in kept if k["row"] <= row]
            case _ if arguments:
                raise RejectedError("A rollback takes a number as its version or its before_row.")
            case _:
                found = [k for k in kept if k["version"] < current or not current]
        if not found:
            listed = ", ".join(f"{k['version']} (row {k['row']})" for k in kept) or "none"
            raise RejectedError(f"No such version is kept. The kept ones are: {listed}.")
        return found[-1]

    def distrust_after(self, version: int) -> None:
        """Healing must not bring back what an operator has rolled back."""
        for kept in self._versions.kept:
            kept["trusted"] &= kept["version"] <= version

    def save(self) -> list[str]:
        """Put the copies on the store, where they share the state's chunks, and name all needed."""
        for kept in self._versions.kept:
            if not kept["pieces"]:
                kept["pieces"] = snapshot.put(self._store, "state", self._copies[kept["version"]])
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
