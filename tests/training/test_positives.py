"""Where only positives are reported, they teach at once, and the chances stay calibrated."""

from random import Random

import numpy as np
import pytest

from driftline.records import Row
from tests.labels.fraud import chances, payments, pr_auc, spoiled
from tests.streams import new_stream


@pytest.mark.parametrize(("spoil", "daily"), [(False, True), (True, False)])
def test_a_new_kind_of_fraud_is_found_before_any_of_its_rows_has_matured(spoil, daily):
    records, days, is_fraud = payments(
        0, rows=30_000, days=40, new_from=10, median_delay=3, daily=daily
    )
    stream = new_stream(model="committee", default_label="fine", wait_days=45)
    output = stream.consume(spoiled(records, 0) if spoil else records)
    found, truth = chances(output.predictions, len(days))[days > 25], is_fraud[days > 25]
    assert pr_auc(found, truth) > 0.55
    assert found.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert not output.metrics[-1].so_far.scored


def common_positives(count):
    random = Random(0)
    values = [float(random.random() < 0.5) for _ in range(count)]
    return [Row(None, {"x": x}, "yes" if random.random() < 0.2 + 0.6 * x else "no") for x in values]


def chances_by_x(stream):
    rows = [Row(features={"x": x}) for x in (0.0, 1.0)]
    return np.array([prediction.probabilities["yes"] for prediction in stream.score(rows)])


def test_the_chances_are_right_where_positives_are_common():
    stream = new_stream(model="committee", default_label="no")
    stream.consume(common_positives(5_000))
    assert chances_by_x(stream) == pytest.approx([0.2, 0.8], abs=0.08)


@pytest.mark.parametrize(("before", "after"), [("no", None), (None, "no")])
def test_a_model_keeps_its_chances_in_a_pipeline_that_trains_the_other_way(before, after):
    rows = common_positives(6_000)
    donor, stream = (new_stream(model="committee", default_label=d) for d in (before, after))
    donor.consume(rows[:5_000])
    stream.import_model(donor.export())
    for part in [], rows[5_000:]:
        stream.consume(part)
        assert chances_by_x(stream) == pytest.approx([0.2, 0.8], abs=0.18)
