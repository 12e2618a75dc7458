"""Answers from a store. Nothing here runs a sweep."""
