from dataclasses import replace

import numpy as np
import pytest

from benchmarks import product
from benchmarks.data import RARE, Data, Table, load
from benchmarks.jobs import FORECAST, Job, Protocol
from benchmarks.peers import prequential
from benchmarks.peers.encoding import vectors
from benchmarks.scoring import class_scores, number_scores
from driftline.local.evaluate import outputs
from driftline.producers.sources import open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

nan = np.nan


class NewestLabel(prequential.Peer):
    def inputs(self, table):
        return table.values

    def predict(self, row):
        return self.newest

    def learn(self, row, label):
        self.newest = label


@pytest.mark.parametrize(
    ("window", "delay", "newest"),
    [
        (1, 0, [nan, 0, 1, 2, 3, 4, 5, 6]),
        (3, 0, [nan, nan, nan, 2, 2, 2, 5, 5]),
        (2, 3, [nan, nan, nan, nan, nan, 1, 1, 3]),
    ],
)
def test_a_peer_never_sees_a_label_before_the_protocol_allows(window, delay, newest):
    table = Table(["x"], np.zeros((8, 1)), np.arange(8.0), [])
    issued = prequential.predictions(NewestLabel(), table.values, table, Protocol(window, 0, delay))
    np.testing.assert_array_equal(issued[:, 0], newest)


def test_the_last_value_is_scored_against_the_next_label():
    table = Table(["x"], np.zeros((400, 1)), 3 * np.arange(400.0), [])
    assert prequential.run(Job(None, "naive-last-value", FORECAST), table).scores["mae"] == 3


@pytest.mark.parametrize(
    ("protocol", "measure"),
    [
        (Protocol(unscored=100), "accuracy"),
        (Protocol(unscored=300, delay=200), "accuracy"),
        (Protocol(unscored=0, horizon=1), "mae"),
    ],
)
def test_our_learners_score_what_the_product_reports(protocol, measure):
    data = Data("sine1", limit=600, regression=measure == "mae")
    task = "regression" if data.regression else "classification"
    settings = ModelSettings("oil-base", task=task, horizon=protocol.horizon, device="cpu")
    source = open_source("sine1", SourceSettings(limit=600, label_delay=protocol.delay), settings)
    *_, last = (record for _, out in outputs(source.batches, settings) for record in out.metrics)
    result = product.run(Job(data, "oil-base", protocol), load(data))
    assert last.so_far.scored == result.rows - protocol.unscored
    assert result.scores[measure] == pytest.approx(getattr(last.so_far, measure))


def test_class_scores_match_a_worked_example():
    positive = np.array([0.9, 0.6, 0.6, 0.3, 0.1])
    scores = class_scores(np.array([1, 1, 0, 0, 0]), np.column_stack([1 - positive, positive]))
    assert scores == pytest.approx(
        {
            "accuracy": 4 / 5,
            "precision": (1 + 2 / 3) / 2,
            "recall": (2 / 3 + 1) / 2,
            "f1": 4 / 5,
            "auc": 5.5 / 6,
            "pr_auc": (1 + 2 / 3) / 2,
            "ece": (0.2 + 0.2 + 0.3) / 5,
        }
    )


def test_a_row_without_a_prediction_counts_against_the_learner():
    assert class_scores(np.array([0, 0]), np.array([[nan, nan], [1, 0]]))["accuracy"] == 0.5
    scores = number_scores(np.array([4.0, 2.0]), np.array([[nan, nan, nan], [2, 1, 3]]))
    assert (scores["mae"], scores["coverage"]) == (2, 0.5)


def test_a_fifth_of_the_rows_get_noise_in_standard_deviations_and_a_prefix_gets_the_same():
    data = Data("sea", limit=5_000, noisy=True)
    clean, noisy = load(replace(data, noisy=False)).values, load(data).values
    changed = (noisy != clean).any(1)
    assert changed.mean() == pytest.approx(0.2, abs=0.02)
    assert ((noisy - clean) / clean.std(0))[changed].var() == pytest.approx(0.1, abs=0.01)
    np.testing.assert_array_equal(load(data.first(1_500)).values, noisy[:1_500])


def test_a_peers_scaling_uses_no_later_row():
    table = load(Data(RARE, limit=2_500))
    seen = table.values[:2_200]
    expected = (seen[-1] - seen.mean(0)) / seen.std(0)
    assert list(vectors(table))[2_199] == pytest.approx([*expected, 1])


def test_text_and_missing_cells_come_back_as_they_were_read(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("kind,size,label\ntcp,1,normal.\nudp,,smurf.\n,3,neptune.\n")
    table = load(Data("rows", file, against_rest="normal."))
    assert list(table.features()) == [{"kind": "tcp", "size": 1}, {"kind": "udp"}, {"size": 3}]
    assert [table.classes[label] for label in table.labels] == ["normal.", "rest", "rest"]
