"""The settings of the worker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkerSettings:
    pass
