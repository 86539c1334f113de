"""One table gives the same predictions in every file format, and through every way into Kafka."""

import csv
import gzip
import io
import json
import random
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import fastavro
import openpyxl
import pandas as pd
import pytest
from google.protobuf.json_format import ParseDict

import driftline
from driftline.batch import RowBatch, in_batches
from driftline.local.evaluate import outputs
from driftline.records import Row
from driftline.settings.model import ModelSettings
from tests.inputs import INPUTS
from tests.intake.protobuf import PROTO3, message_class, protobuf_writer
from tests.intake.topics import Rows, Topic, intake, record
from tests.series.fleets import FORECAST, fleet, forecasts

pytestmark = pytest.mark.usefixtures("no_settings")

ROWS, MODEL = 300, {"window": 50}
AVRO = record(
    "Order",
    id="long",
    amount=["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}],
    late=["null", "double"],
    paid="boolean",
    at={"type": "long", "logicalType": "timestamp-millis"},
    created_at="long",
    shipped="int",
    took="string",
    area="string",
    customer_id="long",
    card="long",
    country="string",
    grade=["null", "string"],
    note="string",
    meta="string",
    label="string",
)
PROTO = """import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
message Order {
  int64 id = 1; optional string amount = 2; optional double late = 3; bool paid = 4;
  google.protobuf.Timestamp at = 5; int64 created_at = 6; int32 shipped = 7;
  google.protobuf.Duration took = 8; string area = 9; int64 customer_id = 10; int64 card = 11;
  string country = 12; optional string grade = 13; string note = 14; string meta = 15;
  string label = 16;
}"""


def table(seed):
    draw, words = random.Random(seed), ["quick", "slow", "box", "torn", "fine", "déjà", "vu"]
    for n in range(ROWS):
        at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=draw.randrange(500_000))
        cents, area = draw.randrange(300_000), draw.choice(["60601", "02134", "94110", "00501"])
        yield {
            "id": n,
            "amount": None if draw.random() < 0.1 else Decimal(cents) / 100,
            "late": None if n < 120 else round(draw.gauss(), 6),
            "paid": draw.random() < 0.5,
            "at": at,
            "created_at": int(at.timestamp()) * 10 ** (3 * (seed % 4)),
            "shipped": int(f"{at:%Y%m%d}"),
            "took": timedelta(seconds=draw.randrange(200_000)),
            "area": area,
            "customer_id": draw.randrange(8),
            "card": 2**62 + draw.randrange(4),
            "country": draw.choice(["DE", "NA", "FR"]),
            "grade": draw.choice(["good", "bad"] * 9 + ["Good", "BAD ", None]),
            "note": " ".join(draw.choices(words, k=draw.randint(1, 80))),
            "meta": json.dumps({"tries": draw.randrange(4), "via": draw.choice("ab")}),
            "label": draw.choice([str, str.upper, " {}".format])(
                "no" if (cents > 150_000) == (area[0] == "0") else "yes"
            ),
        }


def as_text(row, draw):
    """As a program that quotes everything would write it, in any of its usual ways."""
    texts = {name: "" if value is None else str(value) for name, value in row.items()}
    missing = draw.choice(["", "N/A", "null"])
    return texts | {
        "amount": missing if row["amount"] is None else f"{row['amount']:,.2f}",
        "at": row["at"].strftime(draw.choice(["%Y-%m-%dT%H:%M:%SZ", "%d %b %Y %H:%M"])),
        "took": draw.choice([str, pd.Timedelta.isoformat])(pd.Timedelta(row["took"])),
    }


def as_json(row):
    amount, at = row["amount"] and float(row["amount"]), row["at"].isoformat()
    return row | {"amount": amount, "at": at, "took": row["took"].total_seconds()}


def as_avro(row):
    return row | {"took": str(row["took"])}


def write_files(rows, texts):
    for name, separator in ("a.csv", ","), ("a.tsv", "\t"):
        with Path(name).open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([rows[0], *map(dict.values, texts)])
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    shutil.make_archive("a", "zip", base_dir="a.csv")
    Path("a.jsonl").write_text("".join(f"{json.dumps(as_json(row))}\n" for row in rows))
    Path("a.json").write_text(json.dumps(texts))
    head = "".join(f"@attribute {n} {'real' if n == 'late' else 'string'}\n" for n in rows[0])
    data = "".join(",".join(repr(v) if v else "?" for v in t.values()) + "\n" for t in texts)
    Path("a.arff").write_text(f"@relation a\n{head}@data\n{data}")
    with Path("a.avro").open("wb") as file:
        fastavro.writer(file, AVRO, map(as_avro, rows))
    (frame := pd.DataFrame(rows)).to_parquet("a.parquet")
    Path("a.parts").mkdir()
    frame[:100].to_parquet("a.parts/0.parquet")
    frame[100:].to_parquet("a.parts/1.parquet")
    (book := openpyxl.Workbook()).active.append(list(rows[0]))
    for row in rows:  # A workbook has no zones, and keeps only 15 digits of a number.
        unlike = {name: str(row[name]) for name in ("card", "created_at")}
        book.active.append([*(row | unlike | {"at": row["at"].replace(tzinfo=None)}).values()])
    book.save("a.xlsx")
    return sorted(Path().glob("a.*"))


