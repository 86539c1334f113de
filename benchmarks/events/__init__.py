"""Tables of events, with ids, text and late labels: Driftline beside LightGBM and Vowpal Wabbit."""
