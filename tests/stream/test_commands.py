"""Freezing, resetting, rolling back, exporting and importing, between a stream's rows."""

from dataclasses import replace
from itertools import pairwise

import pytest
import safetensors.torch

from driftline.conformance import scripts
from driftline.errors import RejectedError
from driftline.output import Output
from driftline.records import FREEZE, REPORT, RESET, RESUME, ROLLBACK, Row
from driftline.storage import portable
from driftline.storage.snapshot import FORMAT
from tests.streams import new_stream, restored

GOOD = scripts.flipping(4_000, flip=4_000)
BAD = scripts.flipping(4_000, flip=0)
CONTEXT = "tests.streams:WithContext"


def command(name, **arguments):
    return Row(command=name, features=arguments or None)


def unlabelled(rows):
    return [replace(row, label=None) for row in rows]


def answers(stream, rows=GOOD[:100]):
    return [p.probabilities for p in stream.consume(unlabelled(rows)).predictions]


def accuracy(stream, rows=GOOD[:100]):
    predictions = stream.consume(unlabelled(rows)).predictions
    return sum(p.prediction == r.label for p, r in zip(predictions, rows, strict=True)) / len(rows)


def trained(rows=GOOD[:1_000], **settings):
    stream = new_stream(**settings)
    assert not stream.consume(rows).rejected
    return stream


def size(stream):
    return sum(len(stream.store[name]) for name in stream.save())


def test_a_frozen_stream_predicts_and_scores_but_neither_learns_nor_grows():
    stream = trained([*GOOD[:500], command(FREEZE), *BAD])
    before = size(stream)
    output = stream.consume(BAD)
    assert {p.model_version for p in output.predictions} == {5}
    assert output.metrics[-1].scored == 100 and output.metrics[-1].accuracy < 0.1
    assert size(stream) < 1.2 * before
    assert restored(stream).consume([command(RESUME), *BAD]).metrics[-1].accuracy > 0.9


def test_a_reset_stream_learns_as_a_new_one_but_goes_on_counting():
    rows = scripts.growing(700)
    again = trained([*GOOD[:500], command(RESET)], model=CONTEXT).consume(rows).predictions
    fresh = new_stream(model=CONTEXT).consume(rows).predictions
    assert [p.probabilities for p in again] == [p.probabilities for p in fresh]
    assert [(p.row, p.model_version) for p in again[:201:100]] == [(500, 0), (600, 6), (700, 7)]


def test_a_rollback_restores_the_model_from_before_the_bad_labels_and_can_be_undone():
    stream = restored(trained(GOOD[:2_000] + BAD[:2_500]))
    spoiled = answers(stream)
    stream.consume([*BAD[:50], command(ROLLBACK, before_row=2_000.0)])
    assert stream.state.training.model.version == 20 and not stream.state.training.unlearned
    assert answers(stream) == answers(trained(GOOD[:2_000]))
    assert stream.consume(GOOD[:101]).predictions[-1].model_version == 46
    stream.consume([command(ROLLBACK, version=45.0)])
    assert answers(stream) == spoiled


def test_each_plain_rollback_goes_further_back_until_it_is_refused():
    stream, versions = trained(GOOD[:2_500]), []
    while not (rejected := stream.consume([command(ROLLBACK)]).rejected):
        versions.append(stream.state.training.model.version)
    assert versions == [20, 10]
    assert "10 (row 1000), 20 (row 2000), 25 (row 2500)" in rejected[0][1]


def test_kept_versions_reach_every_age_at_a_flat_cost():
    stream = trained(GOOD[:100])
    versions = stream.state.training.versions
    for number in range(1, 5_001):
        versions.labels = 1_000 * number
        stream._trainer.kept_versions.keep(number, {})
        ages = [number + 1 - kept["version"] for kept in versions.kept]
        assert len(ages) == min(number, 8) and ages[0] == number and ages[-1] == 1
        assert all(older <= 10 * newer for older, newer in pairwise(ages)), ages


def test_a_snapshot_holds_a_rows_values_once():
    rows = [replace(r, features={f"c{n}": r.features["a"] * n for n in range(100)}) for r in GOOD]
    labelled, bare = (trained(part[:99]) for part in (rows, unlabelled(rows)))
    assert size(labelled) < 1.2 * size(bare)


