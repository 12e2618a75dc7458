"""Finding the valleys of a series' density, and comparing labelings with them."""
