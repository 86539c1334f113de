"""Describes a stream's columns, and says once of each if it cannot be trusted."""

import zlib
from bisect import bisect
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from driftline.cells import Cells
from driftline.examples import BLOCK, Examples
from driftline.features.stage import FeatureState
from driftline.labels.classes import Classes
from driftline.monitoring.quality import description, messages
from driftline.monitoring.quality.census import FIRST_ROWS, MOST_UNUSED, Census
from driftline.monitoring.quality.leaks import LeakSearch
from driftline.monitoring.quality.messages import DECIDES, LEAK, TROUBLES, UNUSED, Finding
from driftline.reading.stage import REVIEW_ROWS, Understood
from driftline.records import SETTLED_ROWS, Column
from driftline.settings.model import ModelSettings
from driftline.settings.source import DEFAULT_STREAM
from driftline.storage.fields import stored

UNREPEATED_ROWS, CONSTANT_ROWS = 2_000, 10_000
"""These raise no alarm sooner: ids take a while to recur, and a month or a rare flag to change."""


@dataclass
class QualityState:
    census: Census = stored("census", Census)
    leaks: LeakSearch = stored("leaks", LeakSearch)
    findings: dict[str, dict[str, str]] = stored("findings", dict)
    """For each kind of trouble, what has been said of each column."""
    is_full: bool = stored("is_full", False)
    """Whether a column has found no room."""
    read_as: dict[str, str] = stored("read_as", dict)
    respelt: dict[str, int] = stored("respelt", dict)
    """Each column's count of respelt cells, as of the row `respelt_at`."""
    respelt_at: int | None = stored("respelt_at", 0)
    """None if the counts may be another stream's."""
    basis: list[int] = stored("basis", list)
    """Counts that change whenever the description might."""
    checksum: int = stored("checksum", 0)
    """Of the latest description."""


class Verdict(NamedTuple):
    facts: dict[str, Any]
    """Fields of `Metrics`, if the description has changed."""
    alarms: list[tuple[list[str], str]]
    """The columns and the message of each."""


