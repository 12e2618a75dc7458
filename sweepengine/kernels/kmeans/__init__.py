"""k-means: the global optimum on one feature, and a search on several."""
