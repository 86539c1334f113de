"""Each check takes the settings that name a learner, and raises AssertionError if it fails."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import isclose, isfinite
from random import Random
from typing import Any

from driftline.conformance import scripts
from driftline.learners.estimator import Shape, to_numpy
from driftline.learners.registry import uses_pytorch
from driftline.output import Output
from driftline.records import MODEL_ALARM, Prediction, Row
from driftline.settings.model import ModelSettings
from driftline.stream import Stream
from driftline.training.steps import Steps

MESSY_ROWS = 800


def gives_valid_probabilities(settings: ModelSettings) -> None:
    predictions = _run(settings, scripts.messy(MESSY_ROWS)).predictions
    _require([p.row for p in predictions] == list(range(MESSY_ROWS)), "a row was lost or doubled")
    _require(predictions[-1].model_version > 0, "it never trained")
    for p in predictions:
        _require((p.prediction is None) == (p.model_version == 0), f"wrongly null: {p}")
        if p.model_version:
            values = p.probabilities.values()
            _require(min(values) >= 0 and isclose(sum(values), 1, abs_tol=1e-4), f"invalid: {p}")


def predicting_changes_nothing(settings: ModelSettings) -> None:
    stream = Stream("check", Steps(settings), {})
    _consume(stream, scripts.flipping(400, flip=400))
    before = _contents(stream)
    _consume(stream, [replace(row, label=None) for row in scripts.flipping(150, flip=0)])
    for name, content in _contents(stream).items():
        _require(content == before[name], f"predict changed {name}")


def is_the_same_however_rows_are_split(settings: ModelSettings) -> None:
    rows = scripts.messy(MESSY_ROWS)
    cuts = Random(0).sample(range(len(rows)), len(rows) // 5)
    _require(
        _run(settings, rows, cuts) == _run(settings, rows), "the output depends on the fetches"
    )


def continues_from_any_snapshot(settings: ModelSettings) -> None:
    rows = scripts.messy(MESSY_ROWS)
    cuts = [0, 1, *Random(1).sample(range(len(rows)), 20)]
    _require(_run(settings, rows, cuts, restore=True) == _run(settings, rows), "state was lost")


def takes_any_window(settings: ModelSettings) -> None:
    for window, count in (1, 30), (7, 50), (250, 600):
        narrow = replace(settings, window=window)
        rows = scripts.flipping(Steps(narrow).learner.first_window + count, flip=10_000)
        last = _run(narrow, rows).predictions[-1]
        _require(isclose(sum(last.probabilities.values()), 1, abs_tol=1e-4), f"--window {window}")


def learns_a_new_column_and_class(settings: ModelSettings) -> None:
    rows = scripts.growing(2_500)
    accuracy = _accuracy(_run(settings, rows).predictions[-300:], rows)
    _require(accuracy > 0.85, f"accuracy is {accuracy:.0%} with a column that gives the label away")


def learns_and_recovers_from_a_drift(settings: ModelSettings) -> None:
    rows = scripts.flipping(3_500, flip=1_500)
    predictions = _run(settings, rows).predictions
    before, after = _accuracy(predictions[1_200:1_500], rows), _accuracy(predictions[-300:], rows)
    _require(before > 0.9, f"accuracy is {before:.0%} on a plain rule")
    _require(after > 0.9, f"accuracy is {after:.0%}, 2,000 rows after the rule was reversed")


def learns_a_number(settings: ModelSettings) -> None:
    output = _run(replace(settings, task="regression"), scripts.numeric(1_500))
    _require(all(isfinite(float(p.prediction or 0)) for p in output.predictions), "not finite")
    r2 = output.metrics[-1].r2
    _require(r2 is not None and r2 > 0.8, f"R² is {r2} on a plain rule")


def keeps_its_state_bounded(settings: ModelSettings) -> None:
    stream = Stream("check", Steps(settings), {})
    full = max(stream.steps.learner.memory, 1_000) // 100 * 100 + 100
    rows, sizes = scripts.flipping(full + 1_000, flip=full), []
    for part in rows[:full], rows[full:]:
        _consume(stream, part)
        sizes.append(sum(tensor.nbytes for tensor in stream.state.training.model.state.values()))
    _require(sizes[1] == sizes[0], "the state keeps growing")


def keeps_stacked_streams_apart(settings: ModelSettings) -> None:
    """Streams at different points of different scripts get the same in any lane and any company."""
    steps, rows = Steps(replace(settings, lanes=3)), scripts.messy(MESSY_ROWS)
    parts = [rows[:550], rows[50:], rows[::-1], rows[:550]]
    jobs = [partial(_consume, Stream("check", steps, {}), part) for part in parts]
    alone = [_consume(Stream("check", steps, {}), part) for part in parts[:3]]
    together = steps.together(jobs)
    _require(together[:3] == alone and together[3] == alone[0], "streams affect each other")


def never_reads_a_value_back(settings: ModelSettings) -> None:
    """The meta device has no values. A PyTorch step that runs there can be a CUDA graph."""
    if not uses_pytorch(settings.model):
        return
    import torch

    from driftline.learners.building import build_learner
    from driftline.learners.interface import Batch
    from driftline.learners.samples import sample_batch

    model = build_learner(replace(settings, device="cpu"))
    learner = type(model)(model.options, replace(model.setup, device=torch.device("meta")))
    shape = Shape(4, 2, min(256, learner.memory))
    state = {name: tensor.to("meta") for name, tensor in model.init(shape).items()}
    batch = Batch(*(tensor.to("meta") for tensor in sample_batch(model, shape, 100, 0, "learn")))
    tensors = dict(state)
    with torch.no_grad():
        learner.learn(state, batch)
        learner.skim(state, batch)
        expected = 1, 100, 2 * (1 + learner.members)
        _require(learner.predict(state, batch).shape == expected, "predict has the wrong shape")
    _require(all(state[name] is tensors.get(name) for name in state), "learn must work in place")


CHECKS: tuple[Callable[[ModelSettings], None], ...] = (
    gives_valid_probabilities,
    predicting_changes_nothing,
    is_the_same_however_rows_are_split,
    continues_from_any_snapshot,
    takes_any_window,
    learns_a_new_column_and_class,
    learns_and_recovers_from_a_drift,
    learns_a_number,
    keeps_its_state_bounded,
    keeps_stacked_streams_apart,
    never_reads_a_value_back,
)


def check_learner(model: str, **options: Any) -> None:
    """Run every check on a learner, named as for `--model`, with these of its options."""
    for check in CHECKS:
        check(ModelSettings(model=model, learner=options))


def _require(holds: bool, fault: object) -> None:
    """Like `assert`, which `python -O` would skip."""
    if not holds:
        raise AssertionError(fault)


def _contents(stream: Stream) -> dict[str, bytes]:
    return {
        name: to_numpy(array).tobytes() for name, array in stream.state.training.model.state.items()
    }


def _run(
    settings: ModelSettings, rows: list[Row], cuts: Iterable[int] = (), restore: bool = False
) -> Output:
    stream, whole = Stream("check", Steps(settings), {}), Output()
    for start, end in pairwise([0, *sorted(cuts), len(rows)]):
        whole.extend(_consume(stream, rows[start:end]))
        if restore:
            stream.save()
            stream = Stream("check", Steps(settings), dict(stream.store))
    return whole


def _consume(stream: Stream, rows: list[Row]) -> Output:
    """The core heals or halts a failing learner, which must not hide the failure here."""
    output = stream.consume(rows)
    failures = [alarm.message for alarm in output.alarms if alarm.kind == MODEL_ALARM]
    _require(not failures and not output.rejected, failures or output.rejected)
    return output


def _accuracy(predictions: list[Prediction], rows: list[Row]) -> float:
    right = [p.prediction == str(rows[p.row].label).removesuffix(".0") for p in predictions]
    return sum(right) / len(right)
