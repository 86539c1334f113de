"""Drift alarms. They belong to the core, so every learner has them."""
