"""Counts which columns the rows have, in a sample of blocks, and notices one that breaks."""

from dataclasses import dataclass
from itertools import islice
from typing import TypedDict

import numpy as np

from driftline.cells import NULL, Cells
from driftline.examples import BLOCK, ExampleQueue, widen
from driftline.features.columns import Columns
from driftline.monitoring.quality import messages
from driftline.monitoring.quality.messages import Finding
from driftline.monitoring.quality.shares import LOW_BLOCKS, MOST, Share, follow, new_share
from driftline.storage.fields import stored

FIRST_ROWS = 1_000
"""All of these are counted. Later only one block in EVERY is, until something looks wrong."""
EVERY = 4
MOST_UNUSED = 50
"""Of the columns that the stream has not taken up, no more than this many are followed."""


class Presence(TypedDict):
    since: int
    """How many blocks had been counted before it came."""
    count: int
    """How many of the counted rows had a value."""
    filled: Share
    familiar: Share
    """Of its values, those that are still numbers or dates, or are among its older categories."""
    categories: list[int]
    """How many it had at each of the last two blocks that looked right."""


@dataclass
class Census:
    rows: int = stored("rows", 0)
    """Those of the blocks that have ended, counted or not."""
    blocks: int = stored("blocks", 0)
    """Those that were counted."""
    skipping: int = stored("skipping", 0)
    """How many blocks are to end before the next that is counted."""
    block_rows: int = stored("block_rows", 0)
    block: dict[str, int] = stored("block", dict)
    """How many of this block's rows have had a value in each column."""
    columns: dict[str, Presence] = stored("columns", dict)

    def count(self, cells: Cells, known: Columns) -> None:
        """These rows lie in one block."""
        filled, block = np.bincount(cells.columns, cells.words != NULL), self.block
        present = np.bincount(cells.columns).nonzero()[0]
        for column, count in zip(present.tolist(), filled[present].tolist(), strict=True):
            name = cells.names[column]
            block[name] = block.get(name, 0) + int(count)
        if len(block) > MOST_UNUSED:
            # Keeping the first by name gives the same counts however the rows were batched.
            others = sorted(n for n in block if n not in self.columns and n not in known)
            for name in others[MOST_UNUSED:]:
                del block[name]
        self.block = dict(sorted(block.items()))

    def end_block(self, known: Columns, recent: ExampleQueue) -> list[Finding]:
        """`recent` ends with the block's rows."""
        block, rows, self.block, self.block_rows = self.block, self.block_rows, {}, 0
        self.rows += BLOCK
        if self.skipping:
            self.skipping -= 1
            return []
        self.blocks += 1
        self._admit([name for name in block if name not in self.columns], known)
        values = widen(recent.latest(rows).values[:, 0], len(known))
        numbers = (values == values).sum(0).tolist()
        ones = (values == 1).sum(0).tolist() if known.categories else []
        found, vanished, newcomers, is_pending = [], [], [], False
        for name, column in self.columns.items():
            count, filled, familiar = block.get(name, 0), column["filled"], column["familiar"]
            column["count"] += count
            if filled["usual"] < MOST and count / rows - filled["mean"] > MOST / 4:
                newcomers.append(name)
            if follow(filled, count / rows, self.blocks):
                vanished.append((name, filled["usual"], count / rows))
            is_pending |= 0 < filled["low"] < LOW_BLOCKS
            if 2 * count > rows:
                if name in known.numbers or name in known.dates:
                    slots = known.numbers.get(name), known.dates.get(name)
                    share = sum([numbers[slot] for slot in slots if slot is not None]) / count
                    if follow(familiar, share, self.blocks):
                        found.append(messages.unreadable(name, name in known.dates, share))
                elif known.categories.get(name) and self._is_renamed(name, known, ones, count):
                    found.append(messages.renamed(name, [*known.categories[name]]))
                is_pending |= 0 < familiar["low"] < LOW_BLOCKS
        self.skipping = 0 if is_pending or self.rows < FIRST_ROWS else EVERY - 1
        return found + messages.vanished(vanished, newcomers)

    def unknown(self, known: Columns) -> int:
        """How many of the columns that it follows the stream has not taken up."""
        return sum(name not in known for name in self.columns)

    def _is_renamed(self, name: str, known: Columns, ones: list[int], filled: int) -> bool:
        """Whether a column's categories have just given way to others. `ones` is by slot."""
        column, slots = self.columns[name], known.categories[name].values()
        familiar, (older, newer) = column["familiar"], column["categories"]
        counts = [ones[slot] for slot in islice(slots, older)]
        share = sum(counts) / filled
        if not known.is_one_hot(name) and share > 0.1:
            return False  # The first values of an id are still there, among ever more.
        if max(counts, default=0) > 0.9 * filled:
            # Values that come one at a time, as months do, are expected to give way.
            column["familiar"] = familiar = new_share()
        is_renamed = follow(familiar, share, self.blocks)
        if not 0 < familiar["low"] < LOW_BLOCKS:
            column["categories"] = [newer, len(slots)]
        return is_renamed

    def _admit(self, names: list[str], known: Columns) -> None:
        room = MOST_UNUSED - self.unknown(known) if names else 0
        for name in names:
            if name in known or (room := room - 1) >= 0:
                self.columns[name] = Presence(
                    since=self.blocks - 1,
                    count=0,
                    filled=new_share(),
                    familiar=new_share(),
                    categories=[0, 0],
                )
