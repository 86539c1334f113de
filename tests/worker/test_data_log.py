"""What a worker says of its streams' columns, in its log and its alarms."""

import json
import logging
from random import Random

import driftline
from driftline.kafka.codec import Codec
from driftline.kafka.topics import ALARMS, METRICS
from driftline.output import Output as Made
from driftline.records import DATA_ALARM, Alarm, Row
from driftline.worker.data_log import MOST_STREAMS, DataLog
from tests.intake.topics import CONSUMERS, Output, Topic, intake
from tests.worker.partitions import Bench
from tests.worker.workers import worker_thread


def refunds(count):
    """`refund_reason` is filled only for the orders that were refunded."""
    random = Random(0)
    for _ in range(count):
        reason = random.choice([None, None, "size", "late"])
        yield {"x": random.random(), "refund_reason": reason, "label": "yes" if reason else "no"}


def test_a_leak_on_a_topic_raises_the_alarm_that_its_file_does(kafka, tmp_path, caplog):
    caplog.set_level(logging.INFO, "driftline")
    events, topic = list(refunds(600)), Topic(kafka, f"{kafka.name}-orders")
    for event in events:
        topic.send(event)
    topic.flush()
    with CONSUMERS, intake(kafka, source_topic=topic.name, label="label"), worker_thread(kafka):
        Output(kafka, METRICS).at_least(6)
        (message,) = Output(kafka, ALARMS).at_least(1)
    alarm = Alarm(**Codec(kafka, ALARMS).decode(message.value()))

    assert (alarm.kind, alarm.features) == (DATA_ALARM, ["refund_reason"])
    (file := tmp_path / "orders.jsonl").write_text("\n".join(map(json.dumps, events)))
    evaluation = driftline.evaluate(file)
    assert evaluation.alarms == [alarm]
    assert evaluation.columns["refund_reason"]["remark"] in alarm.message
    (line,) = [line for line in caplog.messages if "reads its columns" in line]
    assert "number: 'x'" in line and "'refund_reason' (alone gives the label away" in line
    assert f"'default': {alarm.message}" in caplog.messages


def test_only_the_first_streams_are_described_and_each_once(caplog):
    caplog.set_level(logging.INFO, "driftline")
    bench = Bench()
    rows = [Row(None, {"x": float(n)} | ({"y": n / 2} if n > 500 else {})) for n in range(700)]
    for stream in range(MOST_STREAMS + 2):
        bench.send(str(stream), rows)
    lines = [line.split()[0] for line in caplog.messages if "reads its columns" in line]
    assert lines == [f"'{stream}'" for stream in range(MOST_STREAMS)]


def test_one_alarm_in_thousands_of_streams_takes_a_few_lines(caplog):
    log = DataLog()
    for n in range(5_000):
        log.add(str(n), Made(alarms=[Alarm(str(n), 0, DATA_ALARM, ["amount"], "It vanished.")]))
    assert len(caplog.messages) == 6 and "1,000 such alarms" in caplog.messages[-1]
