"""What a set of draws predicts: at new rows, at the data, and with one result left out."""
