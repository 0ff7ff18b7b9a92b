"""From results in the user's units to the numbers that a model sees, and back."""
