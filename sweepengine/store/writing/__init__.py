"""Changing a store: the lock, staged chunks, and publishing them."""
