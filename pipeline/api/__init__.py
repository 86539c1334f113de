"""What driftline.py offers to notebooks and services."""
