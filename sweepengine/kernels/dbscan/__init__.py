"""DBSCAN's labels for a whole grid, on one feature (1d) and on several (nd)."""
