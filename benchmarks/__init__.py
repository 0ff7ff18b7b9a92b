"""Seeded, resumable benchmarks of bayeszoo and its peers. Run `python -m benchmarks --help`."""
