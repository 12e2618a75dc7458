"""What is computed for a series: preparation, grids, criteria, selection, outlier scores."""
