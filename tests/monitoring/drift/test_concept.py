import numpy as np
import pytest
from numpy.random import default_rng

from benchmarks import alarm_streams as streams
from benchmarks.alarm_streams import Case
from driftline.producers.generators import GENERATORS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS, DRIFT = 6_000, 4_000
LATE = np.arange(ROWS) >= DRIFT
X = default_rng(0).normal(size=(ROWS, 6))
NOISE = default_rng(1).normal(size=ROWS)


def the_alarm(case, within=500):
    (alarm,) = case.alarms()
    assert alarm.kind == "concept"
    assert DRIFT <= alarm.row < DRIFT + within
    return alarm


@pytest.mark.parametrize("name", ["sea", "sine1", "sine2"])
def test_each_drift_raises_one_alarm_whatever_the_learner_does(name):
    generator = GENERATORS[name]
    alarms = Case(*generator.arrays(0)).alarms()
    assert [alarm.kind for alarm in alarms] == ["concept"] * len(generator.drifts)
    for alarm, drift in zip(alarms, generator.drifts, strict=True):
        assert -generator.width <= alarm.row - drift < 1_500


def test_the_column_whose_effect_changed_is_named():
    assert the_alarm(Case(X, X.sum(1) - 2 * LATE * X[:, 3] + NOISE > 0)).features == ["x3"]


def test_regression_tells_the_direction_and_the_size():
    labels = 50 + X.sum(1) + NOISE - LATE * (X[:, 2] + 2)
    message = the_alarm(Case(X, labels, regression=True)).message
    assert "The effect of 'x2' (more negative) has changed." in message
    size = message.partition("Labels are ")[2].partition(" below")[0]
    assert float(size) == pytest.approx(2, abs=0.3)


def test_a_rule_that_only_the_learner_sees_is_watched_through_its_errors():
    rule = X[:, 0] * X[:, 1] > 0
    issued = np.eye(2)[1 * (rule ^ (np.arange(ROWS) >= DRIFT + 100))]
    labels = rule ^ LATE ^ (NOISE > 1.6)
    assert Case(X, labels).alarms() == []
    assert "The model's error rate rose" in the_alarm(Case(X, labels, issued)).message


def test_a_learner_that_stumbles_under_the_same_rule_is_no_drift():
    issued = X[:, :1] + 3 * (np.arange(ROWS) // 200 == 20)[:, None]
    assert Case(X, X[:, 0] + NOISE / 2, issued, regression=True).alarms() == []


def test_a_curved_boundary_that_moves_is_found_without_the_learner():
    the_alarm(Case(X, X[:, 0] ** 2 + X[:, 1] ** 2 > 1.4 + LATE))


def test_many_columns_and_classes_are_watched():
    values = default_rng(2).normal(size=(ROWS, 100))
    labels = (values[:, 90] > 0) ^ LATE
    labels = labels + 2 * default_rng(3).integers(200, size=ROWS)
    the_alarm(Case(values, labels), within=1_500)


def test_less_noise_is_no_drift():
    assert Case(X, (X[:, 0] > 0.5) ^ (~LATE & (NOISE > 0.8))).alarms() == []
    assert Case(X, X[:, 0] + NOISE * ~LATE, regression=True).alarms() == []


@pytest.mark.parametrize("task", ["two classes", "five classes", "regression"])
@pytest.mark.parametrize("delay", [0, 12])
def test_moved_inputs_under_the_same_rule_are_no_drift(task, delay):
    case = streams.labelled(default_rng(4), X + LATE[:, None] * [1, 0, 2, 0, 0, 0], task)
    case.delay = delay
    assert [alarm.kind for alarm in case.alarms()] == ["features"]


def test_slow_seasons_under_the_same_rule_are_no_drift():
    rng = default_rng(6)
    case = streams.labelled(
        rng, streams.seasonal(rng, 40_000, "sine", 10_080)[:, ::-1], "five classes"
    )
    assert "concept" not in [alarm.kind for alarm in case.alarms()]


def test_a_rule_that_reverses_as_the_inputs_move_raises_both_alarms():
    values = X + LATE[:, None] * [0, 0, 0, 0, 0, 1]
    rule = X[:, 0] > 0
    alarms = Case(values, rule ^ LATE, np.eye(2)[1 * rule]).alarms()
    assert [alarm.kind for alarm in alarms] == ["features", "concept"]


@pytest.mark.parametrize("labels", [np.full(ROWS, 0.1), 1e9 + X[:, 0]])
def test_an_exact_rule_is_quiet(labels):
    assert Case(X, labels, regression=True).alarms(false_alarms=10) == []


def test_wild_labels_neither_raise_an_alarm_nor_hide_a_drift():
    labels = X[:, 0] + NOISE + 2 * LATE
    labels[:120:4] = labels[1_234::900] = 1e100
    the_alarm(Case(X, labels, regression=True))
