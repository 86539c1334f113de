"""Measurements against peers and papers. They are not part of the package."""
