"""From series as they were given to the points that are clustered."""
