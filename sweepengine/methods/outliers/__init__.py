"""Finding what is odd in a series."""
