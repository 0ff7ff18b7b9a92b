"""What a model is, and what would make it fail, learned before it is fitted."""
