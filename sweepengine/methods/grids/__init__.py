"""The clustering methods, each with the grid of its parameters."""
