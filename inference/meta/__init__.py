"""Meta-training: learning a model's prior from the results of past tasks."""
