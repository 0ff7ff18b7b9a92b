"""A study: opening it, writing its trials, running it, and what the model makes of it."""
