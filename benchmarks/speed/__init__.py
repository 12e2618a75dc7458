"""The cases of `python -m benchmarks`: times and memory."""
