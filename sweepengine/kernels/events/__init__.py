"""Scores of odd stretches."""
