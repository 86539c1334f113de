"""The committee beside the learners of River and MOA, LightGBM and Vowpal Wabbit."""
