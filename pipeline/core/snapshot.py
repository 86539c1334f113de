"""The state format: JSON and safetensors, cut into pieces that are named by their checksums.

A piece that has not changed keeps its name, so it need not be written again. Nothing is pickled.
"""

import hashlib
import json
from collections.abc import Iterator, MutableMapping
from dataclasses import fields, is_dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import safetensors.torch
import torch

from pipeline.core.examples import Examples
from pipeline.errors import DriftlineError

FORMAT = 1
HEAD = "head"
PIECE_BYTES = 64 * 1024

Shelf = MutableMapping[str, bytes]
"""One stream's pieces by name: a dict, or the worker's copy of the changelog on disk."""


class StateError(DriftlineError):
    """A stored state cannot be used, and must not be overwritten."""


def save(shelf: Shelf, state: Any) -> list[str]:
    """Write a dataclass as the shelf's snapshot, and name the pieces that it needs."""
    names = put(shelf, "state", _plain(state))
    shelf[HEAD] = json.dumps({"format": FORMAT, "pieces": names}).encode()
    return [HEAD, *names]


def load(shelf: Shelf) -> dict[str, Any]:
    """The fields of the shelf's snapshot, for `fill`."""
    try:
        head = json.loads(shelf[HEAD])
        if head["format"] != FORMAT:
            raise StateError(
                f"The stored state has format {head['format']}, and this release reads {FORMAT}. "
                "Upgrade Driftline."
            )
        return get(shelf, head["pieces"])
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise StateError("The stored state is damaged: its head is unreadable.") from error


def fill(state: Any, saved: dict[str, Any]) -> None:
    """Set a new dataclass's fields from those that `load` returned."""
    for name, value in saved.items():
        current = getattr(state, name)
        if is_dataclass(current):
            fill(current, value)
        else:
            setattr(state, name, Examples.unpack(value) if isinstance(current, Examples) else value)


def put(shelf: Shelf, owner: str, tree: Any) -> list[str]:
    """Store a tree of JSON values, arrays and tensors. Its pieces join into safetensors."""
    tensors: dict[str, torch.Tensor] = {}

    def set_aside(array: np.ndarray | torch.Tensor) -> dict[str, list[str]]:
        kind, name = "array" if isinstance(array, np.ndarray) else "tensor", f"{len(tensors):04}"
        tensor = torch.tensor(array) if kind == "array" else torch.as_tensor(array).cpu()
        tensors[name] = tensor.contiguous()
        return {"$": [kind, name]}

    text = json.dumps(tree, default=set_aside, separators=(",", ":"))
    tensors["json"] = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
    names = []
    for piece in _cut(safetensors.torch.save(tensors)):
        names.append(name := f"{owner}-{_checksum(piece)}")
        if name not in shelf:
            shelf[name] = piece
    return names


def get(shelf: Shelf, names: list[str]) -> Any:
    """The tree that `put` stored."""
    pieces = [shelf.get(name, b"") for name in names]
    for name, piece in zip(names, pieces, strict=True):
        if not name.endswith(_checksum(piece)):
            raise StateError(f"The stored state is damaged: its piece {name} is wrong or missing.")
    tensors = safetensors.torch.load(b"".join(pieces))

    def take_back(node: dict[str, Any]) -> Any:
        match node:
            case {"$": [("array" | "tensor") as kind, str(name)]}:
                tensor = tensors[name].clone()  # Kernels may round by alignment, so realign.
                return tensor.numpy() if kind == "array" else tensor
        return node

    return json.loads(tensors["json"].numpy().tobytes(), object_hook=take_back)


def _plain(state: Any) -> Any:
    if is_dataclass(state):
        return {field.name: _plain(getattr(state, field.name)) for field in fields(state)}
    return state.pack() if isinstance(state, Examples) else state


def _cut(file: bytes) -> Iterator[bytes]:
    """Start a piece at each large tensor, so that its pieces stay put when other sizes change."""
    data = 8 + int.from_bytes(file[:8], "little")
    edges = {0, len(file)}
    for entry in json.loads(file[8:data]).values():
        start, end = entry["data_offsets"]
        if end - start >= PIECE_BYTES:
            edges |= {data + start, data + end}
    for start, end in pairwise(sorted(edges)):
        for at in range(start, end, PIECE_BYTES):
            yield file[at : min(at + PIECE_BYTES, end)]


def _checksum(piece: bytes) -> str:
    return hashlib.sha256(piece).hexdigest()[:24]
