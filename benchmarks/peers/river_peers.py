"""River's classifiers and regressors, with River's defaults but where given."""

from collections.abc import Callable, Iterable
from typing import Any

from river import (
    ensemble,
    forest,
    linear_model,
    neighbors,
    optim,
    preprocessing,
    rules,
    tree,
)

from benchmarks.data import Table
from benchmarks.peers.encoding import vectors
from benchmarks.peers.prequential import Peer


def _gradient_descent() -> Any:
    rate = optim.schedulers.InverseScaling(1.0, power=0.5)
    return linear_model.LogisticRegression(optim.SGD(rate), optim.losses.Hinge(), intercept_lr=0)


LINEAR: dict[str, Callable[[], Any]] = {
    "alma": linear_model.ALMAClassifier,
    "ogd": _gradient_descent,
}
REGRESSORS: dict[str, Callable[[int], Any]] = {
    "linear": lambda _: preprocessing.TargetStandardScaler(linear_model.LinearRegression()),
    "knn": lambda _: neighbors.KNNRegressor(engine=neighbors.LazySearch(window_size=1_000)),
    "tree": lambda _: tree.HoeffdingTreeRegressor(),
    "adaptive-tree": lambda seed: tree.HoeffdingAdaptiveTreeRegressor(seed=seed),
    "arf": lambda seed: forest.ARFRegressor(n_models=10, seed=seed),
    "eager-tree": lambda _: tree.HoeffdingTreeRegressor(grace_period=50),
    "wide-arf": lambda seed: forest.ARFRegressor(n_models=10, max_features=0.6, seed=seed),
    "amrules": lambda _: rules.AMRules(),
    "srp": lambda seed: ensemble.SRPRegressor(n_models=10, seed=seed),
}


class River(Peer):
    def __init__(self, model: Any, classes: int, scaled: bool) -> None:
        self.model, self.classes, self.scaled = model, classes, scaled

    def inputs(self, table: Table) -> Iterable[dict[Any, Any]]:
        if not self.scaled:
            return table.features()
        # A regressor has an intercept of its own, so it does without the last column.
        stop = None if self.classes else -1
        return (dict(enumerate(vector[:stop].tolist())) for vector in vectors(table))

    def predict(self, row: dict[Any, Any]) -> Any:
        if not self.classes:
            return self.model.predict_one(row)
        votes = self.model.predict_proba_one(row)
        return [votes.get(label, 0.0) for label in range(self.classes)] if votes else None

    def learn(self, row: dict[Any, Any], label: Any) -> None:
        self.model.learn_one(row, label)


def build(name: str, table: Table, seed: int) -> Peer:
    if not table.classes:  # Even the trees need scaling, for the linear models in their leaves.
        return River(REGRESSORS[name](seed), 0, scaled=True)
    if name in LINEAR:
        return River(LINEAR[name](), len(table.classes), scaled=True)
    text: Any = list(table.categories) or None
    model = forest.ARFClassifier(n_models=10, nominal_attributes=text, seed=seed)
    return River(model, len(table.classes), scaled=False)
