"""Scoring labelings, and choosing the best cell."""
