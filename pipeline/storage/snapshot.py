"""The state format: JSON and safetensors, cut into chunks that are named by their checksums.

A chunk that has not changed keeps its name, so it need not be written again. Nothing is pickled.
"""

import hashlib
import json
from collections.abc import Iterator, MutableMapping
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import safetensors.numpy

from driftline.errors import StateError
from driftline.learners.estimator import to_numpy

FORMAT = 2
"""state/migration.py converts the older ones as they load."""
HEAD = "head"
CHUNK_BYTES = 64 * 1024
SPARSE_SIZE = 128
MOST_SPARSE = 2**27
"""The most numbers in all of a file's sparse arrays, whose shapes a few bytes can claim."""
DTYPES = {
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
    **{"F16": "<f2", "F32": "<f4", "F64": "<f8", "C64": "<c8", "BOOL": "?"},
    **{"BF16": "<i2", "F8_E4M3": "i1", "F8_E5M2": "i1"},  # As bits, like `to_numpy`.
}
"""The numpy type for each of safetensors' own."""

ChunkStore = MutableMapping[str, bytes]
"""One stream's chunks by name: a dict, or the worker's copy of the changelog on disk."""


class StreamStateError(StateError):
    """The trouble is with one stream's state, and the others can go on."""


class DamagedError(StreamStateError):
    """One stream's state is not what was written."""


class MisfitError(StreamStateError):
    def __init__(self, how: str) -> None:
        super().__init__(f"A stored model {how}. Go back to its settings, or use another --name.")
        self.how = how


def save(store: ChunkStore, tree: Any, summary: dict[str, Any] | None = None) -> list[str]:
    """Write a tree as the store's snapshot, and name the chunks that it needs."""
    names = put(store, "state", tree)
    store[HEAD] = json.dumps({"format": FORMAT, "pieces": names, "summary": summary}).encode()
    return [HEAD, *names]


def load(store: ChunkStore) -> dict[str, Any]:
    """The tree that `save` wrote."""
    return get(store, head(store)["pieces"])


def head(store: ChunkStore) -> dict[str, Any]:
    try:
        found = json.loads(store[HEAD])
        if found["format"] not in range(1, FORMAT + 1):
            raise StateError(
                f"The stored state has format {found['format']}, and this release reads {FORMAT}. "
                "Upgrade Driftline."
            )
        return {"pieces": [str(name) for name in found["pieces"]], "summary": found["summary"]}
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError("The stored state is damaged: its head is unreadable.") from error


def put(store: ChunkStore, owner: str, tree: Any) -> list[str]:
    """Store a tree, as chunks that join into one safetensors file."""
    names = []
    for chunk in _cut(encode(tree)):
        names.append(name := f"{owner}-{checksum(chunk)}")
        if name not in store:
            store[name] = chunk
    return names


def get(store: ChunkStore, names: list[str]) -> Any:
    """The tree that `put` stored."""
    chunks = [store.get(name, b"") for name in names]
    for name, chunk in zip(names, chunks, strict=True):
        if not name.endswith(checksum(chunk)):
            raise DamagedError(
                f"The stored state is damaged: its chunk {name} is wrong or missing."
            )
    try:
        return decode(b"".join(chunks))
    except (LookupError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise DamagedError(f"The stored state is damaged: {error}.") from error


def encode(tree: Any, metadata: dict[str, str] | None = None) -> bytes:
    tensors: dict[str, np.ndarray] = {}
    allowance = MOST_SPARSE

    def name(array: np.ndarray) -> str:
        tensors[key := f"{len(tensors):04}"] = np.asarray(array, order="C")
        return key

    def set_aside(array: Any) -> dict[str, list[Any]]:
        nonlocal allowance
        array = to_numpy(array)
        if SPARSE_SIZE <= array.size <= allowance and array.dtype == np.float64:
            at = np.flatnonzero(array.view(np.int64))  # As bits, so that -0.0 is kept.
            if len(at) < array.size / 2:
                allowance -= array.size
                parts = at.astype(np.int32), array.flat[at]
                return {"$": ["sparse", *map(name, parts), list(array.shape)]}
        return {"$": ["array", name(array)]}

    text = json.dumps(tree, default=set_aside, separators=(",", ":"))
    tensors["json"] = np.frombuffer(text.encode(), np.uint8)
    return safetensors.numpy.save(tensors, metadata)


def decode(file: bytes) -> Any:
    """Every array is numpy's, also one that was a tensor."""
    tensors = {name: _array(**entry) for name, entry in safetensors.deserialize(file)}
    text, allowance = tensors.pop("json").tobytes(), MOST_SPARSE

    def take_back(node: dict[str, Any]) -> Any:
        nonlocal allowance
        match node:
            case {"$": ["array" | "tensor", str(name)]}:
                return tensors.pop(name)  # Each has one place, so no two parts of a state share it.
            case {"$": ["sparse", str(at), str(values), list(shape)]}:
                is_shape = all(type(size) is int and size > 0 for size in shape)
                if not is_shape or (allowance := allowance - prod(shape)) < 0:
                    raise ValueError(f"a sparse array has the impossible shape {shape!r:.100}")
                array = np.zeros(shape)
                array.flat[tensors.pop(at)] = tensors.pop(values)
                return array
        return node

    return json.loads(text, object_hook=take_back)


def _array(dtype: str, shape: list[int], data: bytearray) -> np.ndarray:
    return np.frombuffer(data, DTYPES[dtype]).reshape(shape).copy()


def _cut(file: bytes) -> Iterator[bytes]:
    """Start a chunk at each large tensor, so that its chunks stay put when other sizes change."""
    data = 8 + int.from_bytes(file[:8], "little")
    edges = {0, len(file)}
    for entry in json.loads(file[8:data]).values():
        start, end = entry["data_offsets"]
        if end - start >= CHUNK_BYTES:
            edges |= {data + start, data + end}
    for start, end in pairwise(sorted(edges)):
        for at in range(start, end, CHUNK_BYTES):
            yield file[at : min(at + CHUNK_BYTES, end)]


def checksum(chunk: bytes) -> str:
    return hashlib.sha256(chunk).hexdigest()[:24]
