"""Alarms for the series of a forecast: one that is silent or stuck, and a shift of them all."""
