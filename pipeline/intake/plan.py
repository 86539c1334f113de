"""Turns the settings into feeds and their merge, and refuses those that cannot work together."""

import threading

from driftline.errors import DriftlineError
from driftline.intake.decoders import Decoder, JsonDecoder, RegistryDecoder, SchemaFileDecoder
from driftline.intake.feeds import Feed
from driftline.intake.fields import EventFields, LabelFields
from driftline.intake.head_start import HeadStart
from driftline.intake.merge import Merge
from driftline.intake.topics import RESENT
from driftline.kafka.registry import Registry
from driftline.kafka.topics import INTAKE, KINDS, Partition, topic_name
from driftline.labels.apart import check_labels_apart
from driftline.labels.clock import reach
from driftline.reading.changes import Changes
from driftline.reading.field_names import FieldNames
from driftline.reading.kinds import told_names
from driftline.settings.intake import IntakeSettings
from driftline.settings.kafka import KafkaSettings
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


def plan_feeds(
    kafka: KafkaSettings,
    intake: IntakeSettings,
    reading: SourceSettings,
    model: ModelSettings,
    stop: threading.Event,
) -> list[Feed]:
    """The feed of the events, then that of the labels if they have a topic."""
    assert intake.source_topic
    for topic in (topic_name(kafka, kind) for kind in (*KINDS, INTAKE, RESENT)):
        if topic in (intake.source_topic, intake.labels_topic):
            raise DriftlineError(f"{topic} is one of this pipeline's own. Use another --name.")
    _check_labels(intake, reading, model)
    registry = Registry(kafka, stop) if kafka.schema_registry else None
    largest = intake.max_source_bytes

    format = intake.source_format or ("avro" if intake.source_schema or registry else "json")
    decoder = _decoder("source", format, intake.source_schema, registry)
    events = event_fields(reading, model, bool(intake.labels_topic))
    changes = event_changes(FieldNames(reading, model), reading, model)
    feeds = [Feed(intake.source_topic, decoder, changes, events, largest)]
    if intake.labels_topic:
        format = intake.labels_format or ("avro" if intake.labels_schema else format)
        decoder = _decoder("labels", format, intake.labels_schema, registry)
        labels = LabelFields(
            id=reading.labels_id or reading.id,
            stream=reading.stream_by,
            time=reading.labels_time,
            date_order=model.date_order,
            label=None if reading.labels_value else reading.labels_field or model.label,
            value=reading.labels_value,
        )
        changes = Changes(
            FieldNames(reading, model, labels.label, labels.id, labels.time),
            id=labels.id,
            label=labels.label,
            default_label=model.default_label,
            only_labels=True,
        )
        feeds.append(Feed(intake.labels_topic, decoder, changes, labels, largest))
    return feeds


def event_fields(
    reading: SourceSettings, model: ModelSettings, has_labels_topic: bool
) -> EventFields:
    return EventFields(
        id=reading.id,
        stream=reading.stream_by,
        time=reading.event_time,
        date_order=model.date_order,
        label=model.label,
        ignore=tuple(reading.ignore),
        keep=tuple(model.keep),
        told=told_names(model),
        has_labels_topic=has_labels_topic,
        late_labels=bool(reading.id) and not model.horizon,
    )


def event_changes(names: FieldNames, reading: SourceSettings, model: ModelSettings) -> Changes:
    return Changes(
        names,
        id=reading.id,
        label=None if model.horizon else model.label,
        default_label=model.default_label,
    )


def plan_merge(
    intake: IntakeSettings,
    reading: SourceSettings,
    model: ModelSettings,
    partitions: list[Partition],
) -> Merge:
    head_start = None
    if intake.source_topic and intake.labels_topic and not reading.labels_time:
        head_start = HeadStart(intake.source_topic, intake.labels_topic, model.wait_days)
    return Merge(partitions, intake.merge_wait, reach(model.wait_days), head_start)


def _decoder(side: str, format: str, schema: str | None, registry: Registry | None) -> Decoder:
    if schema and format != "avro":
        raise DriftlineError(f'{side}_schema is for Avro, but {side}_format is "{format}".')
    if schema:
        return SchemaFileDecoder(schema)
    if format == "json":
        return JsonDecoder()
    if not registry:
        other = f" or {side}_schema" if format == "avro" else ""
        raise DriftlineError(
            f"To read {side}_topic as {format.title()}, set schema_registry{other}."
        )
    return RegistryDecoder(registry)


def _check_labels(intake: IntakeSettings, reading: SourceSettings, model: ModelSettings) -> None:
    if not intake.labels_topic:
        for name, value in (vars(intake) | vars(reading)).items():
            if name.startswith("labels_") and value:
                raise DriftlineError(f"{name} needs labels_topic.")
        if not model.label:
            raise DriftlineError("Set label to the field to predict, or set labels_topic.")
    elif intake.labels_topic == intake.source_topic:
        raise DriftlineError("For labels in source_topic, set label and leave out labels_topic.")
    else:
        check_labels_apart("labels_topic", reading, model)
