"""Makes the Protobuf schemas that a registry gives into descriptors."""

import binascii
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from tempfile import TemporaryDirectory

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from driftline.errors import RejectedError

CONFLUENT = "confluent_kafka.schema_registry.confluent"
BUILT_IN = ("google.protobuf", "google.type", CONFLUENT, f"{CONFLUENT}.type", f"{CONFLUENT}.types")
"""The packages of the files that a schema may import with no reference to them."""
MAIN = "registered-schema.proto"

Files = dict[str, FileDescriptorProto]


def parse_protobuf(text: str, references: Iterable[tuple[str, str]] = ()) -> FileDescriptor:
    """A reference is a file's name and its text, and comes after those that it imports."""
    files, pool = dict(_built_in()), DescriptorPool()

    @cache
    def add(name: str) -> FileDescriptor:
        for imported in files[name].dependency:
            add(imported)
        return pool.AddSerializedFile(files[name].SerializeToString())

    try:
        for name, source in (*references, (MAIN, text)):
            if name not in files:
                files[name] = _file(source, files)
                files[name].name = name
        return add(MAIN)
    except (DecodeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise RejectedError(f"The schema is not valid Protobuf: {error!r:.200}") from None


@cache
def _built_in() -> Files:
    modules = [
        import_module(module.name)
        for package in BUILT_IN
        for module in iter_modules(import_module(package).__path__, f"{package}.")
        if module.name.endswith("_pb2")
    ]
    files = [FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb) for module in modules]
    return {file.name: file for file in files}


def _file(text: str, imports: Files) -> FileDescriptorProto:
    """Confluent's registry gives a descriptor in base64. Others give the text of the .proto."""
    try:
        return FileDescriptorProto.FromString(b64decode(text.encode(), validate=True))
    except binascii.Error:
        return _compile(text, imports)


def _compile(text: str, imports: Files) -> FileDescriptorProto:
    """In a process of its own, since protoc prints its errors, and aborts on some."""
    with TemporaryDirectory() as folder:
        Path(folder, MAIN).write_text(text, "utf-8")
        Path(folder, "in").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        options = ["--proto_path=.", "--descriptor_set_in=in", "--descriptor_set_out=out"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *options, MAIN]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if done.returncode:
            raise ValueError(done.stderr.strip())
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
