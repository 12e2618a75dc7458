"""Distances, neighbours and spanning trees, which several methods share."""
