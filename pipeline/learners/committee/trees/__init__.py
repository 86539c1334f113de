"""Gradient-boosted trees, as a member of the committee. Start at member.py."""
