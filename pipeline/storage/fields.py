"""Turns a stage's state into a tree of JSON values and arrays, and back.

Each field declares the name under which it is stored, so renaming it does not change the format.
"""

from collections.abc import Callable
from dataclasses import field, fields, is_dataclass
from typing import Any

Tree = dict[str, Any]


def stored(name: str, default: Callable[[], Any] | Any = None) -> Any:
    """A dataclass's field. `default` is a constant, or a function that makes the value."""
    factory = default if callable(default) else lambda: default
    return field(default_factory=factory, metadata={"stored": name})


def dump(state: Any) -> Any:
    """The tree shares its arrays and lists with the state."""
    if is_dataclass(state):
        return {f.metadata["stored"]: dump(getattr(state, f.name)) for f in fields(state)}
    return state.to_tree() if hasattr(state, "to_tree") else state


def load[State](kind: type[State], tree: Tree) -> State:
    """Raises KeyError if the tree lacks a field."""
    return _fill(kind(), tree)


def _fill(state: Any, tree: Any) -> Any:
    if not is_dataclass(state):
        return state.from_tree(tree) if hasattr(state, "from_tree") else tree
    for f in fields(state):
        setattr(state, f.name, _fill(getattr(state, f.name), tree[f.metadata["stored"]]))
    return state
