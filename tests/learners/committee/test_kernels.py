"""Each kernel against numpy, or against its definition."""

from itertools import product

import numpy as np
import pytest

from driftline.learners.committee import elementwise, inputs, network, threshold, whitening
from driftline.learners.committee.matmul import matmul, matmul_into
from driftline.learners.committee.nets import draw_ages
from driftline.learners.committee.stamps import stamped
from driftline.learners.committee.transpose import gather


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(np.float32)


def test_a_product_of_any_shape_is_right_and_writes_nowhere_else(normal):
    for rows, depth, columns in product(range(19), (0, 1, 7), range(70)):
        a, b = normal(depth, rows).T, normal(depth, columns)
        room = np.full((rows + 16, columns), 7, np.float32)
        matmul_into(a, b, room[8:-8])
        np.testing.assert_allclose(room[8:-8], a @ b, atol=1e-5)
        assert (room[:8] == 7).all() and (room[-8:] == 7).all()


def test_an_element_of_a_product_has_the_same_bits_in_every_size_of_tile(normal):
    a, b = normal(21, 50), normal(50, 57)
    whole = matmul(a, b)
    for first, width in product((0, 3, 20), (1, 2, 3, 5, 9, 17, 33)):
        part = matmul(a[first:], b[:, first : first + width].copy())
        assert np.array_equal(part, whole[first:, first : first + width])


def test_a_product_of_shapes_that_do_not_match_is_refused(normal):
    for shapes in [(2, 3), (4, 5), (2, 5)], [(2, 3), (3, 5), (1, 5)], [(2, 3), (3, 5), (2, 4)]:
        with pytest.raises(ValueError, match="shapes"):
            matmul_into(*(normal(*shape) for shape in shapes))


def test_gathered_rows_of_any_shape_become_columns(normal):
    for count, columns, step in product([*range(19), 64, 67, 130], range(1, 7), (1, 3)):
        rows, at = normal(50, 3 * columns), np.arange(count) * 7 % 50
        assert np.array_equal(gather(rows, at, step), rows[at, ::step].T)


def test_stamps_rise_with_age_for_a_quick_net_alone(normal):
    x, ages = normal(6, 10), np.array([0, 200, 2_000])
    quick, steady = stamped(x, 3, 4, ages, True), stamped(x, 3, 4, ages, False)
    assert np.array_equal(quick[3:], x[::3, 4:7]) and np.array_equal(steady[3:], quick[3:])
    assert (quick[0] == 1).all() and (np.diff(quick[1:3]) > 0).all()
    assert (steady[0] == 1).all() and not steady[1:3].any()


def test_exp_and_log_are_close_and_pass_nan_on():
    x = np.linspace(-80, 80, 2_001, dtype=np.float32)
    assert [elementwise.exp(v) for v in x] == pytest.approx(np.exp(x), rel=2e-5, abs=0)
    assert [elementwise.log(v) for v in np.exp(x)] == pytest.approx(x, abs=2e-5)
    assert np.isnan([elementwise.exp(np.nan), elementwise.log(np.nan)]).all()


def test_softmax_gives_nothing_to_classes_that_are_not_yet_known(normal):
    logits = normal(6, 50) * 5 + 1_000
    expected = np.exp(logits[:4] - 1_000.0)
    elementwise.softmax(logits, 4)
    assert logits[:4] == pytest.approx(expected / expected.sum(0), abs=1e-5)
    assert not logits[4:].any()


def test_squashing_is_odd_about_the_median_and_bounded():
    x = np.array([[10, 12, 8, np.nan, 1e30, -np.inf]], np.float32)
    inputs.squash(x, 1, *np.array([[10], [0.3], [2]], np.float32))
    assert x[0] == pytest.approx([0, 1, -1, 0, 6, -6], abs=1e-5)


@pytest.mark.parametrize("count", [5, 102, 103, 250])
def test_a_preconditioner_inverts_the_damped_moments_of_each_block(normal, count):
    x, slope, blocks = normal(300, count), normal(count, 4), whitening.blank_preconditioner(count)
    whitening.fit_preconditioner(blocks, x.T.copy(), 0.2)
    steps = whitening.multiply_blocks(blocks, slope)
    for start in range(0, count, size := blocks.shape[1]):
        part = slice(start, start + size)
        moments = x[:, part].T @ x[:, part]
        damped = moments / moments.diagonal().mean() + 0.2 * np.eye(len(moments))
        assert damped @ steps[part] == pytest.approx(slope[part], abs=1e-4)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_training_step_follows_pytorchs_gradient(normal, classes):
    import torch

    weights, x = (
        (normal(5, 6), normal(6, 6) / 3, normal(6, max(classes, 1))),
        normal(2, 20),
    )
    ages = np.arange(20) * 50
    labels = np.arange(20, dtype=np.float32) % 3
    targets = np.eye(3, dtype=np.float32)[labels.astype(int)] if classes else labels[:, None].copy()
    first, second, last = tensors = [torch.tensor(w, requires_grad=True) for w in weights]
    given = torch.tensor(stamped(x, 1, 0, ages, True).T)
    outputs = ((given @ first).relu() @ second).relu() @ last
    loss = torch.nn.functional.cross_entropy if classes else torch.nn.functional.huber_loss
    loss(outputs[1:], torch.tensor(targets[1:]), reduction="sum").backward()

    labels[0] = np.nan
    peaks = tuple(np.full(w.shape[1], 1_000, np.float32) for w in weights)
    unwhitened = tuple(np.eye(len(w), dtype=np.float32)[None] for w in weights)
    coding = classes, np.float32(0), np.float32(1)
    network.train(weights, peaks, unwhitened, (x, ages, labels), True, coding, 1, 20, 1, 1_000)
    for after, before in zip(weights, tensors, strict=True):
        assert after == pytest.approx((before - before.grad).detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("count", [1, 100, 1_000_000])
def test_ages_are_drawn_by_their_distribution_and_never_past_the_oldest_row(count):
    strata = np.linspace(0, 1, 4_001, dtype=np.float32)
    for jitter in 0.0, 0.3, 65_520 / 65_521:
        ages = draw_ages(strata, jitter, count, 70.0)
        assert ages.min() == 0 and ages.max() < count
        young = np.log(1 + min(count, 70) / 70) / np.log(1 + count / 70)
        assert (ages < 70).mean() == pytest.approx(young, abs=0.002)


def test_the_best_split_is_between_two_values_that_differ(normal):
    values = normal(4, 200).round(1)
    target = (values[2] > 0.45).astype(np.float32)
    values[0] = 1  # In this order of its ties, a cut among them would be as good.
    order = values.argsort()
    order[0] = order[2]
    assert threshold.best_split(values, order.ravel(), target) == (2, pytest.approx(0.45))
