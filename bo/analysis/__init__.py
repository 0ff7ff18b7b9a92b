"""What the models make of a study's results, in the user's names and units."""
