from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import driftline
from tests.learners.linear import Linear

pytestmark = pytest.mark.usefixtures("no_settings")

FILE = "model.safetensors"
READING = {"id": "order", "categorical": ["zip"]}


class Fragile(Linear):
    def predict(self, state, batch):
        if (batch.values.abs() > 2).any():
            raise ArithmeticError("too large")
        return super().predict(state, batch)


def answers(predictions):
    return [(p.prediction, p.probabilities, p.model_version) for p in predictions]


def test_a_row_gets_the_same_score_in_any_order_and_company(orders):
    rng = np.random.default_rng(0)
    words = rng.choice(["late", "broken", "fine", "thanks", "again", "box"], (len(orders), 6))
    orders.insert(0, "note", [" ".join(row[: 3 + at % 4]) for at, row in enumerate(words)])
    orders.insert(0, "customer_id", rng.integers(150, size=len(orders)))
    driftline.evaluate(orders[:650], **READING, text=["note"], window=50, save=FILE)
    model, later = driftline.load(FILE), orders[650:]
    assert set(model.columns) == {"customer_id", "note", "shop", "amount", "zip", "kind", "at"}
    model.save("before.safetensors")

    expected, rows = answers(model.predict(later)), later.to_dict("records")
    assert len({probabilities["true"] for _, probabilities, _ in expected}) > 200
    assert answers(map(model.predict_one, rows[::-3])) == expected[::-3]
    odd = [{"amount": "n/a", "kind": "NEW", "zip": "x"}, {"at": 1.7e9, "note": "why " * 50}]
    assert answers(model.predict(odd + rows[::-1]))[2:] == expected[::-1]
    assert answers(model.predict(odd[::-1])) == answers(map(model.predict_one, odd[::-1]))
    assert model.predict([]) == model.predict(later[:0]) == []
    model.save("after.safetensors")
    assert Path("before.safetensors").read_bytes() == Path("after.safetensors").read_bytes()


def test_it_learns_and_is_saved_as_its_stream_would_go_on(orders):
    whole = driftline.evaluate(orders, **READING, window=50)
    driftline.evaluate(orders[:600], **READING, window=50, save=FILE)
    driftline.load(FILE).save(FILE)
    model, rows = driftline.load(FILE), orders.to_dict("records")
    model.learn_many(orders[600:700], orders["refunded"][600:700])
    model.save(FILE)
    model = driftline.load(FILE)
    model.learn_one(rows[700], rows[700]["refunded"])
    for at, row in enumerate(rows[701:820], 701):
        assert model.predict_proba_one(row) == whole.predictions[at].probabilities
        if at % 2:
            model.learn_one(row, row["refunded"])
        else:
            assert model.record_one(row, id=at).row == at
            model.learn_label(at, row["refunded"])
    assert model.predict_one(rows[820]).model_version == 16


def test_a_file_does_not_take_every_row_for_the_one_after_its_last_label():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"noise": rng.normal(size=2_990), "on": np.arange(2_990) // 20 % 2 == 1})
    driftline.evaluate(runs, save=FILE)
    model, rows = driftline.load(FILE), [{"noise": x} for x in rng.normal(size=50)]
    assert np.mean([p.probabilities["true"] for p in model.predict(rows)]) < 0.7
    model.learn_one(rows[0], True)
    assert np.mean([p.probabilities["true"] for p in model.predict(rows)]) > 0.85


def test_ids_do_not_seem_to_be_away_as_a_file_ages():
    rng, at = np.random.default_rng(0), pd.date_range("2024-01-01", periods=1_000, freq="h")
    shops = [f"s{n}" for n in rng.integers(60, size=1_000)]
    rows = pd.DataFrame({"at": at, "shop": shops, "y": [len(shop) == 2 for shop in shops]})
    driftline.evaluate(rows, model=Linear, save=FILE)
    model = driftline.load(FILE, model=Linear)
    early, late = ({"at": at[-1] + pd.Timedelta(weeks=n), "shop": "s1"} for n in (1, 3))
    assert model.predict_proba_one(early) == model.predict_proba_one(late)
    model.record_one(early)
    assert model.predict_proba_one(early) != model.predict_proba_one(late)
    assert model.predict_proba_one(late) == model.record_one(late).probabilities


