"""Turns a state of format 1 into one of format 2. Only format 2 has the field `format`.

Segments of waiting rows are the same in both. The committee converts its own arrays, in
learners/committee/migration.py.
"""

from math import exp
from typing import Any

import numpy as np

from driftline.decisions.stage import DecisionState
from driftline.examples import ExampleQueue
from driftline.features.columns import DATE_SLOTS, MOST_KEYED, Columns
from driftline.features.stage import FeatureState
from driftline.labels.join import JoinState, id_key
from driftline.labels.positive import NO_CLASS
from driftline.labels.screening import Screening
from driftline.labels.segments import unpack_examples
from driftline.monitoring.quality.monitor import QualityState
from driftline.monitoring.stage import MonitorState
from driftline.reading.column import FORMER_MIX, FORMER_NAMES, FORMER_NUMBERS, ColumnReader
from driftline.reading.stage import ValueState
from driftline.series.stage import one_series
from driftline.storage.fields import Tree, dump
from driftline.training.intervals import Interval, first_overall
from driftline.training.mixing import Mixing
from driftline.training.positives import FakeNegatives
from driftline.training.recent_labels import RecentLabels

LAYOUT = ("owners", "blank", "numbers", "dates", "categories", "shared", "category_slots")
INDEX = ("issued", "size", "newest", "segments", "gone")
JOIN = ("oldest", "held", "first_time", "expired", "dropped_labels")
DEBEZIUM = ("before", "after", "op", "source", "transaction", "ts_ms", "ts_us", "ts_ns")
ENVELOPES = {
    "after.": tuple(f"{name}." for name in DEBEZIUM),
    "payload.after.": ("schema.", *(f"payload.{name}." for name in DEBEZIUM)),
    "payload.": ("schema.", "payload."),
}
"""Where each has its row, and how all its fields' names start."""


def upgrade_knowledge(old: Tree) -> Tree:
    if "format" in old:
        return old
    same, new = _only(old, "settings"), _only(dump(FeatureState()), "histories", "sparse")
    same["model"] = _model(old["model"])
    meaning = {"columns": _columns(old["columns"]), "classes": _classes(old["classes"])}
    return {"format": 2, **same, **new, **meaning, "moments": _moments(old["moments"])}


def upgrade_state(old: Tree, views: int, has_positive: bool) -> Tree:
    """`has_positive` says whether the setting `positive` is given."""
    if "format" in old:
        return old
    # Without it, the sums for PR-AUC were those of the first two classes.
    tracked = [0, 1] if old["scoreboard"]["total"] and not has_positive else [NO_CLASS] * 2
    columns, queue, recent = old["columns"], old["queue"], _examples(old["recent"], views)
    ahead, unlearned, unscored = (
        _with_recent_values(_examples(old[name], views), recent)
        for name in ("ahead", "unlearned", "unscored")
    )
    series = one_series(old["settings"]["horizon"], ExampleQueue().from_tree(ahead).whole())
    return {
        "format": 2,
        "settings": old["settings"],
        "classes": _classes(old["classes"]),
        "values": _values(columns),
        "features": {
            **dump(FeatureState()),
            **_only(old, "arrivals", "adopted", "context"),
            "moments": _moments(old["moments"]),
            "columns": _columns(columns),
            "sightings": {
                **_only(columns, "rows", "words"),
                "categories": columns["candidates"],
                "columns": {},
                "full_at": 0,
            },
            "recent": recent | {"issued": recent["issued"][:, :0]},
        },
        "screening": _screening(queue["last_time"]),
        "join": {
            **dump(JoinState()),
            **_only(queue, *JOIN),
            "index": _only(queue, *INDEX),
            "early": {id_key(id): label for id, label in queue["early"].items()},
        },
        "series": dump(series),
        "training": {
            **_only(old, "versions", "frozen", "halted"),
            "model": _model(old["model"]),
            "unlearned": unlearned,
            "recent": dump(RecentLabels()),
        },
        "decisions": dump(DecisionState()),
        "monitoring": {
            "reported": old["reported"],
            "unscored": unscored,
            "scoreboard": old["scoreboard"] | {"tracked": tracked},
            "drift": old["watch"],
            "quality": dump(QualityState()),
            "absent_positive": None,
            "wrong_times": 0,
            "said_wrong_times": 0,
            **_only(dump(MonitorState()), "early", "stalls", "fleet", "time"),
        },
    }


def _only(tree: Tree, *names: str) -> Tree:
    return {name: tree[name] for name in names}


def _classes(old: Tree) -> Tree:
    return old | {"respelt": {}, "is_exact": False}


def _values(columns: Tree) -> Tree:
    """A column goes on as the kind that its slots are of, whatever would now be guessed."""
    if full_names := _full_names(columns["owners"]):  # Their decimals and times were misread.
        return ValueState({}, full_names).to_tree()
    words = {name for name, slots in columns["categories"].items() if slots}
    kinds = {name: FORMER_NAMES for name in sorted(words) if name not in columns["dates"]}
    kinds |= {name: FORMER_MIX if name in words else FORMER_NUMBERS for name in columns["numbers"]}
    return ValueState({name: ColumnReader(kind) for name, kind in kinds.items()}).to_tree()


def _full_names(names: list[str]) -> dict[str, str]:
    """Release 0.1 did not unwrap envelopes. Its column `after.amount` now arrives as `amount`."""
    for prefix, outermost in ENVELOPES.items():
        is_whole = all(f"{name}.".startswith(outermost) for name in names)
        if is_whole and (inside := [name for name in names if name.startswith(prefix)]):
            return {name.removeprefix(prefix): name for name in inside}
    return {}


def _columns(old: Tree) -> Tree:
    """Format 1 gave a date all its slots at once, and a column with many values shared ones."""
    years = {name: first + DATE_SLOTS for name, first in old["dates"].items()}
    ids = [name for name in list(old["categories"])[:MOST_KEYED] if name in old["shared"]]
    return dump(Columns(years=years, ids=ids)) | _only(old, *LAYOUT)


def _screening(last_time: int | None) -> Tree:
    """Format 1 believed its last row's time. Now that is one vote."""
    screening = Screening()
    screening.clock.votes[0, 0] = np.nan if last_time is None else last_time
    return dump(screening)


def _model(old: Tree) -> Tree:
    return old | {
        "mixing": dump(Mixing()),
        "has_negatives": True,
        "interval": _interval(old["interval"]),
        "fake_negatives": dump(FakeNegatives()),
    }


def _interval(old: Tree) -> Tree:
    """Format 1 had one radius, and kept only the errors' sizes."""
    overall = first_overall(sizes := old["errors"])
    errors, radius = sizes / exp(overall), old["radius"] / exp(overall)
    return dump(Interval(np.append(errors, -errors), bounds=[-radius, radius], overall=overall))


def _moments(old: Tree) -> Tree:
    """Format 1 could have one count for all of a column's views."""
    return old | {"count": np.zeros_like(old["centre"]) + old["count"]}


def _examples(packed: list[Any], views: int) -> Tree:
    return (ExampleQueue(unpack_examples(packed, views)) if packed else ExampleQueue()).to_tree()


def _with_recent_values(examples: Tree, recent: Tree) -> Tree:
    """Format 1 left out a list's values, as an array of no slots, if `recent` had them all."""
    if examples["values"].size or not np.isin(examples["rows"], recent["rows"]).all():
        return examples
    return examples | {"values": recent["values"][recent["rows"].searchsorted(examples["rows"])]}
