"""Queries about cells: their scores, the best one, and its clusters."""
