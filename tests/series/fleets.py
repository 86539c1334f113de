"""Small fleets for the tests of forecasts."""

import numpy as np
import pandas as pd

from driftline.records import Row
from tests.streams import new_stream

FORECAST = {"task": "regression", "horizon": 1, "series": "shop", "label": "sales"}


def fleet(shops, steps, freq="h", season=24, seed=0):
    """Each shop has its own size, and its own pattern over the season. The noise is 2%."""
    random = np.random.default_rng(seed)
    pattern = random.uniform(1, 3, (season, shops))[np.arange(steps) % season]
    sales = pattern * random.lognormal(4, 2, shops) * random.normal(1, 0.02, pattern.shape)
    times = pd.date_range("2024-01-01", periods=steps, freq=freq).repeat(shops)
    names = [f"00{shop}" for shop in range(shops)] * steps
    return pd.DataFrame({"time": times, "shop": names, "sales": sales.ravel().round(3)})


def rows_of(table):
    if "time" in table:
        table = table.assign(time=table["time"].map(pd.Timestamp.isoformat))
    return [Row(features=features) for features in table.to_dict("records")]


def run(table, **settings):
    return new_stream(**FORECAST | settings).consume(rows_of(table))


def forecasts(predictions):
    return [(p.series, p.forecast_time, p.prediction, p.lower, p.upper) for p in predictions]


def late_error(table, output, horizon=1):
    """The median relative error of the last third of the forecasts."""
    labels = table["sales"].groupby(table["shop"]).shift(-horizon).to_numpy()
    errors = abs(np.array([p.prediction for p in output.predictions]) / labels - 1)
    return np.nanmedian(errors[-len(errors) // 3 :])
