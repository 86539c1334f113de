"""Writes Protobuf as users do: compiled by protoc, then registered by Confluent's serializer."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass, GetMessages

PROTO3 = 'syntax = "proto3";'


def message_class(name, text, imports=None):
    """The class of the message with this full name. `imports` are other files' texts, by name."""
    with TemporaryDirectory() as folder:
        for file, source in {"main.proto": text, **(imports or {})}.items():
            Path(folder, file).write_text(source)
        confluent = FileDescriptorSet()
        for module in (meta_pb2, decimal_pb2):
            module.DESCRIPTOR.CopyToProto(confluent.file.add())
        Path(folder, "in").write_bytes(confluent.SerializeToString())
        google = files("google.type").joinpath("date.proto").parents[2]
        paths = ["-I.", f"-I{google}", "--descriptor_set_in=in", "--descriptor_set_out=out"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *paths, "--include_imports"]
        subprocess.run([*command, "main.proto"], cwd=folder, check=True)
        compiled = FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
    pool = next(iter(GetMessages(compiled.file).values())).DESCRIPTOR.file.pool
    return GetMessageClass(pool.FindMessageTypeByName(name))


def protobuf_writer(registry_url, topic, type, **settings):
    """Gives the bytes of a message of this class, whose schema it registers for the topic.

    >>> Order = message_class("Order", PROTO3 + "message Order { optional double amount = 1; }")
    >>> topic.send(protobuf_writer(registry_url, topic.name, Order)(Order(amount=9.5)))
    """
    serializer = ProtobufSerializer(type, SchemaRegistryClient({"url": registry_url}), settings)
    return lambda message, headers=None: serializer(
        message, SerializationContext(topic, MessageField.VALUE, headers)
    )
