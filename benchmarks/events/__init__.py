"""The benchmark of what is odd in time: `python -m benchmarks.events`."""
