"""The first stage: from bytes, or a DataFrame, to a table of cells under a header."""
