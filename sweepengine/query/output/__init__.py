"""Writing the answers of queries to files and streams."""
