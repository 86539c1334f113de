"""Records as Kafka Connect and Debezium write them."""

from base64 import b64encode

DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
ORDER = {"amount": {"type": "bytes", **DECIMAL}}


def struct(fields):
    return {"type": "struct", "fields": [{"field": name} | type for name, type in fields.items()]}


def connect(payload, fields=ORDER):
    return {"schema": struct(fields), "payload": payload}


def cents(count):
    return b64encode(count.to_bytes(3, signed=True)).decode()


def change(op, after=None, before=None, **more):
    source = {"connector": "postgresql", "table": "orders", "ts_ms": 1_700_000_000_000}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": 7} | more


def in_connect(event):
    return connect(event, {"before": struct(ORDER), "after": struct(ORDER)})
