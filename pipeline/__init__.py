"""Driftline's internals. The public Python API is the `driftline` module."""
