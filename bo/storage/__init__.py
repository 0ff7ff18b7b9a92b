"""Where a study's trials are kept: in memory, or in an SQLite file."""
