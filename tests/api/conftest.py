import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def orders():
    rng, rows = np.random.default_rng(0), 900
    frame = pd.DataFrame(
        {
            "order": np.arange(rows) + 2**60,
            "shop": rng.choice(["b", "a"], rows),
            "amount": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(size=rows)),
            "zip": rng.choice([1010, 2020, 3030], rows),
            "kind": pd.Categorical(rng.choice(["new", "used"], rows)),
            "at": pd.date_range("2024-01-01", periods=rows, freq="h"),
        }
    )
    return frame.assign(refunded=(frame["amount"] > 0.5) | (frame["zip"] == 2020))
