import numpy as np
import pytest

from driftline.producers.generators import GENERATORS


@pytest.mark.parametrize("name", GENERATORS)
def test_the_seed_decides_the_rows(opened, name):
    first = opened(name, limit=50, seed=1).values
    assert first == opened(name, limit=80, seed=1).values[:50]
    assert first != opened(name, limit=50, seed=2).values


def test_sea_has_four_concepts_and_a_tenth_of_noise():
    x, y = GENERATORS["sea"].arrays(0)
    assert x.shape == (60_000, 3)
    concepts = np.split(np.arange(60_000), GENERATORS["sea"].drifts)
    for rows, threshold in zip(concepts, (8, 9, 7, 9), strict=True):
        wrong = (x[rows, 1] + x[rows, 2] > threshold) != y[rows]
        assert wrong.mean() == pytest.approx(0.1, abs=0.01)


def test_sine1_reverses_at_once():
    x, y = GENERATORS["sine1"].arrays(0)
    assert list((x[:, 1] < np.sin(x[:, 0])) == y) == [True] * 5_000 + [False] * 5_000


def test_sine2_reverses_along_a_sigmoid():
    x, y = GENERATORS["sine2"].arrays(0)
    new = (x[:, 1] < np.sin(x[:, 0])) != y
    assert x.shape == (10_000, 4)
    assert not new[:3_500].any() and new[6_500:].all()
    assert new[4_650:4_850].mean() == pytest.approx(0.12, abs=0.07)
    assert new[4_900:5_100].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_hyperplane_is_no_use_after_the_drift(seed):
    x, y = GENERATORS["hyperplane"].arrays(seed)
    weights = np.linalg.lstsq(x[:20_000] - 0.5, y[:20_000] - 0.5)[0]
    right = ((x - 0.5) @ weights > 0) == y
    assert right[:20_000].mean() > 0.92
    assert right[-20_000:].mean() == pytest.approx(0.5, abs=0.08)
