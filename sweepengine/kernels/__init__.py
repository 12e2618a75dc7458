"""numba on plain arrays. Nothing here knows of names, files or Dask."""
