"""What a prediction says beside its score: whether its row is flagged, and why."""