def evaluated(data):
    return driftline.evaluate(data, id="id", **MODEL).predictions


def predicted(kafka):
    """What a stream makes of the pipeline's NAME.rows."""
    found = Rows(kafka).through(str(ROWS - 1))
    batch = RowBatch.of(
        [Row(row["id"], row["features"], row["label"]) for row in found], ["default"] * len(found)
    )
    return [p for _, out in outputs([batch], ModelSettings(**MODEL)) for p in out.predictions]


@pytest.mark.parametrize("seed", range(2))
def test_every_file_format_and_data_frame_gives_the_same_predictions(seed):
    rows, draw = list(table(seed)), random.Random(seed)
    texts = [as_text(row, draw) for row in rows]
    expected = evaluated(pd.DataFrame(rows))
    assert len({p.probabilities.get("yes", p.probabilities.get("YES")) for p in expected}) > 200
    assert len(expected[-1].probabilities) == 2
    files = write_files(rows, texts)
    assert len(files) == 11
    for file in files:
        assert evaluated(file) == expected, file
    assert evaluated(pd.DataFrame(texts)) == expected


def test_a_sender_gives_those_of_a_data_frame(kafka):
    rows = list(table(3))
    with driftline.Sender(name=kafka.name, bootstrap=kafka.bootstrap) as sender:
        for row in map(dict, rows):
            sender.send(row, id=row.pop("id"), label=row.pop("label"))
    assert predicted(kafka) == evaluated(pd.DataFrame(rows))


@pytest.mark.parametrize("format", ["json", "avro", "protobuf"])
def test_a_topic_gives_those_of_a_data_frame(kafka, format, request):
    rows, draw = list(table(3)), random.Random(3)
    topic, settings, reading = Topic(kafka, f"{kafka.name}-orders"), {}, kafka
    if format == "json":
        messages = [draw.choice([as_json(row), as_text(row, draw)]) for row in rows]
    elif format == "avro":
        Path("order.avsc").write_text(json.dumps(AVRO))
        messages, settings = [], {"source_schema": "order.avsc"}
        for row in rows:
            fastavro.schemaless_writer(message := io.BytesIO(), AVRO, as_avro(row))
            messages.append(message.getvalue())
    else:
        url, order = request.getfixturevalue("registry_url"), message_class("Order", PROTO3 + PROTO)
        reading, write = (
            replace(kafka, schema_registry=url),
            protobuf_writer(url, topic.name, order),
        )
        messages = []
        for row in rows:
            spelt = {"took": f"{row['took'].total_seconds()}s", "amount": str(row["amount"])}
            messages.append(write(ParseDict(as_json(row) | spelt, order())))
    for message in messages:
        topic.send(message)
    topic.flush()
    with intake(reading, source_topic=topic.name, id="id", label="label", **settings):
        assert predicted(reading) == evaluated(pd.DataFrame(rows))


def test_a_fleet_is_forecast_alike_from_a_topic_and_a_sender(kafka):
    """Kafka's own timestamps are those of a bulk load, and must not count."""
    table, topic = fleet(5, 60), Topic(kafka, f"{kafka.name}-sales")
    events = table.assign(id=table.index, time=table["time"].map(pd.Timestamp.isoformat))
    with driftline.Sender(name=kafka.name, bootstrap=kafka.bootstrap) as sender:
        for event in events.to_dict("records"):
            topic.send(event)
            sender.send(event, id=f"sent-{event.pop('id')}")
    topic.flush()
    with intake(kafka, source_topic=topic.name, id="id", **FORECAST):
        rows = Rows(kafka)
        found = [Row(**rows.codec.decode(m.value())) for m in rows.at_least(2 * len(table))]
    expected = forecasts(driftline.evaluate(table, **FORECAST).predictions)
    for is_sent in (True, False):
        own = [("default", row) for row in found if row.id.startswith("sent") == is_sent]
        made = outputs(in_batches(own), ModelSettings(**FORECAST))
        assert forecasts(p for _, output in made for p in output.predictions) == expected


def test_values_that_real_systems_send_are_learned_from_a_topic(kafka):
    topic = Topic(kafka, f"{kafka.name}-events")
    sent = {kind: make() for kind, (make, _) in INPUTS.items()}
    for kind, records in sent.items():
        for n, values in enumerate(records):
            topic.send(values | {"kind": kind, "id": f"{kind}-{n}"})
    topic.flush()
    with intake(kafka, source_topic=topic.name, id="id", label="label", stream_by="kind"):
        rows = Rows(kafka)
        found = [(m.key().decode(), rows.codec.decode(m.value())) for m in rows.at_least(12_000)]
    results = list(outputs(in_batches((kind, Row(**row)) for kind, row in found), ModelSettings()))
    for kind, (_, least) in INPUTS.items():
        last = [m for stream, output in results if stream == kind for m in output.metrics][-1]
        assert last.so_far.accuracy > least and len(last.confusion) == 2, kind
