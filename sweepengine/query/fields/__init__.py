"""Results as xarray maps and cubes, on the dimensions of the input."""
