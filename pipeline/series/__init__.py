"""Forecasts: each series' past, the naive forecasts made from it, and the rows that wait."""
