"""Criteria other than the silhouette, and the counts that the store keeps."""
