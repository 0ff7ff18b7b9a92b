"""One module a suite. Each has a `SUITE`, which lists its runs and reports on them."""
