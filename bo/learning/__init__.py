"""From a history to a model that a study can use, and to a file."""
