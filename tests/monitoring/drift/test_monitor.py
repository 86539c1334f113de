import numpy as np
import pytest
from numpy.random import default_rng

from benchmarks import alarm_streams as streams
from benchmarks.alarm_streams import Case
from driftline.batch import in_batches
from driftline.examples import widen
from driftline.local.evaluate import outputs
from driftline.monitoring.drift.monitor import DriftMonitor
from driftline.records import Row
from driftline.settings.model import ModelSettings
from driftline.storage import snapshot
from driftline.storage.fields import dump, load

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def saved(monitor):
    chunk_store = {}
    snapshot.save(chunk_store, dump(monitor))
    return chunk_store


def eventful(regression):
    """A column that moves again and again, one that turns up late, and a rule that reverses."""
    rng, rows = default_rng(0), np.arange(7_000)
    values = rng.normal(size=(len(rows), 4)).astype(object)
    values[:, 1] += 4 * (rows // 700 % 2) * (rows < 3_000)
    values[:, 2] = rng.choice(list("abc"), len(rows))
    values[:1_250, 3] = None
    rule = values[:, 0].astype(float)
    labels = np.where(rows < 6_000, rule, -rule) + 0.3 * rng.normal(size=len(rows))
    if regression:
        return Case(values, labels, rule[:, None], regression=True)
    return Case(values, (labels > 0) * 1 + (labels > 2), np.eye(2)[1 * (rule > 0)])


@pytest.mark.parametrize("regression", [False, True])
def test_a_monitor_finds_the_same_if_outputs_are_padded_and_it_is_restored(regression):
    case, single, restored, found, again = (
        eventful(regression),
        DriftMonitor(),
        DriftMonitor(),
        [],
        [],
    )
    for number, (block, labelled, *rest) in enumerate(case.windows()):
        found += [(number, *f) for f in single.check(block, labelled, *rest, case.settings())]
        padded = labelled.with_issued(widen(labelled.issued, 11))
        again += [(number, *f) for f in restored.check(block, padded, *rest, case.settings())]
        if number % 7 == 0:
            restored = load(DriftMonitor, snapshot.load(saved(restored)))
    assert again == found
    assert saved(restored) == saved(single)
    assert {kind for _, kind, _, _ in found} == {"features", "concept"}


def test_the_state_is_small_and_stops_growing():
    case, monitor, sizes = (
        streams.labelled(default_rng(0), np.ones((12_000, 10))),
        DriftMonitor(),
        [],
    )
    case.values = default_rng(1).normal(size=case.values.shape)
    for windows in case.windows():
        monitor.check(*windows, case.settings())
        sizes.append(sum(map(len, saved(monitor).values())))
    assert max(sizes) < min(1.02 * sizes[40], 60_000)


@pytest.mark.parametrize("task", ["1% positives", "five classes", "regression"])
def test_an_unchanging_stream_is_quiet(task):
    rng = default_rng(5)
    assert streams.labelled(rng, streams.mixed_noise(rng, 60_000, 6), task).alarms() == []


def test_the_setting_is_the_rate_of_false_alarms():
    rng = default_rng(6)
    assert 10 <= len(Case(rng.normal(size=(100_000, 50))).alarms(false_alarms=1_000)) <= 50
    only_labels = Case(np.ones((100_000, 1)), rng.normal(size=100_000), regression=True)
    assert 5 <= len(only_labels.alarms(false_alarms=1_000)) <= 50


def test_tolerating_fewer_false_alarms_takes_more_evidence():
    values = default_rng(7).normal(size=(12_000, 5))
    values[10_000:, 0] += 0.5
    (usual,), (strict,) = (Case(values).alarms(rate) for rate in (1, 1e-12))
    assert 10_000 < usual.row < strict.row


@pytest.mark.parametrize("features", [{}, {"a": None}, {"a": 0.1}, {"a": "same"}])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_stream_with_nothing_in_its_rows_still_reports_new_labels(features, task):
    rows = (("s", Row(None, features, float(n >= 2_000))) for n in range(2_500))
    settings = ModelSettings(model="tests.learners.linear:Linear", task=task, device="cpu")
    alarms = [alarm for _, output in outputs(in_batches(rows), settings) for alarm in output.alarms]
    assert [(a.kind, a.row) for a in alarms if a.kind != "data"] == [("concept", 2_199)]
