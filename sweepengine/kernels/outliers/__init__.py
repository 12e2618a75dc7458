"""Scores of odd readings."""