@pytest.mark.parametrize("default", [None, "no"])
def test_an_imported_stream_continues_bit_for_bit(default):
    rows = [replace(row, id=str(n), label=None) for n, row in enumerate(GOOD[:730])]
    labels = [Row(str(n), label=row.label) for n, row in enumerate(GOOD[:730])]
    settings = {"model": CONTEXT, "default_label": default, "max_waiting": 600}
    first, second = trained([*rows, *labels[:250]], **settings), new_stream(**settings)
    second.import_stream(first.export())
    rest = [*labels[250:], *GOOD[:900]]
    assert restored(second).consume(rest) == first.consume(rest)


def test_rows_that_wait_through_an_import_are_scored_and_learned_in_the_new_models_terms():
    first_class = GOOD[0].label
    other_order = [replace(r, features=dict(reversed(r.features.items()))) for r in GOOD]
    donor = trained([next(r for r in other_order if r.label != first_class), *other_order[:999]])
    stream = trained(GOOD[:530])
    stream.consume(replace(row, id=str(n), label=None) for n, row in enumerate(GOOD[:2_000]))

    stream.import_model(donor.export())
    assert answers(stream) == answers(donor)
    labels = [Row(str(n), label=row.label) for n, row in enumerate(GOOD[:2_000])]
    *_, metrics = (stream := restored(stream)).consume([*labels, command(REPORT)]).metrics
    assert metrics.so_far.scored == 2_000 and metrics.so_far.accuracy > 0.9
    assert metrics.model_version == 30 and accuracy(stream) > 0.9


def test_a_rollback_undoes_a_reset_or_an_import_of_other_columns():
    stream = trained(GOOD[:550])
    before = answers(stream)
    stream.import_model(trained(scripts.growing(700)).export())
    stream.consume([*scripts.growing(150), command(RESET), command(ROLLBACK, version=5.0)])
    assert answers(stream) == before


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"window": 30}, scripts.messy(1_200)),
        ({"task": "regression", "horizon": 3, "label": "y"}, scripts.numeric(1_200)),
    ],
)
def test_commands_give_the_same_output_through_any_splits_and_restarts(settings, rows):
    rows = list(rows)
    for at, name in (990, RESUME), (901, FREEZE), (777, ROLLBACK), (433, RESET), (350, ROLLBACK):
        rows.insert(at, command(name))
    stream, pieced = new_stream(model=CONTEXT, keep_every=100, **settings), Output()
    whole = restored(stream).consume(rows)
    for start in range(0, len(rows), 17):
        pieced.extend(stream.consume(rows[start : start + 17]))
        stream = restored(stream)
    assert pieced == whole and not whole.rejected
    assert [p.row for p in whole.predictions] == list(range(1_200))


def test_an_export_is_safetensors_and_any_change_to_it_is_refused():
    file, stream = trained().export(), trained(BAD[:300])
    before = stream.export()
    assert "json" in safetensors.torch.load(file)
    flipped = (file[:n] + bytes([file[n] ^ 1]) + file[n + 1 :] for n in range(0, len(file), 97))
    for damaged in [*flipped, b"", file[:-1], file + b" ", safetensors.torch.save({})]:
        with pytest.raises(RejectedError):
            stream.import_model(damaged)
    assert stream.export() == before


def test_a_newer_misfitting_untrained_or_diverged_model_is_refused():
    file, diverged = trained().export(), trained()
    diverged.state.training.model.state["bias"].fill_(float("inf"))
    for given, settings, reason in [
        (file.replace(b'"driftline":"%d' % FORMAT, b'"driftline":"9'), {}, "Upgrade"),
        (file, {"window": 50}, "--window 100, not 50"),
        (trained(GOOD[:50]).export(), {}, "not been trained"),
        (diverged.export(), {}, "'bias'"),
        (portable.write({"memory": {}}), {}, "cannot be used"),
    ]:
        with pytest.raises(RejectedError, match=reason):
            new_stream(**settings).import_model(given)


def test_rows_that_waited_before_row_numbers_were_skipped_still_teach():
    stream = new_stream(model=CONTEXT, window=30)
    stream.consume(replace(row, id=str(n), label=None) for n, row in enumerate(GOOD[:60]))
    stream.skip_to(500)
    assert not stream.consume(
        Row(str(n), label=row.label) for n, row in enumerate(GOOD[:60])
    ).alarms
    assert restored(stream).consume(GOOD[:1]).predictions[0].model_version == 2
