"""Made-up records and runs, whose right totals are known."""

import json
from dataclasses import asdict

from driftline.records import Alarm, Measures, Metrics

MARKUP = "</script><img src=x onerror=alert(1)>$data<!--"


def metrics(stream, window, right=90, usual=0.9, classes=("no", "yes"), **changes):
    """A window of 100 rows, all of the first class."""
    baselines = {"majority_accuracy": 0.6, "last_label_accuracy": 0.5, "calibration_error": 0.01}
    in_bin = {"rows": 100.0, "confidence": 90.0, "right": float(right)}
    record = Metrics(
        scored=100,
        accuracy=right / 100,
        **baselines,
        stream=stream,
        row=100 * window + 99,
        model_version=window,
        so_far=Measures(scored=100 * (window + 1), accuracy=usual, **baselines),
        waiting=0,
        expired=0,
        unmatched_labels=0,
        learner={},
        confusion={classes[0]: {classes[0]: right, classes[1]: 100 - right}},
        calibration={part: [0.0] * 13 + [total, 0.0] for part, total in in_bin.items()},
        error_quantiles=[],
    )
    return asdict(record) | changes


def unscored(stream, window):
    nothing = asdict(Measures())
    return metrics(stream, window, **nothing, so_far=nothing, confusion={}, calibration={})


def alarm(stream, row, kind="concept", features=(), message="It changed."):
    return asdict(Alarm(stream, row, kind, list(features), message))


def write_run(out, records, alarms=(), **changes):
    """The summary has the last record's measures."""
    last = {}
    with (out / "metrics.jsonl").open("w") as file:
        for record in records:
            last[record["stream"]] = record
            print(json.dumps(record), file=file)
    (out / "alarms.jsonl").write_text("".join(json.dumps(one) + "\n" for one in alarms))
    summary = {
        "source": "made",
        "model": "mine",
        "task": "classification",
        "rows": sum(record["row"] + 1 for record in last.values()),
        "streams": len(last),
        **(record["so_far"] if last else {}),
        "alarms": {
            kind: sum(a["kind"] == kind for a in alarms) for kind in ("concept", "features")
        },
        "dead_letters": 0,
    }
    (out / "summary.json").write_text(json.dumps(summary | changes))
    return out
