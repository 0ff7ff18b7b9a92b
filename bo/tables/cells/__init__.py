"""The third stage: from the cells of a table, or the trials of a study, to rows."""
