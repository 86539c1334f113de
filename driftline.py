"""Driftline's public Python API. Everything else is internal."""

from pipeline.conformance.checks import check_learner
from pipeline.learners.interface import Batch, Learner, Setup, Shape, State

__all__ = ["Batch", "Learner", "Setup", "Shape", "State", "check_learner"]
