"""Made-up records and runs, whose right totals are known."""

import json
from dataclasses import asdict

import numpy as np

from driftline.monitoring.curve import curve_of
from driftline.monitoring.sums import SCORE_EDGES
from driftline.records import Alarm, Early, Measures, Metrics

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
        early=Early(predicted=100),
    )
    return asdict(record) | changes


def unscored(stream, window):
    nothing = asdict(Measures())
    details = {"confusion": {}, "calibration": {}, "early": early(predicted=0)}
    return metrics(stream, window, **nothing, so_far=nothing, **details)


def early(predicted=100, **figures):
    return asdict(Early(predicted=predicted, **figures))


def changed(records, **changes):
    return [record | changes for record in records]


def sensor(stream, errors, **changes):
    """A regression with each window's average error, or None for no labels. Baselines have 3
    times that."""
    records, past = [], []
    for window, error in enumerate(errors):
        record = unscored(stream, window) | {"early": early()}
        if error is not None:
            past.append(error)
            record |= _errors([error]) | changes
            record["error_quantiles"] = [error * n for n in (-2, -0.8, 0, 0.8, 2)]
        records.append(record | {"so_far": record["so_far"] | _errors(past) | changes})
    return records


def _errors(windows):
    mae = sum(windows) / len(windows)
    baselines = {"mean_mae": 3 * mae, "last_label_mae": 3 * mae}
    return {"scored": 100 * len(windows), "mae": mae, "coverage": 0.9, **baselines}


def ranked(labels, chances):
    """One window of rows that are fraud or not, flagged from a chance of a half."""
    flagged, bins = chances >= 0.5, SCORE_EDGES.searchsorted(chances, "right")
    histogram = np.array([np.bincount(bins[labels == n], minlength=512) for n in (0, 1)], float)
    ranks = labels[np.argsort(-chances, kind="stable")].nonzero()[0] + 1
    measures = {
        "scored": len(labels),
        "accuracy": np.mean(flagged == labels),
        "majority_accuracy": 1 - labels.mean(),
        "last_label_accuracy": np.mean(labels[1:] == labels[:-1]),
        "positive": "fraud",
        "pr_auc": np.mean(np.arange(1, len(ranks) + 1) / ranks),
        "precision": labels[flagged].mean() if flagged.any() else None,
        "recall": flagged[labels].mean(),
    }
    names = "good", "fraud"
    confusion = {
        label: {said: int(np.sum((labels == n) & (flagged == m))) for m, said in enumerate(names)}
        for n, label in enumerate(names)
    }
    record = metrics("s", len(labels) // 100 - 1, **measures, confusion=confusion)
    return [record | {"so_far": record["so_far"] | measures, "curve": curve_of(histogram)}]


def alarm(stream, row, kind="concept", features=(), message="It changed."):
    return asdict(Alarm(stream, row, kind, list(features), message))


def write_run(out, records, alarms=(), refused=(), **changes):
    """The summary has the last record's measures. `refused` has each dead letter's stream."""
    out.mkdir(exist_ok=True)
    last = {}
    with (out / "metrics.jsonl").open("w") as file:
        for record in records:
            last[record["stream"]] = record
            print(json.dumps(record), file=file)
    (out / "alarms.jsonl").write_text("".join(json.dumps(one) + "\n" for one in alarms))
    letters = (json.dumps({"stream": name, "reason": "junk"}) + "\n" for name in refused)
    (out / "dead-letters.jsonl").write_text("".join(letters))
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
        "dead_letters": len(refused),
        "first_dead_letter": "junk",
        "settings": {"horizon": 0, "threshold": 0.5, "flag_rate": None},
        "curve": record["curve"] if last else {},
        "early": early(),
        "seconds": 1.0,
        "by_stream": {name: record["so_far"] for name, record in last.items()},
        **{name: {} for name in ("read", "columns", "failed_streams", "stalled_streams")},
        **dict.fromkeys(("untrained_streams", "respelt_labels", "label_timing"), None),
        **dict.fromkeys(("first_data_alarm", "refusal"), None),
    }
    (out / "summary.json").write_text(json.dumps(summary | changes))
    return out


def write_comparison(out, records_by_model):
    for model, records in records_by_model.items():
        write_run(out / model, records, model=model)
    (out / "summary.json").write_text(json.dumps({"compared": list(records_by_model)}))
    return out
