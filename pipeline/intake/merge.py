"""Merges partitions by time, so that on a backlog none of them races ahead of the others."""

import heapq
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from driftline.intake.feeds import Parcel
from driftline.kafka.topics import Partition

MEMORY = 32 * 2**20
LEAST_SHARE = 2**20
PARCEL_OVERHEAD = 250
TAKE_BYTES = 4 * 2**20
"""What is taken at once must be sent within one transaction's time."""


@dataclass
class Lane:
    partition: Partition
    parcels: deque[Parcel] = field(default_factory=deque)
    size: int = 0
    behind: bool = True
    """Whether Kafka may hold more, for which the other lanes must wait."""
    awaited_since: float | None = None


class Merge:
    """Each partition keeps its own order. Of equal times, the partition listed first goes first."""

    def __init__(self, partitions: Iterable[Partition], patience: float) -> None:
        self._lanes = {partition: Lane(partition) for partition in partitions}
        self._patience = patience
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
        lanes = list(self._lanes.values())
        heads = [(lane.parcels[0].time, rank) for rank, lane in enumerate(lanes) if lane.parcels]
        if not heads or self._must_wait(now):
            return []
        heapq.heapify(heads)
        taken: list[tuple[Partition, Parcel]] = []
        room = TAKE_BYTES
        while heads and len(taken) < most and room > 0:
            lane = lanes[rank := heapq.heappop(heads)[1]]
            size = _size(parcel := lane.parcels.popleft())
            lane.size, room = lane.size - size, room - size
            taken.append((lane.partition, parcel))
            if lane.parcels:
                heapq.heappush(heads, (lane.parcels[0].time, rank))
            elif lane.behind:
                break
        return taken

    def _must_wait(self, now: float) -> bool:
        awaited = [lane for lane in self._lanes.values() if lane.behind and not lane.parcels]
        for lane in awaited:
            if lane.awaited_since is None:
                lane.awaited_since = now
            lane.behind = now - lane.awaited_since < self._patience
        return any(lane.behind for lane in awaited)


def _size(parcel: Parcel) -> int:
    headers = sum(len(content or b"") for _, content in parcel.headers) if parcel.headers else 0
    return PARCEL_OVERHEAD + len(parcel.key or b"") + len(parcel.value or b"") + headers
