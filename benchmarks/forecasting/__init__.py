"""Forecasts of fleets, against the naive ones."""
