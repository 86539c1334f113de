"""What a stream learns from ids and text, with no settings."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from random import Random

import numpy as np
import pytest

from driftline.records import Row
from tests.features.events import committee, payments, skill
from tests.streams import new_stream


def uses(rows, **settings):
    (stream := new_stream(**settings)).consume(rows)
    return {name: stream.state.features.columns.uses(name) for name in rows[0].features}


def test_each_column_gets_the_use_that_suits_it():
    assert uses(payments(400)) == {
        "time": ["date parts"],
        **{name: ["history"] for name in ("payer", "payee", "terminal")},
        "channel": ["one-hot"],
        "note": ["words"],
        "amount": ["number"],
    }


def test_settings_overrule_the_guess():
    found = uses(payments(400), text=["Channel"], categorical=["note"])
    assert (found["channel"], found["note"]) == (["words"], ["history"])


def test_a_table_of_numbers_and_one_off_ids_gets_no_derived_slots():
    stream = new_stream()
    stream.consume(Row(None, {"x": n % 7.0, "ref": f"r{n}"}, str(n % 2)) for n in range(1_000))
    assert stream.state.features.columns.owners == ["x"]


def test_the_order_of_columns_changes_nothing():
    rows, random = payments(500), Random(0)
    mixed = [replace(r, features=dict(random.sample([*r.features.items()], 7))) for r in rows]
    assert committee().consume(mixed).predictions == committee().consume(rows).predictions


@pytest.mark.parametrize("delay", [0, 300])
@pytest.mark.parametrize("outcomes", [2, 20, "numbers"])
def test_an_ids_labels_are_learned(outcomes, delay):
    rng = np.random.default_rng(0)
    task, own = "classification", [str(n) for n in rng.integers(20, size=150) % 2]
    if outcomes == 20:
        own = [str(n) for n in rng.integers(20, size=150)]
    elif outcomes == "numbers":
        task, own = "regression", rng.normal(1e6, 50, 150).tolist()
    rows = [Row(None, {"shop": f"s{n}"}, own[n]) for n in rng.integers(150, size=3_000)]
    assert skill(rows, delay, task=task) > 75


@pytest.mark.parametrize("delay", [0, 1, 150])
def test_no_row_sees_its_own_label_or_a_later_one(delay):
    rng = np.random.default_rng(1)
    rows = payments(1_000)
    labels = [str(label) for label in rng.integers(2, size=6_000)]
    rows = [replace(rows[n % 1_000], label=label) for n, label in enumerate(labels)]
    assert -1 < skill(rows, delay) < 0.3


def test_a_label_counts_from_the_moment_it_comes():
    (stream := new_stream()).consume(payments(1_010))
    probe = replace(payments(1)[0], id="probe", label=None)
    probe.features["terminal"] = "new"
    stream.consume([probe])
    before, version = stream.score([probe])[0], stream.state.training.model.version
    stream.consume([Row("probe", None, "true")])
    after = stream.score([probe])[0]
    assert after.model_version == version
    assert after.probabilities["true"] > before.probabilities["true"]


def test_an_amount_is_judged_against_its_ids_usual_ones():
    rng, rows = np.random.default_rng(0), []
    usual = rng.lognormal(4, 1.5, 200)
    for card, is_odd in zip(rng.integers(200, size=5_000), rng.random(5_000) < 0.1, strict=True):
        amount = usual[card] * rng.lognormal(0, 0.2) * (4 if is_odd else 1)
        rows.append(Row(None, {"card": f"c{card}", "amount": float(amount)}, str(is_odd).lower()))
    assert skill(rows) > 60


def test_lately_is_in_the_rows_own_time_and_not_in_another_date():
    random, start, rows = Random(0), datetime(2024, 1, 1), []
    for n in range(500):
        born, at = start - timedelta(random.randrange(9_999)), start + timedelta(minutes=n)
        rows.append(Row(None, {"born": str(born), "when": str(at), "card": f"c{n % 30}"}))
    (stream := new_stream()).consume(rows)
    for card, days in ("c1", 1), ("c2", 30):
        stream.consume([Row(None, {"when": str(at + timedelta(days)), "card": card})])
    features = stream.state.features
    gaps = features.recent.latest(3).values[:, 0, features.columns.histories["card"]["gap"]]
    assert np.exp(gaps) == pytest.approx([1, 48, 30 * 48], rel=0.1)


def test_columns_that_share_values_read_each_others_labels():
    """Each player's strength is shown as often on the one side as on the other."""
    rng = np.random.default_rng(0)
    strength, pairs = rng.normal(0, 2, 150), rng.integers(150, size=(3_000, 2))
    wins = strength[pairs] @ [1, -1] + rng.logistic(size=3_000) > 0

    def matches(away):
        games = zip(pairs, wins, strict=True)
        return [
            Row(None, {"a": f"p{a}", "b": f"{away}{b}"}, str(won).lower()) for (a, b), won in games
        ]

    assert skill(matches("p")) > skill(matches("q")) + 4


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("late lost rude kind quick clean bag seat crew meal gate wifi", " "),
        ("поздно потеря хамство добро быстро чисто сумка место экипаж еда выход связь", " "),
        ("देर खोया रूखा दयालु तेज़ साफ़ बैग सीट दल भोजन द्वार संपर्क", " "),
        ("迟到 丢失 粗鲁 友好 快速 干净 行李 座位 机组 餐食 登机 网络", ""),
        ("สาย หาย หยาบ ใจดี เร็ว สะอาด กระเป๋า ที่นั่ง ลูกเรือ อาหาร ประตู เน็ต", ""),
    ],
)
def test_text_is_learned_in_any_script(words, space):
    random, words, rows = Random(0), words.split(), []
    for _ in range(1_200):
        text = [*random.choices(words[6:], k=6), words[mood := random.randrange(6)]]
        random.shuffle(text)
        rows.append(Row(None, {"review": space.join(text)}, str(mood < 3).lower()))
    assert skill(rows) > 80


