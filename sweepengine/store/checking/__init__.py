"""Finding damage, and what it affects."""
