"""Failures that are the user's to fix, as opposed to bugs."""


class DriftlineError(Exception):
    """Ends a command with its message and no traceback, so the message must say what to do."""


class StateError(DriftlineError):
    """A stored state cannot be used, and must not be overwritten."""


class RejectedError(Exception):
    """One record cannot be used. It is dead-lettered with this message, and the rest go on."""
