"""The worker's copy of the changelog, on local disk. It is a cache, rebuilt at each recovery.

A changelog key is STREAM/NAME. Names that start with @ are the worker's own; the rest are chunks.
"""

import sqlite3
from collections.abc import Iterable, Iterator, MutableMapping

ROW = "partition = ? AND stream = ? AND name = ?"


def changelog_key(stream: str, name: str) -> bytes:
    return f"{stream}/{name}".encode()


class Store:
    def __init__(self) -> None:
        # With no file name, SQLite makes a private file and unlinks it, so none is left behind.
        self.db = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self.db.executescript(
            """
            PRAGMA page_size = 16384;
            PRAGMA cache_size = -16384;
            PRAGMA journal_mode = OFF;
            CREATE TABLE chunks (partition, stream, name, value, UNIQUE (partition, stream, name));
            """
        )

    def apply(self, records: Iterable[tuple[int, bytes | None, bytes | None]]) -> None:
        """Take changelog records, in order, as partition, key and value."""
        for partition, key, value in records:
            stream, _, name = (key or b"").decode(errors="replace").rpartition("/")
            if value is None:
                self.db.execute(f"DELETE FROM chunks WHERE {ROW}", (partition, stream, name))
            else:
                DiskChunkStore(self, partition, stream)[name] = value

    def streams(self, partition: int) -> list[str]:
        """Those that have a chunk."""
        query = "SELECT DISTINCT stream FROM chunks WHERE partition = ? AND name NOT LIKE '@%'"
        return [stream for (stream,) in self.db.execute(query, (partition,))]

    def named(self, partition: int, name: str) -> dict[str, bytes]:
        """Each stream's value of one name."""
        query = "SELECT stream, value FROM chunks WHERE partition = ? AND name = ?"
        return dict(self.db.execute(query, (partition, name)))

    def clear(self) -> None:
        self.db.execute("DELETE FROM chunks")

    def close(self) -> None:
        self.db.close()


class DiskChunkStore(MutableMapping[str, bytes]):
    """One stream's chunks."""

    def __init__(self, store: Store, partition: int, stream: str) -> None:
        self._run, self._owner = store.db.execute, (partition, stream)

    def __getitem__(self, name: str) -> bytes:
        found = self._run(f"SELECT value FROM chunks WHERE {ROW}", (*self._owner, name)).fetchone()
        if found is None:
            raise KeyError(name)
        return found[0]

    def __contains__(self, name: object) -> bool:
        return bool(self._run(f"SELECT 1 FROM chunks WHERE {ROW}", (*self._owner, name)).fetchone())

    def __setitem__(self, name: str, value: bytes) -> None:
        self._run("REPLACE INTO chunks VALUES (?, ?, ?, ?)", (*self._owner, name, value))

    def __delitem__(self, name: str) -> None:
        if not self._run(f"DELETE FROM chunks WHERE {ROW}", (*self._owner, name)).rowcount:
            raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        query = "SELECT name FROM chunks WHERE partition = ? AND stream = ? AND name NOT LIKE '@%'"
        return iter([name for (name,) in self._run(query, self._owner)])

    def starting(self, prefix: str) -> list[str]:
        """The names with a prefix, in order, the worker's own included."""
        query = (
            "SELECT name FROM chunks WHERE partition = ? AND stream = ? AND name BETWEEN ? AND ?"
            " ORDER BY name"
        )
        return [name for (name,) in self._run(query, (*self._owner, prefix, prefix + "~"))]

    def __len__(self) -> int:
        return sum(1 for _ in self)
