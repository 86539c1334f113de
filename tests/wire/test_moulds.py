"""The short cuts must do just what fastavro does."""

from contextlib import suppress
from dataclasses import replace
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.errors import RejectedError
from pipeline.records import Predictions, Row
from pipeline.settings.kafka import KafkaSettings
from pipeline.wire.codec import Codec

numbers, texts = st.floats(), st.text(max_size=70)
counts = st.integers(0, 2**62)
names = st.lists(texts, unique=True, max_size=4) | st.just([f"c{n}" for n in range(70)])
quick = settings(max_examples=80, derandomize=True, deadline=None)


def outcome(read, value):
    with suppress(RejectedError):
        return repr(read(value))


@quick
@given(st.data(), names)
def test_rows_are_read_as_fastavro_reads_them_even_when_damaged(data, columns):
    codec, random = Codec(KafkaSettings(), "rows"), Random(0)
    for _ in range(3):
        features = dict.fromkeys(columns, data.draw(numbers))
        id, label = data.draw(st.none() | texts), data.draw(st.none() | texts | numbers)
        value = codec.encode(vars(Row(id, features, label, data.draw(st.none() | counts))))
        variants = [value, value + b"\0"]
        for at in (random.randrange(10, len(value)) for _ in range(10)):
            variants += [value[:at], value[:at] + random.randbytes(1) + value[at + 1 :]]
        for variant in variants:
            expected = outcome(lambda value: Row(**codec.decode(value)), variant)
            assert outcome(codec.decode_row, variant) == expected


def test_rows_of_a_known_layout_take_the_short_cut(monkeypatch):
    codec, row = Codec(KafkaSettings(), "rows"), Row("a", {"x": 1.0, "y": 2.0}, "yes")
    for _ in range(2):
        codec.decode_row(codec.encode(vars(row)))
    monkeypatch.delattr("pipeline.wire.codec.schemaless_reader")
    other = replace(row, id="another", features={"x": -5.0, "y": 0.25})
    assert codec.decode_row(codec.encode(vars(other))) == other


@quick
@given(texts, counts, st.none() | texts, names, numbers, counts)
def test_predictions_are_written_as_fastavro_writes_them(stream, row, id, classes, x, version):
    codec = Codec(KafkaSettings(), "predictions")
    start = stream, range(row, row + 2), [id, None]
    blocks = [
        Predictions(*start, [None, None], {}, 0, []),
        Predictions(*start, [x, -0.0], {}, version, [[x - 1, 1.0], [x + 1, 2.0]]),
        *(
            Predictions(*start, [c, classes[0]], {name: [x, 0.5] for name in classes}, version, [])
            for c in classes[-1:]
        ),
    ]
    for block in blocks:
        assert len(records := block.records()) == 2
        assert codec.encode_predictions(block) == [codec.encode(vars(p)) for p in records]


@quick
@given(
    st.builds(
        Row,
        st.none() | texts,
        st.none() | st.dictionaries(texts, st.none() | numbers | texts | st.integers(0, 9)),
        st.none() | texts | numbers | st.integers(0, 9),
        st.none() | st.integers(-5, 2**62),
    )
)
def test_rows_are_written_as_fastavro_writes_them(row):
    codec = Codec(KafkaSettings(), "rows")
    assert codec.encode_row(row) == codec.encode(vars(row))
