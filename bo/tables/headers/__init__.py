"""The second stage: from the headers of a table to the names that are wanted."""
