"""Running a plan as Dask tasks."""