class QualityMonitor:
    def __init__(
        self,
        state: QualityState,
        stream: str,
        features: FeatureState,
        understood: Callable[[], dict[str, Understood]],
        settings: ModelSettings,
    ) -> None:
        """It only reads `features`. `understood` asks the stage that reads values."""
        self.state, self._stream, self._settings = state, stream, settings
        self._features, self._understood = features, understood

    def count(self, cells: Cells, start: int, stop: int, arrivals: int) -> None:
        """The cells of a step's records, of which this many are rows."""
        census = self.state.census
        census.block_rows += arrivals
        if arrivals and not census.skipping:
            census.count(cells[start:stop], self._features.columns)

    def note_full(self) -> None:
        self.state.is_full = True

    def check(self, labelled: Examples, classes: Classes, is_asked: bool) -> Verdict:
        """At a window's end, with the rows whose labels came. `is_asked` if a command ended it."""
        state, features = self.state, self._features
        found = state.leaks.check(labelled, features.columns, classes.names(), self._is_exempt)
        is_counted = not state.census.skipping
        if ends_block := state.census.block_rows > 0 and features.arrivals % BLOCK == 0:
            found += state.census.end_block(features.columns, features.recent)
        # At any other time, values may have been read ahead of the rows that have come this far.
        if is_asked or (ends_block and features.arrivals % REVIEW_ROWS == 0):
            found += self._review_values()
        elif not (found or is_counted) and state.basis[-1:] == [len(classes.respelt)]:
            return Verdict({}, [])
        found, facts = self._remember(found), dict[str, Any]()
        if (basis := self._basis(classes)) != state.basis or found or is_asked:
            state.basis, (columns, unused) = basis, self._describe()
            found += self._remember(unused)
            text = ascii((columns, classes.respelt, state.census.rows >= SETTLED_ROWS))
            if (checksum := zlib.crc32(text.encode())) != state.checksum:
                state.checksum = checksum
                facts = {"columns": columns, "respelt_labels": classes.respelt.copy()}
        return Verdict(facts, messages.alarms(found))

    def _is_exempt(self, name: str) -> bool:
        """A forecast's present value is meant to be close to its label."""
        settings, findings = self._settings, self.state.findings
        if settings.horizon and name == (settings.label or "label"):
            return True
        return name in findings.get(LEAK, ()) or name in findings.get(DECIDES, ())

    def _review_values(self) -> list[Finding]:
        state, now, columns = self.state, self._features.arrivals, self._features.columns
        understood = {name: how for name, how in self._understood().items() if name in columns}
        read_as = {name: how.read_as for name, how in understood.items() if how.read_as}
        if read_as != state.read_as:
            state.read_as, state.basis = read_as, []
        found, since, before = [], state.respelt_at, state.respelt
        if since is None or now - since >= BLOCK:
            state.respelt = {name: how.respelt for name, how in understood.items() if how.respelt}
            state.respelt_at = now
            for name, count in sorted(state.respelt.items()):
                if (
                    since is not None
                    and (share := (count - before.get(name, 0)) / (now - since)) > 0.5
                ):
                    found.append(messages.respelt(name, share))
        return found

    def _remember(self, found: list[Finding]) -> list[Finding]:
        """Gives those that are news."""
        news = []
        for finding in found:
            if finding.column not in (said := self.state.findings.setdefault(finding.trouble, {})):
                said[finding.column] = finding.remark
                news.append(finding)
        return news

    def _basis(self, classes: Classes) -> list[int]:
        census, columns = self.state.census, self._features.columns
        varied = int(np.count_nonzero(self._features.moments.spread[0]))
        age = census.blocks * BLOCK // FIRST_ROWS
        age += bisect((SETTLED_ROWS, UNREPEATED_ROWS, CONSTANT_ROWS), census.rows)
        # `check` looks at the last of these in every window.
        parts: list[Sized] = [columns, columns.ids, columns.texts, census.columns, classes.respelt]
        return [varied, age, self.state.is_full, *map(len, parts)]

    def _describe(self) -> tuple[list[Column], list[Finding]]:
        """Every column in order of name, and the unused ones that deserve an alarm."""
        state, columns, census = self.state, self._features.columns, self.state.census
        names = sorted({*columns.owners, *columns.categories, *census.columns, *census.block})
        idle = description.why_unused(names, columns, self._features.moments, census, state.is_full)
        said = [(t, state.findings[t]) for t in TROUBLES if t in state.findings and t != UNUSED]
        described = []
        for name in names:
            remarks = {
                trouble: own[name] for trouble, own in [*said, (UNUSED, idle)] if name in own
            }
            use = ", ".join([] if name in idle else columns.uses(name)) or description.NOT_USED
            column = Column(name, description.kind_of(name, columns, census), use)
            if (how := state.read_as.get(name)) != f"an {column.kind}":
                column.read_as = how
            column.trouble = next(iter(remarks), None)
            column.remark = "; ".join(remarks.values()) or None
            described.append(column)
        unused = [Finding(n, UNUSED, why) for n, why in idle.items() if self._is_amiss(n, why)]
        return description.fitting(described), unused

    def _is_amiss(self, name: str, reason: str) -> bool:
        """Whether an unused column is a sign of a mistake, and has been for long enough."""
        census = self.state.census
        presence = census.columns.get(name)
        if (census.blocks - (presence["since"] if presence else 0)) * BLOCK < FIRST_ROWS:
            return False
        if reason == description.CONSTANT:
            # With several streams it is to be expected, as a shop's city is in that shop's.
            return self._stream == DEFAULT_STREAM and census.rows >= CONSTANT_ROWS
        if reason == description.UNREPEATED:
            is_common = presence is not None and presence["filled"]["mean"] > 0.5
            return is_common and census.rows >= UNREPEATED_ROWS
        if reason == description.RARE:  # So many, that the keys must be data.
            return census.unknown(self._features.columns) >= MOST_UNUSED
        return reason == description.EMPTY  # A stream with no room has an alarm of its own.
