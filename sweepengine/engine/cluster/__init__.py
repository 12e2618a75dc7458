"""Starting, reaching and closing Dask clusters."""
