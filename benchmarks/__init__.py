"""Timings of every feature, through the library, the command and HTTP. Run `python -m benchmarks --help`."""