def test_pairs_of_words_are_learned():
    random, rows = Random(0), []
    for _ in range(1_500):
        pair = random.sample(["dog", "man"], 2)
        text = f"on day {random.randrange(99)} the {pair[0]} bit the {pair[1]} badly"
        rows.append(Row(None, {"story": text}, pair[0]))
    assert skill(rows) > 80


def test_the_day_of_the_year_waits_for_a_year_to_pass():
    days = [date(2020, 1, 1) + timedelta(n) for n in range(800)]
    rows, stream = [Row(None, {"day": str(day)}) for day in days], new_stream()
    stream.consume(rows[:360])
    assert not stream.state.features.columns.years
    stream.consume(rows[360:])
    assert list(stream.state.features.columns.years) == ["day"]


def test_an_absurd_amount_is_extreme():
    amounts = np.random.default_rng(0).lognormal(4, 1, 3_000).tolist()
    (stream := committee()).consume(Row(None, {"amount": a}, str(a > 300).lower()) for a in amounts)
    scores = stream.score(Row(None, {"amount": amount}) for amount in (50.0, 4e3, 1e9, 1e300))
    usual, *extreme = (score.probabilities["true"] for score in scores)
    assert usual < 0.1 and min(extreme) > 0.7


def test_histories_that_fill_up_raise_no_alarm_but_a_new_mix_of_ids_does():
    rows = payments(6_000)
    for row in rows[5_000::2]:
        row.features["terminal"] = "t30"
    alarms = [alarm for alarm in new_stream().consume(rows).alarms if alarm.kind == "features"]
    assert [(alarm.features, alarm.row > 5_000) for alarm in alarms] == [(["terminal"], True)]


@pytest.mark.parametrize("classes", [2, 3])
def test_labels_with_nothing_to_learn_raise_no_alarm(classes):
    labels = np.random.default_rng(0).integers(classes, size=6_000)
    assert not committee().consume(Row(None, {"x": 1.0}, str(y)) for y in labels).alarms


def test_a_numbers_effect_is_learned_for_each_id():
    rng = np.random.default_rng(0)
    slopes, shops, prices = (
        rng.normal(size=40),
        rng.integers(40, size=3_000),
        rng.normal(size=3_000),
    )
    sales = zip(shops, prices.tolist(), (slopes[shops] * prices).tolist(), strict=True)
    rows = [Row(None, {"shop": f"s{shop}", "change": x}, y) for shop, x, y in sales]
    assert skill(rows, task="regression") > 90
