"""Finding what the input holds, and what of it the store lacks."""
