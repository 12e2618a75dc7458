"""Planning a sweep and running it as Dask tasks."""
