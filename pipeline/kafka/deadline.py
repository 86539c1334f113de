"""A time limit for the calls in which librdkafka ignores its own."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

GRACE_SECONDS = 1


def send_offsets(
    producer: Producer, offsets: list[TopicPartition], member: object, seconds: float
) -> None:
    """`send_offsets_to_transaction`, which can wait for ever if its coordinator dies meanwhile.

    After a timeout the producer is of no more use. Its transaction cannot commit, since only the
    caller would have asked for that, and the next producer with its id aborts it.
    """
    _within(
        seconds + GRACE_SECONDS,
        lambda: producer.send_offsets_to_transaction(offsets, member, seconds),
    )


def _within(seconds: float, call: Callable[[], None]) -> None:
    outcome = Future[None]()

    def run() -> None:
        try:
            call()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    # An executor's thread would be joined at exit, and so keep the process alive.
    Thread(target=run, daemon=True).start()
    if not wait([outcome], seconds).done:
        reason = "The group's coordinator did not take the offsets"
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))
    outcome.result()
