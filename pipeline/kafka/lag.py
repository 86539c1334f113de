"""How far a pipeline's workers are behind its rows."""

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition

from driftline.kafka.clients import consumer_config
from driftline.kafka.topics import ROWS, topic_name
from driftline.settings.kafka import KafkaSettings

PATIENCE_SECONDS = 3


class Lag:
    """It reads the workers' offsets with a consumer that never subscribes, and so never joins.

    The admin client could ask too, but librdkafka aborts the process when that request times out
    in an outage and the broker then returns.
    """

    def __init__(self, kafka: KafkaSettings, partitions: int) -> None:
        self._topic, self._partitions = topic_name(kafka, ROWS), range(partitions)
        # With read_committed the answer would wait for a moment with no commit under way.
        config = consumer_config(kafka, kafka.name) | {"isolation.level": "read_uncommitted"}
        self._consumer = Consumer(config)

    def measure(self) -> int:
        """The offsets of NAME.rows that Kafka still has and the workers have not committed."""
        consumer = self._consumer
        consumer.poll(0)  # This renews OAuth tokens, and drops the client's queued errors.
        done = _offsets(consumer.committed(self._each(OFFSET_END), PATIENCE_SECONDS))
        starts, ends = (
            _offsets(consumer.offsets_for_times(self._each(edge), PATIENCE_SECONDS))
            for edge in (OFFSET_BEGINNING, OFFSET_END)
        )
        return sum(max(ends[n] - max(done[n], starts[n]), 0) for n in self._partitions)

    def close(self) -> None:
        self._consumer.close()

    def _each(self, offset: int) -> list[TopicPartition]:
        return [TopicPartition(self._topic, n, offset) for n in self._partitions]


def _offsets(answers: list[TopicPartition]) -> dict[int, int]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {answer.partition: answer.offset for answer in answers}
