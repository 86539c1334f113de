"""MOA's classifiers, through CapyMOA. Importing this starts a JVM."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from capymoa import classifier
from capymoa.base import MOAClassifier
from capymoa.core import LabeledInstance
from capymoa.stream import Schema
from jpype import JClass

from benchmarks.data import Table
from benchmarks.peers.prequential import Peer


def _restarting_bayes(detector: str) -> Callable[..., Any]:
    wrapper = JClass("moa.classifiers.drift.DriftDetectionMethodClassifier")
    return partial(MOAClassifier, wrapper, CLI=f"-l bayes.NaiveBayes -d {detector}")


MODELS: dict[str, Callable[..., Any]] = {
    "arf": partial(classifier.AdaptiveRandomForestClassifier, ensemble_size=10),
    "srp": partial(classifier.StreamingRandomPatches, ensemble_size=10),
    "levbag": partial(classifier.LeveragingBagging, ensemble_size=10),
    "ozabag": partial(classifier.OnlineAdwinBagging, ensemble_size=10),
    "samknn": partial(classifier.SAMkNN, limit=1_000),
    "nb": classifier.NaiveBayes,
    "nb-adwin": _restarting_bayes("ADWINChangeDetector"),
    "nb-page-hinkley": _restarting_bayes("PageHinkleyDM"),
}


class Moa(Peer):
    def __init__(self, name: str, table: Table, seed: int) -> None:
        features = [f"f{place}" for place in range(len(table.names))]
        counts = {f"f{table.names.index(n)}": len(texts) for n, texts in table.categories.items()}
        counts["label"] = len(table.classes)
        categories = {name: [f"c{i}" for i in range(count)] for name, count in counts.items()}
        self.schema = Schema.from_custom([*features, "label"], "label", categories)
        self.model = MODELS[name](schema=self.schema, random_seed=seed + 1)
        # With no votes MOA itself answers the first class, as a tie does.
        self.tie = [1 / len(table.classes)] * len(table.classes)

    def inputs(self, table: Table) -> Iterator[LabeledInstance]:
        for values, label in zip(table.values, table.labels.tolist(), strict=True):
            row = LabeledInstance.from_array(self.schema, values, label)
            _ = row.java_instance  # Converts it now, while the clock is stopped.
            yield row

    def predict(self, row: LabeledInstance) -> Any:
        votes = self.model.predict_proba(row)
        return self.tie if votes is None else votes

    def learn(self, row: LabeledInstance, label: int) -> None:
        self.model.train(row)


def build(name: str, table: Table, seed: int) -> Peer:
    return Moa(name, table, seed)