def test_a_forecast_takes_its_settings_from_the_file_and_follows_the_present_value(orders):
    walk = orders[["amount"]].fillna(0).cumsum()
    driftline.evaluate(walk, model=Linear, task="regression", label="amount", horizon=1, save=FILE)
    low, high = driftline.load(FILE, model=Linear).predict([{"amount": -20}, {"amount": 0}])
    assert low.lower < low.prediction < low.upper and low.prediction + 10 < high.prediction


def test_a_forecast_of_many_series_scores_each_by_its_own_past():
    rng, shops = np.random.default_rng(0), np.tile([1, 2, 3], 200)
    sales = pd.DataFrame({"shop": shops, "sales": 100 * shops + rng.normal(size=600)})
    driftline.evaluate(sales, task="regression", label="sales", series="shop", horizon=1, save=FILE)
    model, rows = driftline.load(FILE), sales[:3].to_dict("records")
    together = model.predict(sales[:3])
    assert {p.series: round(p.prediction, -1) for p in together} == {"1": 100, "2": 200, "3": 300}
    assert answers(map(model.predict_one, rows[::-1])) == answers(together)[::-1]
    with pytest.raises(driftline.DriftlineError, match="'shop' to name its series"):
        model.predict_one({"sales": 1})


def test_a_file_keeps_its_way_of_flagging_unless_another_is_given():
    x, noise = np.random.default_rng(0).normal(size=(2, 3_000))
    rows = pd.DataFrame({"x": x, "y": x + noise > 0.5})
    driftline.evaluate(rows, positive="false", flag_rate=0.1, label_delay=200, save=FILE)
    for settings, least, most in ({}, 0.03, 0.25), ({"threshold": 0.5}, 0.5, 0.8):
        flagged = [p for p in driftline.load(FILE, **settings).predict(rows) if p.flagged]
        assert least < len(flagged) / len(rows) < most
        assert {p.prediction for p in flagged} == {"false"}


def test_files_and_rows_that_cannot_be_used_are_refused(orders):
    def refused(message, call, *arguments, **keywords):
        with pytest.raises(driftline.DriftlineError, match=message):
            call(*arguments, **keywords)

    driftline.evaluate(orders[:50], model=Linear, save=FILE)
    refused("not been trained", driftline.load, FILE, model=Linear)
    driftline.evaluate(orders[:200], model=Linear, save=FILE)
    refused("may not choose the code", driftline.load, FILE)
    refused("window 100, not 5", driftline.load, FILE, model=Linear, window=5)
    model = driftline.load(FILE, model=Linear)
    refused("Row 1 has none of the model's columns", model.predict, [{"zip": 1}, {"Zip": 1}])
    refused("predict_one", model.predict, {"zip": 1})
    refused("dict of features", model.predict, [[1, 2]])
    refused("2 rows, but 1 labels", model.learn_many, [{"zip": 1}] * 2, [True])
    refused("an id and a label", model.learn_label, None, True)
    Path("notes.txt").write_text("Mine.")
    refused("not overwritten", model.save, "notes.txt")
    Path(FILE).write_bytes(Path(FILE).read_bytes()[:-1])
    refused("damaged", driftline.load, FILE, model=Linear)


def test_a_learner_that_raises_is_halted_only_if_the_row_was_recorded(orders):
    driftline.evaluate(
        orders[:200].assign(amount=[0, 1] * 100)[["amount", "kind"]], model=Fragile, save=FILE
    )
    model = driftline.load(FILE, model=Fragile)
    with pytest.raises(driftline.DriftlineError, match="too large"):
        model.predict_one({"amount": 3})
    assert model.predict_one({"amount": 1}).prediction
    for call, amount in (model.record_one, 3), (model.predict_one, 1):
        with pytest.raises(driftline.DriftlineError, match="too large"):
            call({"amount": amount})
