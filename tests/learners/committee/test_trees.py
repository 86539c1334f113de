from dataclasses import replace

import numpy as np
import pytest

from driftline.kernels import load_kernels
from driftline.learners.committee.trees import archive, binning, splitting
from driftline.learners.committee.trees.member import MOST_CLASSES, TREES
from driftline.learners.estimator import Shape
from tests.learners.committee.windows import Trainee, with_context

SHAPE = Shape(4, 2, 1_000)


@pytest.fixture
def random():
    load_kernels()
    return np.random.default_rng(0)


def trained(x, y, shape=SHAPE):
    """Its labels are late, so its trees never sleep."""
    return Trainee(shape, lag=1_000, memory=shape.rows, units=4, steps=1, neighbours=8).fed(x, y)


def trees_vote(trainee, x):
    return trainee.predict(with_context(x))[-1]


def test_codes_keep_the_order_of_all_values_with_missing_ones_lowest(random):
    sizes = np.array([1e-6, 1, 1.01, 1e6, 1e30])
    values = np.concatenate([[np.nan], -sizes[::-1], [0], sizes])
    codes = binning.encode(values.astype(np.float32)[:, None].repeat(3, 1), np.arange(len(values)))
    assert codes[0] == binning.MISSING and (np.diff(codes[:, 0].astype(int)) > 0).all()


def test_each_level_has_the_cut_that_a_full_search_finds(random):
    bins = random.integers(binning.BINS, size=(600, 3), dtype=np.uint8)
    slopes = np.column_stack([random.normal(size=600), random.random(600)]).astype(np.float32)

    def gain(leaves):
        gradients, hessians = (np.bincount(leaves, part) for part in slopes.T)
        return (gradients**2 / (hessians + 3)).sum()

    leaves = np.zeros(600, int)
    for column, cut in zip(*splitting.choose_splits(bins, slopes, np.float32(3)), strict=True):
        best = max(gain(2 * leaves + (row > b)) for row in bins.T for b in range(binning.BINS))
        leaves = 2 * leaves + (bins[:, column] > cut)
        assert gain(leaves) == pytest.approx(best, rel=1e-3)


def test_they_learn_many_classes_and_a_number_from_a_value_that_is_missing(random):
    x = random.normal(size=(4_000, 4))
    x[random.random(4_000) < 0.3, 1] = np.nan
    y = 2 * (x[:, 0] > 0.5) + np.isnan(x[:, 1])
    classes = trees_vote(trained(x[:3_000], y[:3_000], SHAPE._replace(outputs=4)), x[3_000:])
    assert (classes.argmax(1) == y[3_000:]).mean() > 0.98
    numbers = trees_vote(trained(x[:3_000], y[:3_000], SHAPE._replace(outputs=1)), x[3_000:])
    assert np.abs(numbers[:, 0] - y[3_000:]).mean() < 0.1


def test_a_rare_class_outlasts_the_replay_buffer_and_keeps_its_true_rate(random):
    x = random.normal(size=(30_000, 4))
    truth = np.where((x[:, 0] > 1.2) & (x[:, 1] > 1.2), 0.5, 0.003)
    y = random.random(30_000) < truth
    trainee = trained(x[:20_000], y[:20_000])
    kept = archive.read(trainee.state)
    assert len(kept.labels) == 1_600 and kept.labels.sum() > 0.6 * y[:20_000].sum()
    assert kept.weights.sum() == pytest.approx(np.ptp(kept.numbers), rel=0.05)
    chances, truth = trees_vote(trainee, x[20_000:])[:, 1], truth[20_000:]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.3)
    assert np.corrcoef(chances, truth)[0, 1] > 0.75


def test_they_follow_a_drift_while_most_of_their_rows_are_from_before_it(random):
    x = random.normal(size=(10_000, 4))
    y = (x[:, 0] > 0) ^ (np.arange(10_000) >= 6_000)
    trainee = trained(x[:9_000], y[:9_000], SHAPE._replace(rows=10_000))
    assert (trees_vote(trainee, x[9_000:]).argmax(1) == y[9_000:]).mean() > 0.9


def test_they_learn_a_class_and_a_column_that_come_later(random):
    x = random.normal(size=(6_000, 6))
    y = np.where((x[:, 5] > 0.5) & (np.arange(6_000) >= 2_000), 2, x[:, 0] > 0)
    small, large = trained(x[:2_000, :4], y[:2_000]), trained([], [], Shape(6, 3, 1_000))
    large.state = small.learner.grow(small.state, SHAPE, large.shape)
    assert trees_vote(large, x)[:, 2].max() < 0.01
    large.fed(x[2_000:5_000], y[2_000:5_000])
    assert (trees_vote(large, x[5_000:]).argmax(1) == y[5_000:]).mean() > 0.95


def test_a_short_stream_has_few_trees_and_no_archive_and_a_long_one_stops_growing(random):
    x, y = random.normal(size=(4_000, 4)), random.integers(2, size=4_000)
    trainee = trained(x[:300], y[:300])
    assert 0 < len(trainee.state["trees.cuts"]) < TREES / 2
    assert not trainee.state["archive.codes"].size
    sizes = [sum(map(len, trainee.fed(x, y).contents().values())) for _ in range(2)]
    assert sizes[0] == sizes[1]


def test_with_too_many_classes_there_are_no_trees_and_their_vote_is_the_committees(random):
    x, y = random.normal(size=(1_000, 4)), random.integers(2, size=1_000)
    trainee, large = trained(x, y), SHAPE._replace(outputs=2 * MOST_CLASSES)
    trainee.state = trainee.learner.grow(trainee.state, SHAPE, large)
    trainee.encoding = replace(trainee.encoding, classes=MOST_CLASSES + 1)
    outputs = trainee.fed(x, y).predict(with_context(x))
    assert not trainee.state["trees.values"].size and np.array_equal(outputs[-1], outputs[0])


def test_a_restored_committee_with_an_archive_goes_on_bit_for_bit(random):
    x, y = random.normal(size=(4_000, 4)), random.integers(2, size=4_000)
    first, second = trained(x[:3_000], y[:3_000]), trained([], [])
    second.state = second.learner.restore(first.state, SHAPE)
    assert first.fed(x[3_000:], y[3_000:]).contents() == second.fed(x[3_000:], y[3_000:]).contents()
