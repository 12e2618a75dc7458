"""Queries about what is odd."""
