import json
import math
import pickle
import random

import pytest

from driftline.report.attention import Peers
from driftline.report.board import Board
from driftline.report.history import History, Limits
from tests.report.made import alarm, metrics, unscored

ALONE = Peers([], 50)
LIMITS = Limits(points=20, alarms=5, mistakes=50)


def history(records, alarms=(), limits=LIMITS):
    made = History("s", limits)
    for record in records:
        made.add_metrics(record)
    for one in alarms:
        made.add_alarm(one)
    return made


@pytest.mark.parametrize("count", [1, 20, 21, 333, 641])
def test_a_merged_point_is_the_mean_of_its_scored_rows(count):
    rng = random.Random(count)
    records = [
        metrics("s", n, rng.randrange(101), scored=rng.randrange(1, 9)) for n in range(count)
    ]
    records[1:2] = [unscored("s", 1)][: count - 1]
    scores = history(records).view(ALONE)["scores"]
    rows, accuracies = scores["rows"], dict(scores["series"])["accuracy"]
    assert min(count, 10) <= len(rows) <= 20 and rows[-1] == records[-1]["row"]
    for before, last, accuracy in zip([-1, *rows], rows, accuracies, strict=False):
        own = [r for r in records if before < r["row"] <= last and r["scored"]]
        right, scored = sum(r["accuracy"] * r["scored"] for r in own), sum(r["scored"] for r in own)
        assert accuracy == (pytest.approx(right / scored, rel=1e-4) if own else None)


def test_a_gauge_that_is_absent_or_not_finite_leaves_a_gap():
    gauges = [{}, {"a": 1.0}, {"b": 2.0, "a": math.inf}, {"b": 3.0}]
    view = history(metrics("s", n, learner=g) for n, g in enumerate(gauges)).view(ALONE)
    assert dict(view["gauges"]["series"]) == {"a": [None, 1, None, None], "b": [None, None, 2, 3]}


def test_the_matrix_of_many_classes_keeps_the_commonest_and_their_totals():
    records = [metrics("s", n, 70, classes=(f"c{n % 3}", "c9")) for n in range(30)]
    records += [metrics("s", 30 + n, 99, classes=(f"rare{n}", "c0")) for n in range(997)]
    confusion = history(records).view(ALONE)["confusion"]
    assert (confusion["class_count"], len(confusion["classes"])) == (1000, 10)
    assert confusion["classes"][:3] == ["c0", "c1", "c2"] and confusion["rows"][:3] == [1000] * 3
    assert confusion["cells"][1][:3] == [0, 700, 0]
    assert confusion["mistakes"][0] == ["c0", "c9", 300] and not confusion["exact"]


def test_memory_stops_growing_however_many_names_come():
    made, sizes = history([]), []
    for n in range(10_000, 17_500):
        made.add_metrics(metrics("s", n, classes=(f"a{n}", f"b{n}"), learner={f"g{n}": 1.0}))
        made.add_alarm(alarm("s", n, f"kind{n}", [f"column{n}"]))
        if n % 2500 == 2499:
            sizes.append(len(pickle.dumps(made)))
    assert max(sizes) < 1.05 * sizes[0]


STEADY = [metrics("s", n) for n in range(40)]


def ending(**changes):
    return STEADY[:30] + [metrics("s", n, **changes) for n in range(30, 40)]


def numbers(mae, usual):
    so_far = unscored("s", 0)["so_far"] | {"scored": 9000, "mae": usual, "mean_mae": 5.0}
    measures = {"scored": 100, "mae": mae, "mean_mae": 5.0, "last_label_mae": 4.0, "so_far": so_far}
    return [unscored("s", n) | measures for n in range(10)]


@pytest.mark.parametrize(
    ("records", "alarms", "reason"),
    [
        (STEADY, [], "Fine"),
        (ending(right=88), [], "Fine"),
        (ending(right=80), [], "Worse than usual"),
        ([metrics("s", n, 50, 0.5) for n in range(9)], [], "Worse than a baseline"),
        (ending(right=50, usual=0.8), [], "Error is 5 times what it was"),
        (STEADY, [alarm("s", 999)], "Fine"),
        (STEADY, [alarm("s", 3899, "features")], "Recent feature drift"),
        (STEADY, [alarm("s", 3799), alarm("s", 3899, "features")], "Recent concept drift"),
        (STEADY, [alarm("s", 99, "model")], "Fine"),
        (
            [unscored("s", n) for n in range(40)],
            [alarm("s", 99, "model")],
            "The model failed at row 99",
        ),
        ([unscored("s", n) for n in range(40)], [], "Nothing scored in 4,000 rows"),
        ([unscored("s", 0)], [], "Nothing scored"),
        (numbers(0.0, 0.0), [], "Fine"),
        (numbers(3.0, 1.0), [], "Worse than usual"),
        (numbers(6.0, 6.0), [], "Worse than a baseline"),
    ],
)
def test_a_stream_is_flagged_only_for_a_reason(records, alarms, reason):
    assert history(records, alarms).line(ALONE)["reason"] == reason


def test_the_board_forgets_the_stream_that_has_been_silent_longest():
    board = Board("p", most_streams=2)
    for window, stream in enumerate("abac"):
        board.add_metrics(metrics(stream, window))
    state = json.loads(board.state("b", latest=False))
    assert [line["name"] for line in state["streams"]] == ["a", "c"]
    assert (state["summary"]["forgotten"], state["view"]["name"]) == (1, "a")


def test_a_stream_that_starts_again_loses_its_past():
    board = Board("p", most_streams=2)
    for window in (0, 1, 2, 0):
        board.add_metrics(metrics("a", window))
    assert json.loads(board.state("a", latest=False))["view"]["scores"]["rows"] == [99]


def test_the_board_lists_a_stream_of_dead_letters_but_no_stray_key():
    board = Board("p", most_streams=9)
    board.add_metrics(metrics("a", 0))
    for key in ["stray", *["lost"] * 10, *["a"] * 25]:
        board.add_dead_letter({"stream": key, "key": key})
    lines = json.loads(board.state(None, latest=False))["streams"]
    assert [(line["name"], line["reason"]) for line in lines] == [
        ("lost", "100% of its rows are dead letters"),
        ("a", "20% of its rows are dead letters"),
    ]
