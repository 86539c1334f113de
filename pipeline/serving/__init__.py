"""Scores events on request, with an exported file or a copy of a live pipeline's streams."""
