"""Merges partitions by time, so that on a backlog none of them races ahead of the others."""

import heapq
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from driftline.intake.feeds import Parcel
from driftline.intake.head_start import WARNING, HeadStart
from driftline.kafka.topics import Partition
from driftline.labels.turns import AT_ONCE, WITNESSES, Turns

MEMORY = 32 * 2**20
LEAST_SHARE = 2**20
PARCEL_OVERHEAD = 250
TAKE_BYTES = 4 * 2**20
"""What is taken at once must be sent within one transaction's time."""


@dataclass
class Lane:
    partition: Partition
    judge: Turns
    parcels: deque[Parcel] = field(default_factory=deque)
    turns: deque[int] = field(default_factory=deque)
    """Of the first parcels. The others have yet to be judged."""
    size: int = 0
    behind: bool = True
    """Whether Kafka may hold more, for which the other lanes must wait."""
    awaited_since: float | None = None


class Merge:
    """Each partition keeps its own order. Of equal times, the partition listed first goes first."""

    def __init__(
        self,
        partitions: Iterable[Partition],
        patience: float,
        reach: float,
        head_start: HeadStart | None = None,
    ) -> None:
        """`reach` is that of `Turns`."""
        self._lanes = {partition: Lane(partition, Turns(reach)) for partition in partitions}
        self._patience, self._head_start, self._has_warned = patience, head_start, False
        self._share = max(MEMORY // len(self._lanes), LEAST_SHARE)
        self._full: set[Partition] = set()

    def add(self, partition: Partition, parcel: Parcel) -> None:
        lane = self._lanes[partition]
        lane.parcels.append(parcel)
        lane.size += _size(parcel)
        lane.behind, lane.awaited_since = True, None

    def caught_up(self, partition: Partition) -> None:
        self._lanes[partition].behind = False

    def full(self) -> set[Partition]:
        """The partitions not to fetch. A pause discards prefetched data, so it lasts a while."""
        self._full = {
            partition
            for partition, lane in self._lanes.items()
            if lane.size > (self._share // 2 if partition in self._full else self._share)
        }
        return self._full

    def take(self, most: int, now: float) -> list[tuple[Partition, Parcel]]:
        """The parcels that nothing still in Kafka can precede, oldest first."""
        lanes, start = list(self._lanes.values()), self._head_start
        if not any(lane.parcels for lane in lanes) or self._must_wait(now):
            return []
        if start:
            start.look(lane.parcels for lane in lanes if lane.partition[0] == start.rows_topic)
        heads = [self._head(lane, rank) for rank, lane in enumerate(lanes) if self._is_ready(lane)]
        heapq.heapify(heads)
        taken: list[tuple[Partition, Parcel]] = []
        room = TAKE_BYTES
        while heads and len(taken) < most and room > 0:
            _, rank, is_ahead = heapq.heappop(heads)
            lane = lanes[rank]
            lane.turns.popleft()
            size = _size(parcel := lane.parcels.popleft())
            lane.size, room = lane.size - size, room - size
            taken.append((lane.partition, parcel))
            if start:
                (start.note_label if is_ahead else start.note_row)(parcel)
            if self._is_ready(lane):
                heapq.heappush(heads, self._head(lane, rank))
            elif lane.behind:
                break
        return taken

    def warnings(self) -> list[tuple[str, str]]:
        """What the user has yet to be told, each with the topic that it concerns."""
        if self._has_warned or not (self._head_start and self._head_start.sent):
            return []
        self._has_warned = True
        return [(self._head_start.labels_topic, WARNING)]

    def _head(self, lane: Lane, rank: int) -> tuple[int, int, bool]:
        """Its next turn, its rank, and whether that is a label that goes ahead of its row."""
        start = self._head_start
        if start and lane.partition[0] == start.labels_topic and start.lets_ahead(lane.parcels[0]):
            return AT_ONCE, rank, True
        return lane.turns[0], rank, False

    def _is_ready(self, lane: Lane) -> bool:
        """Whether its next parcel has a turn. A doubtful one waits to see those behind it."""
        if not lane.turns and lane.parcels:
            times = [parcel.time for parcel in islice(lane.parcels, 2 * WITNESSES)]
            sees_all = len(times) == len(lane.parcels)
            can_fetch = lane.behind and lane.partition not in self._full
            lane.turns.extend(lane.judge.judge(times, is_all=sees_all and not can_fetch))
        return bool(lane.turns)

    def _must_wait(self, now: float) -> bool:
        awaited = [
            lane for lane in self._lanes.values() if lane.behind and not self._is_ready(lane)
        ]
        for lane in awaited:
            if lane.awaited_since is None:
                lane.awaited_since = now
            lane.behind = now - lane.awaited_since < self._patience
        return any(lane.behind for lane in awaited)


def _size(parcel: Parcel) -> int:
    headers = sum(len(content or b"") for _, content in parcel.headers) if parcel.headers else 0
    return PARCEL_OVERHEAD + len(parcel.key or b"") + len(parcel.value or b"") + headers
