"""The default learner, as compiled loops. Start at learner.py."""
