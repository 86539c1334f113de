"""The learners, their two interfaces and their registry."""
