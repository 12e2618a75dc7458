"""Silhouettes of many labelings, on one feature (1d) and on several (nd)."""
