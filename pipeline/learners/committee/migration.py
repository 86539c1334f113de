"""Converts a committee of state format 1, which was PyTorch's, to today's arrays.

The model is the same, and gains a last seat for the trees. Its arrays had an axis for the stream,
its nets were stacked, and their weights were [units, inputs]. A stream's kept versions stay as they
were stored, also within a newer snapshot, so the format is told from the arrays' names.
"""

import numpy as np

from driftline.learners.estimator import Arrays

NETS = ("steady_net", "quick_net", "steady_context_net", "quick_context_net")


def is_format_1(stored: Arrays) -> bool:
    return "averaged_plain" in stored


def from_format_1(stored: Arrays) -> Arrays:
    old = {name: array.squeeze(0) for name, array in stored.items()}
    members, terms = _order(len(old["losses"])), _order(len(old["curvature"]))
    seat = len(members)
    new = {
        "replay.rows": old["rows"],
        "replay.labels": old["labels"],
        "replay.seen": old["seen"],
        "bulk.median": old["median"][0],
        "bulk.width": old["width"][0],
        "mixer.losses": np.insert(old["losses"][members], seat, old["losses"].max()),
        "mixer.shares": np.insert(old["shares"][members], seat, 0),
        "mixer.curvature": np.insert(
            np.insert(old["curvature"][terms][:, terms], seat, 0, 0), seat, 0, 1
        ),
        "mixer.evidence": np.insert(old["evidence"].T[terms], seat, 0, 0),
        "mixer.correction": np.insert(old["correction"].T[terms], seat, 0, 0),
        "pace.usual_loss": old["usual_loss"],
        "pace.skimmed": old["skimmed"],
        "pace.may_skim": old["may_skim"],
        "neighbours.metric": old["metric"].mT,
        "threshold.column": old["threshold_column"][0],
        "threshold.cut": old["threshold"][0],
        "threshold.sides": old["sides"].T,
    }
    if "linear" in old:
        new["linear.weights"] = old["linear"].T
    for number, net in enumerate(NETS):
        # The first layers were in two stacks of two nets, and the others in stacks of all four.
        first = "first", ("plain", "context")[number // 2], number % 2
        for layer, stack, place in first, ("second", "second", number), ("last", "last", number):
            preconditioners = np.split(old[f"whitening_{stack}"], len(old[stack]))
            new[f"{net}.{layer}.weights"] = old[stack][place].T
            new[f"{net}.{layer}.averaged"] = old[f"averaged_{stack}"][place].T
            new[f"{net}.{layer}.peaks"] = old[f"peak_{stack}"][place, :, 0]
            new[f"{net}.{layer}.preconditioner"] = preconditioners[place]
    return new


def _order(count: int) -> list[int]:
    """The four nets voted before their four averages. Now each is followed by its average."""
    return [0, 4, 1, 5, 2, 6, 3, 7, *range(8, count)]
