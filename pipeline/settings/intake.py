"""The settings of the intake."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IntakeSettings:
    pass
