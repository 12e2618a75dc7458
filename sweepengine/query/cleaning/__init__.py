"""A copy of the data without its outliers. The store and the input stay as they are."""
