"""Speed, memory and quality figures. `python -m benchmarks --help` lists the cases."""
