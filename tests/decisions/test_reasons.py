from dataclasses import replace
from random import Random

import numpy as np
import pytest

from driftline.decisions.choice import LEAST_COST, SAVINGS
from driftline.records import Row
from tests.learners.linear import Linear
from tests.streams import new_stream, restored

WORDS = "please send the parcel to my home before next week thanks again".split()  # noqa: SIM905


def two_of_twenty(rule, count):
    table = np.random.default_rng(0).normal(size=(count, 20))
    return [
        Row(None, {f"c{n}": x for n, x in enumerate(row)}, "yes" if rule(row[3], row[11]) else "no")
        for row in table.tolist()
    ]


def payments(count):
    """Fraud is a payment far above its customer's usual, at a bad terminal, or "urgent"."""
    random, rows = Random(0), []
    for _ in range(count):
        customer, terminal, cause = random.randrange(60), random.randrange(60), random.random()
        amount = 10 * 1.06**customer * random.uniform(0.9, 1.1) * (6 if cause < 0.04 else 1)
        note = " ".join([*random.sample(WORDS, 6), *["urgent"] * (0.04 <= cause < 0.08)])
        ids = {"customer_id": f"c{customer}", "terminal": f"t{terminal}"}
        label = "fraud" if cause < 0.08 or terminal < 2 else "fine"
        rows.append(Row(None, {"amount": amount, **ids, "note": note}, label))
    return rows


@pytest.mark.parametrize("rule", [lambda a, b: a + b > 2.2, lambda a, b: a * b > 1])
def test_the_columns_that_the_label_follows_are_the_first_reasons(rule):
    output = new_stream(model="committee", explain=2, explain_rows="flagged").consume(
        two_of_twenty(rule, 5_000)
    )
    firsts = [{r.column for r in p.reasons} for p in output.predictions if p.flagged]
    assert len(firsts) > 200 and firsts.count({"c3", "c11"}) >= 0.9 * len(firsts)
    importance = [metrics.importance for metrics in output.metrics if metrics.importance][-1]
    assert len(importance) == 20 and set(list(importance)[:2]) == {"c3", "c11"}


def test_histories_ids_and_words_count_for_the_users_columns():
    stream = new_stream(model="committee", explain=1, explain_rows="flagged")
    stream.consume(payments(6_000))
    usual = {"amount": 10 * 1.06**20, "customer_id": "c20", "terminal": "t30"}
    usual["note"] = " ".join(WORDS[:6])
    changes = (
        {"amount": 6 * usual["amount"]},
        {"terminal": "t1"},
        {"note": f"{usual['note']} urgent"},
    )
    plain, *odd = stream.score(Row(None, usual | change) for change in ({}, *changes))
    assert (plain.flagged, plain.reasons) == (False, [])
    amount, terminal, note = reasons = [prediction.reasons[0] for prediction in odd]
    assert [{reason.column: reason.value} for reason in reasons] == list(changes)
    assert all(reason.effect > 2 for reason in reasons)
    assert amount.text.startswith(("amount is 5", "amount is 6"))
    assert amount.text.endswith("times this customer's usual")
    assert terminal.text.startswith("terminal t1 has") and "more 'fraud' labels" in terminal.text
    assert note.text == f'note reads "{note.value}"'


@pytest.mark.parametrize("model", ["committee", "aoil", "ilstm"])
def test_explaining_changes_no_prediction_and_does_not_depend_on_batches(model):
    options = {"units": [4], "first_window": 100} if model == "ilstm" else {}
    rows, settings = payments(330), {"model": model, "learner": options, "compile": "off"}
    silent = new_stream(explain=0, **settings).consume(rows).predictions
    stream = new_stream(**settings)
    stream.consume(rows[:290])
    store = restored(stream).store
    whole = new_stream(dict(store), explain=4, **settings).consume(rows[290:]).predictions
    assert [replace(p, reasons=[]) for p in whole] == silent[290:]
    assert all(p.reasons for p in whole)
    stream, pieces = new_stream(store, explain=4, **settings), []
    for start in range(290, 330, 8):
        assert stream.score(rows[start : start + 2])[0] == whole[start - 290]
        pieces += stream.consume(rows[start : start + 8]).predictions
    assert pieces == whole


def test_a_numbers_effects_are_in_the_labels_units():
    table = np.random.default_rng(0).normal(size=(1_500, 2)).tolist()
    stream = new_stream(model="committee", task="regression")
    stream.consume(Row(None, {"a": a, "b": b}, 500 + 30 * a - 10 * b) for a, b in table)
    stream = new_stream(restored(stream).store, "committee", task="regression", explain=2)
    (prediction,) = stream.score([Row(None, {"a": 1.0, "b": 1.0})])
    assert [reason.column for reason in prediction.reasons] == ["a", "b"]
    assert [reason.effect for reason in prediction.reasons] == pytest.approx([30, -10], abs=3)
    assert prediction.reasons[0].text.startswith("a is 1, above its average")


def test_by_default_flagged_rows_have_reasons_unless_most_rows_are_flagged():
    def explained(cut):
        rows = [Row(None, {"a": (a := random.random())}, str(a > cut)) for _ in range(3_000)]
        predictions = new_stream(model="committee", flag_rate=1 - cut).consume(rows).predictions
        assert not any(p.reasons for p in predictions if not p.flagged)
        return [bool(p.reasons) for p in predictions if p.flagged]

    random = Random(0)
    rare, even = explained(0.95), explained(0.5)
    assert len(rare) > 100 and all(rare)
    assert all(even[: SAVINGS // LEAST_COST]) and sum(even) < 400 < 1_300 < len(even)


class Fussy(Linear):
    """Fails on a value that no row has: the mean of a column of 0 and 1."""

    def predict(self, state, batch):
        if (batch.values[0, :, 0, 0].abs() < 0.2).any():
            raise ValueError("Not a row of the stream.")
        return super().predict(state, batch)


def test_a_learner_that_fails_on_a_variant_goes_on_without_reasons():
    rows = [Row(None, {"a": float(n % 2)}, str(n % 2)) for n in range(300)]
    output = new_stream(model=f"{__name__}:Fussy", explain=1).consume(rows)
    assert output.predictions[-1].model_version and not output.predictions[-1].reasons
    assert "model" not in {alarm.kind for alarm in output.alarms}
