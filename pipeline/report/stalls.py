"""Notices that messages wait, and that nothing takes them."""

from driftline.kafka.lag import Backlog

STALL_SECONDS = 15
INTAKE = -1
"""Stands for the intake, among the numbers of the workers' partitions."""


class Stalls:
    def __init__(self) -> None:
        self._since: dict[tuple[int, int], float] = {}
        """When each reader that has work was first seen at its present offset."""

    def check(self, workers: list[Backlog], intake: list[Backlog], now: float) -> str | None:
        """What to tell the user, if the intake or the worker of any partition stands still.

        The intake's partitions count as one, since it holds some back while it merges them by time.
        """
        readers = {number: [backlog] for number, backlog in enumerate(workers)} | {INTAKE: intake}
        # One last offset can be a transaction's marker, which no reader commits.
        places = [
            (reader, sum(backlog.done for backlog in backlogs))
            for reader, backlogs in readers.items()
            if any(backlog.waiting > 1 for backlog in backlogs)
        ]
        self._since = {place: self._since.get(place, now) for place in places}
        stalled = {r: now - at for (r, _), at in self._since.items() if now - at > STALL_SECONDS}
        if not stalled:
            return None
        waiting = sum(backlog.waiting for reader in stalled for backlog in readers[reader])
        seconds = min(stalled.values())
        lasted = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds // 60:,.0f} minutes"
        return (
            f"{waiting:,} messages wait, and none of them has been taken for {lasted}. "
            "Check that the workers are running."
        )
