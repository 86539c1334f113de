from threading import Event

import pytest
from confluent_kafka import KafkaError, KafkaException

from driftline.kafka.deadline import _within


def test_a_call_that_never_returns_times_out_as_a_passing_kafka_error():
    released = Event()
    with pytest.raises(KafkaException) as failure:
        _within(0.05, released.wait)
    released.set()
    assert failure.value.args[0].code() == KafkaError._TIMED_OUT


def test_the_calls_own_error_comes_through():
    with pytest.raises(ZeroDivisionError):
        _within(60, lambda: 1 / 0)
