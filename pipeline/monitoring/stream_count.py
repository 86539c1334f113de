"""Notices a `stream_by` that gives each row a stream of its own, so that no model ever trains."""

from collections.abc import Collection

FIRST_CHECK = 200


class StreamCount:
    def __init__(self, most_streams: int = FIRST_CHECK) -> None:
        self._next_check = min(FIRST_CHECK, most_streams)

    def warning(self, rows: Collection[int]) -> str | None:
        """`rows` has each stream's count. It looks again each time they are ten times as many."""
        if len(rows) < self._next_check:
            return None
        self._next_check = 10 * len(rows)
        if sum(rows) >= 2 * len(rows):
            return None
        return (
            f"{len(rows):,} streams have had only {sum(rows):,} rows between them. Each stream has "
            "its own model, and predicts null until it has had a window of labels. If stream_by, "
            "or the messages' key, is an id that seldom repeats, correct it."
        )
