"""Many streams' descriptions of their columns, as the one in a run's summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from driftline.monitoring.quality.description import NOT_USED, UNKNOWN
from driftline.monitoring.quality.messages import ADVICE, TROUBLES

Record = dict[str, Any]

MOST_COLUMNS = 5_000


def merge_columns(streams: Mapping[str, list[Record]]) -> dict[str, Record]:
    """By name, from each stream's `Metrics.columns`. Those in the fewest streams are cut first."""
    by_name = defaultdict[str, dict[str, Record]](dict)
    for stream, columns in sorted(streams.items()):
        for column in columns:
            by_name[column["name"]][stream] = column
    kept = sorted(by_name, key=lambda name: (-len(by_name[name]), name))[:MOST_COLUMNS]
    return {name: _merge(by_name[name]) for name in sorted(kept)}


def _merge(streams: dict[str, Record]) -> Record:
    """The usual kind and use, and the worst trouble with the first stream's remark on it."""
    troubles = {column["trouble"] for column in streams.values()}
    trouble = next((each for each in TROUBLES if each in troubles), None)
    troubled = [
        name for name, column in streams.items() if trouble and column["trouble"] == trouble
    ]
    return {
        "kind": _commonest((column["kind"] for column in streams.values()), UNKNOWN),
        "use": _commonest((column["use"] for column in streams.values()), NOT_USED),
        "read_as": next(filter(None, (column["read_as"] for column in streams.values())), None),
        "trouble": trouble,
        "remark": streams[troubled[0]]["remark"] if troubled else None,
        "advice": ADVICE.get(trouble or ""),
        "streams": len(streams),
        "troubled_streams": len(troubled),
        "first_troubled_stream": troubled[0] if troubled else None,
    }


def _commonest(words: Iterable[str], last_resort: str) -> str:
    counts = Counter(word for word in words if word != last_resort)
    return counts.most_common(1)[0][0] if counts else last_resort
