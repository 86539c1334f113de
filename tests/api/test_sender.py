import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pydantic_core import from_json

import driftline
from driftline.local.broker import HOST, Broker
from driftline.operations.tail import tail
from driftline.records import Row
from tests.streams import new_stream

pytestmark = pytest.mark.usefixtures("no_settings")

NOON = 1_704_110_400_000


def sent(kafka):
    return [from_json(line) for batch in tail(kafka, "rows", False) for line in batch.splitlines()]


def sender_of(kafka, **settings):
    return driftline.Sender(name=kafka.name, bootstrap=kafka.bootstrap, **settings)


def test_values_of_numpy_and_pandas_arrive_as_plain_ones(kafka):
    noon = np.datetime64("2024-01-01T12:00", "ns")
    missing = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "ns"), ""]
    features = {
        "n": np.int64(3),
        "flag": np.True_,
        "price": Decimal("1.5"),
        "zip": 1010,
        "at": noon,
        "took": np.timedelta64(1_500_000_000, "ns"),
        "card": {"sizes": np.array([2], np.float32)},
    } | {f"gap{n}": value for n, value in enumerate(missing)}
    with sender_of(kafka, categorical=["zip"]) as sender:
        sender.send(features, id=np.int64(2**60 + 1), stream=7.0, label=np.nan, time=noon)
        sender.send_label(2**60 + 1, np.True_, stream=7, time=datetime(2024, 1, 1, 12, tzinfo=UTC))
        sender.send(pd.Series({"n": 1}), label=np.float32(0.5))
    plain = {"n": 3, "flag": 1, "price": 1.5, "zip": "\ufdd01010", "at": "2024-01-01T12:00:00"}
    plain |= {"took": 1.5, "card.sizes.length": 1, "card.sizes.0": 2}
    plain |= {f"gap{n}": None for n in range(len(missing))}
    assert [[r[k] for k in ("stream", "id", "features", "label", "time")] for r in sent(kafka)] == [
        ["7", str(2**60 + 1), plain, None, NOON],
        ["7", str(2**60 + 1), None, "true", NOON],
        ["default", None, {"n": 1}, 0.5, None],
    ]


def test_a_bad_row_is_refused_at_once_and_the_others_still_go_out(kafka):
    with pytest.raises(KeyError), sender_of(kafka) as sender:
        for message, bad in {
            "dict of features": lambda: sender.send([1, 2]),
            "must be one value": lambda: sender.send({}, label=[1]),
            "not a time": lambda: sender.send({}, time="soon"),
            "needs a name": lambda: sender.send({}, stream=np.nan),
            "an id and a label": lambda: sender.send_label("a", np.nan),
            "surrogate": lambda: sender.send({"x": "\ud800"}),
            "too large": lambda: sender.send({}, id="x" * 2**21),
        }.items():
            sender.send({"before": message})
            with pytest.raises(driftline.DriftlineError, match=message):
                bad()
        raise KeyError
    assert len(sent(kafka)) == 7
    with pytest.raises(driftline.DriftlineError, match="closed"):
        sender.send({})


def test_threads_share_a_sender_and_each_keeps_its_order(kafka):
    with sender_of(kafka, partitions=2) as sender, ThreadPoolExecutor() as threads:
        list(threads.map(lambda s: [sender.send({"n": n}, stream=s) for n in range(500)], "abc"))
    rows = sent(kafka)
    for stream in "abc":
        assert [r["features"]["n"] for r in rows if r["stream"] == stream] == list(range(500))


def test_a_script_that_only_sends_loads_no_torch_and_need_not_close(kafka):
    script = f"""
import sys, driftline
sender = driftline.Sender(name={kafka.name!r}, bootstrap={kafka.bootstrap!r})
for n in range(100):
    sender.send({{"n": n}})
assert not {{"torch", "pyarrow", "pandas", "faust"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert len(sent(kafka)) == 100


def test_rows_that_kafka_never_confirms_are_reported_by_every_later_call():
    with Broker() as broker:
        broker.wait_until_ready()
        sender = driftline.Sender(bootstrap=broker.bootstrap, timeout=1)
        broker.kill()
        socket.create_server((HOST, broker.port)).close()  # A killed broker's port is free.
        for n in range(3):
            sender.send({"n": n})
        for call in (sender.flush, lambda: sender.send({})):
            with pytest.raises(driftline.DriftlineError, match="did not confirm"):
                call()
        with pytest.raises(driftline.DriftlineError, match="did not confirm 3 of the messages"):
            sender.close()


def test_a_setting_that_names_no_column_is_logged(kafka, caplog):
    with sender_of(kafka, numeric=["user_id"], text=["nite"]) as sender:
        sender.send({"user_id": 7, "note": "a"})
    assert ["['nite']" in message for message in caplog.messages] == [True]


def test_kept_fields_reach_the_prediction_and_not_the_model(kafka):
    with sender_of(kafka, keep=["flag"]) as sender:
        sender.send(
            {"x": 1, "flag": np.True_}, kept={"order": {"id": 2**60}, "price": Decimal("1.50")}
        )
    stream, (row,) = new_stream(), sent(kafka)
    (prediction,) = stream.consume([Row(features=row["features"])]).predictions
    assert prediction.kept == {"flag": "true", "order.id": str(2**60), "price": "1.50"}
    assert set(stream.state.features.columns.owners) == {"x", "flag"}
